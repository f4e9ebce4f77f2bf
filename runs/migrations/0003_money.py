import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_money"),
        ("runs", "0002_evaluations"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="gatewaylimit",
            name="workspace",
        ),
        migrations.AddField(
            model_name="schedule",
            name="off_peak",
            field=models.BooleanField(null=True),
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
        migrations.DeleteModel(
            name="GatewayDay",
        ),
        migrations.DeleteModel(
            name="GatewayLimit",
        ),
    ]
