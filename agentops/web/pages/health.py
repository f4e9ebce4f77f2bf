from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_safe

from agentops.readiness import readiness


@login_not_required
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    if not readiness("database")["database"]:
        return HttpResponse("The database does not answer.\n", content_type="text/plain", status=503)
    return HttpResponse("ok\n", content_type="text/plain")


@login_not_required
@require_safe
def ready(request: HttpRequest) -> HttpResponse:
    """Anyone may ask, so the cause of a failure is only in the log."""
    checks = readiness()
    return JsonResponse(checks, status=200 if all(checks.values()) else 503)
