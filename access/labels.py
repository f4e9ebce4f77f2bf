"""How sensitive a text is. Whoever may read one label may read those below it."""

from django.db import models

from access.errors import BadInput


class Label(models.IntegerChoices):
    INTERNAL = 0, "internal"
    CONFIDENTIAL = 1, "confidential"
    RESTRICTED = 2, "restricted"
    # No agent ever reads it.
    SECRET = 3, "secret"


LABEL_NAMES = [str(name) for name in Label.labels]


def label_named(name: str) -> Label:
    if (wanted := name.strip().lower()) not in LABEL_NAMES:
        raise BadInput(f"{name!r:.60} is not a label. The labels are {', '.join(LABEL_NAMES)}.")
    return Label(LABEL_NAMES.index(wanted))
