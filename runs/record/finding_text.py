"""The evidence of a finding and of a verdict on it. Both are stored, so a field added later needs a default."""

from decimal import Decimal

from msgspec import Struct

from compaction.messages import Span, erased_mark, read_json
from evidence.reading import Texts
from runs.record.remains import read_remains


class Figure(Struct, frozen=True, omit_defaults=True):
    name: str
    # As it stands in its source, or as we computed it.
    value: Decimal
    unit: str = ""
    source: Span | None = None
    formula: str = ""
    # The figures that its formula names.
    inputs: tuple[str, ...] = ()
    places: int | None = None

    @property
    def shown(self) -> str:
        """A computed value has as many places as the agent gave it."""
        value = self.value if self.places is None else round(self.value, self.places)
        digits = f"{value:,f}"
        if self.unit in ("$", "€", "£", "¥"):
            return f"{'-' * (value < 0)}{self.unit}{digits.lstrip('-')}"
        return digits + (self.unit if self.unit in ("", "%") else f" {self.unit}")


class FindingText(Struct, frozen=True, omit_defaults=True):
    claim: str
    explanation: str = ""
    confidence: str = ""
    period: str = ""
    citations: tuple[Span, ...] = ()
    figures: tuple[Figure, ...] = ()
    # How it differs from what people have rejected.
    differs: str = ""
    # Numbers in its citations that the tool only repeats from the agent's own arguments.
    echoed: tuple[Decimal, ...] = ()


class VerdictText(Struct, frozen=True, omit_defaults=True):
    reason: str = ""
    correction: str = ""
    # Where the truth is to be found: in words, or as a reference.
    source: str = ""


def read_finding(texts: Texts, ref: str) -> FindingText:
    return read_remains(ref, texts, FindingText) or FindingText(erased_mark(ref, texts))


def read_verdict(texts: Texts, ref: str) -> VerdictText:
    return read_json(ref, texts, VerdictText) or VerdictText(erased_mark(ref, texts))
