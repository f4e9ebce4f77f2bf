"""One run's review as one person meets it: what every review page and command starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from access.actors import Actor, actor_names
from access.errors import Conflict
from evidence.clearance import clearance_of
from evidence.models import Evidence
from evidence.reading import Texts
from runs.agents import metrics
from runs.agents.definition import GROUP, Definition
from runs.agents.effective import definition_for
from runs.finding import find_run
from runs.models import Run
from runs.record import events as e
from runs.record.casebook import Casebook, Finding
from runs.record.reading import event_at, load_state
from runs.record.sources import origin_of
from runs.review import deliverables, findings
from runs.review.authority import ANY_MEMBER


@dataclass(frozen=True)
class Case:
    actor: Actor
    run: Run
    book: Casebook
    definition: Definition

    @property
    def title(self) -> str:
        if self.run.status == "imported":
            return "Imported report"
        return self.definition.deliverable.title if self.definition.deliverable else self.run.agent_name

    @cached_property
    def period(self) -> str:
        return deliverables.period_of(self.book.state, self.book.texts, self.definition)

    @cached_property
    def closed(self) -> str:
        """Why nothing more can be decided; empty while something can."""
        try:
            findings.require_open(self.book.state)
        except Conflict as refusal:
            return str(refusal)
        return ""

    @cached_property
    def acceptance(self) -> e.Event | None:
        return event_at(self.run, self.book.state.accepted) if self.book.state.accepted else None

    @cached_property
    def accepted_by(self) -> str:
        accepted = self.acceptance and self.acceptance.payload
        return self.name_of(accepted.by) if isinstance(accepted, e.DeliverableAccepted) else ""

    @cached_property
    def is_cleared(self) -> bool:
        return self.run.label <= clearance_of(self.actor)

    @cached_property
    def may_accept(self) -> bool:
        return (
            self.is_cleared
            and not self.closed
            and deliverables.may_accept(self.actor, self.book.state, self.definition)
        )

    @property
    def who_accepts(self) -> str:
        return self.in_words(*deliverables.deciders(self.book.state, self.definition))

    def may_judge(self, finding: Finding) -> bool:
        if self.closed or not self.is_cleared or finding.replaced_by or finding.outdated_by:
            return False
        deciders = findings.deciders(self.book.state, self.definition, finding)
        if deciders not in self._allowed:
            self._allowed[deciders] = findings.may_judge(self.actor, self.book.state, self.definition, finding)
        return self._allowed[deciders]

    def who_judges(self, finding: Finding) -> str:
        return self.in_words(*findings.deciders(self.book.state, self.definition, finding))

    @cached_property
    def undecided(self) -> list[Finding]:
        return [] if self.closed else [finding for finding in self.book.findings if finding.status == "proposed"]

    @cached_property
    def mine(self) -> list[Finding]:
        return [finding for finding in self.undecided if self.may_judge(finding)]

    @property
    def standing(self) -> str:
        """Of the report: `none`, `accepted`, `closed`, `revising` or `ready`."""
        if (current := self.book.current) is None:
            return "none"
        if self.closed:
            return "accepted" if self.acceptance else "closed"
        return "revising" if self.book.open_comments or self.book.unsound(current) else "ready"

    @property
    def is_stuck(self) -> bool:
        """Whether the agent will do nothing more until an operator steps in."""
        return not self.closed and self.run.status in ("paused", "halted", "failed")

    def metric_title(self, metric: str) -> str:
        """The run may have moved to a version of its agent that has dropped the metric."""
        return self.definition.metrics[metric].title if metric in self.definition.metrics else metric

    def definition_text(self, metric: str, version: int) -> str:
        if (metric, version) not in self._definition_refs:
            return "The timeline has this definition, which came with the imported run."
        content = self.book.texts(self._definition_refs[metric, version])
        return "This definition has been erased." if content is None else content.decode(errors="replace")

    def source_name(self, ref: str) -> str:
        """The tool that returned it, in words."""
        if ref not in self._names:
            evidence = Evidence.objects.filter(workspace=self.run.workspace, ref=ref).first()
            origin = evidence and origin_of(evidence)
            tool = origin.payload.tool if origin and isinstance(origin.payload, e.ToolResult) else "what a person wrote"
            self._names[ref] = tool.replace("_", " ").capitalize() if origin else "Source"
        return self._names[ref]

    def name_of(self, actor_id: str) -> str:
        if actor_id not in self._names:
            self._names[actor_id] = actor_names([actor_id]).get(actor_id, "a former member")
        return self._names[actor_id]

    def in_words(self, owners: Sequence[str], assignee: str) -> str:
        if assignee:
            owners = [assignee if assignee.startswith(GROUP) else self.name_of(assignee)]
        return owners_in_words(owners)

    @cached_property
    def _definition_refs(self) -> dict[tuple[str, int], str]:
        rows = metrics.history(self.run.workspace, self.run.agent_name)
        return {(row.metric, row.version): row.text_ref for row in rows}

    @cached_property
    def _names(self) -> dict[str, str]:
        """By a person's id or a source's reference."""
        return {"": "the agent"}

    @cached_property
    def _allowed(self) -> dict[tuple[tuple[str, ...], str], bool]:
        return {}


def open_case(actor: Actor, run_id: str) -> Case:
    return case_of(actor, find_run(actor, run_id))


def case_of(actor: Actor, run: Run) -> Case:
    state = load_state(run)
    if run.status != "imported":
        definition = definition_for(run, state)
    elif state.definitions or state.findings_made or state.versions_made:
        # It came in a bundle, without its agent.
        definition = Definition("", state.model, "")
    else:
        raise Conflict("An imported run has no findings and no deliverable.")
    return Case(actor, run, Casebook(run, state, Texts(run.workspace)), definition)


def owners_in_words(owners: Sequence[str]) -> str:
    named = [f"the {owner.removeprefix(GROUP)} group" if owner.startswith(GROUP) else owner for owner in owners]
    return ANY_MEMBER if ANY_MEMBER in owners else " or ".join(named) or "an operator"
