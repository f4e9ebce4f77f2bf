"""What is done with secrets on the way in."""

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from access.safeguards import SecretRule
from access.secrets.detectors import DETECTORS
from access.secrets.screening import rules_of
from agentops.web.forms.admin import Context, Verb, admin_page, typed
from agentops.web.requests import Request
from runs.safeguards import changing, previewing

_ACTIONS = {"redact": "Redact", "hide": "Hide, and keep for admins", "allow": "Allow"}


@require_http_methods(["GET", "HEAD", "POST"])
def secrets_page(request: Request) -> HttpResponse:
    def context() -> Context:
        safeguards = changing.current(request.actor)
        rules = [(rule, DETECTORS[rule.name][0] if rule.name in DETECTORS else "") for rule in rules_of(safeguards)]
        own_first = sorted(rules, key=lambda pair: bool(pair[1]))
        return {"rules": own_first, "actions": _ACTIONS, "exemptions": safeguards.exemptions}

    return admin_page(request, "admin/secrets.html", context, _VERBS)


def _rule(request: Request) -> SecretRule:
    return changing.secret_rule(request.actor, *(typed(request, name) for name in ("name", "action", "pattern")))


def _preview(request: Request) -> Context:
    return {"rule": (rule := _rule(request)), "preview": previewing.preview(request.actor, rule)}


def _save(request: Request) -> str:
    changing.save_secret_rule(request.actor, rule := _rule(request))
    return f"The rule {rule.name} applies to what comes in from now on."


def _remove(request: Request) -> str:
    changing.remove_secret_rule(request.actor, typed(request, "name"))
    return "The rule is removed."


def _exempt(request: Request) -> str:
    changing.set_exemption(request.actor, typed(request, "tool"), typed(request, "field"))
    return "That field is now left as it is."


def _unexempt(request: Request) -> str:
    changing.set_exemption(request.actor, typed(request, "tool"), typed(request, "field"), exempt=False)
    return "That field is screened again."


_VERBS: dict[str, Verb] = {
    "preview": _preview,
    "save": _save,
    "remove": _remove,
    "exempt": _exempt,
    "unexempt": _unexempt,
}
