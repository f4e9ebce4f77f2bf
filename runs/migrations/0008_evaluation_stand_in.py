from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_cost_totals"),
    ]

    operations = [
        migrations.AddField(
            model_name="evaluation",
            name="stand_in",
            field=models.BooleanField(default=False),
        ),
    ]
