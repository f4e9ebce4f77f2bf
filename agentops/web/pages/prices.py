"""The price list, and its forms."""

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from access.errors import BadInput
from agentops.web.forms.admin import Context, admin_page, typed
from agentops.web.requests import Request
from compaction.prices import HOLIDAYS, Price
from runs.clock import now
from runs.money import price_editing
from runs.money.price_editing import HALF, SAME, figures, off_peak_words, stamp
from runs.money.prices import Row, price_list

_PARTS = ("hit", "miss", "output")
_OWN_FIGURES = "figures"


@require_http_methods(["GET", "HEAD", "POST"])
def prices_page(request: Request) -> HttpResponse:
    def context() -> Context:
        listed, moment = price_list(request.actor.workspace), now()
        rows = [_shown(row) for row in listed.rows(moment)]
        asked = (request.GET.get("model"), request.GET.get("since"))
        chosen = next((row["form"] for row in rows if (row["form"]["model"], row["form"]["since"]) == asked), None)
        return {
            "rows": rows,
            "sent": {"price": chosen or {"model": asked[0] or ""}},
            "is_peak": listed.is_peak(moment),
            "holidays": sorted(listed.holidays - HOLIDAYS),
            "built_in_holidays": sorted(HOLIDAYS),
        }

    verbs = {"save": _save, "remove": _remove, "holiday": _add_holiday, "remove-holiday": _remove_holiday}
    return admin_page(request, "admin/prices.html", context, verbs)


def _shown(row: Row) -> Context:
    entry, rule = row.entry, off_peak_words(row.entry)
    form = {"model": entry.model, "since": stamp(entry.since), "off_peak": rule, **_fields(entry.peak)}
    if rule not in (HALF, SAME):
        form |= {"off_peak": _OWN_FIGURES, **_fields(entry.off_peak, "off_")}
    return {**row._asdict(), "form": form, "peak": figures(entry.peak), "off_peak": rule, "later": entry.since > now()}


def _fields(price: Price, prefix: str = "") -> dict[str, str]:
    return {prefix + part: f"{getattr(price, part):f}" for part in _PARTS}


def _typed_figures(request: Request, prefix: str = "") -> price_editing.Figures:
    hit, miss, output = (typed(request, prefix + part) for part in _PARTS)
    return hit, miss, output


def _save(request: Request) -> str:
    rule, cheaper = typed(request, "off_peak"), _typed_figures(request, "off_")
    if any(cheaper) and rule in (HALF, SAME):
        raise BadInput("Off-peak figures are filled in. Choose “These figures”, or empty them.")
    off_peak = cheaper if any(cheaper) or rule == _OWN_FIGURES else rule
    model, since = typed(request, "model"), typed(request, "since")
    entry = price_editing.save_price(request.actor, model, since, _typed_figures(request), off_peak)
    return f"Saved {price_editing.words(entry)}."


def _remove(request: Request) -> str:
    entry = price_editing.remove_price(request.actor, typed(request, "model"), typed(request, "since"))
    return f"Removed {price_editing.words(entry)}."


def _add_holiday(request: Request) -> str:
    return f"{price_editing.add_holiday(request.actor, typed(request, 'day'))} is a holiday."


def _remove_holiday(request: Request) -> str:
    return f"{price_editing.remove_holiday(request.actor, typed(request, 'day'))} is no longer a holiday."
