"""What the forms that narrow a list share."""

from collections.abc import Iterable
from typing import Any

from django import forms

_LONGEST_NAME = 100


def day_field(label: str) -> forms.DateField:
    return forms.DateField(label=f"{label} (UTC)", required=False, widget=forms.TextInput({"type": "date"}))


def name_field() -> forms.CharField:
    return forms.CharField(required=False, max_length=_LONGEST_NAME, widget=forms.Select)


def names_to_offer(known: Iterable[str], data: Any, field: str) -> dict[str, str]:
    """A name in the address stays chosen, though the list lacks it."""
    return {name: name for name in [*known, *filter(None, [data.get(field, "")[:_LONGEST_NAME]])]}
