"""Read the data in a pickle without unpickling it.

The opcodes are parsed into plain values. Where a pickle would import a name or call something, the
result holds a `Name` or a `Call` that only describes it: nothing is looked up and nothing runs.
"""

import pickletools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_OPCODES = 1_000_000


_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": list}
_LITERALS = ("INT", "LONG", "LONG1", "LONG4", "FLOAT", "STRING", "UNICODE", "BYTES", "BYTEARRAY8")


@dataclass(frozen=True)
class Name:
    """A class or function that the pickle would import."""

    module: str
    name: str


@dataclass(eq=False, repr=False)
class Call:
    """An object that the pickle would make, with the state and items that it would then be given."""

    maker: Any
    args: Any
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.maker.name if isinstance(self.maker, Name) else ""


def parse(data: bytes) -> Any:
    """The structure of a pickle of protocol 2 or later. It raises one of `MALFORMED` on anything else."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        if count > MAX_OPCODES:
            raise ValueError(f"more than {MAX_OPCODES:,} opcodes")
        op, value = opcode.name, argument
        if op in ("PROTO", "FRAME", "READONLY_BUFFER", "STOP"):
            continue
        if op == "MARK":
            marks.append(len(stack))
        elif op in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            memo[len(memo) if value is None else int(value)] = stack[-1]
        elif op in ("BINGET", "LONG_BINGET"):
            stack.append(memo[int(value or 0)])
        else:
            marked = pickletools.markobject in opcode.stack_before
            start = marks.pop() if marked else len(stack) - len(opcode.stack_before)
            start -= marked and opcode.stack_before[0] is not pickletools.markobject
            if start < 0:
                raise ValueError("an opcode lacks its operands")
            stack[start:] = _apply(op, value, stack[start:])
    return stack.pop()


def _apply(op: str, value: Any, taken: list[Any]) -> list[Any]:
    """What an opcode leaves on the stack in place of the operands that it took."""
    match op:
        case "POP" | "POP_MARK":
            return []
        case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "FROZENSET":
            return [tuple(taken)]
        case "GLOBAL":
            return [Name(*value.split(" ", 1))]
        case "STACK_GLOBAL" if all(isinstance(part, str) for part in taken):
            return [Name(*taken)]
        case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
            return [Call(taken[0], taken[1])]
        case "BINPERSID":
            return [Call(None, taken[0])]
        case "BUILD":
            if isinstance(taken[0], Call):
                taken[0].state = taken[1]
            return taken[:1]
        case "APPEND" | "APPENDS" | "ADDITEMS":
            if isinstance(taken[0], list):
                taken[0].extend(taken[1:])
            return taken[:1]
        case "SETITEM" | "SETITEMS":
            # Other keys are dropped: hashing a deeply nested tuple can take for ever.
            pairs = zip(taken[1::2], taken[2::2], strict=True)
            mapping(taken[0]).update((key, item) for key, item in pairs if isinstance(key, str))
            return taken[:1]
    if op in _CONSTANTS:
        return [_CONSTANTS[op]]
    if op in _EMPTY:
        return [_EMPTY[op]()]
    if op in _LITERALS or op.startswith(("BININT", "BINFLOAT")) or "BINUNICODE" in op or "BINBYTES" in op:
        return [value]
    raise ValueError(f"opcode {op}")


def mapping(node: Any) -> dict[str, Any]:
    """The items of a pickled dict or OrderedDict."""
    items = node.items if isinstance(node, Call) else node
    if not isinstance(items, dict):
        raise TypeError("not a mapping")
    return items


def array(node: Any) -> np.ndarray:
    """A pickled NumPy array or scalar of numbers, or a plain number."""
    if isinstance(node, int | float):
        return np.array(node)
    if node.kind == "scalar":
        (kind, data), shape, order = node.args, (), "C"
    elif node.kind == "_frombuffer":
        data, kind, shape, order = node.args[:4]
    else:
        _, shape, kind, fortran, data = node.state
        order = "F" if fortran else "C"
    return np.frombuffer(data, dtype(kind)).reshape(shape, order="F" if order == "F" else "C")


def dtype(node: Any) -> np.dtype:
    """A pickled NumPy dtype of numbers."""
    code, order = node.args[0], node.state[1]
    if not (isinstance(code, str) and code[0] in "biuf" and code[1:].isdigit()):
        raise TypeError("not an array of numbers")
    return np.dtype(code).newbyteorder(order)
