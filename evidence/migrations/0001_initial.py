import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="IndexProgress",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("blob_key", models.BigIntegerField(default=0)),
                ("frame", models.IntegerField(default=0)),
                ("turn", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.BinaryField()),
                ("size", models.BigIntegerField()),
                ("frame_table", models.BinaryField()),
                ("frames", models.BinaryField(null=True)),
                ("released", models.BooleanField(db_default=False)),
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
            name="Erasure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.CharField(max_length=16, unique=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("by", models.CharField(blank=True, max_length=16)),
                ("policy", models.CharField(blank=True, max_length=64)),
                ("reason", models.TextField(blank=True)),
                ("receipt", models.JSONField(null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="access.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                ("ref", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("salt", models.BinaryField(null=True)),
                ("size", models.BigIntegerField()),
                ("media_type", models.CharField(max_length=100)),
                (
                    "label",
                    models.SmallIntegerField(
                        choices=[(0, "internal"), (1, "confidential"), (2, "restricted"), (3, "secret")], default=0
                    ),
                ),
                ("sources", models.TextField(blank=True)),
                ("run_key", models.BigIntegerField(null=True)),
                ("seq", models.IntegerField(null=True)),
                ("erased_ms", models.BigIntegerField(null=True)),
                (
                    "blob",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="evidence.blob",
                    ),
                ),
                (
                    "erasure",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="evidence.erasure",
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
        migrations.AddIndex(
            model_name="blob",
            index=models.Index(condition=models.Q(("released", True)), fields=["id"], name="blobs_released"),
        ),
        migrations.AddConstraint(
            model_name="blob",
            constraint=models.UniqueConstraint(fields=("workspace", "digest"), name="one_blob_a_content"),
        ),
        migrations.AddIndex(
            model_name="evidence",
            index=models.Index(fields=["blob"], name="evidence_by_blob"),
        ),
        migrations.AddIndex(
            model_name="evidence",
            index=models.Index(
                condition=models.Q(("erasure__isnull", False)), fields=["erasure"], name="evidence_by_erasure"
            ),
        ),
    ]
