"""Forms read what was typed and keep it for another try. The rules that it must meet live in `runs`."""

from typing import Any, get_args

from django import forms

from access.errors import BadInput
from runs.agents.definition import Definition, Input
from runs.engine.endpoints import DEFAULT, STAND_IN, default_is_set
from runs.finding import RunFilter
from runs.record.events import Status
from runs.record.reading import MAX_SEQ
from runs.situation import CAUSES

_INPUT_PREFIX = "input."


class Text(forms.CharField):
    """Browsers send each line break as two characters."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


def first_error(form: forms.Form) -> str:
    name, errors = next(iter(form.errors.items()))
    return f"{form[name].label}: {errors[0]}"


def cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise BadInput(first_error(form))
    return form.cleaned_data


class RunFilterForm(forms.Form):
    status = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((status, status.capitalize()) for status in get_args(Status))]
    )
    cause = forms.ChoiceField(required=False, choices=[("", "Any"), *sorted(CAUSES.items(), key=lambda pair: pair[1])])
    agent = forms.CharField(required=False, max_length=100, widget=forms.Select)
    stand_in = forms.ChoiceField(
        label="Model", required=False, choices=[("", "Any"), ("no", "Real"), ("yes", "Stand-in")]
    )
    since = forms.DateField(label="From (UTC)", required=False, widget=forms.TextInput({"type": "date"}))
    until = forms.DateField(label="To (UTC)", required=False, widget=forms.TextInput({"type": "date"}))
    origin = forms.RegexField(r"^\w{1,16}\Z", required=False, widget=forms.HiddenInput)
    evaluation = forms.CharField(required=False, max_length=16, widget=forms.HiddenInput)

    def __init__(self, data: Any, agents: list[str]) -> None:
        super().__init__(data)
        names = dict.fromkeys([*agents, *filter(None, [data.get("agent", "")[:100]])])
        self.fields["agent"].widget.choices = [("", "Any"), *((name, name) for name in names)]

    def wanted(self) -> RunFilter:
        values = self.cleaned_data
        statuses = (values["status"],) if values["status"] else ()
        stand_in = {"yes": True, "no": False}.get(values["stand_in"])
        named = {name: values[name] for name in ("agent", "since", "until", "cause", "origin", "evaluation")}
        return RunFilter(statuses, stand_in=stand_in, **named)


class StopForm(forms.Form):
    reason = Text(required=False)


class RetireForm(forms.Form):
    ref = forms.CharField(label="Rule", max_length=32)
    reason = Text(required=False)


class SettleForm(forms.Form):
    started = forms.IntegerField(label="Call", min_value=1, max_value=MAX_SEQ)
    verdict = Text(required=False)
    note = Text(required=False)


class DecisionForm(forms.Form):
    verb = forms.ChoiceField(label="Decision", choices=[(v, v) for v in ("approve", "edit", "reject", "reassign")])
    reason = Text(required=False)
    arguments = Text(required=False)
    to = Text(required=False)


class TellForm(forms.Form):
    kind = forms.ChoiceField(label="Send as", choices=[(kind, kind) for kind in ("message", "rule")])
    text = Text(required=False)


class PinForm(forms.Form):
    ref = forms.CharField(label="Evidence", max_length=32)
    start = forms.IntegerField(required=False, min_value=0, max_value=MAX_SEQ)
    end = forms.IntegerField(required=False, min_value=0, max_value=MAX_SEQ)


class RestoreForm(forms.Form):
    item = forms.IntegerField(min_value=1, max_value=MAX_SEQ)


class CorrectionForm(forms.Form):
    text = Text(required=False)


class HoldForm(forms.Form):
    # TOOL/AGENT, where either may be empty. A tool's name holds no slash.
    scope = forms.RegexField("/", label="What to hold", max_length=200, strip=False)
    reason = Text(required=False)
    # The agent whose page sent the form.
    back = forms.CharField(required=False, max_length=100, strip=False)


class ScheduleActionForm(forms.Form):
    reason = Text(required=False)
    as_of = Text(required=False)
    key = Text(required=False)


class HoursForm(forms.Form):
    on = forms.BooleanField(required=False)


class StartForm(forms.Form):
    """Inputs stay text here, so that the page and the command line read them by the same rules."""

    goal = Text(required=False, widget=forms.Textarea({"rows": 4, "required": True, "autofocus": True}))
    endpoint = forms.CharField()
    off_peak = forms.BooleanField(required=False)

    def __init__(self, data: Any, definition: Definition) -> None:
        self.default_is_set = default_is_set()
        super().__init__(
            data, initial={"endpoint": DEFAULT if self.default_is_set else STAND_IN, "off_peak": definition.off_peak}
        )
        self._inputs = definition.inputs
        for name, declared in definition.inputs.items():
            self.fields[_INPUT_PREFIX + name] = input_field(name, declared)

    def input_fields(self) -> list[tuple[forms.BoundField, Input]]:
        return [(self[_INPUT_PREFIX + name], declared) for name, declared in self._inputs.items()]

    def inputs(self) -> dict[str, str]:
        return {name: self.cleaned_data[_INPUT_PREFIX + name] for name in self._inputs}


_INPUT_ATTRIBUTES = {
    "integer": {"type": "number", "step": "1"},
    "number": {"type": "number", "step": "any"},
    "date": {"type": "date"},
}


def input_field(name: str, declared: Input) -> forms.Field:
    attributes = {"required": declared.required and declared.default is None}
    widget: forms.Widget = forms.TextInput({**_INPUT_ATTRIBUTES.get(declared.type, {}), **attributes})
    if choices := declared.choices or ((True, False) if declared.type == "boolean" else ()):
        options = [(written(choice), _named(choice)) for choice in choices]
        widget = forms.Select(attributes, options if declared.default is not None else [("", "Choose…"), *options])
    initial = None if declared.default is None else written(declared.default)
    return Text(label=name, required=False, initial=initial, help_text=declared.description, widget=widget)


def written(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _named(value: object) -> str:
    return ("Yes" if value else "No") if isinstance(value, bool) else str(value)
