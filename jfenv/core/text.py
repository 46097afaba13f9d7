"""Plain text for a terminal."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: object, most: int | None = None) -> str:
    """With single spaces for all white space, and cut to `most` characters."""
    return " ".join(str(text).split())[:most]


def columns(rows: Sequence[Sequence[str]], right: Sequence[int] = (), indent: str = "  ") -> list[str]:
    """Rows as aligned lines. The columns in `right` hold numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = [f"{'>' if place in right else '<'}{width}" for place, width in enumerate(widths)]
    return [indent + "  ".join(map(format, row, aligned)).rstrip() for row in rows]


def with_warnings(lines: Sequence[str], warnings: Sequence[str]) -> str:
    """A result as it prints."""
    return "\n".join([*lines, *[""] * bool(warnings), *(f"Warning: {warning}" for warning in warnings)])


def listed(phrases: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
