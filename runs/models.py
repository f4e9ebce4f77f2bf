from datetime import datetime
from decimal import Decimal
from typing import Any, NoReturn

from django.db import models

from access.labels import Label
from access.models import Workspace
from runs.clock import as_datetime, back_of_the_line

# How a run relates to its origin.
FORK, VERSION, SUBTASK = "fork", "version", "subtask"


class Agent(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    current = models.ForeignKey("AgentVersion", models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_agent_a_name")]


class AgentVersion(models.Model):
    """Immutable. Its definition and each of its files are evidence."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="versions")
    number = models.IntegerField()
    digest = models.CharField(max_length=32)
    definition_ref = models.CharField(max_length=16)
    # Each path, with its reference and a keyed digest of its content.
    files = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.CharField(max_length=16)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="one_version_a_number")]


class MetricDefinition(models.Model):
    """Immutable. One version of what a metric means to an agent; its text is evidence."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    metric = models.CharField(max_length=64)
    version = models.IntegerField()
    text_ref = models.CharField(max_length=16)
    # A keyed digest of the text in the agent's folder that it came from; empty for a person's correction.
    seed = models.CharField(max_length=32, blank=True)
    reason = models.TextField(blank=True)
    created_by = models.CharField(max_length=16, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "metric", "version"], name="one_definition_a_version")]


class Hold(models.Model):
    """Stops work at the gate until it is lifted. With no agent and no tool, it holds the whole workspace."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    agent = models.CharField(max_length=100, blank=True)
    tool = models.CharField(max_length=64, blank=True)
    reason = models.TextField()
    placed_by = models.CharField(max_length=16)
    placed_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "agent", "tool"], name="one_hold_a_scope")]


class Run(models.Model):
    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    created_ms = models.BigIntegerField()
    # Of whatever asked for the run, so that asking again finds it: a transcript, a fork's choices, a schedule's time.
    request_digest = models.CharField(max_length=32, null=True)

    # The run that this is a fork, a new version or a subtask of, and that run's event at the time.
    origin = models.ForeignKey("self", models.PROTECT, null=True, related_name="offspring")
    relation = models.CharField(max_length=8, blank=True)
    origin_seq = models.IntegerField(default=0)
    # Which version of its objective the run is at.
    revision = models.IntegerField(default=1)
    # A fork's earlier events are other runs': the key, the id and the last shared event of each, oldest first.
    ancestry = models.JSONField(default=list)
    # The id of the run from which it descends in any way, or its own. A family shares one ledger.
    family = models.CharField(max_length=16, db_index=True)
    # Set when effects are stubbed: the ledger that takes the real ones' place.
    stub_ledger = models.CharField(max_length=16, blank=True)
    # The id of the evaluation that it is part of, and which alone drives it. Such a run always has a `stub_ledger`.
    evaluation = models.CharField(max_length=16, blank=True)
    # The highest that it has seen. All that it records from then on has at least this one.
    label = models.SmallIntegerField(choices=Label, default=Label.INTERNAL)

    # The end of the chain, so that a cut tail shows.
    head_seq = models.IntegerField(default=0)
    head_hash = models.BinaryField()

    # A projection of the state, for lists; written with each event.
    agent_name = models.CharField(max_length=100, blank=True)
    agent_version = models.IntegerField(default=0)
    title_ref = models.CharField(max_length=16, blank=True)
    subtask = models.CharField(max_length=64, blank=True)
    model = models.CharField(max_length=100, blank=True)
    stand_in = models.BooleanField(default=False)
    # `gateway` or `traces`, for an imported run that can still grow.
    through = models.CharField(max_length=16, blank=True)
    status = models.CharField(max_length=16, blank=True)
    cause = models.CharField(max_length=32, blank=True)
    steps = models.IntegerField(default=0)
    tool_calls = models.IntegerField(default=0)
    compactions = models.IntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    estimated = models.BooleanField(default=False)
    # Text, as SQLite would round a decimal column through floats. Empty when unpriced.
    cost_text = models.CharField(max_length=64, blank=True)
    updated_ms = models.BigIntegerField(default=0)

    # The lease. Nobody holds it while `lease_until_ms` is 0.
    fence = models.BigIntegerField(default=0)
    lease_host = models.CharField(max_length=255, blank=True)
    lease_process = models.CharField(max_length=64, blank=True)
    lease_until_ms = models.BigIntegerField(default=0)
    # Workers leave the run alone until then, and take a workspace's runs in this order: 0 goes first.
    wake_ms = models.BigIntegerField(default=back_of_the_line)
    # The key of the hold at which it last stopped.
    held_by = models.BigIntegerField(default=0)
    # It has stopped or been rolled back, and its parent or its subtasks have yet to hear of it.
    owes_word = models.BooleanField(default=False)
    # The tables of costs hold all of its events.
    counted = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "request_digest"], name="one_run_a_request")]
        indexes = [
            models.Index(fields=["workspace", "-id"], name="runs_newest"),
            models.Index(fields=["status", "workspace", "-id"], name="runs_by_status"),
            models.Index(fields=["workspace", "agent_name", "-id"], name="runs_by_agent"),
            models.Index(fields=["workspace", "stand_in", "-id"], name="runs_by_stand_in"),
            models.Index(fields=["workspace", "evaluation", "-id"], name="runs_by_evaluation"),
            models.Index(fields=["workspace", "created_ms"], name="runs_by_day"),
            models.Index(fields=["id"], condition=models.Q(owes_word=True), name="runs_owing_word"),
            models.Index(fields=["id"], condition=models.Q(counted=False), name="runs_uncounted"),
            models.Index(fields=["held_by"], condition=models.Q(status="waiting", cause="held"), name="runs_held"),
            models.Index(
                fields=["workspace", "wake_ms", "id"],
                condition=models.Q(status__in=("queued", "running")),
                name="runs_in_line",
            ),
        ]

    @property
    def inherited_seq(self) -> int:
        """The last event that it shares with its origin; 0 unless it is a fork."""
        return int(self.ancestry[-1][2]) if self.ancestry else 0

    @property
    def stubs_effects(self) -> bool:
        """An evaluation may let tools really run. Its run's ledger then has the family's own name."""
        return bool(self.stub_ledger) and not (self.evaluation and self.stub_ledger == self.family)

    @property
    def cost_usd(self) -> Decimal | None:
        return Decimal(self.cost_text) if self.cost_text else None

    @property
    def created_at(self) -> datetime:
        return as_datetime(self.created_ms)

    @property
    def updated_at(self) -> datetime:
        return as_datetime(self.updated_ms)


class StoredEvent(models.Model):
    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    kind = models.CharField(max_length=32)
    version = models.SmallIntegerField()
    step = models.IntegerField()
    at_ms = models.BigIntegerField()
    payload = models.BinaryField()
    evidence_ref = models.CharField(max_length=16, null=True)
    evidence_digest = models.BinaryField(null=True)
    hash = models.BinaryField()

    class Meta:
        db_table = "runs_event"
        indexes = [models.Index(fields=["run", "kind", "step"], name="events_by_kind")]

    def save(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Events are appended through a Journal and never changed.")


class Checkpoint(models.Model):
    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    version = models.SmallIntegerField()
    reason = models.CharField(max_length=16)
    state = models.BinaryField()


class Attempt(models.Model):
    """The ledger: each call with an effect, and each failed read. A projection of the events."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    # The run that made the call. A fork or a new version has copies of its origin's rows, to list them.
    made_in = models.CharField(max_length=16)
    # The run's family, or its agent for a key that is unique across runs. Empty in a copy.
    ledger = models.CharField(max_length=16)
    key = models.CharField(max_length=32)
    step = models.IntegerField()
    call = models.IntegerField()
    tool = models.CharField(max_length=64)
    effect = models.CharField(max_length=16)
    # started, ok, failed, passing for a failure that may be tried again, or vetoed or rejected by a person.
    outcome = models.CharField(max_length=16)
    # The event at which a failure stopped being open, as the same call was made again and ended; else 0.
    superseded = models.IntegerField(default=0)
    seq = models.IntegerField()
    # When it began.
    at_ms = models.BigIntegerField()
    arguments_ref = models.CharField(max_length=16)
    arguments_size = models.BigIntegerField()
    result_ref = models.CharField(max_length=16, blank=True)
    result_size = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "made_in", "step", "call"], name="one_attempt_a_call")]
        indexes = [
            models.Index(fields=["ledger", "key"], name="attempts_by_key"),
            models.Index(fields=["run", "outcome", "superseded", "-seq"], name="attempts_by_outcome"),
        ]


class Release(models.Model):
    """A completed effect that may happen again: it was undone, or a person allowed it. A projection of the events."""

    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    made_in = models.CharField(max_length=16)
    step = models.IntegerField()
    call = models.IntegerField()
    undone = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["made_in", "step", "call"], name="releases_by_call")]


class Sighting(models.Model):
    """The first event at which a run saw each fingerprint of a call. A projection of the events."""

    pk = models.CompositePrimaryKey("run_id", "fingerprint")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    fingerprint = models.BigIntegerField()
    seq = models.IntegerField()


class Ruling(models.Model):
    """A rejection or correction of a finding, which later findings must answer. A projection of the events."""

    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    finding = models.IntegerField()
    finding_ref = models.CharField(max_length=16)
    metric = models.CharField(max_length=64, db_index=True)
    period = models.CharField(max_length=64)
    whole_report = models.BooleanField()
    at_ms = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["period"], name="rulings_by_period")]


class Reliance(models.Model):
    """An event that rests on a piece of evidence, for tracing backwards. A projection of the events."""

    pk = models.CompositePrimaryKey("run_id", "seq", "ref")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    ref = models.CharField(max_length=16, db_index=True)
    kind = models.CharField(max_length=32)


class Acceptance(models.Model):
    """A run's accepted deliverable, from which the next period starts. A projection of the events."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="+")
    seq = models.IntegerField()
    period = models.CharField(max_length=64)
    endpoint = models.CharField(max_length=64)
    at_ms = models.BigIntegerField()


class DraftComment(models.Model):
    """A comment that its writer has yet to send. It is no part of the record until then."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="+")
    by = models.CharField(max_length=16)
    version = models.IntegerField()
    # Bytes of that version; equal for a comment on the whole.
    start = models.IntegerField()
    end = models.IntegerField()
    text = models.TextField()


class InboxItem(models.Model):
    """A copy of an item in a run's state, so that an inbox need not fold every run."""

    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    seq = models.IntegerField()
    kind = models.CharField(max_length=16)
    step = models.IntegerField()
    tool = models.CharField(max_length=64)
    text_ref = models.CharField(max_length=16)
    reply_ref = models.CharField(max_length=16)
    asked_again = models.CharField(max_length=16, blank=True)
    requested_ms = models.BigIntegerField()
    due_ms = models.BigIntegerField(null=True)
    assignee = models.CharField(max_length=64, blank=True)


class KeptAnswer(models.Model):
    """What the API answered to a write that had an Idempotency-Key."""

    # Keyed digests: of the token and its key, and of the request.
    key = models.CharField(primary_key=True, max_length=32)
    request = models.CharField(max_length=32)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    at_ms = models.BigIntegerField(db_index=True)
    # 0 until it has been answered.
    status = models.SmallIntegerField(default=0)
    body = models.TextField(blank=True)


from runs.evaluating import models as evaluation_models  # noqa: E402, F401
from runs.gateway import models as gateway_models  # noqa: E402, F401
from runs.ingest.live import models as trace_models  # noqa: E402, F401
from runs.insights.costs import models as cost_models  # noqa: E402, F401
from runs.money import models as money_models  # noqa: E402, F401
from runs.monitoring import models as monitoring_models  # noqa: E402, F401
from runs.notifying import models as notifying_models  # noqa: E402, F401
from runs.retention import models as retention_models  # noqa: E402, F401
from runs.schedules import models as schedule_models  # noqa: E402, F401
from runs.watching import models as watch_models  # noqa: E402, F401
