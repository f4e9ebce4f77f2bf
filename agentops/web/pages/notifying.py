"""Webhooks with their log, and a member's own e-mail."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from access.errors import BadInput
from agentops.presenting.webhooks import delivery_json
from agentops.web.forms.admin import Context, Verb, admin_page, typed
from agentops.web.requests import Request, query_number
from runs.agents.versions import agents
from runs.notifying import digests, webhooks
from runs.notifying.outbox import TOPICS

_PAGE = 50


@require_http_methods(["GET", "HEAD", "POST"])
def webhooks_page(request: Request) -> HttpResponse:
    def context() -> Context:
        latest = [(one, one.deliveries.order_by("-pk").first()) for one in webhooks.webhooks(request.actor)]
        return {
            "webhooks": [(one, last and delivery_json(last)) for one, last in latest],
            "topics": TOPICS,
            "ticked": request.POST.getlist("topics") or TOPICS,
            "agents": list(agents(request.actor).values_list("name", flat=True)),
        }

    def create(request: Request) -> Context:
        made = webhooks.create(
            request.actor, typed(request, "url"), request.POST.getlist("topics"), typed(request, "agent")
        )
        return {"made": made, "sent": {}}

    return admin_page(request, "admin/webhooks.html", context, {"create": create})


@require_http_methods(["GET", "HEAD", "POST"])
def webhook_page(request: Request, uid: str) -> HttpResponse:
    actor, webhook = request.actor, webhooks.find_webhook(request.actor, uid)

    def context() -> Context:
        page = list(webhooks.deliveries(actor, uid, query_number(request, "before"))[: _PAGE + 1])
        older = page[_PAGE - 1].pk if len(page) > _PAGE else None
        return {"webhook": webhook, "deliveries": [delivery_json(one) for one in page[:_PAGE]], "older": older}

    def test(request: Request) -> str:
        return f"The test {webhooks.send_test(actor, uid).uid} is queued. Reload to see what came of it."

    def retry(request: Request) -> str:
        return f"{webhooks.send_again(actor, uid, typed(request, 'delivery')).uid} is queued again."

    def switch(request: Request) -> str:
        paused = webhooks.set_paused(actor, uid, typed(request, "verb") == "pause").paused
        return "It is paused, and hears nothing of what happens meanwhile." if paused else "It is on again."

    def delete(request: Request) -> HttpResponse:
        webhooks.delete(actor, uid)
        messages.success(request, "The webhook is deleted.")
        return redirect("webhooks")

    verbs: dict[str, Verb] = {"test": test, "retry": retry, "pause": switch, "resume": switch, "delete": delete}
    return admin_page(request, "admin/webhook.html", context, verbs)


@require_http_methods(["GET", "HEAD", "POST"])
def email_page(request: Request) -> HttpResponse:
    address, wanted = digests.preferences(request.actor)
    refusal = ""
    if request.method == "POST":
        address, wanted = typed(request, "address"), bool(typed(request, "wanted"))
        try:
            digests.set_preferences(request.actor, address, wanted)
        except BadInput as error:
            refusal = str(error)
        else:
            messages.success(request, "Saved.")
            return redirect("email")
    context = {"address": address, "wanted": wanted, "refusal": refusal, "can_send": bool(settings.AGENTOPS_SMTP_URL)}
    context["minutes"] = f"{settings.AGENTOPS_DIGEST_MINUTES:g}"
    return render(request, "accounts/email.html", context, status=400 if refusal else 200)
