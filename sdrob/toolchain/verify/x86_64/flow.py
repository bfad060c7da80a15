"""What is known at each step of x86-64 code, and what each step needs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from .. import prover
from ..elf import ObjectFile, Place
from ..objdump import Instruction
from .decode import Address, Decoded, address, decode, signed
from .idioms import (
    FUNCTION_TAG,
    GUARD_SIZE,
    LABEL_TAG,
    MARK_OPCODE,
    Kind,
    Move,
    Step,
    fold,
    move_of,
)
from .listing import instructions

_MAX_SLACK = GUARD_SIZE // 2
_UNBOUNDED = 1 << 62
_GOT_ENTRY = re.compile(r"QWORD PTR \[rip\+\{GOT:(.*):0\}\]")


@dataclass(frozen=True)
class Pointer:
    slack: int = _UNBOUNDED  # it is at most this far outside the stack
    offset: int | None = None  # from the function's return address

    def plus(self, distance: int) -> "Pointer":
        slack = self.slack + abs(distance)
        offset = None if self.offset is None else self.offset + distance
        return Pointer(slack if slack <= GUARD_SIZE else _UNBOUNDED, offset)

    def join(self, other: "Pointer") -> "Pointer":
        return Pointer(
            max(self.slack, other.slack), self.offset if self.offset == other.offset else None
        )


@dataclass(frozen=True)
class State:
    """The default is all that holds when a call returns."""

    rsp: Pointer = Pointer(0)
    rbp: Pointer = Pointer()
    return_address_is_intact: bool = False
    writable: frozenset[tuple[Address, int]] = frozenset()
    proof: Step | None = None  # the check just before, for those that hold for one step only

    def join(self, other: "State") -> "State":
        return State(
            self.rsp.join(other.rsp),
            self.rbp.join(other.rbp),
            self.return_address_is_intact and other.return_address_is_intact,
            self.writable & other.writable,
            self.proof if self.proof is other.proof else None,
        )

    def forget(self, registers: frozenset[str] | set[str]) -> "State":
        kept = frozenset(fact for fact in self.writable if not fact[0].registers & registers)
        return replace(self, writable=kept)

    @property
    def may_return(self) -> bool:
        return self.return_address_is_intact and self.rsp.offset == 0


_AT_ENTRY = State(Pointer(0, 0), return_address_is_intact=True)


class Prover(prover.Prover[Step, State]):
    AT_ENTRY, AFTER_CALL = _AT_ENTRY, State()
    FUNCTION_MARK, FUNCTION_MARK_OFFSET = FUNCTION_TAG << 32 | MARK_OPCODE, 4
    LABEL_MARK = LABEL_TAG << 32 | MARK_OPCODE
    PADDING = re.compile(r"\bnop\b|xchg ax,ax")

    def __init__(self, file: ObjectFile, is_trusted: Callable[[str], bool]) -> None:
        code = instructions(file)
        super().__init__(file, is_trusted, code, {step.first.place: step for step in fold(code)})

    def _join(self, a: State, b: State) -> State:
        return a.join(b)

    def _step(self, step: Step, state: State) -> tuple[State, list[Place]]:
        if step.kind != Kind.PLAIN:
            return self._check(step, state), [step.end]
        instruction, decoded = step.first, decode(step.first.text)
        if decoded is None:
            self._report(instruction, "unknown or forbidden instruction")
            return State(), []
        mnemonic = decoded.mnemonic
        if mnemonic in ("call", "ret") or mnemonic[0] == "j":
            return self._transfer(instruction, decoded, state)
        if mnemonic in ("syscall", "int"):
            state = replace(state, return_address_is_intact=False, writable=frozenset())
        if decoded.store:
            state = self._store(instruction, decoded, decoded.store, state)
        if "rsp" in decoded.written or "rbp" in decoded.written:
            state = self._move_pointers(instruction, decoded, state)
        if state.writable or state.proof:
            state = replace(state.forget(decoded.written), proof=None)
        return state, [] if mnemonic == "ud2" else [step.end]

    def _check(self, step: Step, state: State) -> State:
        state = replace(state, writable=state.writable | set(step.writable), proof=step)
        if step.kind == Kind.SAVE_RETURN and not state.may_return:
            self._report(step.first, "saves a return address that may have been overwritten")
        elif step.kind == Kind.RETURN_CHECK:
            return _AT_ENTRY
        elif step.kind == Kind.GOTO:
            state = replace(state, rsp=Pointer(0, state.rsp.offset))
        elif step.rehearsed == ("mov", "rbp"):
            state = replace(state, rbp=Pointer(0, state.rbp.offset))
        if state.rsp.offset is None or state.rsp.offset > 0:
            state = replace(state, return_address_is_intact=False)  # a check may push
        return state.forget(step.clobbers)

    def _store(self, at: Instruction, decoded: Decoded, store: Address, state: State) -> State:
        start, size = store.displacement, decoded.size
        base = {"rsp": state.rsp, "rbp": state.rbp}.get("+".join(store.terms), Pointer())
        if decoded.is_repeated:
            is_safe = store.terms == ("rdi",) and state.proof and state.proof.element_size == size
        elif base.slack + abs(start) + size <= GUARD_SIZE:
            is_safe = True
            if "mask" not in at.text and "{k" not in at.text:  # it did not fault
                near = Pointer(min(base.slack, abs(start)), base.offset)
                state = (
                    replace(state, rsp=near)
                    if store.terms == ("rsp",)
                    else replace(state, rbp=near)
                )
        else:
            is_safe = any(
                known.terms == store.terms and 0 <= start - known.displacement <= room - size
                for known, room in state.writable
            )
        if not is_safe:
            self._report(at, "unchecked store")
        if base.offset is None or base.offset + start + size > 0:
            state = replace(state, return_address_is_intact=False)
        return state

    def _move_pointers(self, at: Instruction, decoded: Decoded, state: State) -> State:
        mnemonic, operands = decoded.mnemonic, decoded.operands
        rsp, rbp, is_intact = state.rsp, state.rbp, state.return_address_is_intact
        if mnemonic == "push" and re.fullmatch(r"r(\d+|\D\D)|0x\w+|QWORD .*", operands[0]):
            is_intact &= rsp.offset is not None and rsp.offset <= 0
            rsp = Pointer(0, rsp.plus(-8).offset)
        elif mnemonic == "pop" and re.fullmatch(r"r(\d+|[abcd]x|[sd]i|bp)", operands[0]):
            rsp = Pointer(8, rsp.plus(8).offset)
        elif mnemonic == "leave":
            rsp = Pointer(8 if rbp.slack <= _MAX_SLACK else _UNBOUNDED, rbp.plus(8).offset)
        elif "rsp" in decoded.written:
            rsp = _assigned("rsp", decoded, state)
            if state.proof and operands[0] == "rsp" and state.proof.rehearsed == _move(decoded):
                rsp = Pointer(0, rsp.offset)
        if rsp.slack > _MAX_SLACK:
            self._report(at, "unchecked change of the stack pointer")
            rsp = Pointer(0)
        if "rbp" in decoded.written:
            rbp = _assigned("rbp", decoded, state)
        return replace(state, rsp=rsp, rbp=rbp, return_address_is_intact=is_intact)

    def _transfer(
        self, at: Instruction, decoded: Decoded, state: State
    ) -> tuple[State, list[Place]]:
        mnemonic, target = decoded.mnemonic, at.target
        onward = [] if mnemonic in ("jmp", "ret") else [at.end]
        if isinstance(target, Place) and mnemonic != "call" and self._stays_inside(at, target):
            return replace(state, proof=None), [*onward, target]
        if entry := _GOT_ENTRY.fullmatch("".join(decoded.operands)):
            target = entry[1]

        if mnemonic != "call" and not (
            state.may_return and (mnemonic != "ret" or not decoded.operands)
        ):
            self._report(at, "unchecked return" if mnemonic == "ret" else "unchecked tail call")
        if target:
            self._require_callable(at, target)
        elif mnemonic != "ret":
            is_checked = state.proof and state.proof.kind == Kind.CALLEE_CHECK
            if not is_checked or decoded.operands != ("r11",):
                self._report(at, "unchecked indirect call or jump")
        if mnemonic == "call":
            return State(), onward
        return replace(state, proof=None), onward


def _move(decoded: Decoded) -> Move:
    return move_of(decoded.mnemonic, decoded.operands[-1])


def _assigned(register: str, decoded: Decoded, state: State) -> Pointer:
    """The value that the instruction leaves in %rsp or %rbp."""
    if len(decoded.operands) != 2 or decoded.operands[0] != register:
        return Pointer()
    pointers = {"rsp": state.rsp, "rbp": state.rbp}
    mnemonic, source, old = decoded.mnemonic, decoded.operands[1], pointers[register]
    if mnemonic == "mov":
        return pointers.get(source, Pointer())
    if mnemonic == "lea" and (memory := address(source)) and len(memory.terms) == 1:
        return pointers.get(memory.terms[0], Pointer()).plus(memory.displacement)
    if source.startswith("0x"):
        if mnemonic in ("add", "sub"):
            return old.plus(signed(source) * (1 if mnemonic == "add" else -1))
        if mnemonic == "and" and signed(source) < 0:
            return Pointer(old.plus(signed(source)).slack)
    return Pointer()
