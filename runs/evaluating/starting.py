"""Planning an evaluation. All that can be refused is refused here, before any money is spent."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from access import audit
from access.actors import COMMAND_LINE, Actor
from access.errors import BadInput, Refusal
from access.ids import new_id
from access.models import Role
from access.secrets.screening import screen_of
from access.transactions import write_transaction
from compaction.policies import POLICIES, load_policy
from compaction.rules import require_room_for
from compaction.wording import most_words
from evidence.clearance import require_clearance
from runs.agents.definition import BUDGET_RANGE, BUILTIN_TOOL_NAMES, Definition
from runs.agents.inputs import check_inputs
from runs.agents.versions import definition_of, find_version
from runs.agents.wording import did_you_mean, shown
from runs.clock import now_ms
from runs.engine.counting import token_counter
from runs.engine.endpoints import DEFAULT, STAND_IN, default_is_set, find_endpoint
from runs.engine.opening import request_settings
from runs.evaluating.models import Evaluation, Trial
from runs.evaluating.spending import worst_cost
from runs.evaluating.tasksets import REFERENCE, Task, TaskSet
from runs.finding import find_run
from runs.money.amounts import picodollars
from runs.operating.notes import fitting

# The model's whole context, so that the reference is never compacted or halted by a budget of ours.
REFERENCE_BUDGET = BUDGET_RANGE[-1]
MOST_RUNS = 5000
_NEED_REFERENCE = {"max_cost_ratio", "max_pass_rate_drop"}


def start_evaluation(
    actor: Actor,
    tasks: TaskSet,
    *,
    agent: str = "",
    version: int | None = None,
    endpoint: str | None = None,
    tune: bool = False,
    spare_reference: bool = False,
) -> Evaluation:
    """Stores the plan, and runs nothing: `running.advance` does. `agent` is in place of the one that the set names.

    With `spare_reference` the uncompressed run is made only if a criterion needs it.
    """
    actor.require(Role.OPERATOR, "start an evaluation")
    if tasks.effects == "own":
        actor.require(Role.ADMIN, 'evaluate with effects = "own"')
    found = find_version(actor.workspace, agent or tasks.agent, version)
    definition = definition_of(actor.workspace, found)
    endpoint = chosen_endpoint(endpoint)
    budget = tasks.budget_tokens or definition.context.budget_tokens
    policies = [name for name in tasks.policies or [definition.context.policy] if name != REFERENCE]
    judged = list(tasks.judged or policies or [REFERENCE])
    if strange := [name for name in judged if name not in (REFERENCE, *policies)]:
        raise BadInput(f"The acceptance criteria are for {strange[0]}, which is not among the policies that are run.")
    if tune:
        policies = judged = [_policy_to_tune(definition, judged)]
    require_sound(actor, tasks, definition, policies, budget)
    evaluation = Evaluation(
        uid=new_id("evl"),
        workspace=actor.workspace,
        created_ms=now_ms(),
        by=actor.id,
        name=tasks.name,
        task_set=tasks.text,
        version=found,
        endpoint=endpoint,
        stand_in=endpoint == STAND_IN,
        effects=tasks.effects,
        budget_tokens=budget,
        acceptance={name: str(figure) for name, figure in tasks.acceptance.items()} or {"pass_rate": "1"},
        judged=judged,
        tuning=tune,
        limit=picodollars(tasks.spend_usd),
    )
    arms = [(REFERENCE, REFERENCE_BUDGET), *((policy, budget) for policy in policies)]
    if spare_reference and policies and not _NEED_REFERENCE & tasks.acceptance.keys():
        del arms[0]
    with write_transaction():
        evaluation.save()
        # Every policy meets a task before the next task begins, so a stop at any point leaves even results.
        Trial.objects.bulk_create(
            Trial(evaluation=evaluation, task=n, task_name=task.name, repeat=repeat, policy=policy, budget_tokens=size)
            for repeat in range(1, tasks.repeats + 1)
            for n, task in enumerate(tasks.tasks)
            for policy, size in arms
        )
        subject = f"{evaluation.uid}, {definition.name} v{found.number}, up to ${tasks.spend_usd:f}"
        audit.record(actor, "evaluation.started", subject)
    return evaluation


def chosen_endpoint(name: str | None) -> str:
    """With no name it is the default one, or the stand-in if that is not set."""
    name = name or (DEFAULT if default_is_set() else STAND_IN)
    if name != STAND_IN:
        find_endpoint(name)
    return name


def under(definition: Definition, policy: str, budget: int) -> Definition:
    """A trial does not wait for off-peak hours, which would stall its evaluation."""
    context = replace(definition.context, policy=policy, budget_tokens=budget)
    return replace(definition, context=context, off_peak=False)


def _policy_to_tune(definition: Definition, judged: list[str]) -> str:
    if not (candidates := [name for name in judged if name != REFERENCE]):
        raise BadInput(f"The {REFERENCE} policy never compacts, so it has no budget to tune. Name another.")
    return definition.context.policy if definition.context.policy in candidates else candidates[0]


def require_sound(actor: Actor, tasks: TaskSet, definition: Definition, policies: list[str], budget: int) -> None:
    if (runs := tasks.repeats * len(tasks.tasks) * (len(policies) + 1)) > MOST_RUNS:
        raise BadInput(f"That would be {runs:,} runs; the most for one evaluation is {MOST_RUNS:,}.")
    content = tasks.text.encode(errors="replace")
    for hit in screen_of(actor.workspace).hits(content)[:1]:
        line = content.count(b"\n", 0, hit.start) + 1
        raise BadInput(f"Line {line} of the task set holds a secret ({hit.rule.name}), so nothing was stored.")
    for policy in policies:
        if policy not in (*POLICIES, definition.context.policy) and actor.id != COMMAND_LINE:
            raise BadInput(f"The policy {shown(policy)} is code, which only the command line may name.")
        with _within("The task set"):
            load_policy(policy, definition.context)
    for task in tasks.tasks:
        with _within(f"Task {shown(task.name)}"):
            _require_runnable(actor, task, definition, budget)
    models = {definition.model, definition.context.summary_model, *(sub.model for sub in definition.subtasks.values())}
    for model in sorted(filter(None, models)):
        body = msgspec.json.encode(request_settings(replace(definition, model=model)))
        if (worst := worst_cost(actor.workspace, body)) > tasks.spend_usd:
            raise BadInput(
                f"One request to {model} could cost ${worst:.4f}, which is over the limit of ${tasks.spend_usd:f}."
                " Raise the limit, or lower max_output_tokens in agent.toml."
            )


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except (Refusal, ValueError) as error:
        raise BadInput(f"{place}: {str(error).rstrip('.')}.") from None


def _require_runnable(actor: Actor, task: Task, definition: Definition, budget: int) -> None:
    check_inputs(definition, task.inputs)
    for event in task.events:
        if event.kind in ("say", "goal"):
            noun, most = ("message", most_words(budget)) if event.kind == "say" else ("new goal", budget // 5)
            fitting(event.text, f"{noun} at step {event.at_step}", most)
    rules = [*definition.rules, *(event.text for event in task.events if event.kind == "rule")]
    require_room_for(rules, definition.context.rules_tokens, token_counter())
    # A misspelt name would let `never_called` pass for ever.
    for check in task.checks:
        if check.tool and check.tool not in (tools := [*definition.tools, *BUILTIN_TOOL_NAMES]):
            raise BadInput(f"{definition.name} has no tool {shown(check.tool)}.{did_you_mean(check.tool, tools)}")
        known = definition.tools[check.tool].parameters.get("properties") if check.tool in definition.tools else None
        if known is not None and (strange := [name for name in check.arguments if name not in known]):
            raise BadInput(f"{check.tool} has no argument {shown(strange[0])}.{did_you_mean(strange[0], known)}")
    if task.from_run:
        recorded = find_run(actor, task.from_run)
        require_clearance(actor, recorded.label, f"Run {recorded.uid}")
        if recorded.status == "imported":
            raise BadInput(f"Run {recorded.uid} was imported, so it has no ledger of effects to answer from.")
