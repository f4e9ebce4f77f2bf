"""The menu and the tabs, and which of them a page lies under."""

from django import template
from django.urls import ResolverMatch

register = template.Library()

_ADMIN_PAGES = (
    *("members", "tokens", "labels", "secrets", "retention", "erasures", "storage", "audit", "prices", "budgets"),
    *("gateway", "webhooks", "health"),
)
_LAB_TABS = {
    "/costs/": "Costs",
    "/signals/": "Signals",
    "/replay/": "Replay",
    "/evaluations/": "Evaluations",
    "/watches/": "Watches",
}


@register.filter
def is_review(match: ResolverMatch | None) -> bool:
    """These lie under a run's address, and belong with Reports in the menu."""
    return isinstance(match, ResolverMatch) and (match.url_name or "").startswith(("review", "report"))


@register.simple_tag
def admin_tabs() -> list[tuple[str, str]]:
    return [(f"/admin/{page}/", page.capitalize()) for page in _ADMIN_PAGES]


@register.simple_tag
def lab_tabs() -> list[tuple[str, str]]:
    return list(_LAB_TABS.items())


@register.filter
def lab_tab(path: str) -> str:
    return next((tab for tab in _LAB_TABS if path.startswith(tab)), "")
