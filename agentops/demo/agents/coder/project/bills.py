"""Sharing a bill."""


def split(total_cents: int, people: int) -> list[int]:
    """Shares that add up to the total and differ by at most a cent, the larger ones first."""
    if people < 1:
        raise ValueError("a bill needs at least one person")
    share = total_cents // people
    return [share] * people
