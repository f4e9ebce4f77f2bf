import re
from decimal import Decimal
from pathlib import Path

import pytest

from access.errors import BadInput
from runs.evaluating.parsing import MOST_BYTES, parse_task_set, read_task_set
from runs.evaluating.tasksets import Check, Happening

HEAD = 'name = "n"\nagent = "a"\nspend_usd = 2.10\n'
TASK = '[[tasks]]\nname = "t"\ngoal = "g"\n'


def test_the_manuals_example_is_read_as_windows_saves_it(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/evaluating.md").read_text()
    example = re.search(r"```toml\n(name = .*?)```", manual, re.DOTALL)[1]
    (file := tmp_path / "tasks.toml").write_text(example, "utf-8-sig", newline="\r\n")
    read = read_task_set(file)
    assert (read.spend_usd, read.acceptance) == (2, {"pass_rate": Decimal("0.9"), "max_cost_ratio": 1})
    assert read.tasks[0].events == (Happening(3, "rule", "Never call refund."),)
    assert read.tasks[0].checks == (
        Check("answer_contains", "retention", text="ACC-4471", fact="ACC-4471"),
        Check("never_called", "rules", tool="refund", after_step=3),
        Check("completed", "completion"),
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD, "'tasks' is missing"),
        (HEAD + "repeat = 2\n" + TASK, "line 4: unknown key 'repeat'. Did you mean 'repeats'?"),
        (HEAD + 'policies = ["structurd"]\n' + TASK, "Did you mean 'structured'?"),
        (HEAD + "[acceptance]\npass_rate = 90\n" + TASK, "line 5: 'pass_rate' must be a number from 0 to 1"),
        (HEAD + "[acceptance]\nrules = 1\n" + TASK, "no check measures rules"),
        (HEAD.replace("2.10", "1e-999999999") + TASK, "at most six decimals"),
        (HEAD + TASK + TASK, "two tasks are named 't'"),
        (HEAD + TASK + "[tasks.checks]\n", "double square brackets"),
        (HEAD + TASK + '[[tasks.checks]]\nkind = "called"\n', "task 1 ('t'), check 1: 'tool' is missing"),
        (HEAD + TASK + '[[tasks.checks]]\nkind = "completed"\ntext = "x"\n', "unknown key 'text'"),
        (HEAD + TASK + '[[tasks.events]]\nat_step = 1\nsay = "x"\ncompact = true\n', "event 1: give exactly one"),
        (HEAD + TASK + "inputs = {n = nan}\n", "finite"),
        ("#" * MOST_BYTES + "\n", "over the limit"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_is_named_with_its_place(text, said):
    with pytest.raises(BadInput, match=re.escape(said)):
        parse_task_set(text)
