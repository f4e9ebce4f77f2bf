"""The forms that resume, roll back, fork and revise runs. A field left empty changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django import forms

from agentops.web.forms.reading import Text
from compaction.policies import POLICIES
from runs.actions import NewLimits
from runs.engine.endpoints import endpoint_names
from runs.operating.bulk import PACES, PER_MINUTE
from runs.operating.moving import Move
from runs.operating.revising import Handoff
from runs.record.reading import MAX_SEQ
from runs.record.state import State

_LIMITS = ("steps", "tool_calls", "cost_usd", "budget_tokens")


def _area(label: str, rows: int, help_text: str = "", **attributes: object) -> Text:
    return Text(label=label, required=False, help_text=help_text, widget=forms.Textarea({"rows": rows, **attributes}))


def _reason(help_text: str = "For people: it goes into the record.") -> Text:
    return Text(label="Reason", required=False, help_text=help_text)


class Several(forms.Field):
    """The values of the boxes that were ticked."""

    widget = forms.MultipleHiddenInput

    def __init__(self, each: forms.Field, label: str) -> None:
        super().__init__(required=False, label=label)
        self._each = each

    def clean(self, value: Any) -> list[Any]:
        return [self._each.clean(one) for one in value or ()]


class SetupForm(forms.Form):
    """Limits, and a move."""

    steps = forms.IntegerField(label="Step limit", required=False)
    tool_calls = forms.IntegerField(label="Tool call limit", required=False)
    cost_usd = forms.DecimalField(
        label="Cost limit, $",
        required=False,
        max_digits=20,
        decimal_places=8,
        widget=forms.NumberInput({"step": "any"}),
    )
    budget_tokens = forms.IntegerField(label="Context budget", required=False)
    version = forms.IntegerField(label="Version", required=False, min_value=1, max_value=MAX_SEQ, widget=forms.Select)
    model = forms.CharField(label="Model", required=False, max_length=100)
    endpoint = forms.CharField(label="Endpoint", required=False, max_length=100, widget=forms.Select)
    # Only ours: any other name is an import path, and code never comes through the browser.
    policy = forms.ChoiceField(label="Policy", required=False)
    reason = _reason()

    def __init__(
        self, data: Any, state: State | None, versions: Sequence[int], initial: Mapping[str, str] | None = None
    ) -> None:
        """`state` is what the run has now; None for several runs."""
        super().__init__(data, initial=dict(initial or {}))
        self._offer("version", versions, state and state.agent_version, "v")
        self._offer("endpoint", endpoint_names(), state and state.endpoint)
        self._offer("policy", POLICIES, state and state.policy)
        now: Sequence[object] = ["Unchanged"] * 5
        if state:
            now = [state.limits.steps, state.limits.tool_calls, f"{state.limits.cost_usd:f}", state.budget, state.model]
        for name, value in zip((*_LIMITS, "model"), now, strict=True):
            self.fields[name].widget.attrs["placeholder"] = f"Keep {value}" if state else value

    def _offer(self, name: str, values: Iterable[object], now: object, prefix: str = "") -> None:
        choices = [("", f"Keep {prefix}{now}" if now else "Unchanged"), *((v, f"{prefix}{v}") for v in values)]
        field = self.fields[name]
        if isinstance(field, forms.ChoiceField):
            field.choices = choices
        field.widget.choices = [choice for choice in choices if choice[0] != now]

    def limit_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _LIMITS]

    def move_fields(self) -> list[forms.BoundField]:
        has_versions = len(self.fields["version"].widget.choices) > 1
        return [self[name] for name in (*["version"] * has_versions, "model", "endpoint", "policy")]

    def limits(self) -> NewLimits:
        return NewLimits(*(self.cleaned_data[name] for name in _LIMITS))

    def move(self) -> Move | None:
        move = Move(*(self.cleaned_data[name] or None for name in ("version", "model", "endpoint", "policy")))
        return None if move == Move() else move


class ResumeForm(SetupForm):
    seen = forms.IntegerField(required=False, min_value=0, max_value=MAX_SEQ)
    note = _area("Note for the agent", 2, "It reads this before its next step.")


class BulkResumeForm(SetupForm):
    runs = Several(forms.CharField(max_length=16), "Runs")
    per_minute = forms.IntegerField(label="Runs a minute", initial=PER_MINUTE, min_value=PACES[0], max_value=PACES[-1])


class ForkForm(SetupForm):
    goal = _area("Goal", 3)
    instructions = _area("Instructions", 7)
    stub_effects = forms.BooleanField(required=False)
    # Made with the page, so that sending the form twice makes one fork.
    key = forms.CharField(required=False, max_length=64, widget=forms.HiddenInput)


class RollbackForm(forms.Form):
    seen = forms.IntegerField(label="Preview", min_value=1, max_value=MAX_SEQ)
    undo = Several(forms.CharField(max_length=32), "Effects to undo")
    drop = Several(forms.IntegerField(min_value=1, max_value=MAX_SEQ), "Decisions to drop")
    resume = forms.BooleanField(required=False)
    reason = _reason("It goes into the record, and the agent is told.")


class ReviseForm(forms.Form):
    goal = _area("New goal", 3, required=True, autofocus=True)
    accepted = _area("Accepted", 5, "Work that stands, and need not be done again.")
    rejected = _area("Rejected", 3, "What was tried or proposed, and must not be again.")
    open = _area("Open", 3, "What is still to do or to decide.")
    reason = _reason()

    def handoff(self) -> Handoff:
        return Handoff(self.cleaned_data["accepted"], self.cleaned_data["rejected"], self.cleaned_data["open"])
