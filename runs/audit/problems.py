"""What a check of the record or of a bundle found."""

from dataclasses import dataclass, field


@dataclass
class Verdict:
    runs: int = 0
    events: int = 0
    problems: list[dict[str, object]] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def add(self, place: str, problem: str, **where: object) -> None:
        self.problems.append({**where, "problem": problem})
        self.lines.append(f"{place}: {problem.rstrip('.')}.")

    def at_event(self, run: str, seq: int, problem: str) -> None:
        self.add(f"{run}, event {seq}", problem, run=run, seq=seq)

    def at_entry(self, number: int, problem: str) -> None:
        self.add(f"Audit log, entry {number}", problem, audit_entry=number)
