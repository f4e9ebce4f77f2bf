"""The script that a tool's interpreter starts: `launch.py CHANNEL LIFELINE OUTPUT`, three file descriptors."""

import sys

OLDEST_PYTHON = (3, 9)
PACKAGE = "_agentops_child"


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("tools need Python 3.9 or later, and this is " + sys.version.split()[0])
    import importlib
    import os
    import types

    # Our modules load under a private name, so that none can be mistaken for one of the agent's.
    here = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    sys.modules[PACKAGE] = package = types.ModuleType(PACKAGE)
    package.__path__ = [here]

    channel, lifeline, output = map(int, sys.argv[1:])
    del sys.argv[1:]
    runner = os.fork()
    if runner:
        os.close(channel)
        importlib.import_module(PACKAGE + ".supervisor").supervise(runner, lifeline, output)
    else:
        os.close(lifeline)
        os.close(output)
        importlib.import_module(PACKAGE + ".runner").serve(channel)


if __name__ == "__main__":
    main()
