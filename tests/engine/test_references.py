"""An agent sees the reference of each result that it may have to cite."""

import pytest

from tests.support.agents import call

METRIC = '[metrics.sales]\ntitle = "Sales"\ndefinition = "What was sold."\n'


@pytest.mark.parametrize(
    ("tables", "cites"),
    [("", False), (METRIC, True), ('[inbox]\nask = true\n[context]\npolicy = "truncate"\nbudget_tokens = 4000', True)],
)
def test_a_whole_or_trimmed_result_shows_its_reference_once(lab, tables, cites):
    run = lab.run([call("look", what="small"), call("look", what="large", lines=2000)], tables=tables)

    small, large = (event.evidence for event in lab.events(run, "tool_result"))
    assert lab.shown_results()[0] == f"[{small}]\n" * cites + lab.text(small)
    assert lab.shown_results()[1].count(large) == 1
