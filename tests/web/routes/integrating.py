from runs.notifying.models import Webhook
from tests.web.routes import Routes


def routes(lab, run):
    Webhook.objects.create(uid="wh_1", workspace=lab.actor.workspace, url="http://127.0.0.1/", topics=["run.failed"])
    pages = ["/admin/webhooks/", "/admin/gateway/"]
    return Routes(
        # tests/traces/test_live.py tries the last with tokens.
        public=["/api/v1/openapi.json", "/api/v1/nothing", "/v1/traces"],
        shared=["/api/", "/email/"],
        admin_pages=[*pages, "/admin/"],
        admin_shared_writes=pages,
        admin_reads=["/admin/webhooks/wh_1/"],
        admin_writes=["/admin/webhooks/wh_1/"],
        form={"verb": "test"},
    )
