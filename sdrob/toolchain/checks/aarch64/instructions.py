"""What each instruction does. Whatever is not described here is refused."""

import re
from dataclasses import dataclass, replace
from functools import cache

from ..program import Operation
from ..syntax import Unsupported, words
from .syntax import (
    CONDITIONAL_BRANCH,
    REGISTERS,
    Memory,
    immediate,
    memory_operand,
    split_operands,
)

RESERVED = words("x10 x14 x15")


@dataclass(frozen=True)
class Effect(Operation):
    operands: tuple[str, ...] = ()
    written: frozenset[str] = frozenset()  # general registers and sp
    uses_flags: bool = False
    sets_flags: bool = False
    store: Memory | None = None  # also of an exclusive load, since a store will follow
    size: int = 0  # of the store; 0 for the block of `dc zva`
    is_exclusive: bool = False
    # What an access adds to its base register, and whether it does so before it accesses memory.
    writeback: int | None = None
    is_pre_indexed: bool = False


_TRANSFERS = {"b": "jmp", "br": "jmp", "bl": "call", "blr": "call", "ret": "ret"}
_SETS_FLAGS = words("adds subs adcs sbcs negs ngcs ands bics cmp cmn tst fcmp fcmpe")
_USES_FLAGS = words(
    "adc adcs sbc sbcs ngc ngcs csel csinc csinv csneg cset csetm cinc cinv cneg ccmp ccmn fccmp "
    "fccmpe fcsel"
)
_WRITES_NOTHING = words("cmp cmn tst ccmp ccmn nop yield csdb bti brk udf dmb dsb isb clrex")
_WRITES_FIRST = words(
    "mov movz movn movk adr adrp add sub neg mvn and orr orn eor eon bic lsl lsr asr ror lslv lsrv "
    "asrv rorv mul madd msub mneg smull umull smaddl umaddl smsubl umsubl smnegl umnegl smulh "
    "umulh sdiv udiv sxtb sxth sxtw uxtb uxth uxtw sbfm ubfm bfm sbfx ubfx sbfiz ubfiz bfi bfxil "
    "bfc extr clz cls rbit rev rev16 rev32 rev64 crc32b crc32h crc32w crc32x crc32cb crc32ch "
    "crc32cw crc32cx abs cnt ctz smax smin umax umin mrs xpaci xpacd pacia pacib autia autib"
)
_WRITES_FIRST |= _SETS_FLAGS | _USES_FLAGS
_SIGNS_LINK = words("xpaclri paciasp pacibsp autiasp autibsp")
_HINTS = {0: "nop", 1: "yield", 7: "xpaclri", 20: "csdb", 25: "paciasp", 27: "pacibsp"}
_HINTS |= {29: "autiasp", 31: "autibsp", 32: "bti", 34: "bti", 36: "bti", 38: "bti"}

_SIZES = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
_VECTOR = re.compile(r"[bhsdq]\d+|\{? *v\d+.*")
_SCALABLE = re.compile(r"\{? *([zp]\d+|za|pn\d+)\b.*")
_ATOMIC = "(?:add|clr|eor|set|[su]max|[su]min)"
# The mnemonics that access memory: the operands that they load, and the first one that they store.
_ACCESSES = [
    (re.compile(mnemonics), loaded, stored)
    for mnemonics, loaded, stored in (
        (r"ld(u?r|tr|ar|lar|apu?r)(s?[bh]|sw)?|ld(n?p|psw)|ld[1-4]r?", slice(None), None),
        (r"prfu?m", slice(0), None),
        (r"st(?:u?r|tr|ll?r|lur)(?P<size>[bh])?|stn?p|st[1-4]", slice(0), 0),
        (r"lda?x(?:r(?P<size>[bh])?|p)", slice(None), 0),
        (r"stl?x(?:r(?P<size>[bh])?|p)", slice(1), 1),
        (rf"(?:ld{_ATOMIC}|swp)a?l?(?P<size>[bh])?", slice(1, 2), 1),
        (rf"st{_ATOMIC}l?(?P<size>[bh])?", slice(0), 0),
        (r"casa?l?(?P<size>[bh])?", slice(1), 1),
        (r"caspa?l?", slice(2), 2),
    )
]


def _registers(operands: tuple[str, ...]) -> frozenset[str]:
    return frozenset(REGISTERS[operand] for operand in operands if operand in REGISTERS)


def _size(operand: str) -> int:
    """The bytes of a register, or of a list such as {v0.4s - v2.4s} or {v0.s, v1.s}[1]."""
    if operand[0] != "{":
        return 8 if operand in ("fp", "lr", "ip0", "ip1") else _SIZES.get(operand[0], 0)
    members = re.findall(r"v(\d+)\.(\d*)([bhsd])", operand)
    if not members:
        return 0
    (first, lanes, element), last = members[0], members[-1][0]
    return ((int(last) - int(first)) % 32 + 1) * int(lanes or 1) * _SIZES[element]


def _access(name: str, operands: tuple[str, ...], at: int) -> Effect:
    for pattern, loaded, stored in _ACCESSES:
        if match := pattern.fullmatch(name):
            return _known_access(match, loaded, stored, operands, at)
    raise Unsupported("the pass does not know how this instruction accesses memory")


def _known_access(
    match: re.Match[str], loaded: slice, stored: int | None, operands: tuple[str, ...], at: int
) -> Effect:
    name = match[0]
    data, after = tuple(operand.lower() for operand in operands[:at]), operands[at + 1 :]
    memory = memory_operand(operands[at])
    effect = Effect(name, operands, _registers(data[loaded]), is_exclusive="x" in name[2:4])
    if after or operands[at].endswith("!"):
        effect = replace(
            effect,
            written=effect.written | {memory.base},
            writeback=immediate(after[0]) if after else memory.offset,
            is_pre_indexed=not after,
        )
    if stored is None:
        return effect
    suffix = match["size"] if "size" in match.re.groupindex else None
    size = _SIZES[suffix] if suffix else sum(map(_size, data[stored:]))
    if not size:
        raise Unsupported("the pass does not know how much this instruction writes")
    return replace(effect, store=memory, size=size)


def _require_plain_registers(operands: tuple[str, ...]) -> None:
    for operand in operands:
        if _SCALABLE.fullmatch(operand):
            raise Unsupported("SVE and SME cannot be checked; add +nosve to -march or -mcpu")
        # What follows a colon is a symbol, whatever it looks like.
        if _registers(tuple(re.findall(r"\w+", operand.partition(":")[0]))) & RESERVED:
            raise Unsupported("the checks reserve x10, x14 and x15")


@cache
def describe(name: str, rest: str) -> Effect:
    operands = split_operands(rest)
    at = next((at for at, operand in enumerate(operands) if operand[:1] == "["), None)
    is_conditional = CONDITIONAL_BRANCH.fullmatch(name)
    is_literal = at is None and name in ("ldr", "ldrsw") and "=" not in rest
    has_symbol = is_conditional or is_literal or name in ("b", "bl", "adr", "adrp")
    plain = tuple(operand.lower() for operand in (operands[:-1] if has_symbol else operands))
    _require_plain_registers(plain)

    if name.startswith(("ld", "st")) and at is None and not is_literal:
        raise Unsupported("a literal pool would put raw bytes among code")
    if at is not None:
        return _access(name, operands, at)
    if is_conditional:
        return Effect("jcc", operands, uses_flags=name[0] == "b")
    if operation := _TRANSFERS.get(name):
        if name == "ret" and _registers(plain) - {"x30"}:
            raise Unsupported("a return must go through x30")
        return Effect(operation, operands, words("x30" if operation == "call" else ""))
    if name == "hint" and (hint := immediate(rest)) is not None:
        name = _HINTS.get(hint, name)
    if name in _SIGNS_LINK:
        return Effect(name, operands, words("x30"))
    if name == "svc":
        return Effect("syscall", operands, words("x0"))
    if name == "dc" and plain[:1] == ("zva",) and plain[-1] in REGISTERS:
        return Effect(name, operands, store=Memory(REGISTERS[plain[-1]]))
    if name == "msr" and plain[:1] in (("nzcv",), ("fpcr",), ("fpsr",)):
        return Effect(name, operands, sets_flags=plain[0] == "nzcv")
    if name in _WRITES_NOTHING:
        written: frozenset[str] = frozenset()
    elif is_literal or name in _WRITES_FIRST or any(map(_VECTOR.fullmatch, plain)):
        written = _registers(plain[:1])
    else:
        raise Unsupported("the pass does not know this instruction, or checked code may not use it")
    return Effect(
        name, operands, written, name in _USES_FLAGS or "nzcv" in plain, name in _SETS_FLAGS
    )
