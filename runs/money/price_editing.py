"""An admin's changes to a workspace's prices and holidays. None of them touches a charge that is recorded."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

from msgspec.structs import replace

from access import audit
from access.actors import Actor
from access.errors import BadInput, NotFound
from compaction.prices import ALIASES, HOLIDAYS, PEAK_PRICES, Price
from runs.clock import now
from runs.money.amounts import amount, exact
from runs.money.terms import Entry, changing, store
from runs.record.events import as_name

# They are read with the workspace, on every request.
MOST_PRICES = MOST_HOLIDAYS = 200
HALF, SAME = "half", "same"
# Cached input, fresh input and output, as typed.
Figures = tuple[str, str, str]
_PARTS = ("cached input", "fresh input", "output")


def save_price(actor: Actor, model: str, since: str, peak: Figures, off_peak: str | Figures = "") -> Entry:
    """It takes the place of an entry for the same model and moment. An empty `since`, or "now", is this minute.

    `off_peak` is HALF, SAME or figures; if empty, HALF for a model of the built-in table and SAME for another.
    """
    model, price = _model(model), _price(peak, "The price")
    off_peak = off_peak or (HALF if model in PEAK_PRICES else SAME)
    if isinstance(off_peak, tuple):
        cheaper = _price(off_peak, "The off-peak price")
    elif off_peak in (HALF, SAME):
        cheaper = price.halved() if off_peak == HALF else price
    else:
        raise BadInput(f"The off-peak price is {HALF}, {SAME}, or three figures.")
    is_now = since.strip().lower() in ("", "now")
    entry = Entry(model, now().replace(second=0, microsecond=0) if is_now else _moment(since), price, cheaper)
    with changing(actor, "change prices") as terms:
        others = [one for one in terms.prices if (one.model, one.since) != (entry.model, entry.since)]
        if len(others) >= MOST_PRICES:
            raise BadInput(f"A workspace can have {MOST_PRICES} prices. Remove old ones; runs keep what they cost.")
        if entry not in terms.prices:
            ordered = sorted([*others, entry], key=lambda one: (one.model, one.since))
            store(actor.workspace, replace(terms, prices=tuple(ordered)))
            audit.record(actor, "price.added" if len(others) == len(terms.prices) else "price.corrected", words(entry))
    return entry


def remove_price(actor: Actor, model: str, since: str) -> Entry:
    """`since` may be empty if the model has only one entry."""
    model, moment = _model(model), _moment(since) if since.strip() else None
    with changing(actor, "change prices") as terms:
        found = [one for one in terms.prices if one.model == model and moment in (None, one.since)]
        if not found:
            raise NotFound(f"The workspace has no price of its own for {model}{' from that moment' * bool(moment)}.")
        if len(found) > 1:
            raise BadInput(f"{model} has {len(found)} prices. Say from when the one to remove holds.")
        store(actor.workspace, replace(terms, prices=tuple(one for one in terms.prices if one != found[0])))
        audit.record(actor, "price.removed", words(found[0]))
    return found[0]


def add_holiday(actor: Actor, text: str) -> date:
    day = _day(text)
    with changing(actor, "change the holidays") as terms:
        if day not in HOLIDAYS.union(terms.holidays):
            if len(terms.holidays) >= MOST_HOLIDAYS:
                raise BadInput(f"A workspace can have {MOST_HOLIDAYS} holidays. Remove some that are past.")
            store(actor.workspace, replace(terms, holidays=tuple(sorted([*terms.holidays, day]))))
            audit.record(actor, "holiday.added", str(day))
    return day


def remove_holiday(actor: Actor, text: str) -> date:
    day = _day(text)
    with changing(actor, "change the holidays") as terms:
        if day not in terms.holidays:
            raise NotFound(f"{day} is not a holiday that the workspace has added.")
        store(actor.workspace, replace(terms, holidays=tuple(one for one in terms.holidays if one != day)))
        audit.record(actor, "holiday.removed", str(day))
    return day


def words(entry: Entry) -> str:
    return f"{entry.model} from {stamp(entry.since)} UTC: {figures(entry.peak)}; off-peak {off_peak_words(entry)}"


def stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def figures(price: Price) -> str:
    return " / ".join(map(exact, (price.hit, price.miss, price.output)))


def off_peak_words(entry: Entry) -> str:
    return {entry.peak.halved(): HALF, entry.peak: SAME}.get(entry.off_peak) or figures(entry.off_peak)


def _model(text: str) -> str:
    if not (name := as_name(text.strip())):
        raise BadInput("A model's name has up to 64 letters, digits and the marks _ . : / @ + -, and no space.")
    return ALIASES.get(name, name)


def _price(given: Figures, what: str) -> Price:
    def figure(text: str, part: str) -> Decimal:
        if (value := amount(text, f"{what} of {part}")) is None:
            raise BadInput(f"{what} of {part} is missing. Give dollars for a million tokens; 0 means free.")
        return value

    return Price(*map(figure, given, _PARTS))


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(re.sub(" ?UTC$", "", text.strip()))
        moment = moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).astimezone(UTC)
        if moment.year >= 2000:
            return moment
    except (ValueError, OverflowError):
        pass
    raise BadInput("Give the moment as 2027-01-15 or 2027-01-15 16:00, in 2000 or later. It is UTC without an offset.")


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise BadInput("Give the day as 2027-02-05.") from None
