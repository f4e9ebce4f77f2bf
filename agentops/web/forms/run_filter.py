"""The filters of the list of runs."""

from typing import Any, get_args

from django import forms

from agentops.web.forms.filters import day_field, name_field, names_to_offer
from runs.finding import RunFilter
from runs.record.events import Status
from runs.situation import CAUSES


class RunFilterForm(forms.Form):
    status = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((status, status.capitalize()) for status in get_args(Status))]
    )
    cause = forms.ChoiceField(required=False, choices=[("", "Any"), *sorted(CAUSES.items(), key=lambda pair: pair[1])])
    agent = name_field()
    stand_in = forms.ChoiceField(
        label="Model", required=False, choices=[("", "Any"), ("no", "Real"), ("yes", "Stand-in")]
    )
    since = day_field("From")
    until = day_field("To")
    origin = forms.RegexField(r"^\w{1,16}\Z", required=False, widget=forms.HiddenInput)
    evaluation = forms.CharField(required=False, max_length=16, widget=forms.HiddenInput)

    def __init__(self, data: Any, agents: list[str]) -> None:
        super().__init__(data)
        self.fields["agent"].widget.choices = [("", "Any"), *names_to_offer(agents, data, "agent").items()]

    def wanted(self) -> RunFilter:
        values = self.cleaned_data
        statuses = (values["status"],) if values["status"] else ()
        stand_in = {"yes": True, "no": False}.get(values["stand_in"])
        named = {name: values[name] for name in ("agent", "since", "until", "cause", "origin", "evaluation")}
        return RunFilter(statuses, stand_in=stand_in, **named)
