"""Where the flags, %r10 and %r11 hold values that a check must keep."""

from ..program import Transfer
from .instructions import R10
from .program import Node, Program


def mark_live(program: Program) -> None:
    entries = {name: node for node in program.nodes for name in node.entry_names}

    def live_before(node: Node) -> int:
        effect, after = node.effect, 0
        if node.transfer == Transfer.LOCAL:
            # %r10 carries the static chain of a nested function.
            entry = entries.get(program.symbols.resolve(node.target or ""))
            after = entry.live & R10 if entry else 0
        elif effect.operation == "jmp" and node.target is None:
            for label in node.function.labels_taken:
                after |= label.live
        elif effect.operation != "call":
            for successor in node.successors:
                after |= successor.live
        return effect.uses | (after & ~effect.kills)

    changed = True
    while changed:
        changed = False
        for node in reversed(program.nodes):
            live = live_before(node)
            changed |= live != node.live
            node.live = live
