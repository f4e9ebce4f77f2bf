"""What text goes through on its way into the record: secrets give way to placeholders, and rules give it a label."""

import codecs
import hashlib
import json
import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec
import re2

from access.models import Workspace
from access.safeguards import Safeguards, SecretRule, safeguards_of
from access.secrets.detectors import DETECTORS, OWN_KEY, is_plausible, own_keys
from access.secrets.escapes import Unescaped
from access.secrets.patterns import Range, compiled, literal, ranges, ranges_as_read

PLACEHOLDER = re.compile(r"\[redacted:[a-z0-9-]{1,40}:[0-9a-f]{8}\]")
# For a tool that only repeats what others returned.
ANY_TOOL = "*"
_JSON_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"|-?[0-9][0-9.eE+-]*+', re.DOTALL)
_BUILT_IN = {*DETECTORS, OWN_KEY}
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(slots=True)
class Screened:
    """Made by hand for text that is only a rearrangement of screened text, and whose offsets must hold."""

    content: bytes
    label: int = 0
    # How many secrets each rule found.
    found: dict[str, int] = field(default_factory=dict)
    # With the secrets that a rule hides still in it; None if there are none.
    original: bytes | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    start: int
    end: int
    rule: SecretRule


def rules_of(safeguards: Safeguards) -> list[SecretRule]:
    """The built-in detectors and then the workspace's own patterns, each with its action."""
    actions = {rule.name: rule.action for rule in safeguards.secret_rules}
    built_in = [SecretRule(name, actions.get(name, "redact"), pattern) for name, (_, pattern) in DETECTORS.items()]
    return [*built_in, *(rule for rule in safeguards.secret_rules if rule.pattern)]


class Screen:
    def __init__(self, safeguards: Safeguards, digest_key: bytes, keys: Sequence[str]) -> None:
        self.safeguards, self._digest_key = safeguards, digest_key
        self._rules = [rule for rule in rules_of(safeguards) if rule.action != "allow"]
        if keys:
            longest_first = sorted(keys, key=len, reverse=True)
            self._rules.insert(0, SecretRule(OWN_KEY, "redact", "|".join(map(literal, longest_first))))
        self._has_own = any(rule.name not in _BUILT_IN for rule in self._rules)
        self._quick = _any_of([rule.pattern for rule in self._rules])

    def __call__(self, content: bytes, *, is_json: bool = False, agent: str = "", tool: str = "") -> Screened:
        """`tool` is the one whose result or arguments these are."""
        if (encoding := _WIDE.get(content[:2])) and (wide := self._wide(content, encoding, agent, tool)):
            return wide
        label = self.label(content, agent, tool)
        if not (hits := self.hits(content, tool)):
            return Screened(content, label)
        redacted = self._replaced(content, hits)
        if is_json and _is_json(content) and not _is_json(redacted):
            return self._value_by_value(content, hits, label, numbers=bool(tool))
        for_good = [hit for hit in hits if hit.rule.action == "redact"]
        original = self._replaced(content, for_good) if len(for_good) < len(hits) else None
        return Screened(redacted, label, dict(Counter(hit.rule.name for hit in hits)), original)

    def text(self, text: str) -> str:
        """For the few words that are kept outside the evidence store, where nothing can be hidden."""
        return self(text.encode(errors="replace")).content.decode(errors="replace")

    def hits(self, content: bytes, tool: str = "") -> list[Hit]:
        """In order. Those that overlap become one, under the stricter rule."""
        # The built-in patterns allow for escapes themselves.
        view = Unescaped(content) if self._has_own and b"\\" in content else None
        if not any(regex.search(content) or (view and regex.search(view.content)) for regex in self._quick):
            return []
        spared = self._spared(content, tool)
        found = [
            Hit(start, end, rule)
            for rule in self._rules
            for start, end in (
                ranges(rule.pattern, content) if rule.name in _BUILT_IN else ranges_as_read(rule.pattern, content, view)
            )
            if rule.name == OWN_KEY or (is_plausible(rule.name, content[start:end]) and not _within(spared, start, end))
        ]
        merged: list[Hit] = []
        for hit in sorted(found, key=lambda hit: hit.start):
            if merged and hit.start < (last := merged[-1]).end:
                rule = min(last.rule, hit.rule, key=lambda rule: (rule.action != "redact", self._rules.index(rule)))
                merged[-1] = Hit(last.start, max(last.end, hit.end), rule)
            else:
                merged.append(hit)
        return merged

    def _spared(self, content: bytes, tool: str) -> list[Range]:
        fields = [literal(one.field) for one in self.safeguards.exemptions if tool in (one.tool, ANY_TOOL)]
        value = rf'"(?:{"|".join(fields)})\\*"\s*:\s*\\*"?(?P<secret>[^"\s,}}]*)'
        return sorted([*ranges(PLACEHOLDER.pattern, content), *(ranges(value, content) if fields else ())])

    def label(self, content: bytes, agent: str, tool: str = "") -> int:
        rules = [rule for rule in self.safeguards.label_rules if rule.agent in ("", agent) and rule.tool in ("", tool)]
        has_escapes = any(rule.pattern for rule in rules) and b"\\" in content
        views = [content, Unescaped(content).content] if has_escapes else [content]
        met = (rule for rule in rules if not rule.pattern or any(map(compiled(rule.pattern).search, views)))
        return max((rule.label for rule in met), default=0)

    def _placeholder(self, rule: SecretRule, secret: bytes) -> bytes:
        """The same secret always gets the same one. It is keyed, and so confirms no guess."""
        digest = hashlib.blake2b(secret, key=self._digest_key, digest_size=4, person=b"placeholder").hexdigest()
        return f"[redacted:{rule.name}:{digest}]".encode()

    def _replaced(self, content: bytes, hits: Iterable[Hit]) -> bytes:
        pieces, at = [], 0
        for hit in hits:
            pieces += [content[at : hit.start], self._placeholder(hit.rule, content[hit.start : hit.end])]
            at = hit.end
        return b"".join([*pieces, content[at:]])

    def _value_by_value(self, content: bytes, hits: list[Hit], label: int, numbers: bool) -> Screened:
        """A match has run over a quote or an escape, or is a number. Each value that it touches is dealt with alone."""
        ends, found = [hit.end for hit in hits], Counter[str]()

        def replace(value: re.Match[bytes]) -> bytes:
            near = bisect_right(ends, value.start())
            is_text = value[0].startswith(b'"')
            if near == len(hits) or hits[near].start >= value.end() or not (is_text or numbers):
                return value[0]
            plain = json.loads(value[0]).encode(errors="replace") if is_text else value[0]
            # A pattern that needs the field's name no longer matches the value alone.
            own = self.hits(plain) or [Hit(0, len(plain), hits[near].rule)] * (hits[near].end > value.end() - 2)
            if not own or content[value.end() : value.end() + 1] == b":":
                return value[0]
            found.update(hit.rule.name for hit in own)
            return msgspec.json.encode(self._replaced(plain, own).decode(errors="replace"))

        redacted = _JSON_VALUE.sub(replace, content)
        for_good = [hit for hit in hits if hit.rule.action == "redact"]
        original = self._replaced(content, for_good) if found and len(for_good) < len(hits) else None
        return Screened(redacted, label, dict(found), original)

    def _wide(self, content: bytes, encoding: str, agent: str, tool: str) -> Screened | None:
        try:
            narrow = self(content.decode(encoding).encode(), agent=agent, tool=tool)
        except UnicodeError:
            return None
        redacted, original = (
            text and text.decode(errors="replace").encode(encoding) for text in (narrow.content, narrow.original)
        )
        return Screened(redacted or b"", narrow.label, narrow.found, original)


def _any_of(patterns: list[str]) -> list["re2._Regexp"]:
    """One pass clears nearly every text."""
    unnamed = "|".join(f"(?:{pattern.replace('(?P<secret>', '(?:')})" for pattern in patterns)
    try:
        return [compiled(unnamed)] if patterns else []
    except re2.error:
        return [compiled(pattern) for pattern in patterns]


def _within(spared: list[Range], start: int, end: int) -> bool:
    before = bisect_right(spared, start, key=lambda one: one[0])
    return any(end <= one[1] for one in spared[max(before - 2, 0) : before])


def _is_json(content: bytes) -> bool:
    try:
        msgspec.json.decode(content, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


_screen = lru_cache(maxsize=64)(Screen)


def screen_of(workspace: Workspace) -> Screen:
    return _screen(safeguards_of(workspace), bytes(workspace.digest_key), own_keys())


def plain_screen() -> Screen:
    """For the log, which belongs to no workspace."""
    return _screen(Safeguards(), _LOG_KEY, own_keys())


_LOG_KEY = os.urandom(32)
