from tests.web.routes import Routes


def routes(lab, run):
    return Routes(
        shared=["/costs/", "/signals/", "/signals/task_cost/", "/replay/"],
        reads=[f"/runs/{run.uid}/cost/", f"/replay/?runs={run.uid}"],
    )
