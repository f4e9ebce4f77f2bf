"""Why a replay's request lacked some words: "why did it forget?", asked of a policy that never really ran."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from access.actors import Actor
from access.errors import BadInput, NotFound
from compaction.messages import Message
from compaction.policy import OverBudget
from compaction.replay import Playback, Study
from runs.insights.forgetting import VERDICTS, Explanation, Verdict
from runs.insights.matching import Words
from runs.insights.replays.comparing import Variant, blaming, chosen_runs, require_quick, setup_for
from runs.insights.replays.scripts import script_of


@dataclass
class Replayed:
    variant: Variant
    verdict: Verdict = "trimmed_at_entry"
    # The last step before this one whose request held the words.
    last_held: int | None = None
    # Of the compaction that took them out: the step before it, its cause, and what it did with their message.
    left_after: int | None = None
    cause: str = ""
    treatment: str = ""
    reason: str = ""
    offers_lookups: bool = False

    @property
    def title(self) -> str:
        return "Present in the prompt" if self.verdict == "present" else VERDICTS[self.verdict][0]


def follow(actor: Actor, why: Explanation, fact: str, variant: Variant, effects: list[str]) -> Replayed:
    """`why` is the answer for the run as it really went."""
    run = chosen_runs(actor, [why.run])[0]
    require_quick([run], 1)
    script, options = script_of(run, effects)
    study, words = Study(script), Words(fact.strip())
    playback = Playback(study, setup_for(run, variant, options))
    found = Replayed(variant, offers_lookups=playback.policy.offers_memory)
    is_in = cache(words.is_in)

    def holds(message: Message) -> bool:
        return is_in(study.pieces.of(message).text)

    holders, prompt, seen = list[Message](), None, 0
    try:
        with blaming(variant):
            for step in playback.requests():
                if playback.messages is not prompt:
                    holders, prompt, seen = [], playback.messages, 0
                holders = holders + [one for one in prompt[seen:] if holds(one)]
                seen = len(prompt)
                if not holders:
                    _note_departure(found, playback, holds, step)
                if step >= why.step:
                    break
                found.last_held = step if holders else found.last_held
            else:
                raise NotFound(f"A replay of run {run.uid} has no step {why.step}.")
    except OverBudget as error:
        raise BadInput(f"Under {variant.label} the replay stops before that step. {error}") from None
    if holders:
        found.verdict = "present"
    elif why.verdict in ("never_observed", "rolled_back") or (why.first_seen is None and found.left_after is None):
        found.verdict = why.verdict
    elif found.left_after is not None:
        summarised = found.treatment == "summarised"
        found.verdict = (
            "not_retrieved" if found.offers_lookups else "left_out_of_summary" if summarised else "removed_too_soon"
        )
    return found


def _note_departure(found: Replayed, playback: Playback, holds: Callable[[Message], bool], step: int) -> None:
    for old, plan, epoch in playback.compactions:
        if held := {(one.seq, one.kind) for one in old if holds(one)}:
            fates = [fate for fate in epoch.fates if (fate.seq, fate.kind) in held]
            found.left_after, found.cause = step - 1, plan.cause
            if fate := max(fates, key=lambda fate: fate.treatment == "summarised", default=None):
                found.treatment, found.reason = fate.treatment, fate.reason
