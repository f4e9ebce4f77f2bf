from runs.schedules import managing
from runs.schedules.plans import Plan
from tests.web.routes import Routes


def routes(lab, run):
    managing.create(lab.actor, "nightly", Plan("clerk", "@daily", "Go.", inputs={"world": "w"}))
    at = "/schedules/nightly/"
    forms = [f"{at}edit/", "/agents/clerk/schedule/"]
    return Routes(
        shared=["/schedules/", "/holds/"],
        reads=[at, "/agents/clerk/versions/"],
        writes=[*forms, *(f"{at}{verb}/" for verb in ("pause", "resume", "run", "delete"))],
        admin_writes=["/agents/clerk/versions/1/promote/"],
        shared_writes=["/holds/", "/holds/lift/"],
        forms=forms,
        form={"scope": "/clerk", "reason": "Because."},
    )
