from access.actors import command_line_actor
from runs.audit.exporting import export_bundle
from runs.audit.importing import import_bundle
from tests.support.databases import empty_tables
from tests.web.site import client_for
from tests.web.test_every_kind import reviewed


def test_a_bundles_review_can_be_read_without_its_agent(lab, tmp_path):
    _, run = reviewed(lab)
    with (path := tmp_path / "run.zip").open("w+b") as file:
        export_bundle(lab.actor, run.uid, file)
    empty_tables()
    import_bundle(admin := command_line_actor(), path)
    client = client_for(admin, "olive")
    listed, review = (client.get(page, follow=True) for page in ("/reports/", f"/runs/{run.uid}/review/"))
    assert (listed.status_code, run.uid in listed.text) == (200, False)
    assert (review.status_code, "Imported report" in review.text) == (200, True)
