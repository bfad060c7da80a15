"""Folds each complete check into one step. What is not exactly a check stays ordinary code, and so
proves nothing; a jump into the middle of a check finds no step."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from ..elf import Place
from ..objdump import Instruction
from .decode import Extent, decode, index_of

GUARD_SIZE = 65536
FUNCTION_MARK = 0xF2F6BE3FD503245F
LABEL_MARK = 0xF2F6BA7FD503249F
_LONGEST_IDIOM = 8
# The bytes that a store reaches from the address that the fast path tests must end in a guard.
_REACH = range(-GUARD_SIZE, GUARD_SIZE + 1)


class Kind(Enum):
    PLAIN = auto()
    PROBED = auto()  # a plain instruction that moves sp, then a read through sp
    LOCATE = auto()  # points x15 to sdrob_checks
    STORE_CHECK = auto()
    STACK_MOVE = auto()
    SAVE_RETURN = auto()
    RETURN_CHECK = auto()
    CALL = auto()
    TAIL_CALL = auto()
    GOTO = auto()


@dataclass(eq=False)
class Step:
    kind: Kind
    first: Instruction
    end: Place
    writable: list[Extent] = field(default_factory=list)


@dataclass
class _SlowPath:
    helper: str
    halves: list[int]
    resume: Place | str | None


def _helper_call(name: str) -> str:
    return (
        rf"orr x10,xzr,x30;adrp x30,\{{GOT_PAGE:sdrob_check_(?P<helper>{name}):0\}};"
        r"ldr x30,\[x30,\{GOT_LO12:sdrob_check_(?P=helper):0\}\];blr x30;"
        r"(?P<pieces>(?:movk xzr,#0x\w+;movk xzr,#0x\w+,lsl#16;)*)orr x30,xzr,x10;"
    )


def _mark_test(register: str, mark: int) -> str:
    a, b, c, d = (f"x10,#{mark >> low & 0xFFFF:#x}" for low in (0, 16, 32, 48))
    return (
        rf"ldr x14,\[{register}\];movz {a};movk {b},lsl#16;movk {c},lsl#32;movk {d},lsl#48;"
        "eor x14,x14,x10;cbnz x14;"
    )


_LOCATE = (
    r"mrs x15,tpidr_el0;add x15,x15,\{TPREL_HI12:sdrob_checks:0\},lsl#12;"
    r"add x15,x15,\{TPREL_LO12:sdrob_checks:0\};|"
    r"adrp x14,\{GOTTPREL_PAGE21:sdrob_checks:0\};"
    r"ldr x14,\[x14,\{GOTTPREL_LO12:sdrob_checks:0\}\];mrs x15,tpidr_el0;add x15,x15,x14;"
)
_STORE = (
    r"ldp x14,x10,\[x15\];sub x14,(?P<base>x\d+|sp),x14;(?:add x14,x14,(?P<addend>[wx{][^;]+);)?"
    r"(?:subs xzr,x14,x10;b\.cs;|udiv x10,x14,x10;cbnz x10;)"
)
_SHADOW = r"ldr x14,\[x15,#24\];cbz x14;"
_SLOW_PATH = re.compile(_helper_call(r"\w+") + "b;")
# Each with the helper that its last branch must lead to. Other branches must lead to its end.
_IDIOMS = [
    (kind, re.compile(pattern), helper)
    for kind, pattern, helper in (
        (Kind.LOCATE, _LOCATE, None),
        (Kind.STORE_CHECK, _STORE, "store"),
        (Kind.STACK_MOVE, _helper_call("stack") + "add sp,x14,#0x0;", None),
        (Kind.SAVE_RETURN, _SHADOW + r"str x30,\[sp,x14\];", None),
        (Kind.RETURN_CHECK, _SHADOW + r"ldr x14,\[sp,x14\];subs xzr,x14,x30;b\.ne;", "return"),
        (Kind.CALL, _mark_test("x16", FUNCTION_MARK) + "blr x16;", "call"),
        (Kind.TAIL_CALL, _mark_test("x16", FUNCTION_MARK) + "br x16;", "call"),
        (Kind.GOTO, _mark_test(r"(?!x1[04])(x\d+)", LABEL_MARK) + r"br \1;", None),
    )
]


def _match(pattern: re.Pattern[str], window: list[Instruction]) -> tuple[re.Match[str], int] | None:
    match = pattern.match("".join(f"{instruction.text};" for instruction in window))
    length = match[0].count(";") if match else 0
    is_whole = all(a.end == b.place for a, b in zip(window, window[1:length], strict=False))
    return (match, length) if match and is_whole else None


def _take_slow_paths(code: list[Instruction]) -> tuple[list[Instruction], dict[object, _SlowPath]]:
    paths: dict[object, _SlowPath] = {}
    kept, at = [], 0
    while at < len(code):
        end = at + 4
        while code[at].text == "orr x10,xzr,x30" and end < len(code) and "movk" in code[end].text:
            end += 1
        if found := _match(_SLOW_PATH, code[at : end + 2]):
            match, length = found
            halves = [int(half, 16) for half in re.findall(r"0x\w+", match["pieces"])]
            paths[code[at].place] = _SlowPath(match["helper"], halves, code[at + length - 1].target)
            at += length
        else:
            kept.append(code[at])
            at += 1
    return kept, paths


def _pieces(match: re.Match[str], halves: list[int]) -> list[Extent]:
    words = [low | high << 16 for low, high in zip(halves[::2], halves[1::2], strict=True)]
    spans = [((word >> 12 ^ 0x80000) - 0x80000, word & 0xFFF) for word in words]
    return [
        Extent(match["base"], index_of(match["addend"] or ""), offset, size)
        for offset, size in spans
        if offset in _REACH and offset + size in _REACH
    ]


def _idiom(window: list[Instruction], paths: dict[object, _SlowPath]) -> tuple[Step, int] | None:
    for kind, pattern, helper in _IDIOMS:
        if not (found := _match(pattern, window)):
            continue
        match, length = found
        step = Step(kind, window[0], window[length - 1].end)
        branches = [part for part in window[:length] if part.target]
        if helper:
            last = branches.pop()
            path = paths.get(last.target)
            if not path or (path.helper, path.resume) != (helper, last.end):
                continue
            if kind == Kind.STORE_CHECK:
                step.writable = _pieces(match, path.halves)
        if all(branch.target == step.end for branch in branches):
            return step, length
    return None


def _plain(window: list[Instruction]) -> tuple[Step, int]:
    first, decoded = window[0], decode(window[0].text)
    needs_probe = decoded and decoded.sp_step is not None and not decoded.touches_new_sp
    if needs_probe and [(i.place, i.text) for i in window[1:2]] == [(first.end, "ldr xzr,[sp]")]:
        return Step(Kind.PROBED, first, window[1].end), 2
    return Step(Kind.PLAIN, first, first.end), 1


def fold(instructions: list[Instruction]) -> dict[Place, Step]:
    code, paths = _take_slow_paths(instructions)
    steps, at = {}, 0
    while at < len(code):
        window = code[at : at + _LONGEST_IDIOM]
        steps[window[0].place], length = _idiom(window, paths) or _plain(window)
        at += length
    return steps
