import json

from django.core.files.uploadedfile import SimpleUploadedFile

from runs.models import Run
from tests.web.site import Page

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
