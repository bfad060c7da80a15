"""Puts the analyses and the sequences together."""

from pathlib import Path

from libc_table import WRAPPER_PREFIX

from .. import abi
from ..options import Options
from ..program import Transfer
from ..symbols import Symbols
from ..syntax import Statement
from .abi import ENTER_TAG, FUNCTION_TAG, LABEL_TAG
from .liveness import mark_live
from .program import Node, Program
from .sequences import Sequences, below_red_zone, mark
from .stack import frame_size, plan_stack
from .stores import plan_stores
from .syntax import callee, through_got


class _Rewriter:
    def __init__(self, program: Program, options: Options) -> None:
        self.program = program
        self.options = options
        self.sequences = Sequences(options.static)
        mark_live(program)
        self.stack = plan_stack(program.nodes)
        for node in program.nodes:
            node.function.saves_return_address |= self._checks_return(node)
            if node in self.stack.rbp_restored:
                node.before += self._restore_rbp(node)
        for check in plan_stores(program.nodes, self.stack):
            check.place.before += self.sequences.store(check)

    def _checks_return(self, node: Node) -> bool:
        is_exposed = node.leaves_function and not self.stack.may_return_unchecked(node)
        return is_exposed and self.options.control_flow

    def _restore_rbp(self, node: Node) -> list[str]:
        size = frame_size(self.stack.frames[node])
        return self.sequences.frame_pointer(node) if size is None else [f"leaq {size}(%rsp), %rbp"]

    def _entry(self, node: Node) -> list[str]:
        lines = ["endbr64", mark(FUNCTION_TAG)] if self.program.needs_mark(node) else []
        if node.function.saves_return_address:
            lines += self.sequences.save_return_address(node)
        return lines + node.before

    def _unknown_transfer(self, node: Node) -> list[str]:
        sequences, lines = self.sequences, []
        source = (through_got(node.target) if node.target else node.statement.rest)[1:].strip()
        if node.target is None and not self.options.control_flow:
            return [str(node.statement)]
        if node.target is None and node.leaves_function and node.function.labels_taken:
            lines = sequences.goto_if_label(source)
        lines.append(f"movq {source}, %r11")
        if self._checks_return(node):
            lines += sequences.check_return_address(node, "%r10")
        return [*lines, *sequences.check_callee(node), f"{node.effect.operation} *%r11"]

    def _instruction(self, node: Node) -> list[str]:
        if node.transfer == Transfer.UNKNOWN:
            return self._unknown_transfer(node)
        lines = []
        if self._checks_return(node):
            lines += self.sequences.check_return_address(node, "%r11")
        if node in self.stack.checked_moves:
            lines += self.sequences.stack_move(node)
        if node.effect.store and node.effect.repeated:
            lines += self.sequences.repeated_store(node)
        if node.transfer == Transfer.TRUSTED and node.target:
            lines.append(f"{node.effect.operation} {through_got(node.target)}")
        else:
            lines.append(str(node.statement))
        if node.target == "sdrob_enter":
            lines.append(mark(ENTER_TAG))
        elif node.target in abi.SETJMP:
            lines.append(mark(LABEL_TAG))
        return lines

    def _trace(self, node: Node) -> list[str]:
        if "%ymm" in node.statement.rest or "%zmm" in node.statement.rest:
            raise node.refuse("the store hook preserves only 128-bit vector registers")
        is_checked = node.effect.store and node not in self.stack.safe_stores
        is_wrapped = (node.target or "").startswith(WRAPPER_PREFIX)
        return below_red_zone(["call .Lsdrob_trace"]) if is_checked or is_wrapped else []

    def _node(self, node: Node) -> list[str]:
        if node.entry_names:
            return self._entry(node)
        return [
            *([mark(LABEL_TAG)] if node.is_label_taken else []),
            *node.before,
            *(self._trace(node) if self.options.trace else []),
            *self._instruction(node),
        ]

    def lines(self) -> list[str]:
        lines = self.program.lines(self._node, self.sequences.out_of_line)
        if self.options.trace:
            lines.append(Path(__file__).with_name("trace.s").read_text())
        return lines


def _bind_eagerly(statements: list[Statement], symbols: Symbols) -> None:
    for statement in statements:
        if statement.name in ("call", "callq", "jmp", "jmpq"):
            name = callee(statement)
            if name and name not in symbols.defined and name != "__tls_get_addr":
                statement.rest = through_got(name)


def rewrite(statements: list[Statement], symbols: Symbols, options: Options) -> list[str]:
    if options.checks:
        return _Rewriter(Program(statements, symbols), options).lines()
    _bind_eagerly(statements, symbols)
    return [str(statement) for statement in statements]
