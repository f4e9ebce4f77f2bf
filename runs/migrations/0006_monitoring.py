import django.db.models.deletion
from django.db import migrations, models

import runs.clock


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_money"),
        ("runs", "0005_watches"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(max_length=255)),
                ("pid", models.IntegerField()),
                ("role", models.CharField(max_length=16)),
                ("version", models.CharField(max_length=64)),
                ("threads", models.IntegerField()),
                ("busy", models.IntegerField()),
                ("stuck", models.JSONField(default=list)),
                ("seen_ms", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="ProviderFault",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("endpoint", models.CharField(max_length=64)),
                ("cause", models.CharField(max_length=32)),
                ("at_ms", models.BigIntegerField(db_index=True)),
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
        ),
        migrations.AlterField(
            model_name="run",
            name="wake_ms",
            field=models.BigIntegerField(default=runs.clock.back_of_the_line),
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
            model_name="heartbeat",
            constraint=models.UniqueConstraint(fields=("host", "pid", "role"), name="one_heartbeat_a_role"),
        ),
        migrations.AddField(
            model_name="providerfault",
            name="workspace",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
            ),
        ),
        migrations.AddIndex(
            model_name="providerticket",
            index=models.Index(fields=["endpoint", "id"], name="tickets_in_line"),
        ),
    ]
