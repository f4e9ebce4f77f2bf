"""What the policies would erase now, and why the rest stays. Nothing is changed."""

from dataclasses import dataclass, field

from access.actors import Actor
from runs.clock import now_ms
from runs.retention.judging import WHY_IT_STAYS, Position, Verdict, judge, pages
from runs.retention.models import RetentionPolicy
from runs.retention.policies import policies_of

# A page's preview stops here, after some seconds. It starts with the oldest runs, whose evidence goes first.
MOST_TEXTS = 50_000
_RUNS_NAMED = 5


@dataclass
class Tally:
    words: str
    texts: int = 0
    size: int = 0
    # The first few.
    runs: list[str] = field(default_factory=list)
    more_runs: int = 0
    last_run: str = field(default="", repr=False)

    def add(self, verdict: Verdict) -> None:
        self.texts, self.size = self.texts + 1, self.size + verdict.size
        if verdict.run.uid != self.last_run:
            self.last_run = verdict.run.uid
            if len(self.runs) < _RUNS_NAMED:
                self.runs.append(verdict.run.uid)
            else:
                self.more_runs += 1


@dataclass(frozen=True)
class Preview:
    # By the name of the policy, and by the reason.
    going: dict[str, Tally]
    staying: dict[str, Tally]
    # Whether newer runs were left out.
    partial: bool


def preview(actor: Actor, unsaved: RetentionPolicy | None = None, most: int | None = MOST_TEXTS) -> Preview:
    """`unsaved` counts as if it had been saved."""
    policies = list({policy.name: policy for policy in (*policies_of(actor), unsaved) if policy}.values())
    going: dict[str, Tally] = {}
    staying = {outcome: Tally(words) for outcome, words in WHY_IT_STAYS.items()}
    now, seen, partial = now_ms(), 0, False
    for page, _ in pages(actor.workspace, Position(0, 0), now):
        if partial := bool(page) and most is not None and seen >= most:
            break
        seen += len(page)
        for verdict in judge(actor.workspace, policies, page, now):
            if verdict.outcome == "goes" and verdict.policy:
                going.setdefault(verdict.policy.name, Tally(verdict.policy.name)).add(verdict)
            else:
                staying[verdict.outcome].add(verdict)
    return Preview(going, {outcome: tally for outcome, tally in staying.items() if tally.texts}, partial)
