import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_money"),
        ("runs", "0006_monitoring"),
    ]

    operations = [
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
            options={
                "indexes": [
                    models.Index(fields=["workspace", "book", "day"], name="pooled_by_day"),
                    models.Index(fields=["pool"], name="pooled_by_pool"),
                ],
            },
        ),
    ]
