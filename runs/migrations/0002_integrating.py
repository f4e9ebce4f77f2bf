import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0003_audit_chain"),
        ("runs", "0001_initial"),
    ]

    operations = [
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
            options={
                "indexes": [
                    models.Index(fields=["webhook", "-id"], name="deliveries_newest"),
                    models.Index(
                        condition=models.Q(("due_ms__isnull", False)), fields=["due_ms"], name="deliveries_due"
                    ),
                ],
            },
        ),
    ]
