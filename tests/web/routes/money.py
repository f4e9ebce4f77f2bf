from tests.web.routes import Routes


def routes(lab, run):
    pages = ["/admin/prices/"]
    return Routes(admin_pages=pages, admin_shared_writes=pages, form={"verb": "holiday", "day": "2027-02-05"})
