"""The definition that a run works by: its version's, narrowed for a subtask, with the run's own model and policy."""

from msgspec.structs import replace

from access.errors import BadInput
from runs.agents.contracts import DEFAULT_CONTRACT
from runs.agents.definition import Definition
from runs.agents.versions import definition_of, find_version
from runs.models import Run
from runs.record.state import State


def definition_for(run: Run, state: State) -> Definition:
    stored = definition_of(run.workspace, find_version(run.workspace, state.agent, state.agent_version))
    return as_run(stored, state)


def as_run(stored: Definition, state: State) -> Definition:
    definition = for_subtask(stored, state.subtask)
    return replace(
        definition, model=state.model or definition.model, context=replace(definition.context, policy=state.policy)
    )


def for_subtask(parent: Definition, name: str) -> Definition:
    """Only its own tools, metrics and inputs. It cannot delegate or ask: it returns its questions in its result."""
    if not name:
        return parent
    if (subtask := parent.subtasks.get(name)) is None:
        raise BadInput(f"That version of {parent.name} has no subtask {name}.")
    inputs = parent.inputs if subtask.inputs is None else {*subtask.inputs, parent.period}
    return replace(
        parent,
        model=subtask.model or parent.model,
        instructions=subtask.instructions,
        tools={name: tool for name, tool in parent.tools.items() if name in subtask.tools},
        metrics={name: metric for name, metric in parent.metrics.items() if name in subtask.metrics},
        inputs={name: declared for name, declared in parent.inputs.items() if name in inputs},
        result=subtask.result or DEFAULT_CONTRACT,
        inbox=replace(parent.inbox, ask=False),
        subtasks={},
        phases={},
        deliverable=None,
        subtask=name,
    )
