"""Whether a request held what its step needed, and what must not be forgotten. It matches text, never meaning."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from compaction.messages import Message, render
from compaction.replay.script import Returned
from compaction.replay.study import Study
from compaction.replay.tally import Absence, Subject, Tally, Whereabouts

_MARK_CHARACTERS = 80
# A shorter one turns up in any prompt by chance.
_SHORTEST_MARK = 4
_LAST_WORD = re.compile(r"\W?\w*\Z")
_ERROR_WORDS = re.compile(r"error|exception|fail|denied|not found|no such|cannot|invalid|refus", re.IGNORECASE)
# How much of a result is read for its error, from each end.
_ERROR_CHARACTERS = 20_000


@dataclass
class _Watched:
    subject: Subject
    mark: str
    seq: int
    holder: Message | None = None


class Probes:
    """A value is probed at each step that uses it. A rule, an error or an effect is one probe, while it stands."""

    def __init__(self, study: Study, tally: Tally) -> None:
        self._study, self._tally = study, tally
        self._watched: dict[object, _Watched] = {}
        self._holders: dict[str, Message] = {}
        self._prompt: Sequence[Message] = ()
        self._members: set[int] = set()
        self._unchecked: list[object] = []

    def watch(self, key: object, subject: Subject, text: str, seq: int = 0) -> None:
        self.release(key)
        mark = text.strip().partition("\n")[0]
        if len(mark) > _MARK_CHARACTERS:
            # Never inside a word, which no search would find.
            mark = _LAST_WORD.sub("", mark[: _MARK_CHARACTERS + 1]) or mark[:_MARK_CHARACTERS]
        if len(mark := mark.strip()) >= _SHORTEST_MARK:
            self._watched[key] = _Watched(subject, mark, seq)
            self._unchecked.append(key)

    def release(self, key: object) -> None:
        """It no longer matters. One that a request has held, and none has lacked, has passed."""
        if (watched := self._watched.pop(key, None)) and watched.holder:
            self._tally.probes[watched.subject, "present"] += 1

    def returned(self, result: Returned) -> None:
        """An error stands until the same call is made again."""
        message, call = result.message, (result.message.tool, result.arguments)
        self.release(call)
        if message.failed:
            self.watch(call, "error", _error_line(render(message.parts, self._study.read)), message.seq)
        elif result.is_effect:
            self.watch(message.seq, "effect", result.arguments, message.seq)

    def roll_back(self, seq: int) -> None:
        for key in [key for key, one in self._watched.items() if one.subject == "error" and one.seq > seq]:
            self.release(key)

    def close(self) -> None:
        for key in list(self._watched):
            self.release(key)

    def check(self, prompt: Sequence[Message], step: int, reaches: Callable[[str], bool]) -> list[str]:
        """Returns the values that the step needs, that the prompt lacks, and that one read would bring."""
        if prompt is not self._prompt:
            self._prompt, self._members, self._unchecked = prompt, set(), list(self._watched)
        self._members.update(map(id, prompt[len(self._members) :]))
        for key in self._unchecked:
            if watched := self._watched.get(key):
                watched.holder = self._holder(watched.mark, watched.holder)
                if watched.holder is None:
                    self._absent(self._watched.pop(key).subject, watched.mark, step, reaches)
        self._unchecked = []
        to_read = []
        for name in self._study.steps[step].needs:
            if holder := self._holder(name, self._holders.get(name)):
                self._holders[name] = holder
                self._tally.probes["value", "present"] += 1
            elif self._absent("value", name, step, reaches) == "one_read_away":
                to_read.append(name)
        return to_read

    def _holder(self, words: str, last: Message | None) -> Message | None:
        if last and id(last) in self._members:
            return last
        return next((one for one in reversed(self._prompt) if words in self._study.pieces.of(one).text), None)

    def _absent(self, subject: Subject, words: str, step: int, reaches: Callable[[str], bool]) -> Whereabouts:
        where: Whereabouts = "one_read_away" if reaches(words) else "lost"
        self._tally.probes[subject, where] += 1
        self._tally.absences.append(Absence(subject, words, step, where))
        return where


def _error_line(text: str) -> str:
    """The last line that speaks of an error, as a traceback ends with it, or else the longest."""
    if len(text) > 2 * _ERROR_CHARACTERS:
        text = text[:_ERROR_CHARACTERS] + "\n" + text[-_ERROR_CHARACTERS:].partition("\n")[2]
    lines = text.splitlines() or [""]
    return next((line for line in reversed(lines) if _ERROR_WORDS.search(line)), None) or max(lines, key=len)
