from runs.notifying.models import Webhook
from tests.web.routes import Routes


def routes(lab, run):
    Webhook.objects.create(uid="wh_1", workspace=lab.actor.workspace, url="http://127.0.0.1/", topics=["run.failed"])
    pages = ["/admin/webhooks/", "/admin/gateway/"]
    return Routes(
        public=["/api/v1/openapi.json", "/api/v1/nothing"],
        shared=["/api/", "/email/"],
        admin_pages=pages,
        admin_shared_writes=pages,
        admin_reads=["/admin/webhooks/wh_1/"],
        admin_writes=["/admin/webhooks/wh_1/"],
        form={"verb": "test"},
    )
