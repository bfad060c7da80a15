"""Puts the analyses and the sequences together."""

import re
from itertools import accumulate
from pathlib import Path

from libc_table import WRAPPER_PREFIX

from .. import abi
from ..options import Options
from ..program import Transfer
from ..symbols import Symbols
from ..syntax import Statement
from .abi import ENTER_MARK, FUNCTION_MARK, LABEL_MARK
from .liveness import flags_live, rights_live
from .program import Node, Program
from .sequences import PROBE, Sequences, keeping_link, load_from_got, mark
from .stack import Move, exposed_returns, move_of
from .stores import plan_stores

_BIT_TEST = re.compile(r"tb(n?)z (.*),\s*([\w.$]+)")
# In instructions: half of what tbz can reach, because each one in between may become two.
_BIT_TEST_REACH = 4000


class _Rewriter:
    def __init__(self, program: Program, options: Options) -> None:
        nodes = program.nodes
        self.program = program
        self.options = options
        self.sequences = Sequences(options.static)
        self.checked_returns = exposed_returns(nodes) if options.control_flow else set()
        for node in self.checked_returns:
            node.function.saves_return_address = True
        flags = flags_live(nodes)
        checks = plan_stores(nodes, flags)
        for check in checks:
            check.place.before += self.sequences.store(check, keeps_flags=check.place in flags)
        self.checked_stores = {node for check in checks for node in check.stores}
        saves = {node for node in nodes if node.entry_names and node.function.saves_return_address}
        users = saves | self.checked_returns | {check.place for check in checks}
        self.needs_rights = rights_live(nodes, users)
        self.has_predecessor = {successor for node in nodes for successor in node.successors}

    def _rights_for(self, nodes: list[Node]) -> list[str]:
        return self.sequences.locate_rights() if self.needs_rights.intersection(nodes) else []

    def _return_check(self, node: Node) -> list[str]:
        return self.sequences.check_return_address(node) if node in self.checked_returns else []

    def _entry(self, node: Node) -> list[str]:
        lines = mark(FUNCTION_MARK) if self.program.needs_mark(node) else []
        lines += self._rights_for([node])
        if node.function.saves_return_address:
            lines += self.sequences.save_return_address()
        return lines + node.before

    def _arrival(self, node: Node) -> list[str]:
        """What must come first where control arrives from outside the graph."""
        if not node.is_entered_sideways:
            return [] if node in self.has_predecessor else self._rights_for([node])
        pad = mark(LABEL_MARK)
        return (pad if node.is_label_taken else pad[:1]) + self._rights_for([node])

    def _unknown_transfer(self, node: Node) -> list[str]:
        """A branch through x16 may land on a function's `bti c`, as one from the PLT does."""
        if node.target:
            lines = load_from_got("x16", node.target)
        elif not self.options.control_flow:
            return [str(node.statement)]
        else:
            register = node.effect.operands[0]
            may_be_goto = node.leaves_function and node.function.labels_taken
            lines = self.sequences.goto_if_label(register) if may_be_goto else []
            lines.append(f"mov x16, {register}")
        lines += self._return_check(node) + self.sequences.check_callee(node)
        return [*lines, "br x16" if node.leaves_function else "blr x16"]

    def _instruction(self, node: Node) -> list[str]:
        if node.transfer == Transfer.UNKNOWN:
            return self._unknown_transfer(node)
        move = move_of(node)
        if move == Move.CHECKED:
            return self.sequences.stack_move(node)
        probe = [PROBE] if move == Move.PROBED else []
        return [*self._return_check(node), str(node.statement), *probe]

    def _after_call(self, node: Node) -> list[str]:
        lines = mark(ENTER_MARK) if node.target == "sdrob_enter" else []
        lines += mark(LABEL_MARK) if node.target in abi.SETJMP else []
        return lines + self._rights_for(node.successors)

    def _trace(self, node: Node) -> list[str]:
        is_traced = node in self.checked_stores or (node.target or "").startswith(WRAPPER_PREFIX)
        return keeping_link(["bl .Lsdrob_trace"]) if is_traced else []

    def _node(self, node: Node) -> list[str]:
        if node.entry_names:
            return self._entry(node)
        return [
            *self._arrival(node),
            *node.before,
            *(self._trace(node) if self.options.trace else []),
            *self._instruction(node),
            *(self._after_call(node) if node.effect.operation == "call" else []),
        ]

    def _lengthen_bit_tests(self, lines: list[str]) -> list[str]:
        """The checks may have put a target out of the reach of tbz or tbnz."""
        sizes = (16 if "align" in line else line[0] != "." for line in lines)
        positions = list(accumulate(map(int, sizes)))
        labels = {
            line[:-1]: at for line, at in zip(lines, positions, strict=True) if line[-1] == ":"
        }
        result = []
        for line, at in zip(lines, positions, strict=True):
            test = _BIT_TEST.fullmatch(line)
            if test and abs(labels.get(test[3], at) - at) > _BIT_TEST_REACH:
                skip, inverse = self.sequences.label(), "tbz" if test[1] else "tbnz"
                result += [f"{inverse} {test[2]}, {skip}", f"b {test[3]}", f"{skip}:"]
            else:
                result.append(line)
        return result

    def lines(self) -> list[str]:
        lines = self._lengthen_bit_tests(self.program.lines(self._node, self.sequences.out_of_line))
        if self.options.trace:
            lines.append(Path(__file__).with_name("trace.s").read_text())
        return lines


def rewrite(statements: list[Statement], symbols: Symbols, options: Options) -> list[str]:
    if options.checks:
        return _Rewriter(Program(statements, symbols), options).lines()
    return [str(statement) for statement in statements]
