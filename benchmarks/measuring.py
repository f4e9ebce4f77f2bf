"""The two experiments: every contender side by side, and a long run beside a short one."""

import io
import pstats
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from benchmarks.contenders import OURS
from benchmarks.lanes import Lane, Lap, Stored, Track, open_lane
from benchmarks.timing import Time, median, total

TURN_STEPS = 100
LOAD_REPEATS = 3
# A load that takes longer is steady enough to be timed once.
SLOW_LOAD_MS = 500
PROFILE_LINES = 45
YOUNG_STEP = 100
# A window is a whole epoch of ours, which is a little longer than this, or this many steps of a peer's.
WINDOW_STEPS = 20
WINDOWS = 16
# The long run's windows start this far before its end, which leaves room for all of them.
LAST_STEPS = 600


@dataclass(frozen=True)
class Load:
    mean: Time
    slowest: Time


@dataclass(frozen=True)
class Figures:
    steps: int
    step: Time
    stored: Stored
    load: Load


def side_by_side(track: Track, steps: Mapping[str, int]) -> dict[str, Figures]:
    with ExitStack() as stack:
        lanes = [stack.enter_context(open_lane(name, track, count)) for name, count in steps.items()]
        for lane in lanes:
            lane.warm_up()
        laps: dict[Lane, list[Lap]] = {lane: [] for lane in lanes}
        for goal in range(TURN_STEPS, max(steps.values()) + TURN_STEPS, TURN_STEPS):
            for lane in lanes:
                if lane.done < min(goal, lane.steps):
                    laps[lane].append(lane.advance(goal - lane.done))
        return dict(zip(steps, _figures(laps), strict=True))


def short_and_long(track: Track, name: str, short_steps: int, long_steps: int) -> tuple[Figures, Figures]:
    """The steps are timed early in the short run and at the end of the long one, in alternating windows."""
    with open_lane(name, track, short_steps) as short, open_lane(name, track, long_steps) as long:
        short.warm_up()
        long.warm_up()
        long.advance(long_steps - LAST_STEPS - long.done)
        short.advance(YOUNG_STEP - short.done)
        laps: dict[Lane, list[Lap]] = {short: [], long: []}
        for _ in range(WINDOWS):
            for lane in laps:
                laps[lane].append(lane.advance(WINDOW_STEPS))
                assert lane.done < lane.steps, "the run ended inside a window"
        early, late = _figures(laps)
        return early, late


def profile(track: Track, steps: int) -> str:
    path, text = track.log.with_name("steps.profile"), io.StringIO()
    with open_lane(OURS, track, steps, path) as lane:
        lane.warm_up()
        lane.finish()
    stats = pstats.Stats(str(path), stream=text).strip_dirs()
    for order in ("cumulative", "tottime"):
        stats.sort_stats(order).print_stats(PROFILE_LINES)
    return text.getvalue()


def _figures(laps: Mapping[Lane, Sequence[Lap]]) -> list[Figures]:
    stored = {lane: lane.finish() for lane in laps}
    loads: dict[Lane, list[list[Time]]] = {lane: [] for lane in laps}
    for _ in range(LOAD_REPEATS):
        for lane, repeats in loads.items():
            if not repeats or min(time.wall_ms for time in repeats[0]) < SLOW_LOAD_MS:
                repeats.append(lane.time_loads())
    return [Figures(lane.steps, _a_step(laps[lane]), stored[lane], _load(loads[lane])) for lane in laps]


def _a_step(laps: Sequence[Lap]) -> Time:
    """A mean, so that compactions and WAL checkpoints count."""
    return total([lap.time for lap in laps]).per(sum(lap.steps for lap in laps))


def _load(repeats: Sequence[Sequence[Time]]) -> Load:
    by_place = [median(times) for times in zip(*repeats, strict=True)]
    return Load(total(by_place).per(len(by_place)), max(by_place, key=lambda time: time.cpu_ms))


def median_of(rounds: Sequence[Figures]) -> Figures:
    load = Load(median([each.load.mean for each in rounds]), median([each.load.slowest for each in rounds]))
    stored = sorted((each.stored for each in rounds), key=lambda stored: stored.megabytes)[len(rounds) // 2]
    return Figures(rounds[0].steps, median([each.step for each in rounds]), stored, load)
