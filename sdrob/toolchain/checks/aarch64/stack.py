"""Keeps sp on the domain's stack, and finds the returns that need no check.

Between two of the program's instructions sp always points into the stack, which lies between
guards. No offset from a register is as long as a guard, so a store through sp needs no check.
"""

from enum import Enum, auto

from .. import abi
from ..program import flow_forward
from .program import Node
from .syntax import immediate

_ALIGNMENT = 16


class Move(Enum):
    SAFE = auto()  # sp stays, or the instruction itself accesses its new value
    PROBED = auto()  # by a constant: a read afterwards hits the stack or a guard
    CHECKED = auto()


def _distance(operands: tuple[str, ...]) -> int | None:
    """n, if the operands are those of sp = sp + n."""
    amount = immediate(operands[2]) if operands[:2] == ("sp", "sp") and operands[2:] else None
    shift = {"": 0, "lsl12": 12}.get("".join("".join(operands[3:]).replace("#", "").split()))
    return None if amount is None or shift is None else amount << shift


def move_of(node: Node) -> Move:
    effect = node.effect
    if "sp" not in effect.written:
        return Move.SAFE
    if effect.writeback is not None and effect.writeback % _ALIGNMENT == 0:
        return Move.SAFE if effect.is_pre_indexed else Move.PROBED
    if effect.operation not in ("add", "sub", "mov", "and") or effect.operands[0] != "sp":
        raise node.refuse("this way of setting sp cannot be checked")
    distance = _distance(effect.operands) if effect.operation in ("add", "sub") else None
    is_near = distance is not None and abs(distance) <= abi.GUARD_SIZE and not distance % _ALIGNMENT
    return Move.PROBED if is_near else Move.CHECKED


def exposed_returns(nodes: list[Node]) -> set[Node]:
    """The returns and tail calls before which x30 may have left its register."""
    is_intact = flow_forward(
        nodes,
        True,
        False,
        lambda node, intact: intact and "x30" not in node.effect.written,
        lambda a, b: a and b,
    )
    return {node for node in nodes if node.leaves_function and not is_intact[node]}
