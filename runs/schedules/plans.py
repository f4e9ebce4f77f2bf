"""What a person says about a schedule, and the checks that it must pass to be saved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import islice

from django.conf import settings

from access.errors import BadInput
from access.models import Workspace
from access.secrets.screening import screen_of
from runs.agents.definition import Definition
from runs.agents.inputs import check_inputs, input_value, to_string
from runs.agents.versions import definition_of, find_version
from runs.agents.wording import did_you_mean, shown
from runs.clock import now_ms
from runs.engine.endpoints import DEFAULT
from runs.schedules.computed import COMPUTED, computed_values
from runs.schedules.models import Missed, Overlap, Schedule
from runs.schedules.times import checked_cron, checked_zone, due_times

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
# A schedule's row is read whole each time that it is due.
MAX_TEXT_CHARACTERS = 20_000
# A year of a monthly schedule: an input with choices may take one month and not the next.
TIMES_CHECKED = 12
HOURS = {None: "as the agent says", True: "off-peak only", False: "any hour"}


@dataclass(frozen=True)
class Plan:
    agent: str
    cron: str
    goal: str
    zone: str = "UTC"
    inputs: Mapping[str, object] = field(default_factory=dict)
    computed: Mapping[str, str] = field(default_factory=dict)
    endpoint: str = DEFAULT
    overlap: str = Overlap.SKIP.value
    missed: str = Missed.LATEST.value
    off_peak: bool | None = None


def plan_of(schedule: Schedule) -> Plan:
    return Plan(**{part.name: getattr(schedule, part.name) for part in fields(Plan)})


def checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise BadInput(
            f"{shown(name)} cannot be a schedule's name. Use up to 64 lowercase letters, digits, - or _, "
            "as in monthly-audit."
        )
    return name


def checked_plan(workspace: Workspace, plan: Plan) -> Plan:
    """In the form that is stored, so that two ways of writing one plan are equal."""
    definition = definition_of(workspace, find_version(workspace, plan.agent))
    plan = replace(plan, cron=checked_cron(plan.cron), zone=checked_zone(plan.zone), goal=_checked_goal(plan.goal))
    # By name only: the key is needed where the workers are, which need not be here.
    _require_one_of("endpoint", plan.endpoint, list(settings.AGENTOPS_ENDPOINTS))
    _require_one_of("rule for overlap", plan.overlap, Overlap.values)
    _require_one_of("rule for missed starts", plan.missed, Missed.values)
    screen = screen_of(workspace)
    if screen.label(f"{plan.goal}\n{plan.inputs}".encode(errors="replace"), plan.agent) > screen.label(b"", plan.agent):
        raise BadInput(
            "The goal or an input meets a label's rule, and every member can read a schedule. Leave that text out."
        )
    inputs = {n: screen.text(v) if isinstance(v, str) else v for n, v in _checked_inputs(definition, plan).items()}
    return replace(plan, goal=screen.text(plan.goal), inputs=inputs, computed=dict(plan.computed))


def _checked_goal(goal: str) -> str:
    if not goal.strip():
        raise BadInput("The goal is empty. Say what the agent should do.")
    _require_room("The goal", goal)
    try:
        return to_string(goal.strip())
    except ValueError as error:
        raise BadInput(f"The goal {error}") from None


def _require_room(what: str, text: str) -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise BadInput(f"{what} has {len(text):,} characters; in a schedule the most is {MAX_TEXT_CHARACTERS:,}.")


def _require_one_of(what: str, value: str, options: list[str]) -> None:
    if value not in options:
        hint = did_you_mean(value, options) or f" Choose from {', '.join(options)}."
        raise BadInput(f"There is no {what} {shown(value)}.{hint}")


def _checked_inputs(definition: Definition, plan: Plan) -> dict[str, object]:
    """The fixed inputs, typed. Defaults are left out, so that they follow the agent's version."""
    fixed = {name: value for name, value in plan.inputs.items() if value is not None and str(value).strip()}
    for name, value in fixed.items():
        _require_room(f"Input {shown(name)}", str(value))
    for name, kind in plan.computed.items():
        _require_one_of("computed value", kind, list(COMPUTED))
        if name in fixed:
            raise BadInput(f"Input {shown(name)} is both fixed and computed. Choose one.")
    typed = {}
    for due in islice(due_times(plan.cron, plan.zone, now_ms()), TIMES_CHECKED):
        values = computed_values(plan.computed, plan.zone, due)
        for name in values.keys() & definition.inputs.keys():
            try:
                input_value(definition.inputs[name], values[name])
            except ValueError as error:
                raise BadInput(f"Input '{name}' cannot be {plan.computed[name]}: it {error}") from None
        typed = check_inputs(definition, fixed | values)
    return {name: value for name, value in typed.items() if name in fixed}
