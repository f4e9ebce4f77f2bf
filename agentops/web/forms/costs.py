"""The filters of the pages of costs and signals."""

from typing import Any

from django import forms

from access.actors import Actor
from runs.insights.costs import reports
from runs.insights.costs.charges import BOOKS
from runs.insights.costs.reports import CostFilter


class CostFilterForm(forms.Form):
    book = forms.ChoiceField(label="Money", required=False, choices=list(BOOKS.items()))
    agent = forms.CharField(required=False, max_length=100, widget=forms.Select)
    model = forms.CharField(required=False, max_length=100, widget=forms.Select)
    since = forms.DateField(label="From (UTC)", required=False, widget=forms.TextInput({"type": "date"}))
    until = forms.DateField(label="To (UTC)", required=False, widget=forms.TextInput({"type": "date"}))

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data.dict())
        self._actor = actor
        for name, known in (("agent", reports.choices(actor, "agent")), ("model", reports.choices(actor, "model"))):
            names = dict.fromkeys([*known, *filter(None, [data.get(name, "")[:100]])])
            self.fields[name].widget.choices = [("", "Any"), *reports.spender_names(names).items()]

    def wanted(self) -> CostFilter:
        """The form then shows the book that was chosen for it."""
        wanted = reports.usual_book(self._actor, CostFilter(**self.cleaned_data))
        self.data = {**self.data, "book": wanted.book}
        return wanted
