from tests.web.routes import Routes


def routes(lab, run):
    at, result = f"/runs/{run.uid}/", lab.events(run, "tool_result")[0]
    forms = [f"{at}rollback/", f"{at}fork/", f"{at}revise/", f"{at}rollback/?step=0", f"{at}fork/?step=0"]
    return Routes(
        shared=["/stopped/", "/stopped/?cause=operator"],
        reads=[f"{at}resume/", f"{at}drill/", f"{at}drill/?start=1", f"{at}compare/"],
        writes=[*forms, f"{at}rerun/", f"{at}retire/", f"{at}events/{result.seq}/allow/"],
        shared_writes=["/stopped/?cause=step_limit"],
        forms=forms,
        form={"reason": "Because.", "ref": "ev_none"},
    )
