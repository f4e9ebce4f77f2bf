from tests.web.routes import Routes


def routes(lab, run):
    pages = ["/admin/prices/", "/admin/budgets/"]
    return Routes(
        writes=[f"/runs/{run.uid}/off-peak/"],
        admin_pages=pages,
        admin_shared_writes=pages,
        form={"verb": "holiday", "day": "2027-02-05"},
    )
