"""Seeded random formulas and traces."""

import numpy as np

NAMES = ("x", "y", "z")
PREFIX = ("always", "eventually", "historically", "once")
INFIX = ("until", "since", "unless")
LOGIC = ("and", "or", "implies")


def term(rng, depth=2):
    if depth == 0 or rng.random() < 0.5:
        return str(rng.choice(NAMES))
    if rng.random() < 0.25:
        return f"abs({term(rng, depth - 1)})"
    return f"({term(rng, depth - 1)} {rng.choice(['+', '-', '*'])} {term(rng, depth - 1)})"


def formula(rng, depth=3, *, logic=LOGIC):
    """Fully parenthesised, with windows in whole seconds that look at most 4 s ahead for each level."""
    if depth == 0:
        return f"({term(rng)} {rng.choice(['<', '<=', '>', '>=', '==', '!=='])} {rng.uniform(0, 1):.2f})"
    left, right = (formula(rng, int(d), logic=logic) for d in (depth - 1, rng.integers(depth)))
    start, end = sorted(rng.integers(0, 5, 2))
    op = rng.choice([*PREFIX, *INFIX, *logic, "not", "next", "prev"])
    # rtamt cannot parse `unless` without a window.
    window = "" if op != "unless" and rng.random() < 0.3 else f"[{start},{end}]"
    if op in PREFIX:
        return f"({op}{window} {left})"
    if op in INFIX:
        return f"({left} {op}{window} {right})"
    return f"({left} {op} {right})" if op in logic else f"({op} {left})"


def traces(rng, count, frames):
    return {name: np.round(rng.normal(size=(count, frames)), 2) for name in NAMES}
