from tests.web.routes import Routes


def routes(lab, run):
    return Routes(shared=["/search/", "/search/?q=nothing"], reads=[f"/search/?run={run.uid}&q=hang"])
