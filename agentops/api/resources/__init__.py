"""Importing an area adds its operations to ENDPOINTS."""

from importlib import import_module

from agentops.api.endpoints import ENDPOINTS

__all__ = ["ENDPOINTS"]

# In the order of the reference page.
_AREAS = (
    *("runs", "record", "evidence", "steering", "branching", "inbox", "review", "insights", "costs", "agents"),
    *("schedules", "safeguards", "retention", "members", "audit", "transcripts", "webhooks", "gateway", "prices"),
    *("budgets", "evaluations", "watches", "health"),
)
for _area in _AREAS:
    import_module(f"agentops.api.resources.{_area}")
