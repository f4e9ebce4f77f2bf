"""The form for a schedule. Like the others, it only reads what was typed."""

from contextlib import suppress
from typing import Any

from django import forms
from django.conf import settings

from agentops.web.forms.reading import Text
from agentops.web.forms.starting import input_field, written
from runs.agents.definition import Definition, Input
from runs.agents.inputs import input_value
from runs.clock import now_ms
from runs.engine.endpoints import STAND_IN
from runs.schedules.computed import COMPUTED, computed_values
from runs.schedules.models import Missed, Overlap
from runs.schedules.plans import HOURS, Plan

_PARTS = ("cron", "zone", "goal", "endpoint", "overlap", "missed", "off_peak")
_HOURS = [("" if choice is None else choice, words.capitalize()) for choice, words in HOURS.items()]
_CODE = {"required": True, "class": "mono", "autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class ScheduleForm(forms.Form):
    name = Text(required=False, help_text="Lowercase letters, digits, - or _.", widget=forms.TextInput(_CODE))
    cron = Text(
        label="When",
        required=False,
        help_text="Cron: minute, hour, day, month, weekday.",
        widget=forms.TextInput({**_CODE, "placeholder": "0 6 1 * *"}),
    )
    zone = Text(label="Time zone", required=False, widget=forms.TextInput({"required": True, "list": "zones"}))
    goal = Text(required=False, widget=forms.Textarea({"rows": 3, "required": True}))
    endpoint = Text(required=False, widget=forms.Select)
    overlap = Text(label="If the last run is still going", required=False, widget=forms.Select(None, Overlap.choices))
    missed = Text(label="If times were missed", required=False, widget=forms.Select(None, Missed.choices))
    off_peak = forms.NullBooleanField(label="Hours of its runs", widget=forms.Select(None, _HOURS))
    reason = Text(required=False)
    revision = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, definition: Definition, plan: Plan, revision: int | None = None) -> None:
        initial = {part: getattr(plan, part) for part in _PARTS} | {"revision": revision}
        initial |= {f"input.{name}": written(value) for name, value in plan.inputs.items()}
        initial |= {f"computed.{name}": kind for name, kind in plan.computed.items()}
        super().__init__(data, initial=initial)
        self._agent, self._inputs = plan.agent, list(definition.inputs)
        self.fields["endpoint"].widget.choices = [
            (name, f"{name} (scripted; tools really run)" if name == STAND_IN else name)
            for name in settings.AGENTOPS_ENDPOINTS
        ]
        for name, declared in definition.inputs.items():
            self.fields[f"input.{name}"] = _fixed_field(name, declared)
            sources = [("", "A fixed value"), *_computed_choices(declared, plan, name)]
            widget = forms.Select({"aria-label": f"Where {name} comes from"}, sources)
            self.fields[f"computed.{name}"] = Text(required=False, widget=widget)

    def input_fields(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"input.{name}"], self[f"computed.{name}"]) for name in self._inputs]

    def plan(self) -> Plan:
        values = self.cleaned_data
        computed = {name: kind for name in self._inputs if (kind := values[f"computed.{name}"])}
        fixed = {name: values[f"input.{name}"] for name in self._inputs if name not in computed}
        return Plan(self._agent, inputs=fixed, computed=computed, **{part: values[part] for part in _PARTS})


def _fixed_field(name: str, declared: Input) -> forms.Field:
    """Left empty, it takes the default of whichever version is current at each start."""
    field = input_field(name, declared)
    field.initial = None
    field.widget.attrs["required"] = False
    if declared.default is not None:
        default = f"Default: {written(declared.default)}"
        if isinstance(field.widget, forms.Select):
            field.widget.choices = [("", default), *field.widget.choices]
        else:
            field.widget.attrs["placeholder"] = default
    return field


def _computed_choices(declared: Input, plan: Plan, name: str) -> list[tuple[str, str]]:
    """Those that the input's type can take, each with what it would be today."""
    choices = {plan.computed[name]: plan.computed[name]} if name in plan.computed else {}
    for kind, example in computed_values({kind: kind for kind in COMPUTED}, plan.zone, now_ms()).items():
        with suppress(ValueError):
            input_value(declared, example)
            choices[kind] = f"{kind.replace('_', ' ').capitalize()}, as in {example}"
    return list(choices.items())
