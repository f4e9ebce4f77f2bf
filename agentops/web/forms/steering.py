"""The small forms behind the buttons that steer runs, holds and schedules."""

from django import forms

from agentops.web.forms.reading import Text
from runs.record.reading import MAX_SEQ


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
