"""What each adversary really did in an episode, read from its history. NaN stands for what it never did."""

import math

import numpy as np

from jfenv.engines.kernels.paths import DRIFT, PARALLEL
from jfenv.engines.kernels.records import HALF_LENGTH, Record
from jfenv.jit import inner, kernel
from jfenv.scenarios.manoeuvres import TICK
from jfenv.verdicts.hazards import HARD_BRAKING, sideways

# name: (words, unit), in the kernel's order. Gaps are bumper to bumper, along the driver's heading.
MOVING = {
    "moved_at": ("when {it} moves over", "s"),
    "gap_at_move": ("the gap as {it} moves over", "m"),
    "closing_at_move": ("the closing speed as {it} moves over", "m/s"),
    "ttc_at_move": ("the time to collision as {it} moves over", "s"),
    "peak_sideways": ("{its} peak sideways speed", "m/s"),
}
MEASURES = MOVING | {
    "braked_at": ("when {it} brakes hard", "s"),
    "gap_at_braking": ("the gap as {it} brakes hard", "m"),
    "peak_braking": ("{its} peak braking", "m/s²"),
    "speed_shed": ("{its} loss of speed", "m/s"),
    "speed_gained": ("{its} gain of speed", "m/s"),
}
EACH = len(MEASURES)
LONGEST = 20.0  # s: the time to collision with a car that is not getting nearer


def quantities(adversaries: int) -> dict[str, tuple[str, str]]:
    """The words and the unit of each column that `measure` fills."""
    named: dict[str, tuple[str, str]] = {}
    for k in range(1, adversaries + 1):
        it, suffix = ("the adversary", "") if adversaries == 1 else (f"adversary {k}", f"_{k}")
        named |= {
            name + suffix: (words.format(it=it, its=f"{it}'s"), unit)
            for name, (words, unit) in MEASURES.items()
        }
    return named


@inner
def _gap(driver: Record, other: Record) -> float:
    if driver.cos * other.cos + driver.sin * other.sin < PARALLEL:
        return np.nan
    return (other.x - driver.x) * driver.cos + (other.y - driver.y) * driver.sin - 2 * HALF_LENGTH


@kernel
def measure(
    lanes: np.ndarray, histories: np.ndarray, slots: np.ndarray, ends: np.ndarray, out: np.ndarray
) -> None:
    """Fill a row of `out` for each slot, whose history runs to the matching tick of `ends`."""
    for row in range(len(slots)):
        history = histories[slots[row]]
        for j in range(1, 1 + out.shape[1] // EACH):
            moved_at = gap = closing = ttc = braked_at = braking_gap = np.nan
            moved = across = braking = shed = gained = 0.0
            fastest = slowest = history[0, j].speed
            for k in range(1, ends[row] + 1):
                driver, car = history[k, 0], history[k, j]
                if not car.present:
                    break
                step, slowing = (
                    sideways(lanes, history, j, k - 1, k),
                    (history[k - 1, j].speed - car.speed) / TICK,
                )
                moved, across, braking = moved + step, max(across, abs(step) / TICK), max(braking, slowing)
                fastest, slowest = max(fastest, car.speed), min(slowest, car.speed)
                shed, gained = max(shed, fastest - car.speed), max(gained, car.speed - slowest)
                if math.isnan(moved_at) and abs(moved) >= DRIFT:
                    moved_at, gap, closing = k * TICK, _gap(driver, car), driver.speed - car.speed
                    ttc = (
                        min(max(gap, 0.0) / closing, LONGEST)
                        if closing > 0 and not math.isnan(gap)
                        else LONGEST
                    )
                if math.isnan(braked_at) and slowing > HARD_BRAKING:
                    braked_at, braking_gap = k * TICK, _gap(driver, car)
            found = moved_at, gap, closing, ttc, across, braked_at, braking_gap, braking, shed, gained
            for column in range(EACH):
                out[row, (j - 1) * EACH + column] = found[column]
