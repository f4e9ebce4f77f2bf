"""What to replay. Its address is the comparison's own."""

import re
from typing import Any

from django import forms

from access.actors import Actor
from compaction.policies import POLICIES
from runs.insights.replays.comparing import Variant, variants
from runs.money.prices import price_list

MOST_RUNS = 500


class _Several(forms.TextInput):
    """Ticked boxes and a typed list can share its name."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return " ".join(filter(None, data.getlist(name)))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


class ReplayForm(forms.Form):
    runs = forms.CharField(required=False, max_length=18 * MOST_RUNS, widget=_Several)
    policy = forms.MultipleChoiceField(required=False, choices=[(name, name) for name in POLICIES])
    budget = forms.CharField(
        label="Budgets, in tokens",
        required=False,
        max_length=200,
        widget=_Several({"placeholder": "Each run's own, or: 16k 64k"}),
    )
    model = forms.MultipleChoiceField(required=False)
    off_peak = forms.BooleanField(required=False)
    effect = forms.CharField(
        label="Imported tools that have effects",
        required=False,
        max_length=1000,
        widget=_Several({"placeholder": "send_email pay"}),
    )

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        models = price_list(actor.workspace).models()
        self.fields["model"].choices = [(name, name) for name in models]  # type: ignore[attr-defined]

    def clean_runs(self) -> list[str]:
        return _words(self.cleaned_data["runs"])

    def clean_effect(self) -> list[str]:
        return _words(self.cleaned_data["effect"])

    def clean_budget(self) -> list[int]:
        """A comma between groups of three digits is part of one number, and any other parts two."""
        budgets = []
        for word in _words(re.sub(r"(?<=\d),(?=\d{3}(?!\w))", "", self.cleaned_data["budget"])):
            if not (number := re.fullmatch(r"(\d{1,9})([kK]?)", word, re.ASCII)):
                raise forms.ValidationError(f"{word!r:.30} is not a number of tokens such as 16000 or 16k.")
            budgets.append(int(number[1]) * (1000 if number[2] else 1))
        return budgets

    def variants(self) -> list[Variant]:
        given = self.cleaned_data
        return variants(given["policy"], given["budget"], given["model"], given["off_peak"])
