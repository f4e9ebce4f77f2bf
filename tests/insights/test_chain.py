from access.actors import Actor
from access.models import Role, Workspace
from runs.insights.chain import chain_of
from runs.insights.resting import resting_on
from runs.review import deliverables, findings
from tests.support.agents import budget, call
from tests.support.reporting import FIRST, Desk
from tests.web.site import Page, client_for


def test_a_number_leads_to_its_finding_its_inputs_and_its_call_and_back(lab, read, command, erase_all):
    desk = Desk(lab)
    run = desk.start(desk.nrr("NRR fell to 96% <script>."), desk.tickets(), FIRST)
    for name in ("F1", "F2"):
        findings.decide(desk.finance, run.uid, name, "accept")
    deliverables.accept(desk.finance, run.uid, 1)
    rows, nrr = desk.rows, desk.book.findings[0]
    start, end, _ = (figure.source for figure in nrr.text.figures)
    via, chosen, path = f"{run.uid}:{nrr.event.seq}:nrr", f"{end.start}-{end.end}", f"/evidence/{rows}/"
    later = desk.start(month="2026-08")

    page = read(path, range=chosen, via=via)

    said = ["NRR fell to 96% <script>.", "Decided by fiona", "= end / start * 100", "What the model saw"]
    said += ["The whole result, with the highlighted range", "Call raw", "None was asked for", "What rests on"]
    places = [page.text.index(words) for words in said]
    assert places == sorted(places)
    assert {f"{path}?range={start.start}-{start.end}&via={via}", f"/runs/{run.uid}/steps/2/prompt/"} <= {*page.links()}
    traced, text = command("trace", rows, "--range", chosen, "--via", via)
    assert [(it["kind"], it["run"], it["status"]) for it in traced["dependents"]] == [
        *(("finding", run.uid, "accepted"), ("deliverable", run.uid, "accepted"), ("period", later.uid, "")),
    ]
    assert (traced["dependents"][1]["text"], "decided by fiona" in text) == ("In Revenue", True)
    assert resting_on(lab.actor, rows).dependents[2].text == "In Revenue, Support"

    assert "does not cite this evidence" in read(f"/evidence/{run.title_ref}/", via=via).text
    for stale in ("x", f"{run.uid}:1", f"{run.uid}:99999", "run_none:1"):
        assert "Call raw" in read(path, via=stale).text
    stranger = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    Page(client_for(stranger, "sam").get(path, {"via": via}), 404)
    erase_all()
    assert "Finding F1" in read(path, range=chosen, via=via).text


def test_it_says_whether_a_trimmed_result_showed_the_range(lab):
    def look_up(request):
        return call("read_evidence", ref=lab.events(run, "tool_result")[0].evidence, find="table row 200 ")

    run = lab.start(call("look", what="table", lines=400), look_up, tables=budget(8000))
    result, looked = lab.events(lab.go_on(run), "tool_result")
    content = lab.text(result.evidence).encode()

    def sight(words, size=None):
        start = content.index(words)
        seen = chain_of(lab.actor, result.evidence, (start, start + (size or len(words)))).source.sight
        return seen.trimmed, seen.range, seen.looked_up

    assert sight(b"table row 0") == (True, "all", None)
    assert sight(b"table row 0", 5000) == (True, "part", None)
    assert sight(b"table row 100") == (True, "none", None)
    assert sight(b"table row 200") == (True, "none", looked.seq)
