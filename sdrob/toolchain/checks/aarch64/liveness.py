"""Where the flags hold a value that a check must keep, and where a later check will need x15."""

from collections.abc import Callable

from ..program import Transfer
from .program import Node


def _live_nodes(
    nodes: list[Node], uses: Callable[[Node], bool], onward: Callable[[Node], list[Node]]
) -> set[Node]:
    """The nodes from which a use can be reached."""
    earlier: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for successor in onward(node):
            earlier[successor].append(node)
    work = [node for node in nodes if uses(node)]
    live = set(work)
    while work:
        found = set(earlier[work.pop()]) - live
        live |= found
        work += found
    return live


def flags_live(nodes: list[Node]) -> set[Node]:
    def onward(node: Node) -> list[Node]:
        if node.effect.sets_flags or node.effect.operation == "call":
            return []
        is_goto = node.effect.operation == "jmp" and node.transfer == Transfer.UNKNOWN
        return node.function.labels_taken if is_goto else node.successors

    return _live_nodes(nodes, lambda node: node.effect.uses_flags, onward)


def rights_live(nodes: list[Node], checked: set[Node]) -> set[Node]:
    """A call may change x15, so it is loaded again after one, and does not live across it."""
    return _live_nodes(
        nodes,
        checked.__contains__,
        lambda node: [] if node.effect.operation == "call" else node.successors,
    )
