"""The filters of the Effects page, and the question of the page that says why a run forgot."""

from typing import Any

from django import forms

from agentops.web.forms.filters import day_field, name_field, names_to_offer
from runs.insights.effects import FILTER_OUTCOMES, MAX_WORDS_CHARACTERS, EffectFilter
from runs.insights.forgetting import MAX_FACT_CHARACTERS
from runs.record.reading import MAX_SEQ


class EffectFilterForm(forms.Form):
    q = forms.CharField(
        label="Words or values",
        required=False,
        max_length=MAX_WORDS_CHARACTERS,
        widget=forms.TextInput({"type": "search", "placeholder": "account 72", "size": 12, "data-shortcut": "/"}),
    )
    tool = forms.CharField(required=False, max_length=64, widget=forms.TextInput({"size": 9}))
    agent = name_field()
    person = forms.CharField(required=False, max_length=150, widget=forms.TextInput({"size": 8}))
    outcome = forms.ChoiceField(required=False, choices=[("", "Any real one"), *FILTER_OUTCOMES.items()])
    since = day_field("From")
    until = day_field("To")

    def __init__(self, data: Any, agents: list[str]) -> None:
        super().__init__(data)
        self.fields["agent"].widget.choices = [("", "Any"), *names_to_offer(agents, data, "agent").items()]

    def wanted(self) -> EffectFilter:
        values = dict(self.cleaned_data)
        return EffectFilter(values.pop("q"), **values)


class WhyForm(forms.Form):
    fact = forms.CharField(
        label="The fact",
        max_length=MAX_FACT_CHARACTERS,
        widget=forms.TextInput({"placeholder": "An id, a number, or a few exact words"}),
    )
    step = forms.IntegerField(label="Needed at step", min_value=1, max_value=MAX_SEQ)
