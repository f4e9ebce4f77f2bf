from tests.web.routes import Routes


def routes(lab, run):
    return Routes(
        admin_pages=["/admin/audit/", "/admin/audit/export/", "/admin/audit/seal/"],
        admin_reads=[f"/runs/{run.uid}/bundle/"],
    )
