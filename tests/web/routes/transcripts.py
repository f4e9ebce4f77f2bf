from tests.web.routes import Routes


def routes(lab, run):
    return Routes(reads=[f"/runs/{run.uid}/messages/download/"])
