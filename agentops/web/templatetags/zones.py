"""Times in a zone of their own."""

from datetime import datetime

from django import template

register = template.Library()


@register.filter
def zoned(moment: datetime) -> str:
    return f"{moment:%a %Y-%m-%d %H:%M %Z}"
