"""From a formula's text to its tree."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from jfenv.errors import InputError, unknown

MAX_DEPTH = 100
MAX_CHARACTERS = 20_000

FUNCTIONS = {"abs": 1, "sqrt": 1, "exp": 1, "ln": 1, "pow": 2, "min": 2, "max": 2}  # and their arities
TERMS = {"number", "signal", "negative", "+", "-", "*", "/", *FUNCTIONS}
COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}
FUTURE = {"always", "eventually", "until", "unless"}
PAST = {"historically", "once", "since"}
EDGES = {"rise", "fall"}
STEPS = {"next", "prev"} | EDGES
TEMPORAL = FUTURE | PAST | STEPS

_SPELLINGS = {
    "always": "G",
    "eventually": "F",
    "until": "U",
    "unless": "W",
    "next": "X",
    "historically": "H",
    "once": "O",
    "since": "S",
    "prev": "Y",
    "not": "! ~",
    "and": "& &&",
    "or": "| ||",
    "implies": "->",
    "iff": "<->",
    "!=": "!==",
    "pow": "** ^",
}
_OPERATORS = {short: name for name, shorts in _SPELLINGS.items() for short in shorts.split()}
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True, eq=False)
class Node:
    """An operator with its operands."""

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None  # a number's value, or a signal's name
    window: tuple[float, float] = (0.0, math.inf)  # s
    position: int = 0  # in the text, from 0
    depth: int = 1

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    @property
    def temporal(self) -> bool:
        """Whether its value at one sample depends on other samples."""
        return any(node.op in TEMPORAL for node in self.walk())

    @property
    def looks_ahead(self) -> bool:
        """Whether its value at the first sample depends on any other."""
        return any(node.op in FUTURE or node.op == "next" for node in self.walk())

    @property
    def due_by_horizon(self) -> bool:
        """Whether it waits for something, with no deadline but the end of the trace."""
        return self.op in ("eventually", "until") and math.isinf(self.window[1])


@dataclass(frozen=True)
class Spec:
    """A parsed formula. Make one with `parse`."""

    text: str
    root: Node = field(compare=False)
    parts: tuple[tuple[str, "Spec"], ...] = field(default=(), compare=False)  # that must all hold, by name

    @cached_property
    def signals(self) -> frozenset[str]:
        return frozenset(node.value for node in self.root.walk() if node.op == "signal")

    @property
    def counts_samples(self) -> bool:
        """Whether it uses one of `STEPS`, so that its meaning depends on the sampling rate."""
        return any(node.op in STEPS for node in self.root.walk())

    @property
    def source(self) -> str | dict[str, str]:
        """What `parse` makes it from again."""
        return {name: part.text for name, part in self.parts} or self.text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Spec({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.source,)

    def require(self, known: Iterable[str], kind: str = "signal") -> None:
        """Refuse a name that is not among `known`, with its column and the nearest match."""
        names = [str(name) for name in known]
        for _, part in self.parts:
            part.require(names, kind)
        if missing := self.signals.difference(names):
            node = next(node for node in self.root.walk() if node.op == "signal" and node.value in missing)
            raise _point(self.text, node.position, str(unknown(kind, node.value, names)))

    def require_temporal(self, constants: Iterable[str] = ()) -> None:
        """Refuse a condition that only the first sample would be held to. `constants` never change."""
        fixed = set(constants)
        for spec in [part for _, part in self.parts] or [self]:
            for condition in _at_start_only(spec.root):
                for node in condition.walk():
                    if node.op == "signal" and node.value not in fixed:
                        problem = (
                            f"`always` is missing, so {node.value} is judged at the first sample only: "
                            "write always(...), or always[0,0](...) if that is what you mean"
                        )
                        raise _point(spec.text, node.position, problem)


def _at_start_only(node: Node) -> Iterator[Node]:
    """The conjuncts that see no sample but the first, and the triggers of responses that do not either.

    `p implies always q` is not such a response: p is an assumption about the start.
    """
    if not node.looks_ahead:
        yield node
    elif node.op == "and":
        for arg in node.args:
            yield from _at_start_only(arg)
    elif node.op == "implies":
        premise, conclusion = node.args
        if not premise.looks_ahead and conclusion.op in ("eventually", "until", "unless", "next"):
            yield premise
        yield from _at_start_only(conclusion)


def parse(given: Any) -> Spec:
    """Parse a formula, or several that must all hold: a list, or a mapping of names to formulas.

    A `Spec` is returned as it is.
    """
    if isinstance(given, list | tuple):
        parts = {spec.text: spec for spec in map(_single, given)}
        return _all_of(parts) if len(parts) != 1 else parts.popitem()[1]
    if isinstance(given, Mapping):
        return _all_of({str(name): _single(text) for name, text in given.items()})
    return given if isinstance(given, Spec) else _single(given)


def as_name(word: str) -> str:
    """A word as a formula can write it: after an underscore, if it starts with a digit or is an operator."""
    return f"_{word}" if word[:1].isdigit() or word in _SPELLINGS.keys() - FUNCTIONS | {"xor"} else word


def _single(text: Any) -> Spec:
    if not isinstance(text, str | Spec):
        raise InputError(f"a formula is text, such as 'always(gap > 0)', not {type(text).__name__}")
    return _parse(str(text))


def _all_of(parts: dict[str, Spec]) -> Spec:
    if not parts:
        raise InputError("no spec is given: give at least one formula")
    terms = [arg for s in parts.values() for arg in (s.root.args if s.root.op == "and" else (s.root,))]
    text = "; ".join(s.text if name == s.text else f"{name}: {s.text}" for name, s in parts.items())
    return Spec(text, _conjunction(terms), tuple(parts.items()))


def _conjunction(terms: list[Node]) -> Node:
    return Node("and", tuple(terms), depth=1 + max(term.depth for term in terms))


class _Fault(Exception):
    """A position in the text, and what is wrong there."""


@lru_cache(maxsize=256)
def _parse(text: str) -> Spec:
    if not text.strip():
        raise InputError("the formula is empty")
    try:
        _check_size(text)
        root = _parser().parse(text)
        _check_steps(text, root)
    except _Fault as fault:
        raise _point(text, *fault.args) from None
    except UnexpectedCharacters as error:
        raise _point(text, error.pos_in_stream or 0, f"unexpected {error.char!r}") from None
    except UnexpectedToken as error:
        raise _point(text, *_explain(text, error)) from None
    spec = Spec(text, root)
    if not spec.signals:
        raise _point(text, 0, "it names no signal")
    return spec


@cache
def _parser() -> Any:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", transformer=_Builder())


def _check_size(text: str) -> None:
    opened = []
    for bracket in re.finditer(r"[()]", text[:MAX_CHARACTERS]):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif opened:
            opened.pop()
        if len(opened) > MAX_DEPTH:
            raise _Fault(bracket.start(), f"nested more than {MAX_DEPTH} deep")
    if len(text) > MAX_CHARACTERS:
        raise _Fault(MAX_CHARACTERS, f"longer than {MAX_CHARACTERS:,} characters")
    if opened:
        raise _Fault(opened[-1], "this '(' is never closed")


def _check_steps(text: str, root: Node) -> None:
    """`prev(x) < x` looks like a comparison of two samples, but would mean `prev(x < x)`."""
    for node in root.walk():
        like_a_call = node.op in STEPS and re.match(r"\w+\s*\(\s*[\w.]+\s*\)", text[node.position :])
        if like_a_call and sum(inner.op == "signal" for inner in node.walk()) > 1:
            raise _Fault(node.position, f"{node.op} shifts a whole condition, as in '{node.op}(x > y)'")


def _explain(text: str, error: UnexpectedToken) -> tuple[int, str]:
    """Where the parser stopped, and what would have done there."""
    if error.token.type == "$END":
        return len(text.rstrip()), "it ends too soon"
    position = error.token.start_pos or 0
    problem = f"unexpected {error.token[:30]!r}"
    before = re.search(r"(?<![\w.])([^\W\d][\w.]*)\s*$", text[:position])
    if error.token == "=":
        problem += ": equality is '=='"
    elif text[:position].rstrip().endswith(";"):
        problem += ": ';' ends the formula, so give each as a spec of its own"
    elif text.rfind("[", 0, position) > text.rfind("]", 0, position):
        problem += ": a window is two times that are not negative, such as [0, 2] or [0, 500ms]"
    elif before and before[1] in _OPERATORS:
        problem += f": {before[1]!r} is short for {_OPERATORS[before[1]]!r}, so it cannot name a signal"
    elif error.token == "[" and before and before[1] not in _SPELLINGS:
        return before.start(), str(unknown("operator", before[1], sorted(FUTURE | PAST)))
    elif "NAME" in error.expected:
        problem += ": expected a signal, a number or '('"
    elif error.token.type == "NAME":
        problem += ": expected an operator, such as 'and' or '>'"
    return position, problem


def _point(text: str, position: int, problem: str) -> InputError:
    """A one-line error that gives the column, and quotes the formula around it."""
    start, stop = max(position - 30, 0), position + 30
    quoted = "..." * (start > 0) + " ".join(text[start:stop].split()) + "..." * (stop < len(text))
    line = text.count("\n", 0, position) + 1
    place = f"line {line}, " * (line > 1) + "column " + str(position - text.rfind("\n", 0, position))
    return InputError(f"formula {quoted!r}, {place}: {problem}")


def _node(token: Token, *args: Node, op: str | None = None, window: Any = None) -> Node:
    op = op or _OPERATORS.get(token, str(token))
    position = token.start_pos or 0
    if op in TERMS or token.type == "COMPARE":
        if any(arg.op not in TERMS for arg in args):
            raise _Fault(position, f"{str(token)!r} takes numbers and signals, not a formula")
    elif op in ("and", "or") and args[0].op == op:  # a long list of conditions is not a deep one
        args = (*args[0].args, *args[1:])
    depth = 1 + max(arg.depth for arg in args)
    if depth > MAX_DEPTH:
        raise _Fault(position, f"nested more than {MAX_DEPTH} deep")
    return Node(op, args, window=window or Node.window, position=position, depth=depth)


def _number(token: Token) -> float:
    if token.type == "NUMBER" and math.isinf(float(token)):
        raise _Fault(token.start_pos, "this number is too large")
    return float(token)


@v_args(inline=True)
class _Builder(Transformer):
    """Builds each node as the parser reduces it, so that nothing recurses before its depth is known."""

    def start(self, name: Token | None, sign: Token, formula: Node) -> Node:
        """rtamt's `out = p` names a result, but `lane = 1 implies p` is a slip for `==`."""
        first = formula
        while first.op not in TERMS and len(first.args) > 1 and first.op not in COMPARISONS:
            first = first.args[0]
        if name and first.op in TERMS and (name != "out" or first.op != "signal"):
            raise _Fault(sign.start_pos, "unexpected '=': equality is '=='")
        return formula

    def number(self, token: Token) -> Node:
        return Node("number", value=_number(token))

    def signal(self, token: Token) -> Node:
        if token in _SPELLINGS.keys() - FUNCTIONS or token in _OPERATORS:
            raise _Fault(token.start_pos, f"{str(token)!r} is an operator: expected a signal or a number")
        return Node("signal", value=str(token), position=token.start_pos or 0)

    def call(self, name: Token, *args: Node) -> Node:
        if name in EDGES:  # not keywords, so a signal may still be called `rise`
            if len(args) != 1:
                raise _Fault(name.start_pos, f"{name} takes one condition")
            return _node(name, *args)
        if name in TEMPORAL or name in _OPERATORS:
            raise _Fault(name.start_pos, f"{str(name)!r} cannot stand inside arithmetic or a comparison")
        if name not in FUNCTIONS:
            known = [*FUNCTIONS, "always", "eventually", "historically", "once", *sorted(STEPS), "not"]
            raise _Fault(name.start_pos, str(unknown("operator", str(name), known)))
        if len(args) != FUNCTIONS[name]:
            takes = "one argument" if FUNCTIONS[name] == 1 else "two arguments"
            raise _Fault(name.start_pos, f"{name} takes {takes}")
        return _node(name, *args)

    def negative(self, sign: Token, term: Node) -> Node:
        return _node(sign, term, op="negative")

    def infix(self, left: Node, op: Token, right: Node) -> Node:
        return _node(op, left, right)

    def comparison(self, *parts: Any) -> Node:
        """`1 < x < 5` means `1 < x and x < 5`."""
        links = [_node(op, *sides) for op, sides in zip(parts[1::2], pairwise(parts[::2]), strict=True)]
        return links[0] if len(links) == 1 else _conjunction(links)

    def prefix(self, op: Token, operand: Node) -> Node:
        return _node(op, operand)

    def timed_prefix(self, op: Token, window: Any, operand: Node) -> Node:
        return _node(op, operand, window=window)

    def timed_infix(self, left: Node, op: Token, window: Any, right: Node) -> Node:
        return _node(op, left, right, window=window)

    def window(self, start: Token, start_unit: Any, end: Token, end_unit: Any) -> tuple[float, float]:
        """A unit on one end serves for both, as in rtamt."""
        low = _number(start) / _PER_SECOND[start_unit or end_unit or "s"]
        high = _number(end) / _PER_SECOND[end_unit or start_unit or "s"]
        if low > high:
            raise _Fault(start.start_pos, f"the window starts at {low:g} s, after it ends at {high:g} s")
        return low, high
