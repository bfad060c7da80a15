"""Keeps %rsp on the domain's stack, and finds the stores and returns that therefore need no check.

A pointer's slack bounds its distance from the stack. The stack lies between guards, so a store
whose slack is less than a guard either stays on the stack or faults. %rbp loses its bound at each
call, because the callee restores it from memory that the domain can overwrite.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from .. import abi
from ..program import flow_forward
from ..syntax import number
from .program import Node
from .syntax import Memory, memory_operand

_NEAR = abi.GUARD_SIZE // 4
_UNBOUNDED = 1 << 62
_SWITCH_STACKS = ("sdrob_enter", "sdrob_exit")


class Frame(NamedTuple):
    """Distances from the return address, as the compiler meant them; None where they vary."""

    rsp: int | None
    rbp: int | None
    has_frame_pointer: bool
    is_intact: bool  # nothing so far can have changed the return address


class Slack(NamedTuple):
    rsp: int
    rbp: int


@dataclass
class StackPlan:
    frames: dict[Node, Frame]
    safe_stores: set[Node] = field(default_factory=set)
    checked_moves: set[Node] = field(default_factory=set)  # of %rsp
    rbp_restored: set[Node] = field(default_factory=set)  # %rbp is made trustworthy before these

    def may_return_unchecked(self, node: Node) -> bool:
        return self.frames[node].is_intact and self.frames[node].rsp == 0


def _is_plain(memory: Memory | None, base: str) -> bool:
    return memory is not None and memory == Memory(base=base, offset=memory.offset)


def _source(node: Node, register: str) -> tuple[str, int] | None:
    """(r, n) if the instruction sets the register to r + n, r being %rsp or %rbp."""
    operation, operands = node.effect.operation, node.effect.operands
    if register == "rsp" and operation == "leave":
        return "rbp", 8
    if register == "rsp" and operation in ("push", "pop") and operands != ("%rsp",):
        return "rsp", 8 if operation == "pop" else -8
    if len(operands) != 2 or operands[1] != f"%{register}":
        return None
    if operation == "mov" and operands[0] in ("%rsp", "%rbp"):
        return operands[0][1:], 0
    if operation == "lea":
        memory = memory_operand(operands[0])
        if memory and (_is_plain(memory, "rsp") or _is_plain(memory, "rbp")):
            return memory.base, memory.offset
    amount = number(operands[0][1:]) if operands[0][0] == "$" else None
    if operation in ("add", "sub") and amount is not None:
        return register, amount if operation == "add" else -amount
    return None


def _step_frame(node: Node, frame: Frame) -> Frame:
    effect = node.effect
    if node.target in _SWITCH_STACKS:
        return Frame(None, None, False, False)
    if node.runs_other_code:
        return frame._replace(is_intact=False)
    known = {"rsp": frame.rsp, "rbp": frame.rbp}

    def after(register: str) -> int | None:
        if register not in effect.written:
            return known[register]
        source = _source(node, register)
        start = known[source[0]] if source else None
        return None if source is None or start is None else start + source[1]

    is_intact = frame.is_intact and after("rsp") is not None
    if effect.operation == "push":
        is_intact &= frame.rsp is not None and frame.rsp <= 0
    elif store := effect.store:
        start = known.get(store.base) if _is_plain(store, store.base) else None
        is_intact &= start is not None and -_NEAR < start + store.offset <= -effect.size
    has_frame_pointer = frame.has_frame_pointer
    if "rbp" in effect.written:
        has_frame_pointer = effect.operation == "mov" and effect.operands == ("%rsp", "%rbp")
    return Frame(after("rsp"), after("rbp"), has_frame_pointer, is_intact)


def _join_frames(a: Frame, b: Frame) -> Frame:
    return Frame(
        a.rsp if a.rsp == b.rsp else None,
        a.rbp if a.rbp == b.rbp else None,
        a.has_frame_pointer and b.has_frame_pointer,
        a.is_intact and b.is_intact,
    )


def _alignment(node: Node) -> int | None:
    effect = node.effect
    mask = number(effect.operands[0][1:]) if effect.operation == "and" else None
    return -mask if mask and mask < 0 and effect.operands[1] == "%rsp" else None


def _step_slack(plan: StackPlan, node: Node, slack: Slack) -> Slack:
    effect, frame = node.effect, plan.frames[node]
    if effect.operation == "call":
        return Slack(0, _UNBOUNDED)
    if not effect.store and "rsp" not in effect.written and "rbp" not in effect.written:
        return slack
    rsp, rbp = slack
    store = effect.store if effect.store and abs(effect.store.offset) <= _NEAR else None
    source = _source(node, "rsp") if "rsp" in effect.written else None

    if frame.has_frame_pointer and (_is_plain(store, "rbp") or (source and source[0] == "rbp")):
        if rbp > _NEAR:
            plan.rbp_restored.add(node)
        if node in plan.rbp_restored:
            rbp = rsp + distance if (distance := frame_size(frame)) is not None else 0
        if store:
            plan.safe_stores.add(node)
            rbp = min(rbp, abs(store.offset))
    elif store and _is_plain(store, "rsp"):
        plan.safe_stores.add(node)
        rsp = min(rsp, abs(store.offset))

    if "rsp" in effect.written:
        if source and effect.operation in ("push", "pop"):
            rsp = 8
        elif source:
            is_bounded = source[0] == "rsp" or frame.has_frame_pointer
            start = {"rsp": rsp, "rbp": rbp}[source[0]] if is_bounded else _UNBOUNDED
            rsp = start + abs(source[1])
        else:
            rsp += _alignment(node) or _UNBOUNDED
        if rsp > _NEAR:
            plan.checked_moves.add(node)
        if node in plan.checked_moves or effect.operation == "leave":
            rsp = 8
    if "rbp" in effect.written:
        rbp = rsp if effect.operation == "mov" and effect.operands[0] == "%rsp" else _UNBOUNDED
    return Slack(rsp, rbp)


def frame_size(frame: Frame) -> int | None:
    """%rbp - %rsp, if that is a small constant: %rbp can then be recomputed instead of checked."""
    if frame.rsp is None or frame.rbp is None or not 0 <= frame.rbp - frame.rsp <= _NEAR // 2:
        return None
    return frame.rbp - frame.rsp


def plan_stack(nodes: list[Node]) -> StackPlan:
    at_entry, unknown = Frame(0, None, False, True), Frame(None, None, False, False)
    plan = StackPlan(flow_forward(nodes, at_entry, unknown, _step_frame, _join_frames))
    flow_forward(
        nodes,
        Slack(0, _UNBOUNDED),
        Slack(0, _UNBOUNDED),
        lambda node, slack: _step_slack(plan, node, slack),
        lambda a, b: Slack(max(a.rsp, b.rsp), max(a.rbp, b.rbp)),
    )
    return plan
