import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_money"),
        ("runs", "0003_money"),
    ]

    operations = [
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
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="counted",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("counted", False)), fields=["id"], name="runs_uncounted"),
        ),
        migrations.AddField(
            model_name="spend",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
        ),
        migrations.AddField(
            model_name="spend",
            name="workspace",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
            ),
        ),
        migrations.AddIndex(
            model_name="spend",
            index=models.Index(fields=["workspace", "book", "day"], name="spend_by_day"),
        ),
    ]
