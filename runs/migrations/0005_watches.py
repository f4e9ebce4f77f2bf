import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_costs"),
    ]

    operations = [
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
            options={
                "constraints": [models.UniqueConstraint(fields=("watch", "number"), name="one_check_a_number")],
            },
        ),
    ]
