from tests.web.routes import Routes


def routes(lab, run):
    at, start = f"/runs/{run.uid}/", lab.events(run, "tool_call")[-1]
    return Routes(
        shared=["/effects/?q=72"],
        reads=[f"{at}why/?step=1&fact=books", f"{at}events/{start.seq}/origins/", f"{at}events/{start.seq}/effect/"],
    )
