"""The cells of a recorded trace, read as numbers."""

import re
from datetime import UTC, datetime

import numpy as np

from jfenv.errors import InputError

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?:(?P<by>[,.])\d{3})+(?!(?P=by))[,.]\d+"  # 1,234.5 and 1.234,5
    r"|[-+]?\d{1,3}([\s']\d{3})+([,.]\d+)?"  # 1 234 and 1'234
)
_MAYBE_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Numbers:
    """Reads cells as numbers, and refuses a file in which a comma or a point could mean two things."""

    def __init__(self, delimiter: str) -> None:
        self._first: dict[str, tuple[int, str]] = {}  # for each decimal mark, the first row and cell with it
        self._comma_is_decimal = delimiter == ";"

    def parse(self, name: str, cells: list[str], rows: list[int], is_time: bool) -> np.ndarray:
        text = "".join(cells)
        try:
            pointed = [cell.replace(",", ".") for cell in cells] if "," in text else cells
            values = np.fromiter(map(float, pointed), float, len(cells))
        except ValueError:
            cells = [_plain(cell, is_time) for cell in cells]
            text = "".join(cells)
            values = np.array([_float_or_nan(cell) for cell in cells])
        if (bad := ~np.isfinite(values) if is_time else np.isnan(values)).any():
            cell = cells[bad.argmax()].strip()
            problem = f"is {cell[:40]!r}, which is not a number" if cell else "is missing"
            raise InputError(f"row {rows[bad.argmax()]}: {name} {problem}")
        for mark in ",.":
            if mark in text and mark not in self._first:
                first = next(i for i, cell in enumerate(cells) if mark in cell)
                self._first[mark] = rows[first], cells[first].strip()
        if "," in text and not self._comma_is_decimal:
            self._comma_is_decimal = any("," in c and not _MAYBE_GROUPED.fullmatch(c.strip()) for c in cells)
        return values

    def finish(self) -> None:
        if "," not in self._first:
            return
        row, cell = self._first[","]
        if "." in self._first:
            other_row, other = self._first["."]
            both = f"row {row} has {cell!r} and row {other_row} has {other!r}"
            raise InputError(f"{both}: use one decimal mark, and no thousands separator")
        if not self._comma_is_decimal:
            raise InputError(
                f"row {row}: the comma in {cell!r} could mark decimals or thousands: use a point"
            )


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _plain(cell: str, is_time: bool) -> str:
    """A cell that is not a plain number, spelled as one if it can be."""
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    if grouped := _GROUPED.fullmatch(cell):
        return re.sub(rf"[\s'{grouped['by'] or ''}]", "", cell)
    if not is_time:
        return {"true": "1", "false": "0"}.get(cell.lower(), cell)
    if ":" not in cell:
        return cell
    if clock := _CLOCK.fullmatch(cell):
        seconds = int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    else:
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            return cell
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return f"{round(seconds * 1e6)}e-6"  # with no decimal mark, as it says nothing of the file's
