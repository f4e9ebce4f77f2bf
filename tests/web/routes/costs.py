from tests.web.routes import Routes


def routes(lab, run):
    return Routes(shared=["/costs/", "/signals/", "/signals/task_cost/"], reads=[f"/runs/{run.uid}/cost/"])
