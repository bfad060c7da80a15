"""Groups the stores that need a check, and finds the cheapest place for each check."""

from dataclasses import dataclass, replace

from .instructions import FLAGS, R11
from .program import Node
from .stack import StackPlan
from .syntax import REGISTERS, Memory

_WIDEST_GROUP = 4096


@dataclass
class StoreCheck:
    """One check for the stores of a basic block that differ only in their displacement."""

    place: Node
    memory: Memory  # with no displacement
    ranges: list[tuple[int, int]]

    def pieces(self) -> list[tuple[int, int]]:
        """The bytes that are written, as ordered and disjoint (start, end)."""
        merged: list[tuple[int, int]] = []
        for start, end in sorted(self.ranges):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged


def _require_checkable(node: Node, memory: Memory) -> None:
    if memory.segment not in ("", "fs"):
        raise node.refuse(f"stores through %{memory.segment} cannot be checked")
    for register in memory.base, memory.index:
        if register not in ("", "rip") and REGISTERS.get(f"%{register}") != (register, 8):
            raise node.refuse("an address must be made of 64-bit general registers")


def _keeps_address(earlier: Node, later: Node, memory: Memory, plan: StackPlan) -> bool:
    """Whether a check made before `earlier` still holds before its successor."""
    written = earlier.effect.written | ({"rbp"} if later in plan.rbp_restored else set())
    return not earlier.runs_other_code and not written & {memory.base, memory.index}


def _cost(node: Node) -> int:
    return 2 * bool(node.live & FLAGS) + bool(node.live & R11)


def plan_stores(nodes: list[Node], plan: StackPlan) -> list[StoreCheck]:
    checks: list[StoreCheck] = []
    check_of: dict[Node, StoreCheck] = {}
    for node in nodes:
        store = node.effect.store
        if not store or node in plan.safe_stores or node.effect.repeated:
            continue
        _require_checkable(node, store)
        memory, span = replace(store, offset=0), (store.offset, store.offset + node.effect.size)
        best = at = node
        check = None
        while not check and at.previous and _keeps_address(at.previous, at, memory, plan):
            at = at.previous
            best = min(best, at, key=_cost)
            if at in check_of and check_of[at].memory == memory:
                check = check_of[at]
        if check and all(abs(span[0] - start) < _WIDEST_GROUP for start, _ in check.ranges):
            check.ranges.append(span)
        else:
            check = StoreCheck(best, memory, [span])
            checks.append(check)
        check_of[node] = check
    return checks
