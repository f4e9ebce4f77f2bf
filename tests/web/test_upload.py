import gzip
import json
import re

from django.core.files.uploadedfile import SimpleUploadedFile

from runs.models import Run
from runs.record.reading import events_between
from tests.support.agent_logs import LOGS, SUMMARY
from tests.web.site import Page

SESSION = json.dumps(LOGS["claude-code"]).encode()
GOOD = json.dumps([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]).encode()
NO_TASK = json.dumps([{"role": "assistant", "content": "Hello."}]).encode()


def upload(client, **files):
    return client.post("/import/", {"files": [SimpleUploadedFile(name, data) for name, data in files.items()]})


def test_each_file_gets_its_own_result(operator):
    page = Page(upload(operator, good=GOOD, broken=b"{nope", odd=NO_TASK, again=GOOD, empty=b""))
    for told in ("Imported good 1 step", "Refused broken:", "holds no task", "Already here again", "Refused empty:"):
        assert told in page.text
    assert Run.objects.count() == len(set(page.links("/runs/run_"))) == 2


def test_nothing_usable_is_a_bad_request(operator):
    assert "Choose at least one file" in Page(upload(operator), 400).text
    assert "Refused" in Page(upload(operator, broken=b"\0\xff"), 400).text
    assert not Run.objects.exists()


def test_a_packed_session_shows_its_compaction_and_sub_agent_on_every_page(operator):
    assert "Imported log 2 steps" in Page(upload(operator, log=gzip.compress(SESSION))).text
    run, child = Run.objects.order_by("pk")
    at = f"/runs/{run.uid}/"

    page = Page(operator.get(at))
    assert f"/runs/{child.uid}/" in page.links("/runs/run_")
    assert "estimated" in page.text
    assert SUMMARY in Page(operator.get(f"{at}steps/2/prompt/")).text
    compaction = next(event for event in events_between(run) if event.kind == "epoch")
    assert "Summary unpriced" in Page(operator.get(f"{at}events/{compaction.seq}/")).text
    paths = [f"{at}context/", f"/runs/{child.uid}/", "/runs/", "/", f"{at}fork/"]
    for event in events_between(run):
        paths += [f"{at}events/{event.seq}/", *[f"{at}events/{event.seq}/prompt/"] * (event.kind == "summary")]
    assert dict.fromkeys(paths, 200) == {path: operator.get(path).status_code for path in paths}
    assert len(json.loads(operator.get(f"{at}messages/download/").getvalue())) == 4


def test_an_imported_run_is_continued_with_a_deployed_agent(lab, operator):
    lab.start()
    upload(operator, log=SESSION)
    at = f"/runs/{Run.objects.get(origin=None, status='imported').uid}/fork/?agent=clerk&step="
    form = {"endpoint": "default", "key": "k", "goal": "Count them again."}

    assert "clerk goes on after step 2" in Page(operator.get(f"{at}2")).text
    form |= {name: str(lab.world) for name in re.findall(r'name="([^"]*world)"', operator.get(f"{at}2").text)}
    assert "Count them again." in Page(operator.post(f"{at}9", form), 404).text
    assert operator.post(f"{at}2", form).url == operator.post(f"{at}2", form).url
    assert lab.go_on(Run.objects.get(relation="fork")).status == "completed"
