"""Folds each complete check into one step. What is not exactly a check stays ordinary code, and so
proves nothing; a jump into the middle of a check finds no step."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ..elf import Place
from ..objdump import Instruction
from .decode import Address, address, signed

GUARD_SIZE = 65536
MARK_OPCODE = 0x00841F0F
FUNCTION_TAG = 0x5D20B5F1
LABEL_TAG = 0x5D20B5D3
_RED_ZONE = 128
_LONGEST_IDIOM = 22


class Kind(Enum):
    PLAIN = auto()
    STORE_CHECK = auto()
    STRING_CHECK = auto()
    STACK_CHECK = auto()
    SAVE_RETURN = auto()
    RETURN_CHECK = auto()
    CALLEE_CHECK = auto()
    GOTO = auto()


# An operation on %rsp and its source operand.
Move = tuple[str, Address | str]


@dataclass(eq=False)
class Step:
    kind: Kind
    first: Instruction
    end: Place
    clobbers: set[str] = field(default_factory=set)
    writable: list[tuple[Address, int]] = field(default_factory=list)
    element_size: int = 0
    rehearsed: Move | None = None


class _SlowPath(NamedTuple):
    helper: str
    arguments: list[int]
    resume: Place | str | None


def _window(limit: int) -> str:
    return (
        r"(?:sub r11,QWORD PTR fs:\{TPOFF32:sdrob_checks:0\};"
        rf"cmp r11,QWORD PTR fs:\{{TPOFF32:sdrob_checks:{limit}\}};|"
        r"mov r10,QWORD PTR \[rip\+\{GOTTPOFF:sdrob_checks:0\}\];"
        rf"sub r11,QWORD PTR fs:\[r10\];cmp r11,QWORD PTR fs:\[r10\+{limit:#x}\];)jae;"
    )


def _shadow(register: str) -> str:
    return (
        rf"(?:mov {register},QWORD PTR fs:\{{TPOFF32:sdrob_checks:24\}};|"
        rf"mov {register},QWORD PTR \[rip\+\{{GOTTPOFF:sdrob_checks:0\}}\];"
        rf"mov {register},QWORD PTR fs:\[{register}\+0x18\];)"
    )


def _return_check(r: str) -> str:
    return _shadow(r) + rf"mov {r},QWORD PTR \[rsp\+{r}\*1\];cmp QWORD PTR \[rsp\],{r};jne;"


def _preserving(load: str, test: str) -> str:
    return (
        r"(?P<opened>lea rsp,\[rsp-0x80\];(?P<rax>push rax;)?(?P<r10>push r10;)?"
        rf"(?P<r11>push r11;)?)?{load}(?(rax)lahf;seto al;){test}(?(rax)add al,0x7f;sahf;)"
        r"(?(r11)pop r11;)(?(r10)pop r10;)(?(rax)pop rax;)(?(opened)lea rsp,\[rsp\+0x80\];)"
    )


_STORE = _preserving(
    r"(?:lea r11,(?P<source>[^;]+)|movabs r11,(?P<far>0x\w+));",
    r"(?P<local>add r11,QWORD PTR fs:0x0;)?" + _window(8),
)
_STACK = _preserving(
    r"(?:(?P<copy>mov|lea)|lea r11,(?P<start>\[rsp(?:\+0x\w+)?\]);(?P<update>add|sub|and))"
    r" r11,(?P<source>[^;]+);",
    _window(16) + "test r11b,0x7;jne;",
)
_SAVE = _shadow("r11") + r"mov r10,QWORD PTR \[rsp\];mov QWORD PTR \[rsp\+r11\*1\],r10;"
_CALLEE = (
    rf"cmp DWORD PTR \[r11\+0x8\],{FUNCTION_TAG:#x};jne;"
    rf"cmp DWORD PTR \[r11\+0x4\],{MARK_OPCODE:#x};jne;"
)
_GOTO = (
    rf"cmp BYTE PTR \[rsp\],0x0;cmp DWORD PTR \[(\w+)\+0x4\],{LABEL_TAG:#x};jne;"
    rf"cmp DWORD PTR \[\1(?:\+0x0)?\],{MARK_OPCODE:#x};jne;notrack jmp \1;"
)
_GOTO_THROUGH_MEMORY = (
    r"cmp BYTE PTR \[rsp\],0x0;lea rsp,\[rsp-0x80\];push r11;mov r11,(?P<source>[^;]+);"
    rf"cmp DWORD PTR \[r11\+0x4\],{LABEL_TAG:#x};jne;cmp DWORD PTR \[r11\],{MARK_OPCODE:#x};"
    r"pop r11;lea rsp,\[rsp\+0x80\];jne;notrack jmp (?P<target>[^;]+);"
)
# Each with the helper that its branches must lead to.
_IDIOMS = [
    (Kind.STORE_CHECK, re.compile(_STORE), "store"),
    (Kind.STACK_CHECK, re.compile(_STACK), "stack"),
    (Kind.STRING_CHECK, re.compile(_preserving("", "jmp;")), "string"),
    (Kind.SAVE_RETURN, re.compile(_SAVE), None),
    (Kind.RETURN_CHECK, re.compile(_return_check("r11")), "return"),
    (Kind.RETURN_CHECK, re.compile(_return_check("r10")), "return"),
    (Kind.CALLEE_CHECK, re.compile(_CALLEE), "call"),
    (Kind.GOTO, re.compile(_GOTO), None),
    (Kind.GOTO, re.compile(_GOTO_THROUGH_MEMORY), None),
]
_HELPER_CALL = re.compile(r"call QWORD PTR \[rip\+\{GOT:sdrob_check_(\w+):0\}\]")


def _take_slow_paths(code: list[Instruction]) -> tuple[list[Instruction], dict[object, _SlowPath]]:
    paths: dict[object, _SlowPath] = {}
    taken: set[int] = set()
    for at, instruction in enumerate(code[:-2]):
        if not (call := _HELPER_CALL.fullmatch(instruction.text)):
            continue
        start, arguments = at - 1, []
        while start > 0 and code[start].text.startswith("push 0x"):
            arguments.append(signed(code[start].text[5:]))
            start -= 1
        frame = code[start].text, code[at + 1].text, code[at + 2].text
        size = _RED_ZONE + 8 * len(arguments)
        if frame == ("lea rsp,[rsp-0x80]", f"lea rsp,[rsp+{size:#x}]", "jmp"):
            paths[code[start].place] = _SlowPath(call[1], arguments, code[at + 2].target)
            taken.update(range(start, at + 3))
    return [instruction for at, instruction in enumerate(code) if at not in taken], paths


def move_of(operation: str, source: str, depth: int = 0) -> Move:
    """`depth` is how far %rsp had been lowered when the operand was read."""
    memory = address(source)
    if memory and "rsp" in memory.registers:
        memory = Address(memory.terms, memory.displacement - depth)
    return operation, memory or source


def _fill_in(step: Step, match: re.Match[str], arguments: list[int]) -> bool:
    groups = match.groupdict()
    saved = {name for name in ("rax", "r10", "r11") if groups.get(name)}
    depth = _RED_ZONE + 8 * len(saved) if groups.get("opened") else 0
    step.clobbers = {
        r for r in ("r10", "r11") if re.search(f"(mov|movabs|lea) {r},", match[0])
    } - saved
    if "target" in groups:
        return move_of("jmp", groups["source"], _RED_ZONE + 8) == move_of("jmp", groups["target"])
    if step.kind == Kind.STRING_CHECK:
        step.element_size = arguments[0] if arguments else 0
    elif step.kind == Kind.STACK_CHECK:
        step.rehearsed = move_of(groups["copy"] or groups["update"], groups["source"], depth)
        if groups["source"] == "rsp" or any(name in groups["source"] for name in step.clobbers):
            return False
        if groups["update"]:
            is_from_rsp = address(groups["start"]) == Address(("rsp",), depth)
            return is_from_rsp and "r11" not in groups["source"]
    elif step.kind == Kind.STORE_CHECK:
        _, start = move_of("lea", groups["source"] or f"ds:{groups['far']}", depth)
        more = [bool(piece & 0x8000) for piece in arguments]
        if not isinstance(start, Address) or more != [True] * (len(more) - 1) + [False]:
            return False
        terms = ("fs", *start.terms) if groups["local"] else start.terms
        for piece in arguments:
            offset, size = piece >> 16, piece & 0x7FFF
            # The fast path tests one byte; the guard above the window catches the rest.
            if not 0 <= offset < 0x8000:
                return False
            step.writable.append((Address(terms, start.displacement + offset), size))
        return "fs" not in start.terms
    return True


def _exits(parts: list[Instruction]) -> list[Place]:
    """Where each branch of a check with no slow path must lead: the next pop, or the end."""
    return [
        next((later.place for later in parts[at:] if later.text == "pop r11"), parts[-1].end)
        for at, part in enumerate(parts)
        if part.target
    ]


def _idiom(window: list[Instruction], paths: dict[object, _SlowPath]) -> tuple[Step, int] | None:
    text = "".join(f"{instruction.text};" for instruction in window)
    for kind, pattern, helper in _IDIOMS:
        if not (match := pattern.match(text)):
            continue
        parts = window[: match[0].count(";")]
        if any(a.end != b.place for a, b in zip(parts, parts[1:], strict=False)):
            continue
        step = Step(kind, parts[0], parts[-1].end)
        branches = [part for part in parts if part.target]
        targets, arguments = {branch.target for branch in branches}, []
        if helper:
            path = paths.get(branches[0].target)
            if len(targets) > 1 or not path or path[::2] != (helper, branches[-1].end):
                continue
            arguments = path.arguments
        elif [branch.target for branch in branches] != _exits(parts):
            continue
        if _fill_in(step, match, arguments):
            return step, len(parts)
    return None


def fold(instructions: list[Instruction]) -> list[Step]:
    code, paths = _take_slow_paths(instructions)
    steps, at = [], 0
    while at < len(code):
        plain = Step(Kind.PLAIN, code[at], code[at].end), 1
        step, length = _idiom(code[at : at + _LONGEST_IDIOM], paths) or plain
        steps.append(step)
        at += length
    return steps
