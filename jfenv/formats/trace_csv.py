"""A recorded trace in a CSV file, as loggers and spreadsheets save one."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import numpy as np

from jfenv import stl
from jfenv.errors import InputError
from jfenv.formats.trace_cells import Numbers
from jfenv.stl.checked import MAX_SAMPLES

_HEADER_WITHIN = 200  # lines
_BLOCK = 50_000  # rows held as text at once
_TIME_NAMES = ("time", "timestamp", "t")
_SECONDS = {
    "s": 1,
    "sec": 1,
    "seconds": 1,
    "ms": 1e-3,
    "us": 1e-6,
    "µs": 1e-6,
    "ns": 1e-9,
    "min": 60,
    "h": 3600,
}
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$")


@dataclass(frozen=True)
class Trace:
    """The columns that a spec names."""

    time: np.ndarray  # s, increasing
    signals: dict[str, np.ndarray]
    rows: np.ndarray  # each sample's line in the file, from 1


def read_trace(path: str | Path, spec: stl.Spec, clock: str | None = None) -> Trace:
    """Read the time and the spec's signals. Other columns may hold anything."""
    try:
        # A stray byte in a title or a unit does no harm, and one in a number is refused with its row.
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return _read(file, spec, clock)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _read(file: IO[str], spec: stl.Spec, clock: str | None = None) -> Trace:
    head = list(islice(iter(lambda: file.readline(1 << 20), ""), _HEADER_WITHIN))
    header = _find_header(head, spec, clock)
    columns = [header.time_column(), *header.signal_columns(spec)]
    numbers = Numbers(header.delimiter)
    unit = header.time_unit()
    blocks: list[list[np.ndarray]] = []
    row_blocks: list[np.ndarray] = []
    for rows, cells in _blocks(chain(head[header.row :], file), header, columns):
        if not blocks and _are_units(cells[: len(columns)]):
            unit = cells[0].strip("[]()- ").lower() or unit
            del rows[0], cells[: len(columns)]
        if sum(map(len, row_blocks)) + len(rows) > MAX_SAMPLES:
            raise InputError(f"it has more rows than the limit of {MAX_SAMPLES:,}")
        names = (header.cells[column].strip() for column in columns)
        blocks.append(
            [numbers.parse(name, cells[i :: len(columns)], rows, i == 0) for i, name in enumerate(names)]
        )
        row_blocks.append(np.array(rows, dtype=int))
    lines = np.concatenate(row_blocks)
    if not lines.size:
        raise InputError("the trace is empty: there are no rows under its header")
    numbers.finish()
    time, *values = np.concatenate(blocks, axis=1)
    _check_time(time, lines, unit)
    signals = dict(zip(sorted(spec.signals), values, strict=True))
    return Trace(time * _SECONDS[unit or "s"], signals, lines)


def _key(name: str) -> str:
    """What names that mean the same have in common: `Lane Offset (m)` is `lane_offset`."""
    return re.sub(r"[\W_]+", "_", _UNIT.sub("", name)).strip("_").casefold()


def _split(lines: Any, delimiter: str) -> Any:
    return csv.reader(
        map(str.strip, lines) if delimiter == " " else lines, delimiter=delimiter, skipinitialspace=True
    )


@dataclass(frozen=True)
class _Header:
    row: int
    delimiter: str
    cells: list[str]
    clock: str | None

    def named(self, name: str) -> list[int]:
        """The columns with exactly this name, or else with its key."""
        exact = [i for i, cell in enumerate(self.cells) if _UNIT.sub("", cell).strip() == name]
        return exact or [i for i, cell in enumerate(self.cells) if _key(cell) == _key(name)]

    def times(self) -> list[int]:
        if self.clock is not None:
            return self.named(self.clock)
        keys = [_key(cell) for cell in self.cells]
        for name in _TIME_NAMES:
            spellings = {name, *(f"{name}_{_key(unit)}" for unit in _SECONDS)}
            if found := [i for i, key in enumerate(keys) if key in spellings]:
                return found
        return []

    def time_column(self) -> int:
        return self._only(self.times(), "time")

    def time_unit(self) -> str | None:
        cell = self.cells[self.time_column()]
        unit = match[1].strip().lower() if (match := _UNIT.search(cell)) else _key(cell).partition("_")[2]
        if unit in _SECONDS or unit in ("", "utc") or ":" in unit:
            return unit if unit in _SECONDS else None
        raise InputError(f"row {self.row}: the unit of {cell!r} is not one of {', '.join(_SECONDS)}")

    def signal_columns(self, spec: stl.Spec) -> list[int]:
        found = {name: self.named(name) for name in sorted(spec.signals)}
        spec.require(
            [*(name for name in found if found[name]), *filter(None, map(_key, self.cells))], "column"
        )
        return [self._only(columns, name) for name, columns in found.items()]

    def _only(self, columns: list[int], name: str) -> int:
        if len(columns) > 1:
            raise InputError(
                f"row {self.row}: columns {columns[0] + 1} and {columns[1] + 1} could both be {name!r}"
            )
        return columns[0]


def _find_header(head: list[str], spec: stl.Spec, clock: str | None) -> _Header:
    """The first line that names a time column, and as many of the spec's signals as any does."""
    if not "".join(head).strip():
        raise InputError("the trace is empty")
    if "\0" in "".join(head[:3]):
        raise InputError("it is not UTF-8 text: save it as CSV in UTF-8")
    lines = [
        (row, line.lstrip("#% ")) for row, line in enumerate(head, 1) if re.search("t", line, re.IGNORECASE)
    ]
    headers = [_Header(row, by, next(_split([line], by)), clock) for by in ",;\t| " for row, line in lines]
    headers = [header for header in headers if header.times()]
    if not headers:
        raise InputError(f"no header with a 'time' column in its first {_HEADER_WITHIN} rows")

    def fit(header: _Header) -> tuple[bool, int, int]:
        # A title is words with spaces between them, so it never wins over a line with another delimiter.
        delimited = header.delimiter != " " and len(header.cells) > 1
        return delimited, sum(bool(header.named(name)) for name in spec.signals), len(header.cells)

    return max(headers, key=fit)


def _are_units(cells: list[str]) -> bool:
    """Whether a row, time first, gives the columns' units."""
    label = cells[0].strip("[]() ").lower() if cells else ""
    return label in _SECONDS or (label == "-" and not any(re.match(r"\W*\d", cell) for cell in cells))


def _blocks(
    lines: Iterator[str], header: _Header, columns: list[int]
) -> Iterator[tuple[list[int], list[str]]]:
    """Rows and their cells in `columns`, end to end, without empty rows, comments and repeated headers."""
    pick, names = itemgetter(*columns), [name.strip() for name in header.cells]
    separator = header.delimiter.strip(" ") or None
    width = max(i for i, name in enumerate(names) if name) + 1
    swallowed = re.compile(rf"\n[-\d.:,]+{re.escape(header.delimiter)}")  # a row of numbers inside a cell
    row = header.row
    rows: list[int] = []
    picked: list[str] = []
    for line in lines:
        row += 1
        if '"' in line and not line.startswith("#"):
            reader = _split(chain([line], lines), header.delimiter)
            cells = next(reader)
            if reader.line_num > 1 and any(swallowed.search(cell) for cell in cells):
                raise InputError(f"row {row}: a quote is not closed")
            row += reader.line_num - 1
        else:
            cells = line.split(separator)  # in half the time
        if len(cells) != width or not cells[0][:1].isdigit():  # the usual row skips these checks
            cells = [cell.strip() for cell in cells]
            if not any(cells) or cells == names or re.match(r"#(?![A-Z/0]+[!?]|N/A)", cells[0]):
                continue
            # Between spaces an empty cell leaves no mark, so a short row has shifted.
            if any(cells[width:]) or (header.delimiter == " " and len(cells) < width):
                hint = ": with decimal commas, separate columns by ';'" * (header.delimiter == ",")
                raise InputError(f"row {row} has {len(cells)} cells and the header has {width}{hint}")
            cells += [""] * (width - len(cells))
        rows.append(row)
        picked += pick(cells)
        if len(rows) == _BLOCK:
            yield rows, picked
            rows, picked = [], []
    yield rows, picked


def _check_time(time: np.ndarray, rows: np.ndarray, unit: str | None) -> None:
    if unit is None and time[0] > 1e11:
        raise InputError(
            f"row {rows[0]}: {time[0]:.0f} is not in seconds: name the column 'time (ms)', or its unit"
        )
    if (stalls := np.diff(time) <= 0).any():
        before = int(stalls.argmax())
        then, now = time[before : before + 2]
        problem = f"runs backwards, from {then:.15g} to {now:.15g}" if now < then else f"repeats {now:.15g}"
        raise InputError(f"row {rows[before + 1]}: time {problem}")
