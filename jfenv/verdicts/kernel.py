"""Reading an episode's history: who was involved, whose move it was, and when the hazard showed."""

import math

import numpy as np

from jfenv.engines.kernels.lanes import coordinates, in_kink
from jfenv.engines.kernels.paths import DRIFT, PARALLEL, conflict_time, on_path
from jfenv.engines.kernels.records import ADVERSARY, HALF_WIDTH, NONE, OBSTACLE, Record
from jfenv.jit import inner, kernel, routine
from jfenv.scenarios.manoeuvres import TICK

FRONT, REAR, LEFT, RIGHT = range(4)
KEEPS_LANE, CHANGES_LANE, ENTERS = range(3)
NOBODY, BLOCK, PRIORITY, ONCOMING, CROSSING, CUT_IN, STOPPED, BRAKING, SLOWER, ALONGSIDE, FASTER = range(11)

FINDING = np.dtype(
    [(name, float) for name in ("hazard", "decision", "speed", "relative_speed")]  # times in s, or NaN
    + [(name, np.int64) for name in ("other", "side", "manoeuvre", "party")]
    + [(name, bool) for name in ("adversary_gone", "in_lane")],
    align=True,
)

AT_REST = 0.5  # m/s
HARD_BRAKING = 2.0  # m/s²
RECENT = 15  # ticks for which a lane change, or braking, is still the cause of what follows
LULL = 5  # ticks without a hazard, after which an earlier one is another story
NEARBY = 60.0  # m: without contact, the nearest vehicle within this is the other party


@routine
def _sideways(lanes: np.ndarray, history: np.ndarray, i: int, first: int, last: int) -> float:
    """How far a vehicle moved to its right across the road between two ticks."""
    moved = 0.0
    for k in range(max(first, 0), last):
        now, then = history[k, i], history[k + 1, i]
        s, lateral = coordinates(lanes[now.target], now.x, now.y)
        if now.present and then.present and not in_kink(lanes[now.target], s):
            moved += coordinates(lanes[now.target], then.x, then.y)[1] - lateral
    return moved


@routine
def _relative(lanes: np.ndarray, legs: np.ndarray, car: Record, other: Record) -> tuple:
    """Where `other` is on a car's path: ahead, to the right, and the cosine of its heading to the road."""
    return on_path(lanes, legs, car.target, car.leg, coordinates(lanes[car.target], car.x, car.y)[0], other)


@inner
def _swerve_start(lanes: np.ndarray, history: np.ndarray, end: int, continuous: bool) -> int:
    """The tick in which the driver began its latest move across the road, if that was recent."""
    if not continuous:
        for k in range(end - 1, max(end - RECENT, 0) - 1, -1):
            before, after = history[k, 0].target, history[k + 1, 0].target
            if (
                lanes[before].count == lanes[after].count
                and before - lanes[before].first != after - lanes[after].first
            ):
                return k
    # A driver that steers for itself, or that drifts, shows it only by moving.
    direction, k = math.copysign(1.0, _sideways(lanes, history, 0, end - LULL, end)), max(end - LULL, 0)
    while k > max(end - RECENT, 0) and direction * _sideways(lanes, history, 0, k - 1, k) > 0.1 * TICK:
        k -= 1
    return max(k - 1, 0) if abs(_sideways(lanes, history, 0, k, end)) > HALF_WIDTH else NONE


@inner
def _moved_into(
    lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, start: int, end: int
) -> bool:
    """Whether the other was out of the driver's way at `start`, and the driver closed most of the gap."""
    if not history[start, j].present:
        return False
    _, lateral, aligned = _relative(lanes, legs, history[start, 0], history[start, j])
    own = coordinates(lanes[history[start, 0].target], history[start, 0].x, history[start, 0].y)[1]
    side = math.copysign(1.0, lateral - own)
    closed = side * _sideways(lanes, history, 0, start, end)
    theirs = -side * math.copysign(1.0, aligned) * _sideways(lanes, history, j, start, end)
    return max(abs(lateral - own), abs(lateral)) > 2 * HALF_WIDTH and closed > max(theirs, DRIFT)


@inner
def _failed_to_give_way(
    lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, end: int, within: int
) -> bool:
    """Whether the two came by different roads, and the other's had priority until `within` ticks ago."""
    driver, other = history[max(end - RECENT, 0), 0], history[max(end - RECENT, 0), j]
    if not other.present:
        return False
    for ahead, lateral, aligned in (
        _relative(lanes, legs, driver, other),
        _relative(lanes, legs, other, driver),
    ):
        if ahead > 0 and abs(lateral) < 2 * HALF_WIDTH and aligned > PARALLEL:
            return False
    if lanes[driver.target].first == lanes[other.target].first:
        return False
    for k in range(max(end - within, 0), end + 1):
        if lanes[history[k, 0].target].rank < lanes[history[k, j].target].rank:
            return True
    return False


@inner
def _entry_decision(history: np.ndarray, end: int) -> int:
    """The last tick from which the driver could have stopped in comfort, well short of where it was hit."""
    k, distance = end, 0.0
    while k > 0 and distance < history[k, 0].speed ** 2 / (2 * 3.0) + 10:
        distance += math.hypot(history[k, 0].x - history[k - 1, 0].x, history[k, 0].y - history[k - 1, 0].y)
        k -= 1
    return k


@inner
def _is_hazard(lanes: np.ndarray, legs: np.ndarray, driver: Record, other: Record) -> bool:
    ahead, lateral, aligned = _relative(lanes, legs, driver, other)
    if ahead > -2 * other.half_length and abs(aligned) > PARALLEL:
        if HALF_WIDTH < abs(lateral) <= lanes[driver.target].width - DRIFT:
            return True
        if abs(lateral) <= HALF_WIDTH and other.acceleration < -HARD_BRAKING:
            return True
    return conflict_time(lanes, legs, driver, driver.speed, other) < np.inf


@inner
def _hazard_start(lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, end: int) -> int:
    """When the hazard that led to contact first showed. One that passed, earlier, does not count."""
    start = end
    for k in range(end - 1, -1, -1):
        if start - k > LULL:
            break
        if history[k, j].present and _is_hazard(lanes, legs, history[k, 0], history[k, j]):
            start = k
    return start


@inner
def _party(
    lanes: np.ndarray, legs: np.ndarray, history: np.ndarray, j: int, end: int, finding: Record
) -> int:
    driver, other = history[end, 0], history[end, j]
    aligned = driver.cos * other.cos + driver.sin * other.sin
    if other.role == OBSTACLE:
        return BLOCK
    if finding.manoeuvre == ENTERS:
        return PRIORITY
    if aligned < PARALLEL and other.speed >= AT_REST:
        return ONCOMING if aligned < -PARALLEL else CROSSING
    if finding.side != FRONT:
        return FASTER if finding.side == REAR else ALONGSIDE
    for k in range(max(end - 2 * RECENT, 0), end if finding.manoeuvre == KEEPS_LANE else 0, 2):
        if history[k, j].present:
            lateral = _relative(lanes, legs, history[k, 0], history[k, j])[1]
            if (
                abs(lateral) > 2 * HALF_WIDTH
                and math.copysign(1.0, -lateral) * _sideways(lanes, history, j, k, end) > 1.5
            ):
                return CUT_IN
    if other.speed < AT_REST:
        return STOPPED
    for k in range(max(end - RECENT, 0), end + 1):
        if history[k, j].acceleration < -HARD_BRAKING:
            return BRAKING
    return SLOWER


@inner
def _nearest(cars: np.ndarray) -> int:
    found, least = NONE, NEARBY
    for j in range(1, len(cars)):
        distance = math.hypot(cars[j].x - cars[0].x, cars[j].y - cars[0].y)
        if cars[j].present and distance < least:
            found, least = j, distance
    return found


@kernel
def examine(
    lanes: np.ndarray,
    legs: np.ndarray,
    worlds: np.ndarray,
    histories: np.ndarray,
    slots: np.ndarray,
    ticks: np.ndarray,
    continuous: bool,
    findings: np.ndarray,
) -> None:
    """Describe each slot's violation, which stands at the matching tick of its history."""
    for row in range(len(slots)):
        world, history, end, finding = worlds[slots[row]], histories[slots[row]], ticks[row], findings[row]
        driver = history[end, 0]
        for car in history[end]:
            finding.adversary_gone |= car.role == ADVERSARY and not car.present
        finding.speed, finding.hazard, finding.decision = driver.speed, np.nan, np.nan
        finding.in_lane = abs(coordinates(lanes[driver.target], driver.x, driver.y)[1]) <= HALF_WIDTH
        finding.other = j = world.other if world.other != NONE else _nearest(history[end])
        if j == NONE:
            continue
        other = history[end, j]
        finding.relative_speed = driver.speed - other.speed * (
            driver.cos * other.cos + driver.sin * other.sin
        )
        x, y = world.normal_x, world.normal_y
        ahead, beside = x * driver.cos + y * driver.sin, y * driver.cos - x * driver.sin
        if world.other == NONE:
            ahead, beside, _ = _relative(lanes, legs, driver, other)
            ahead, beside = (0.0, beside) if abs(ahead) < 2 * driver.half_length else (ahead, 0.0)
        if abs(ahead) >= abs(beside):
            finding.side = FRONT if ahead > 0 else REAR
        else:
            finding.side = RIGHT if beside > 0 else LEFT

        swerve = _swerve_start(lanes, history, end, continuous)
        if _failed_to_give_way(lanes, legs, history, j, end, 2 * LULL if finding.side == REAR else RECENT):
            finding.manoeuvre, finding.decision = ENTERS, _entry_decision(history, end) * TICK
        elif swerve != NONE and _moved_into(lanes, legs, history, j, swerve, end):
            finding.manoeuvre, finding.decision = CHANGES_LANE, swerve * TICK
        finding.party = _party(lanes, legs, history, j, end, finding)
        if world.other != NONE:
            finding.hazard = _hazard_start(lanes, legs, history, j, end) * TICK
