from tests.web.routes import Routes


def routes(lab, run):
    # /metrics takes a token and no sign-in; tests/monitoring tries who may read it.
    return Routes(admin_pages=["/admin/health/"], public=["/metrics"])
