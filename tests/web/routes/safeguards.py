from runs.retention.erasing import new_erasure
from tests.web.routes import Routes


def routes(lab, run):
    erasure = new_erasure(lab.actor.workspace, "cli", reason="Asked.")
    erasure.save()
    forms = [f"/admin/{page}/" for page in ("labels", "secrets", "retention", "erasures")]
    return Routes(
        admin_pages=[*forms, "/admin/storage/"],
        admin_shared_writes=forms,
        admin_reads=[f"/admin/erasures/{erasure.uid}/", f"/admin/storage/?run={run.uid}"],
        admin_writes=[f"/runs/{run.uid}/report/label/"],
        form={"verb": "preview", "label": "internal", "reason": "Because."},
    )
