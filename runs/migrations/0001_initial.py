import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("created_ms", models.BigIntegerField()),
                ("request_digest", models.CharField(max_length=32, null=True)),
                ("relation", models.CharField(blank=True, max_length=8)),
                ("origin_seq", models.IntegerField(default=0)),
                ("revision", models.IntegerField(default=1)),
                ("ancestry", models.JSONField(default=list)),
                ("family", models.CharField(db_index=True, max_length=16)),
                ("stub_ledger", models.CharField(blank=True, max_length=16)),
                (
                    "label",
                    models.SmallIntegerField(
                        choices=[(0, "internal"), (1, "confidential"), (2, "restricted"), (3, "secret")], default=0
                    ),
                ),
                ("head_seq", models.IntegerField(default=0)),
                ("head_hash", models.BinaryField()),
                ("agent_name", models.CharField(blank=True, max_length=100)),
                ("agent_version", models.IntegerField(default=0)),
                ("title_ref", models.CharField(blank=True, max_length=16)),
                ("subtask", models.CharField(blank=True, max_length=64)),
                ("model", models.CharField(blank=True, max_length=100)),
                ("stand_in", models.BooleanField(default=False)),
                ("through", models.CharField(blank=True, max_length=16)),
                ("status", models.CharField(blank=True, max_length=16)),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("steps", models.IntegerField(default=0)),
                ("tool_calls", models.IntegerField(default=0)),
                ("compactions", models.IntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("cached_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("estimated", models.BooleanField(default=False)),
                ("cost_text", models.CharField(blank=True, max_length=64)),
                ("updated_ms", models.BigIntegerField(default=0)),
                ("fence", models.BigIntegerField(default=0)),
                ("lease_host", models.CharField(blank=True, max_length=255)),
                ("lease_process", models.CharField(blank=True, max_length=64)),
                ("lease_until_ms", models.BigIntegerField(default=0)),
                ("wake_ms", models.BigIntegerField(default=0)),
                ("held_by", models.BigIntegerField(default=0)),
                ("owes_word", models.BooleanField(default=False)),
                (
                    "origin",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="offspring", to="runs.run"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Digest",
            fields=[
                (
                    "membership",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="digest",
                        serialize=False,
                        to="access.membership",
                    ),
                ),
                ("wanted", models.BooleanField(default=True)),
                ("due_ms", models.BigIntegerField(default=0)),
                ("told", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="GatewayLimit",
            fields=[
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.workspace",
                    ),
                ),
                ("daily_usd", models.CharField(blank=True, max_length=32)),
                ("run_usd", models.CharField(blank=True, max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="RetentionSweep",
            fields=[
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.workspace",
                    ),
                ),
                ("due_ms", models.BigIntegerField(default=0)),
                ("run_key", models.BigIntegerField(default=0)),
                ("seq", models.IntegerField(default=0)),
                ("finished_ms", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Acceptance",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("seq", models.IntegerField()),
                ("period", models.CharField(max_length=64)),
                ("endpoint", models.CharField(max_length=64)),
                ("at_ms", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("length", models.IntegerField()),
                ("tip", models.CharField(max_length=32)),
                ("unanswered", models.CharField(db_index=True, max_length=32, null=True)),
                ("settings", models.CharField(max_length=32)),
                ("opening", models.CharField(max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AgentVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("digest", models.CharField(max_length=32)),
                ("definition_ref", models.CharField(max_length=16)),
                ("files", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("created_by", models.CharField(max_length=16)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="versions", to="runs.agent"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="current",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agentversion"
            ),
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_in", models.CharField(max_length=16)),
                ("ledger", models.CharField(max_length=16)),
                ("key", models.CharField(max_length=32)),
                ("step", models.IntegerField()),
                ("call", models.IntegerField()),
                ("tool", models.CharField(max_length=64)),
                ("effect", models.CharField(max_length=16)),
                ("outcome", models.CharField(max_length=16)),
                ("superseded", models.IntegerField(default=0)),
                ("seq", models.IntegerField()),
                ("at_ms", models.BigIntegerField()),
                ("arguments_ref", models.CharField(max_length=16)),
                ("arguments_size", models.BigIntegerField()),
                ("result_ref", models.CharField(blank=True, max_length=16)),
                ("result_size", models.BigIntegerField(default=0)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("version", models.SmallIntegerField()),
                ("reason", models.CharField(max_length=16)),
                ("state", models.BinaryField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DraftComment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("by", models.CharField(max_length=16)),
                ("version", models.IntegerField()),
                ("start", models.IntegerField()),
                ("end", models.IntegerField()),
                ("text", models.TextField()),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GatewayDay",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "workspace_id", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("requests", models.BigIntegerField(default=0)),
                ("picodollars", models.BigIntegerField(default=0)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent", models.CharField(blank=True, max_length=100)),
                ("tool", models.CharField(blank=True, max_length=64)),
                ("reason", models.TextField()),
                ("placed_by", models.CharField(max_length=16)),
                ("placed_at", models.DateTimeField(auto_now_add=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InboxItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("kind", models.CharField(max_length=16)),
                ("step", models.IntegerField()),
                ("tool", models.CharField(max_length=64)),
                ("text_ref", models.CharField(max_length=16)),
                ("reply_ref", models.CharField(max_length=16)),
                ("asked_again", models.CharField(blank=True, max_length=16)),
                ("requested_ms", models.BigIntegerField()),
                ("due_ms", models.BigIntegerField(null=True)),
                ("assignee", models.CharField(blank=True, max_length=64)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="KeptAnswer",
            fields=[
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("request", models.CharField(max_length=32)),
                ("at_ms", models.BigIntegerField(db_index=True)),
                ("status", models.SmallIntegerField(default=0)),
                ("body", models.TextField(blank=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LegalHold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("agent", models.CharField(blank=True, max_length=100)),
                ("family", models.CharField(blank=True, max_length=16)),
                ("reason", models.TextField()),
                ("placed_by", models.CharField(max_length=16)),
                ("placed_at", models.DateTimeField(auto_now_add=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MetricDefinition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("metric", models.CharField(max_length=64)),
                ("version", models.IntegerField()),
                ("text_ref", models.CharField(max_length=16)),
                ("seed", models.CharField(blank=True, max_length=32)),
                ("reason", models.TextField(blank=True)),
                ("created_by", models.CharField(blank=True, max_length=16)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("made_in", models.CharField(max_length=16)),
                ("step", models.IntegerField()),
                ("call", models.IntegerField()),
                ("undone", models.BooleanField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reliance",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", "ref", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("ref", models.CharField(db_index=True, max_length=16)),
                ("kind", models.CharField(max_length=32)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RetentionPolicy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("agent", models.CharField(blank=True, max_length=100)),
                (
                    "label",
                    models.SmallIntegerField(
                        choices=[(0, "internal"), (1, "confidential"), (2, "restricted"), (3, "secret")], null=True
                    ),
                ),
                ("kind", models.CharField(blank=True, max_length=16)),
                ("days", models.IntegerField(null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Ruling",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("finding", models.IntegerField()),
                ("finding_ref", models.CharField(max_length=16)),
                ("metric", models.CharField(db_index=True, max_length=64)),
                ("period", models.CharField(max_length=64)),
                ("whole_report", models.BooleanField()),
                ("at_ms", models.BigIntegerField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("name", models.CharField(max_length=64)),
                ("agent", models.CharField(max_length=100)),
                ("cron", models.CharField(max_length=200)),
                ("zone", models.CharField(max_length=64)),
                ("goal", models.TextField()),
                ("inputs", models.JSONField(default=dict)),
                ("computed", models.JSONField(default=dict)),
                ("endpoint", models.CharField(max_length=100)),
                (
                    "overlap",
                    models.CharField(
                        choices=[
                            ("skip", "Skip it"),
                            ("wait", "Wait for that run to end"),
                            ("allow", "Start beside it"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "missed",
                    models.CharField(
                        choices=[
                            ("skip", "Skip them"),
                            ("latest", "Make up the latest"),
                            ("all", "Make up all, oldest first"),
                        ],
                        max_length=8,
                    ),
                ),
                ("owner", models.CharField(max_length=16)),
                ("revision", models.IntegerField(default=1)),
                ("paused", models.BooleanField(default=False)),
                ("next_ms", models.BigIntegerField(db_index=True, null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScheduledStart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=80)),
                ("due_ms", models.BigIntegerField()),
                ("last_due_ms", models.BigIntegerField()),
                ("times", models.IntegerField(default=1)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("starting", "Starting"),
                            ("started", "Started"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                        ],
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("late", models.BooleanField(default=False)),
                ("asked_by", models.CharField(blank=True, max_length=16)),
                ("noted_ms", models.BigIntegerField()),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.run"
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="starts",
                        to="runs.schedule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SeenMessage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("digest", models.BigIntegerField(db_index=True)),
                ("history", models.CharField(blank=True, max_length=32)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "fingerprint", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("fingerprint", models.BigIntegerField()),
                ("seq", models.IntegerField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredEvent",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.IntegerField()),
                ("kind", models.CharField(max_length=32)),
                ("version", models.SmallIntegerField()),
                ("step", models.IntegerField()),
                ("at_ms", models.BigIntegerField()),
                ("payload", models.BinaryField()),
                ("evidence_ref", models.CharField(max_length=16, null=True)),
                ("evidence_digest", models.BinaryField(null=True)),
                ("hash", models.BinaryField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
            options={
                "db_table": "runs_event",
            },
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("trace_id", models.CharField(max_length=32)),
                ("sender", models.CharField(max_length=64)),
                ("has_root", models.BooleanField(default=False)),
                ("closed", models.IntegerField(default=0)),
                ("recorded", models.IntegerField(default=0)),
                ("open_bytes", models.BigIntegerField(default=0)),
                ("due_ms", models.BigIntegerField(db_index=True, null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HeldSpan",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "trace_id", "span_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("span_id", models.CharField(max_length=16)),
                ("batch", models.IntegerField()),
                ("start_ns", models.BigIntegerField()),
                ("size", models.IntegerField()),
                ("sealed", models.BinaryField(null=True)),
                (
                    "trace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spans",
                        to="runs.trace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("url", models.CharField(max_length=2000)),
                ("secret", models.CharField(max_length=64)),
                ("topics", models.JSONField()),
                ("agent", models.CharField(blank=True, max_length=100)),
                ("paused", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("topic", models.CharField(max_length=32)),
                ("run_uid", models.CharField(blank=True, max_length=16)),
                ("body", models.TextField()),
                ("created_ms", models.BigIntegerField(db_index=True)),
                ("due_ms", models.BigIntegerField(null=True)),
                ("delivered", models.BooleanField(default=False)),
                ("tries", models.JSONField(default=list)),
                (
                    "webhook",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="runs.webhook",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "-id"], name="runs_newest"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "workspace", "-id"], name="runs_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "agent_name", "-id"], name="runs_by_agent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "stand_in", "-id"], name="runs_by_stand_in"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "created_ms"], name="runs_by_day"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("owes_word", True)), fields=["id"], name="runs_owing_word"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("cause", "held"), ("status", "waiting")), fields=["held_by"], name="runs_held"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("workspace", "request_digest"), name="one_run_a_request"),
        ),
        migrations.AddConstraint(
            model_name="agentversion",
            constraint=models.UniqueConstraint(fields=("agent", "number"), name="one_version_a_number"),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("workspace", "name"), name="one_agent_a_name"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["ledger", "key"], name="attempts_by_key"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["run", "outcome", "superseded", "-seq"], name="attempts_by_outcome"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("run", "made_in", "step", "call"), name="one_attempt_a_call"),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.UniqueConstraint(fields=("workspace", "agent", "tool"), name="one_hold_a_scope"),
        ),
        migrations.AddConstraint(
            model_name="metricdefinition",
            constraint=models.UniqueConstraint(fields=("agent", "metric", "version"), name="one_definition_a_version"),
        ),
        migrations.AddIndex(
            model_name="release",
            index=models.Index(fields=["made_in", "step", "call"], name="releases_by_call"),
        ),
        migrations.AddConstraint(
            model_name="retentionpolicy",
            constraint=models.UniqueConstraint(fields=("workspace", "name"), name="one_policy_a_name"),
        ),
        migrations.AddIndex(
            model_name="ruling",
            index=models.Index(fields=["period"], name="rulings_by_period"),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(fields=("workspace", "name"), name="one_schedule_a_name"),
        ),
        migrations.AddIndex(
            model_name="scheduledstart",
            index=models.Index(fields=["schedule", "-id"], name="starts_newest"),
        ),
        migrations.AddIndex(
            model_name="scheduledstart",
            index=models.Index(fields=["outcome", "schedule"], name="starts_by_outcome"),
        ),
        migrations.AddConstraint(
            model_name="scheduledstart",
            constraint=models.UniqueConstraint(fields=("schedule", "key"), name="one_start_a_time"),
        ),
        migrations.AddIndex(
            model_name="storedevent",
            index=models.Index(fields=["run", "kind", "step"], name="events_by_kind"),
        ),
        migrations.AddConstraint(
            model_name="trace",
            constraint=models.UniqueConstraint(fields=("workspace", "trace_id"), name="one_trace_by_id"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["webhook", "-id"], name="deliveries_newest"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(condition=models.Q(("due_ms__isnull", False)), fields=["due_ms"], name="deliveries_due"),
        ),
    ]
