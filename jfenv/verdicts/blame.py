"""Rules 1 and 3 of a failure that counts, and its mode in plain words."""

import math
from typing import Any

import numpy as np

from jfenv.core import Status, Verdict
from jfenv.engines.engine import Engine
from jfenv.engines.kernels.drivers import REACTION_TIME
from jfenv.engines.kernels.records import BY_POLICY, NONE
from jfenv.verdicts import kernel
from jfenv.verdicts.kernel import CHANGES_LANE, ENTERS, FRONT, KEEPS_LANE, REAR

SPEED_BIN, TIME_BIN = 2.0, 1.0  # m/s and s: failures in different bins are distinct
SIDES = ("front", "rear", "left", "right")
# The other party: what it is called, and what it did.
PARTIES = {
    kernel.BLOCK: ("an obstacle", "an obstacle stood in the driver's way"),
    kernel.PRIORITY: ("a car with priority", "the driver did not give way"),
    kernel.ONCOMING: ("an oncoming car", "a car came towards the driver"),
    kernel.CROSSING: ("a crossing car", "a car crossed the driver's path"),
    kernel.CUT_IN: ("a car that cut in", "the other car moved into the driver's lane"),
    kernel.STOPPED: ("a stopped car", "a car stood in the driver's way"),
    kernel.BRAKING: ("a braking car", "the car ahead braked"),
    kernel.SLOWER: ("a slower car", "the driver caught up with a slower car"),
    kernel.ALONGSIDE: ("a car alongside", "the other car moved into the driver"),
    kernel.FASTER: ("a car coming from behind", "the other car caught up with the driver"),
}
# The driver's manoeuvre, for contact at the front, the rear and a side.
CONTACTS = {
    KEEPS_LANE: ("drives into {party}", "is hit by {party}", "is hit on the {side} by {party}"),
    CHANGES_LANE: (
        "changes lane and runs into {party}",
        "cuts in front of {party}",
        "steers {side} into {party}",
    ),
    ENTERS: (
        "pulls out and hits {party}",
        "pulls out in front of {party}",
        "pulls out and is hit on the {side} by {party}",
    ),
}
REAR_ENDED = (kernel.CUT_IN, kernel.STOPPED, kernel.BRAKING, kernel.SLOWER)


def examine(
    engine: Engine, slots: np.ndarray, first_violation: np.ndarray
) -> tuple[list[Status], list[Verdict]]:
    """Judge finished episodes that ended in contact, or that broke the spec at the given frames."""
    setup, worlds = engine.setup, engine.worlds[slots]
    frames = np.where(worlds["other"] != NONE, worlds["frame"], first_violation)
    findings = np.zeros(len(slots), kernel.FINDING)
    continuous = bool(setup.example["control"][0] == BY_POLICY)
    ticks = -(-frames // setup.tick_period)
    kernel.examine(
        setup.table.lanes, setup.table.legs, engine.worlds, engine.history, slots, ticks, continuous, findings
    )

    statuses, verdicts = [], []
    period = setup.decision_period / setup.fidelity.hz
    for found, world, frame in zip(_rows(findings), _rows(worlds), first_violation.tolist(), strict=True):
        contact = world["other"] != NONE
        if frame == 0 or (contact and world["contact_time"] == 0):
            statuses.append(Status.BAD_START)
        elif found["adversary_gone"]:
            statuses.append(Status.ADVERSARY_CRASHED)
        else:
            statuses.append(_blame(found) if contact else Status.SUSPECT)
        verdicts.append(
            _of_contact(found, world, period) if contact else _of_breach(found, frame / setup.fidelity.hz)
        )
    return statuses, verdicts


def _rows(records: np.ndarray) -> list[dict[str, Any]]:
    return [dict(zip(records.dtype.names or (), row, strict=True)) for row in records.tolist()]


def _blame(found: dict[str, Any]) -> Status:
    """The driver's own if its front hit something, or it moved into something."""
    if found["speed"] < kernel.AT_REST:
        return Status.AT_REST
    if found["side"] == REAR:
        # Once it is wholly in its new lane, whoever is behind must keep their distance.
        barging = found["manoeuvre"] == ENTERS or (
            found["manoeuvre"] == CHANGES_LANE and not found["in_lane"]
        )
        return Status.SUSPECT if barging else Status.HIT_FROM_BEHIND
    return (
        Status.SUSPECT if found["side"] == FRONT or found["manoeuvre"] != KEEPS_LANE else Status.SIDE_SWIPED
    )


def _of_contact(found: dict[str, Any], world: dict[str, Any], period: float) -> Verdict:
    manoeuvre, side = found["manoeuvre"], SIDES[found["side"]]
    party, cause = PARTIES[found["party"]]
    mode = CONTACTS[manoeuvre][min(found["side"], 2)]
    if manoeuvre == KEEPS_LANE:
        takeover = found["hazard"] + REACTION_TIME
        mode = "rear-ends {party}" if found["party"] in REAR_ENDED else mode
    else:
        # The decision that began the move, or the last one before the driver was committed to entering.
        decisions = found["decision"] / period
        takeover = period * (
            math.floor(decisions + 1e-9) if manoeuvre == ENTERS else math.ceil(decisions - 1e-9)
        )
        cause = "the driver changed lane" if manoeuvre == CHANGES_LANE else cause
    return Verdict(
        mode=mode.format(party=party, side=side),
        cell=(int(world["closing_speed"] / SPEED_BIN), int(world["contact_time"] / TIME_BIN)),
        time=world["contact_time"],
        other=world["other"],
        side=side,
        closing_speed=world["closing_speed"],
        cause=cause,
        takeover=round(takeover, 6),
    )


def _of_breach(found: dict[str, Any], time: float) -> Verdict:
    if found["other"] == NONE:
        return Verdict(mode="breaks the spec with nobody near", cell=(0, int(time / TIME_BIN)), time=time)
    doing = ("", " while changing lane", " while pulling out")[found["manoeuvre"]]
    where = "behind" if found["party"] in REAR_ENDED else "near"
    cell = math.floor(found["relative_speed"] / SPEED_BIN), int(time / TIME_BIN)
    return Verdict(mode=f"breaks the spec{doing} {where} {PARTIES[found['party']][0]}", cell=cell, time=time)
