from django import template

from access.actors import Actor, actor_names
from access.labels import LABEL_NAMES
from evidence.clearance import clearance_of
from runs.record.casebook import Casebook
from runs.safeguards import relabelling

register = template.Library()


@register.filter
def label_name(label: int) -> str:
    return LABEL_NAMES[label]


@register.filter
def labels_below(label: int) -> list[str]:
    return LABEL_NAMES[:label]


@register.filter
def clearance(actor: Actor) -> int:
    return clearance_of(actor)


@register.filter
def deliverable_label(book: Casebook) -> int:
    return relabelling.deliverable_label(book) if book.run.label else 0


@register.filter
def person(actor_id: str) -> str:
    return actor_names([actor_id]).get(actor_id, "a former member")
