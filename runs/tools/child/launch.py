"""The script that a tool's interpreter starts: `launch.py python|connectors` and three file descriptors."""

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

    serves = sys.argv[1]
    channel, lifeline, output = map(int, sys.argv[2:])
    del sys.argv[1:]
    runner = os.fork()
    if runner:
        os.close(channel)
        importlib.import_module(PACKAGE + ".supervisor").supervise(runner, lifeline, output)
    else:
        os.close(lifeline)
        os.close(output)
        if serves == "connectors":
            # The same copy of AgentOps as the worker's, however that was found.
            root = here.rsplit(os.sep, 3)[0]
            sys.path[:0] = [] if root in sys.path else [root]
            importlib.import_module("runs.connectors.serving").serve(channel)
        else:
            importlib.import_module(PACKAGE + ".runner").serve(channel)


if __name__ == "__main__":
    main()
