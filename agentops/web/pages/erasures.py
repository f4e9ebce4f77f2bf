"""Erasing a text, a run or a piece of evidence, and the receipts. The text travels only in the body of a request."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_safe

from access.actors import actor_names
from access.errors import BadInput
from agentops.web.forms.admin import Context, Verb, admin_page, typed
from agentops.web.requests import Request, query_number
from runs.retention import receipts, requests, text_erasure

_PAGE = 50


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def erasures_page(request: Request) -> HttpResponse:
    def context() -> Context:
        found, before = receipts.erasures(request.actor), query_number(request, "before")
        page = list((found if before is None else found.filter(pk__lt=before))[: _PAGE + 1])
        names, sizes = actor_names(one.by for one in page), receipts.tombstones(page)
        rows = [
            (one, receipts.receipt_of(one), names.get(one.by), sizes.get(one.pk, (0, 0))[0]) for one in page[:_PAGE]
        ]
        return {"erasures": rows, "older": page[_PAGE - 1].pk if len(page) > _PAGE else None}

    return admin_page(request, "admin/erasures.html", context, _VERBS)


@require_safe
def receipt_page(request: Request, uid: str) -> HttpResponse:
    erasure = receipts.find_erasure(request.actor, uid)
    texts, size = receipts.tombstones([erasure]).get(erasure.pk, (0, 0))
    context = {
        "erasure": erasure,
        "receipt": receipts.receipt_of(erasure),
        "by": actor_names([erasure.by]).get(erasure.by),
        "texts": texts,
        "size": size,
        "runs": receipts.runs_touched(erasure),
    }
    return render(request, "admin/receipt.html", context)


def _erase_text(request: Request) -> HttpResponse:
    return redirect(
        "receipt", text_erasure.erase_text(request.actor, typed(request, "text"), typed(request, "reason")).uid
    )


def _erase_whole(request: Request) -> HttpResponse:
    what = typed(request, "what")
    if not what.startswith(("run_", "ev_")):
        raise BadInput("Give a run's id, which begins run_, or a reference, which begins ev_.")
    if not typed(request, "sure"):
        raise BadInput("Tick the box to confirm: an erasure cannot be undone.")
    erase = requests.erase_run if what.startswith("run_") else requests.erase_evidence
    return redirect("receipt", erase(request.actor, what, typed(request, "reason")).uid)


_VERBS: dict[str, Verb] = {
    "find": lambda request: {"found": text_erasure.find_copies(request.actor, typed(request, "text"))},
    "erase-text": _erase_text,
    "erase-whole": _erase_whole,
}
