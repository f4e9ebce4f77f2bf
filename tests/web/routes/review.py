from tests.web.routes import Routes


def routes(lab, run):
    pages = ("review", "report", "report/changes", "report/edit", "report/download", "checkpoint/download")
    return Routes(
        shared=["/reports/"], reads=[*(f"/runs/{run.uid}/{page}/" for page in pages), "/agents/clerk/metrics/"]
    )
