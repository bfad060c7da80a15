"""What is known at each step of AArch64 code, and what each step needs.

sp is on the stack at every step, and the stack lies between guards that no offset can cross."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from .. import prover
from ..elf import ObjectFile, Place
from ..objdump import Instruction
from .decode import Decoded, Extent, decode
from .idioms import FUNCTION_MARK, GUARD_SIZE, LABEL_MARK, Kind, Step, fold
from .listing import instructions

_SCRATCH = frozenset({"x10", "x14"})
_READS_RIGHTS = (Kind.STORE_CHECK, Kind.SAVE_RETURN, Kind.RETURN_CHECK)


@dataclass(frozen=True)
class State:
    """The default is all that holds when a call returns."""

    has_rights: bool = False  # x15 points to sdrob_checks
    may_return: bool = False  # x30 is as the function got it, or as the shadow stack has it
    writable: frozenset[Extent] = frozenset()

    def after_writing(self, registers: frozenset[str]) -> "State":
        return State(
            self.has_rights and "x15" not in registers,
            self.may_return and "x30" not in registers,
            frozenset(extent for extent in self.writable if not extent.registers & registers),
        )


class Prover(prover.Prover[Step, State]):
    AT_ENTRY, AFTER_CALL = State(may_return=True), State()
    FUNCTION_MARK, FUNCTION_MARK_OFFSET = FUNCTION_MARK, 0
    LABEL_MARK = LABEL_MARK
    PADDING = re.compile(r"^hint #0x0$")

    def __init__(self, file: ObjectFile, is_trusted: Callable[[str], bool]) -> None:
        code = instructions(file)
        super().__init__(file, is_trusted, code, fold(code))

    def _join(self, a: State, b: State) -> State:
        has_rights, may_return = a.has_rights and b.has_rights, a.may_return and b.may_return
        return State(has_rights, may_return, a.writable & b.writable)

    def _step(self, step: Step, state: State) -> tuple[State, list[Place]]:
        if step.kind not in (Kind.PLAIN, Kind.PROBED):
            return self._check(step, state), [] if step.kind == Kind.TAIL_CALL else [step.end]
        at, decoded = step.first, decode(step.first.text)
        if decoded is None:
            self._report(at, "unknown or forbidden instruction")
            return State(), []
        if at.target or decoded.mnemonic in ("br", "blr", "ret"):
            return self._transfer(at, decoded.mnemonic, state)
        if decoded.mnemonic == "svc":
            state = replace(state, writable=frozenset())
        if (store := decoded.store) and not _is_writable(store, state):
            self._report(at, "unchecked store")
        if "sp" in decoded.written and not _stays_on_stack(step, decoded):
            self._report(at, "unchecked change of the stack pointer")
        onward = [] if decoded.mnemonic in ("brk", "udf") else [step.end]
        return state.after_writing(decoded.written), onward

    def _check(self, step: Step, state: State) -> State:
        kind, clobbered = step.kind, _SCRATCH
        if kind in _READS_RIGHTS and not state.has_rights:
            self._report(step.first, "check against rights that may be forged")
        if kind == Kind.SAVE_RETURN and not state.may_return:
            self._report(step.first, "saves a return address that may have been overwritten")
        elif kind == Kind.TAIL_CALL and not state.may_return:
            self._report(step.first, "unchecked tail call")
        elif kind == Kind.CALL:
            return State()
        elif kind == Kind.RETURN_CHECK:
            state = replace(state, may_return=True)
        elif kind == Kind.STACK_MOVE:
            clobbered |= {"sp"}
        elif kind == Kind.LOCATE:
            state = replace(state.after_writing(frozenset({"x15"})), has_rights=True)
        return replace(state, writable=state.writable.union(step.writable)).after_writing(clobbered)

    def _transfer(self, at: Instruction, mnemonic: str, state: State) -> tuple[State, list[Place]]:
        target, is_call = at.target, mnemonic in ("bl", "blr")
        onward = [] if mnemonic in ("b", "br", "ret") else [at.end]
        if isinstance(target, Place) and not is_call and self._stays_inside(at, target):
            return state, [*onward, target]
        if target:
            self._require_callable(at, target)
        elif at.text not in ("ret", "ret x30"):
            self._report(at, "unchecked indirect call or jump")
        if not is_call and not state.may_return:
            self._report(at, "unchecked return" if mnemonic == "ret" else "unchecked tail call")
        return State() if is_call else state, onward


def _is_writable(store: Extent, state: State) -> bool:
    is_on_stack = store.base == "sp" and not store.addend
    return is_on_stack or any(extent.covers(store) for extent in state.writable)


def _stays_on_stack(step: Step, decoded: Decoded) -> bool:
    distance = decoded.sp_step
    is_touched = decoded.touches_new_sp or step.kind == Kind.PROBED
    return distance is not None and is_touched and abs(distance) <= GUARD_SIZE and not distance % 16
