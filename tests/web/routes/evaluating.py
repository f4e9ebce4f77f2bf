from runs.evaluating.parsing import parse_task_set
from runs.evaluating.starting import start_evaluation
from tests.web.routes import Routes


def routes(lab, run):
    text = 'name = "n"\nagent = "clerk"\nspend_usd = 1\n[[tasks]]\nname = "t"\ngoal = "g"\ninputs = {world = "w"}'
    evaluation = start_evaluation(lab.actor, parse_task_set(text))
    return Routes(shared=["/evaluations/"], reads=[f"/evaluations/{evaluation.uid}/"])
