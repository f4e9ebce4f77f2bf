from runs.evaluating.parsing import parse_task_set
from runs.watching import managing
from tests.web.routes import Routes


def routes(lab, run):
    text = 'name = "n"\nagent = "clerk"\nspend_usd = 1\n[[tasks]]\nname = "t"\ngoal = "g"\ninputs = {world = "w"}'
    managing.save(lab.actor, parse_task_set(text), "clerk")
    return Routes(
        shared=["/watches/"],
        reads=["/watches/clerk/", "/watches/clerk/1/"],
        writes=["/watches/clerk/check/"],
        admin_writes=["/watches/clerk/1/accept/"],
    )
