"""The form that starts a run, with a field for each of its agent's inputs."""

from typing import Any

from django import forms

from agentops.web.forms.reading import Text
from runs.agents.definition import Definition, Input
from runs.engine.endpoints import DEFAULT, STAND_IN, default_is_set

_INPUT_PREFIX = "input."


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
