import django.db.models.deletion
from django.db import migrations, models

import runs.clock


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
                ("evaluation", models.CharField(blank=True, max_length=16)),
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
                ("wake_ms", models.BigIntegerField(default=runs.clock.back_of_the_line)),
                ("held_by", models.BigIntegerField(default=0)),
                ("owes_word", models.BooleanField(default=False)),
                ("counted", models.BooleanField(default=False)),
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
            name="RunProfile",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="profile",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("content", models.BinaryField()),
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
            name="BudgetAlert",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "workspace_id", "about", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("about", models.CharField(max_length=64)),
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
            name="ChargeSheet",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "misses", "start", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("misses", models.BooleanField()),
                ("start", models.IntegerField()),
                ("end", models.IntegerField()),
                ("content", models.BinaryField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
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
            name="Evaluation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("created_ms", models.BigIntegerField()),
                ("by", models.CharField(max_length=16)),
                ("name", models.CharField(max_length=100)),
                ("task_set", models.TextField()),
                ("endpoint", models.CharField(max_length=64)),
                ("effects", models.CharField(max_length=8)),
                ("budget_tokens", models.IntegerField()),
                ("acceptance", models.JSONField()),
                ("judged", models.JSONField()),
                ("stand_in", models.BooleanField(default=False)),
                ("tuning", models.BooleanField(default=False)),
                ("status", models.CharField(default="running", max_length=16)),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("verdict", models.CharField(default="incomplete", max_length=16)),
                ("limit", models.BigIntegerField()),
                ("spent", models.BigIntegerField(default=0)),
                ("reserved", models.BigIntegerField(default=0)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agentversion"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(max_length=255)),
                ("pid", models.IntegerField()),
                ("role", models.CharField(max_length=16)),
                ("version", models.CharField(max_length=64)),
                ("store", models.TextField()),
                ("threads", models.IntegerField()),
                ("busy", models.IntegerField()),
                ("stuck", models.JSONField(default=list)),
                ("seen_ms", models.BigIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("host", "pid", "role"), name="one_heartbeat_a_role")],
            },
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
            name="PooledSpend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("pool", models.CharField(max_length=32)),
                ("agent", models.CharField(blank=True, max_length=100)),
                ("model", models.CharField(blank=True, max_length=100)),
                ("day", models.DateField()),
                ("book", models.CharField(max_length=16)),
                ("tasks", models.BigIntegerField()),
                ("sums", models.TextField()),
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
            name="ProviderFault",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("endpoint", models.CharField(max_length=64)),
                ("cause", models.CharField(max_length=32)),
                ("at_ms", models.BigIntegerField(db_index=True)),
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
            name="ProviderTicket",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("endpoint", models.CharField(max_length=64)),
                ("slots", models.IntegerField()),
                ("run_uid", models.CharField(blank=True, max_length=16)),
                ("until_ms", models.BigIntegerField()),
            ],
            options={
                "indexes": [models.Index(fields=["endpoint", "id"], name="tickets_in_line")],
            },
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
                ("off_peak", models.BooleanField(null=True)),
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
            name="Spend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task", models.CharField(max_length=16)),
                ("agent", models.CharField(blank=True, max_length=100)),
                ("model", models.CharField(blank=True, max_length=100)),
                ("day", models.DateField()),
                ("book", models.CharField(max_length=16)),
                ("requests", models.BigIntegerField()),
                ("unpriced_requests", models.BigIntegerField()),
                ("estimated_requests", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("cached_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("stored_bytes", models.BigIntegerField()),
                ("fresh_input", models.BigIntegerField()),
                ("cached_input", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("summaries", models.BigIntegerField()),
                ("retrieval", models.BigIntegerField()),
                ("retries", models.BigIntegerField()),
                ("cache_lost", models.BigIntegerField()),
                ("redone", models.BigIntegerField()),
                ("unitemised", models.BigIntegerField()),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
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
            name="SpentDay",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "workspace_id",
                        "day",
                        "source",
                        "stand_in",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                ("source", models.CharField(max_length=8)),
                ("stand_in", models.BooleanField()),
                ("requests", models.BigIntegerField(default=0)),
                ("unpriced", models.BigIntegerField(default=0)),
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
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task", models.IntegerField()),
                ("task_name", models.CharField(max_length=100)),
                ("repeat", models.IntegerField()),
                ("policy", models.CharField(max_length=100)),
                ("budget_tokens", models.IntegerField()),
                ("events_done", models.IntegerField(default=0)),
                ("interrupted_seq", models.IntegerField(default=0)),
                ("outcome", models.CharField(blank=True, max_length=8)),
                ("measures", models.JSONField(default=dict)),
                ("failures", models.JSONField(default=list)),
                ("repeated_work", models.IntegerField(default=0)),
                ("peak_tokens", models.IntegerField(default=0)),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="trials", to="runs.evaluation"
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task_set", models.TextField()),
                ("endpoint", models.CharField(max_length=64)),
                ("basis", models.CharField(max_length=32)),
                ("tolerance", models.IntegerField()),
                ("pass_drop", models.IntegerField()),
                ("owner", models.CharField(max_length=16)),
                ("next_ms", models.BigIntegerField(db_index=True)),
                ("candidate_by", models.CharField(blank=True, max_length=16)),
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agent"
                    ),
                ),
                (
                    "candidate",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agentversion"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WatchCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("basis", models.CharField(max_length=32)),
                (
                    "occasion",
                    models.CharField(
                        choices=[
                            ("weekly", "Weekly"),
                            ("deploy", "Deploy"),
                            ("asked", "Asked"),
                            ("baseline", "Baseline"),
                        ],
                        max_length=8,
                    ),
                ),
                ("created_ms", models.BigIntegerField()),
                ("lease_holder", models.CharField(blank=True, max_length=32)),
                ("lease_until_ms", models.BigIntegerField(default=0)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("passed", "Passed"),
                            ("regressed", "Regressed"),
                            ("unmatched", "Unmatched"),
                            ("unfinished", "Unfinished"),
                        ],
                        db_index=True,
                        default="open",
                        max_length=16,
                    ),
                ),
                ("trouble", models.TextField(blank=True)),
                ("stand_in", models.BooleanField(default=False)),
                ("samples", models.JSONField(default=list)),
                ("comparison", models.JSONField(null=True)),
                ("accepted_ms", models.BigIntegerField(null=True)),
                ("accepted_by", models.CharField(blank=True, max_length=16)),
                (
                    "evaluation",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.evaluation"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agentversion"
                    ),
                ),
                (
                    "watch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
                        to="runs.watch",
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
            index=models.Index(fields=["workspace", "evaluation", "-id"], name="runs_by_evaluation"),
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
            index=models.Index(condition=models.Q(("counted", False)), fields=["id"], name="runs_uncounted"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("cause", "held"), ("status", "waiting")), fields=["held_by"], name="runs_held"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status__in", ("queued", "running"))),
                fields=["workspace", "wake_ms", "id"],
                name="runs_in_line",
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
            model_name="pooledspend",
            index=models.Index(fields=["workspace", "book", "day"], name="pooled_by_day"),
        ),
        migrations.AddIndex(
            model_name="pooledspend",
            index=models.Index(fields=["pool"], name="pooled_by_pool"),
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
            model_name="spend",
            index=models.Index(fields=["workspace", "book", "day"], name="spend_by_day"),
        ),
        migrations.AddIndex(
            model_name="storedevent",
            index=models.Index(fields=["run", "kind", "step"], name="events_by_kind"),
        ),
        migrations.AddConstraint(
            model_name="trace",
            constraint=models.UniqueConstraint(fields=("workspace", "trace_id"), name="one_trace_by_id"),
        ),
        migrations.AddConstraint(
            model_name="trial",
            constraint=models.UniqueConstraint(
                fields=("evaluation", "task", "repeat", "policy", "budget_tokens"), name="one_trial_a_place"
            ),
        ),
        migrations.AddConstraint(
            model_name="watchcheck",
            constraint=models.UniqueConstraint(fields=("watch", "number"), name="one_check_a_number"),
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
