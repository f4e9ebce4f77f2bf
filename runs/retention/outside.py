"""Erasing a text from where it can stand outside runs' evidence: agents' files, and the few columns of free text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db.models import Model, Q, QuerySet

from access import audit
from access.actors import Actor
from access.models import AuditEntry, Workspace
from access.safeguards import safeguards_of
from access.transactions import write_transaction
from evidence.masking import Wanted
from evidence.models import Blob, Erasure, Evidence
from evidence.writing import Draft
from runs.agents.versions import unpack
from runs.describing import counted
from runs.evaluating.models import Evaluation, Trial
from runs.ingest.live.models import HeldSpan
from runs.models import AgentVersion, DraftComment, Hold, KeptAnswer, MetricDefinition, StoredEvent
from runs.retention.models import LegalHold
from runs.schedules.models import Schedule, ScheduledStart
from runs.watching.models import Watch, WatchCheck

_AUDIT_LOG = "entries of the audit log"


@dataclass(frozen=True)
class _Place:
    words: str
    model: type[Model]
    columns: tuple[str, ...]
    # The ways from a row to its workspace, and to what a legal hold can name.
    workspace: str = "workspace"
    agent: str = ""
    family: str = ""

    def rows(self, workspace: Workspace) -> QuerySet[Any]:
        rows = self.model._default_manager.filter(**{self.workspace: workspace})
        holds = LegalHold.objects.filter(workspace=workspace)
        for way, column in ((self.agent, "agent"), (self.family, "family")):
            if way:
                rows = rows.exclude(Q(**{f"{way}__in": holds.exclude(**{column: ""}).values(column)}))
        return rows


_PLACES = (
    _Place("schedules", Schedule, ("goal", "inputs")),
    _Place("entries in schedules' histories", ScheduledStart, ("reason",), "schedule__workspace"),
    _Place("evaluations' task sets", Evaluation, ("name", "task_set"), agent="version__agent__name"),
    _Place(
        "evaluations' results",
        Trial,
        ("task_name", "failures"),
        "evaluation__workspace",
        "evaluation__version__agent__name",
    ),
    _Place("unsent comments", DraftComment, ("text",), "run__workspace", "run__agent_name", "run__family"),
    _Place("watches' task sets", Watch, ("task_set",), "agent__workspace", "agent__name"),
    _Place("watches' checks", WatchCheck, ("trouble",), "watch__agent__workspace", "watch__agent__name"),
    _Place("reasons for holds", Hold, ("reason",)),
    _Place("reasons for legal holds", LegalHold, ("reason",)),
    _Place("reasons for definitions", MetricDefinition, ("reason",), "agent__workspace", "agent__name"),
    _Place("reasons for erasures", Erasure, ("reason",)),
    _Place("answers that the API keeps for a repeat", KeptAnswer, ("body",)),
)
_MODELS: list[type[Model]] = [Blob, Evidence, AuditEntry, HeldSpan, *(place.model for place in _PLACES)]
TABLES = [model._meta.db_table for model in _MODELS]


def in_columns(actor: Actor, wanted: Wanted, *, erase: bool) -> dict[str, int]:
    found = {}
    for place in _PLACES:
        rows = place.rows(actor.workspace)
        keys = [
            row[0] for row in rows.values_list("pk", *place.columns).iterator() if _masked(wanted, row) != list(row)
        ]
        for key in keys if erase else ():
            with write_transaction():
                for row in rows.filter(pk=key).select_for_update(of=["self"]).values(*place.columns):
                    rows.filter(pk=key).update(**{name: _masked(wanted, value) for name, value in row.items()})
        found[place.words] = len(keys)
    if erase:
        found[_AUDIT_LOG] = audit.erase_text(actor, wanted.masked_text)
    else:
        entries = audit.entries(actor).values_list("subject", "reason").iterator()
        found[_AUDIT_LOG] = sum(_masked(wanted, entry) != list(entry) for entry in entries)
    return {words: rows for words, rows in found.items() if rows}


def _masked(wanted: Wanted, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _masked(wanted, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(wanted, item) for item in value]
    return wanted.masked_text(value) if isinstance(value, str) else value


def beyond_reach(workspace: Workspace, wanted: Wanted) -> Iterator[str]:
    payloads = StoredEvent.objects.filter(run__workspace=workspace).values_list("payload", flat=True)
    if events := sum(wanted.is_in(bytes(payload)) for payload in payloads.iterator()):
        yield (
            f"It stays in {counted(events, 'event')} as part of a name, such as a tool's or a period's, or of the"
            " product's own wording. Events cannot change."
        )
    safeguards = safeguards_of(workspace)
    patterns = [(rule.name, rule.pattern) for rule in safeguards.secret_rules]
    for name, pattern in patterns + [(rule.name, rule.pattern) for rule in safeguards.label_rules]:
        if wanted.is_in(pattern.encode()):
            yield f"It stays in the pattern of the rule {name}. Remove that rule, and erase again."
    for name in workspace.memberships.values_list("user__username", flat=True):
        if wanted.is_in(name.encode()):
            yield "It stays in the name of a member's account."


def agents_by_ref(workspace: Workspace) -> dict[str, str]:
    """Whose each piece of evidence is that belongs to no run."""
    agents = dict(MetricDefinition.objects.filter(agent__workspace=workspace).values_list("text_ref", "agent__name"))
    for version in AgentVersion.objects.filter(agent__workspace=workspace).select_related("agent"):
        refs = [version.definition_ref, *(ref for ref, _ in version.files.values())]
        agents |= dict.fromkeys(refs, version.agent.name)
    return agents


def follow_files(workspace: Workspace, successors: dict[str, Draft]) -> None:
    """Call inside the transaction that masks them. A version keeps a digest of each of its files."""
    for version in AgentVersion.objects.filter(agent__workspace=workspace):
        files = {
            path: [ref, successors[ref].blob_digest.hex() if ref in successors else digest]
            for path, (ref, digest) in version.files.items()
        }
        if files != version.files:
            version.files = files
            version.save(update_fields=["files"])


def rewrite_unpacked(workspace: Workspace) -> None:
    """This machine's copies of agents' files. Each other machine does the same when it next runs that version."""
    for version in AgentVersion.objects.filter(agent__workspace=workspace):
        if (settings.AGENTOPS_HOME / "versions" / version.digest).exists():
            unpack(workspace, version)
