"""Follows every path through the code, and reports each step that its state does not justify."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from .elf import ObjectFile, Place
from .objdump import Instruction


class _Step(Protocol):
    """One instruction, or one whole check."""

    first: Instruction


Step = TypeVar("Step", bound=_Step)
State = TypeVar("State")


class Prover(ABC, Generic[Step, State]):
    AT_ENTRY: State
    AFTER_CALL: State
    FUNCTION_MARK: int
    FUNCTION_MARK_OFFSET: int
    LABEL_MARK: int
    PADDING: re.Pattern[str]

    def __init__(
        self,
        file: ObjectFile,
        is_trusted: Callable[[str], bool],
        instructions: list[Instruction],
        steps: dict[Place, Step],
    ) -> None:
        self._is_trusted = is_trusted
        self._instructions = instructions
        self._steps = steps
        self._entries = {
            symbol.place
            for symbol in file.symbols
            if symbol.place.section in file.code_sections
            and (symbol.is_function or symbol.is_global)
            and not re.search(r"\.cold(\.\d+)?$", symbol.name)
        }
        self._states: dict[Place, State] = {}
        self._findings: dict[Place, tuple[Instruction, str]] = {}

    @abstractmethod
    def _step(self, step: Step, state: State) -> tuple[State, list[Place]]:
        """Reports what is wrong with the step. Returns the state after it, and its successors."""

    @abstractmethod
    def _join(self, a: State, b: State) -> State: ...

    def findings(self) -> list[tuple[Instruction, str]]:
        starts = dict.fromkeys(self._entries, self.AT_ENTRY)
        for instruction, offset in self._marks(self.FUNCTION_MARK):
            start = Place(instruction.place.section, offset - self.FUNCTION_MARK_OFFSET)
            if start not in self._entries:
                self._report(instruction, "function mark where no function starts")
        for instruction, offset in self._marks(self.LABEL_MARK):
            starts[Place(instruction.place.section, offset)] = self.AFTER_CALL
        for instruction in self._instructions:
            for offset in range(instruction.place.offset, instruction.end.offset):
                place = Place(instruction.place.section, offset)
                if place in starts and place not in self._steps:
                    self._report(instruction, "entry point inside a check or an instruction")
        self._spread({place: state for place, state in starts.items() if place in self._steps})
        # What is left is dead, or reached by the unwinder, which is like a return from a call.
        for place, step in self._steps.items():
            if place not in self._states and not self.PADDING.search(step.first.text):
                self._spread({place: self.AFTER_CALL})
        return [finding for _, finding in sorted(self._findings.items())]

    def _marks(self, value: int) -> list[tuple[Instruction, int]]:
        mark = value.to_bytes(8, "little")
        code = b"".join(instruction.code for instruction in self._instructions)
        hits = {match.start() for match in re.finditer(re.escape(mark), code)}
        found, position = [], 0
        for instruction in self._instructions:
            for byte in range(len(instruction.code)):
                if position + byte in hits:
                    found.append((instruction, instruction.place.offset + byte))
            position += len(instruction.code)
        return found

    def _report(self, instruction: Instruction, problem: str) -> None:
        self._findings.setdefault(instruction.place, (instruction, problem))

    def _spread(self, starts: dict[Place, State]) -> None:
        self._states |= starts
        work = list(starts)
        while work:
            step = self._steps[work.pop()]
            state, successors = self._step(step, self._states[step.first.place])
            for place in successors:
                if place not in self._steps:
                    self._report(step.first, "continues inside a check or outside the code")
                    continue
                old = self._states.get(place)
                new = state if old is None else self._join(old, state)
                if new != old:
                    self._states[place] = new
                    work.append(place)

    def _stays_inside(self, at: Instruction, target: Place) -> bool:
        """Whether a jump is other than a tail call."""
        other = self._steps.get(target)
        return target not in self._entries or bool(other and other.first.function == at.function)

    def _require_callable(self, at: Instruction, target: Place | str) -> None:
        if isinstance(target, Place):
            if target not in self._entries:
                self._report(at, "call to where no function starts")
        elif not self._is_trusted(target):
            self._report(at, f"unchecked call to {target}")
