"""How numbers, times and outside text are written in every template."""

import hashlib
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from agentops.web.markdown import render_markdown
from runs.clock import as_datetime
from runs.describing import counted, dollars
from runs.situation import describe_cause
from runs.views.compactions import cause_in_brief
from runs.views.excerpts import one_line, visible
from runs.views.telling import is_listening, takes_messages, when_told
from runs.views.timeline import is_left_behind

register = template.Library()
register.filter("counted", counted)
register.filter("dollars", dollars)
register.filter("compaction_cause", cause_in_brief)
register.filter("cause", describe_cause)
register.filter("moment", as_datetime)
register.filter("markdown", render_markdown)
register.filter("is_listening", is_listening)
register.filter("takes_messages", takes_messages)
register.filter("left_behind", is_left_behind)
register.filter("when_told", when_told)


@register.filter
def fine_dollars(cost: Decimal | None) -> str:
    """Two significant digits, as what one step saves is often far below a hundredth of a cent."""
    if cost is None or not 0 < cost < Decimal("0.001"):
        return dollars(cost)
    return f"${cost:.{1 - cost.adjusted()}f}"


@register.filter("visible")
def as_visible(value: object) -> str:
    return visible(str(value))


@register.filter
def line(value: object, room: int = 200) -> str:
    return one_line(str(value), room)


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def compact(value: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.{1 if value < 99.95 * size else 0}f}{suffix}"
    return str(value)


@register.filter
def size(count: int) -> str:
    for unit, name in ((10**6, "MB"), (10**3, "KB")):
        if count >= unit * 0.9995:
            return f"{count / unit:.{1 if count < 99.95 * unit else 0}f} {name}"
    return f"{count} B"


@register.filter
def duration(ms: int) -> str:
    if ms < 1000:
        return f"{ms} ms"
    if ms < 60_000:
        return f"{ms / 1000:.1f} s"
    minutes, seconds = divmod(ms // 1000, 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def share(part: int, whole: int) -> str:
    """Rounded down, so that only all of it is 100%."""
    return f"{part * 100 // whole}%" if whole else "–"


@register.filter
def ago(moment: datetime) -> SafeString:
    seconds = int((timezone.now() - moment).total_seconds())
    if seconds >= 7 * 86_400:
        words = f"{moment:%Y-%m-%d}"
    else:
        units = ((86_400, "d"), (3600, "h"), (60, "min"))
        words = next((f"{seconds // unit} {name} ago" for unit, name in units if seconds >= unit), "just now")
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat("T", "seconds"), utc(moment), words)


@register.filter
def utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


@register.filter
def prose(message: object) -> SafeString:
    """A message of ours, which marks commands with backticks and may quote anything."""
    return mark_safe(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(visible(str(message)))))


@register.filter
def parameter_names(schema: dict[str, Any]) -> str:
    return one_line(", ".join(schema.get("properties", ())))


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name)


@register.simple_tag
def fingerprint(*values: object) -> str:
    """Changes when the values do, which tells a live page that a region is out of date."""
    return hashlib.blake2b(repr(values).encode(), digest_size=6).hexdigest()
