from tests.web.routes import Routes


def routes(lab, run):
    return Routes(shared=["/inbox/?kind=stop&mine=1"], reads=[f"/runs/{run.uid}/questions/1/"])
