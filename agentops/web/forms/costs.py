"""The filters of the pages of costs and signals."""

from typing import Any

from django import forms

from access.actors import Actor
from agentops.web.forms.filters import day_field, name_field, names_to_offer
from runs.insights.costs import reports
from runs.insights.costs.charges import BOOKS
from runs.insights.costs.reports import CostFilter


class CostFilterForm(forms.Form):
    book = forms.ChoiceField(label="Money", required=False, choices=list(BOOKS.items()))
    agent = name_field()
    model = name_field()
    since = day_field("From")
    until = day_field("To")

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data.dict())
        self._actor = actor
        for name, known in (("agent", reports.choices(actor, "agent")), ("model", reports.choices(actor, "model"))):
            names = names_to_offer(known, data, name)
            self.fields[name].widget.choices = [("", "Any"), *reports.spender_names(names).items()]

    def wanted(self) -> CostFilter:
        """The form then shows the book that was chosen for it."""
        wanted = reports.usual_book(self._actor, CostFilter(**self.cleaned_data))
        self.data = {**self.data, "book": wanted.book}
        return wanted
