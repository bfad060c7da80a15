"""Groups the stores that need a check, and finds the cheapest place for each check."""

from dataclasses import dataclass, replace

from ..program import flow_forward
from .abi import PIECE_SIZE_BITS
from .program import Node
from .syntax import Memory

# The memory and the size that an exclusive load has had checked.
_Reserved = tuple[Memory | None, int]
_NOTHING: _Reserved = None, 0


@dataclass
class StoreCheck:
    """One check for the stores of a basic block that differ only in their offset."""

    place: Node
    memory: Memory  # with no offset
    stores: list[Node]

    def pieces(self) -> list[tuple[int, int]]:
        """The bytes that are written, as (offset, size)."""
        merged: list[tuple[int, int]] = []
        effects = [node.effect for node in self.stores]
        for offset, size in sorted((e.store.offset, e.size) for e in effects if e.store):
            start, length = merged[-1] if merged else (0, 0)
            whole = max(length, offset + size - start)
            if size and length and offset <= start + length and whole < 1 << PIECE_SIZE_BITS:
                merged[-1] = start, whole
            else:
                merged.append((offset, size))
        return merged


def _keeps(node: Node, memory: Memory) -> bool:
    return not node.runs_other_code and not node.effect.written & {memory.base, memory.index}


def _step_reserved(node: Node, reserved: _Reserved) -> _Reserved:
    if node.effect.is_exclusive and node.effect.operation.startswith("ld"):
        reserved = node.effect.store, node.effect.size
    return reserved if reserved[0] and _keeps(node, reserved[0]) else _NOTHING


def plan_stores(nodes: list[Node], flags_live: set[Node]) -> list[StoreCheck]:
    """An exclusive store is checked before its load: a check between the two could clear the
    reservation every time."""
    reserved = flow_forward(
        nodes, _NOTHING, _NOTHING, _step_reserved, lambda a, b: a if a == b else _NOTHING
    )
    checks: list[StoreCheck] = []
    check_of: dict[Node, StoreCheck] = {}
    for node in nodes:
        effect, store = node.effect, node.effect.store
        if not store or (store.base == "sp" and not store.addend):
            continue
        if effect.is_exclusive and reserved[node] == (store, effect.size):
            continue
        memory = replace(store, offset=0)
        check, at = StoreCheck(node, memory, []), node
        while at.previous and _keeps(at.previous, memory) and not at.previous.effect.is_exclusive:
            at = at.previous
            if at in check_of and check_of[at].memory == memory:
                check = check_of[at]
                break
            if check.place in flags_live and at not in flags_live:
                check.place = at
        if not check.stores:
            checks.append(check)
        check.stores.append(node)
        check_of[node] = check
    return checks
