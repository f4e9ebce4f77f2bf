"""The provider's errors of the last hour, noted as they are recorded: the events are not indexed by time."""

from django.conf import settings

from runs.models import Run
from runs.monitoring.models import ProviderFault
from runs.record import events as e
from runs.record.state import State

# No request to the endpoint can succeed until a person acts.
BLOCKING = ("bad_key", "no_balance")
CAUSES = (
    *BLOCKING,
    *("rate_limited", "provider_error", "unreachable", "broken_stream", "deadline", "bad_response"),
    *("request_refused", "context_overflow", "moderation", "output_limit", "empty_reply", "leaked_markup"),
)


def project(run: Run, before: State, event: e.Event) -> None:
    match event.payload:
        case e.ModelFaulted(cause=cause) | e.SummaryMade(failure=cause) if cause in CAUSES:
            # Imports and traces tell of calls that were not ours.
            if before.agent or before.through == "gateway":
                endpoint = before.endpoint if before.agent else settings.AGENTOPS_GATEWAY_ENDPOINT
                ProviderFault.objects.create(workspace=run.workspace, endpoint=endpoint, cause=cause, at_ms=event.at_ms)
