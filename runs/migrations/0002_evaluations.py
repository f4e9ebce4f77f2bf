import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_money"),
        ("runs", "0001_initial"),
    ]

    operations = [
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
                ("tuning", models.BooleanField(default=False)),
                ("status", models.CharField(default="running", max_length=16)),
                ("cause", models.CharField(blank=True, max_length=32)),
                ("limit", models.BigIntegerField()),
                ("spent", models.BigIntegerField(default=0)),
                ("reserved", models.BigIntegerField(default=0)),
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
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="evaluation",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "evaluation", "-id"], name="runs_by_evaluation"),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.agentversion"
            ),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
            ),
        ),
        migrations.AddField(
            model_name="trial",
            name="evaluation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="trials", to="runs.evaluation"
            ),
        ),
        migrations.AddField(
            model_name="trial",
            name="run",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="runs.run"
            ),
        ),
        migrations.AddConstraint(
            model_name="trial",
            constraint=models.UniqueConstraint(
                fields=("evaluation", "task", "repeat", "policy", "budget_tokens"), name="one_trial_a_place"
            ),
        ),
    ]
