"""A highway-env road as OpenDRIVE 1.7. highway-env's y points down, so y and every angle change sign."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from highway_env.road.lane import CircularLane, LineType, SineLane
from highway_env.road.road import RoadNetwork
from scenariogeneration import xodr
from scipy.cluster.hierarchy import DisjointSet

_JOINED = 0.1  # m between two lanes that continue or border each other
_PIECE = 0.4  # rad of a sine lane for each cubic, which then stays within 0.01% of its amplitude
_MARKS = {LineType.NONE: xodr.RoadMarkType.none, LineType.STRIPED: xodr.RoadMarkType.broken}


@dataclass(frozen=True)
class _Road:
    """Lanes that run side by side, from the left."""

    origin: str
    destination: str
    lanes: list[Any]
    saved: xodr.Road


def opendrive(network: RoadNetwork, name: str) -> Element:
    """Each one-way carriageway becomes a road with right-hand lanes, and each fork a direct junction."""
    roads: list[_Road] = []
    for origin, destinations in network.graph.items():
        for destination, lanes in destinations.items():
            for run in _side_by_side(lanes):
                roads.append(
                    _Road(origin, destination, run, _road(len(roads), f"{origin} to {destination}", run))
                )
    document = xodr.OpenDrive(name, revMinor="7")
    for junction in _link(roads):
        document.add_junction(junction)
    for road in roads:
        document.add_road(road.saved)
    element = document.get_element()
    del element[0].attrib["date"]  # so that one counterexample gives one file
    return element


def _side_by_side(lanes: list[Any]) -> list[list[Any]]:
    def edge(lane: Any, side: int) -> np.ndarray:
        return np.array([lane.position(s, side * lane.width / 2) for s in np.linspace(0, lane.length, 5)])

    runs = [[lanes[0]]]
    for left, right in pairwise(lanes):
        if np.abs(edge(left, 1) - edge(right, -1)).max() < _JOINED and not isinstance(left, SineLane):
            runs[-1].append(right)
        else:
            runs.append([right])
    return runs


def _road(number: int, name: str, lanes: list[Any]) -> xodr.Road:
    def marked(lane: xodr.Lane, *sides: int) -> xodr.Lane:
        """Either of the two lanes that share a line may be the one that draws it."""
        return lane.add_roadmark(
            xodr.RoadMark(_MARKS.get(LineType(max(sides)), xodr.RoadMarkType.solid), 0.15)
        )

    section = xodr.LaneSection(0, marked(xodr.Lane(), lanes[0].line_types[0]))
    for i, lane in enumerate(lanes):
        shared = [other.line_types[0] for other in lanes[i + 1 : i + 2]]
        section.add_right_lane(marked(xodr.Lane(a=lane.width), lane.line_types[1], *shared))
    layout = xodr.Lanes()
    layout.add_lanesection(section)
    layout.add_laneoffset(xodr.LaneOffset(a=lanes[0].width / 2))  # the plan is the first lane's centre line
    road = xodr.Road(number, _plan(lanes[0]), layout, name=name)
    return road.add_type(xodr.RoadType.unknown, speed=lanes[0].speed_limit)


def _plan(lane: Any) -> xodr.PlanView:
    plan = xodr.PlanView()

    def add(geometry: Any, s: float) -> None:
        x, y = lane.position(s, 0)
        plan.add_fixed_geometry(geometry, float(x), float(-y), float(-lane.heading_at(s)))

    if isinstance(lane, CircularLane):
        add(xodr.Arc(-lane.direction / lane.radius, length=lane.length), 0)
    elif isinstance(lane, SineLane):
        pieces = max(math.ceil(abs(lane.pulsation) * lane.length / _PIECE), 1)
        for start, end in pairwise(np.linspace(0, lane.length, pieces + 1)):
            add(_cubic(lane, start, end), start)
    else:
        add(xodr.Line(lane.length), 0)
    return plan


def _cubic(lane: SineLane, start: float, end: float) -> xodr.ParamPoly3:
    """The Hermite cubic with the lane's position and tangent at both ends, as u + iv in the start's frame."""
    turn = np.exp(-1j * lane.heading_at(start))
    chord = complex(*(lane.position(end, 0) - lane.position(start, 0))) * turn
    first, last = (
        (end - start) * np.exp(1j * lane.heading_at(s)) * turn / np.cos(lane.heading_at(s) - lane.heading)
        for s in (start, end)
    )
    terms = np.array([0, first, 3 * chord - 2 * first - last, first + last - 2 * chord])
    return xodr.ParamPoly3(*terms.real.tolist(), *(-terms.imag).tolist())


def _link(roads: list[_Road]) -> list[xodr.Junction]:
    """Link the lanes that meet, and return the junctions that this takes."""
    leaving = defaultdict(list)
    for index, road in enumerate(roads):
        leaving[road.origin].append(index)
    links = {
        (a, b): pairs
        for a, road in enumerate(roads)
        for b in leaving[road.destination]
        if (pairs := _meeting(road.lanes, roads[b].lanes))
    }
    ends = DisjointSet(product(("end", "start"), range(len(roads))))
    for a, b in links:
        ends.merge(("end", a), ("start", b))
    junctions: dict[Any, xodr.Junction] = {}
    for (a, b), pairs in links.items():
        before, after = roads[a].saved, roads[b].saved
        if ends.subset_size(("end", a)) == 2:
            before.add_successor(xodr.ElementType.road, b, xodr.ContactPoint.start)
            after.add_predecessor(xodr.ElementType.road, a, xodr.ContactPoint.end)
            xodr.create_lane_links_from_ids(before, after, *map(list, zip(*pairs, strict=True)))
            continue
        new = xodr.Junction(roads[b].origin, len(roads) + len(junctions), xodr.JunctionType.direct)
        junction = junctions.setdefault(ends["end", a], new)
        connection = xodr.Connection(a, b, xodr.ContactPoint.start)
        for pair in pairs:
            connection.add_lanelink(*pair)
        junction.add_connection(connection)
        if before.successor is None:
            before.add_successor(xodr.ElementType.junction, junction.id)
        if after.predecessor is None:
            after.add_predecessor(xodr.ElementType.junction, junction.id)
    return list(junctions.values())


def _meeting(before: list[Any], after: list[Any]) -> list[tuple[int, int]]:
    """The OpenDRIVE ids of each lane that ends where another starts, heading the same way."""
    return [
        (-i, -j)
        for (i, one), (j, other) in product(enumerate(before, 1), enumerate(after, 1))
        if math.dist(one.position(one.length, 0), other.position(0, 0)) < _JOINED
        and math.cos(one.heading_at(one.length) - other.heading_at(0)) > 0
    ]
