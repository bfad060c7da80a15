"""What each instruction does. Whatever is not described here is refused."""

import re
from dataclasses import dataclass
from functools import cache

from ..program import Operation
from ..syntax import Unsupported, number, words
from .syntax import REGISTERS, Memory, memory_operand, split_operands

# The resources that a check clobbers, as bits of a liveness mask.
CARRY, OTHER_FLAGS, R10, R11 = 1, 2, 4, 8
FLAGS = CARRY | OTHER_FLAGS
SCRATCH = {"r10": R10, "r11": R11}


@dataclass(frozen=True)
class Effect(Operation):
    """`operation` is the mnemonic without its size; "jcc", "set" and "cmov" lack the condition."""

    operands: tuple[str, ...] = ()
    written: frozenset[str] = frozenset()  # general registers
    uses: int = 0
    kills: int = 0
    store: Memory | None = None
    size: int = 0  # of the store, or of one element if it is repeated
    repeated: bool = False


_SIZES = {"b": 1, "w": 2, "l": 4, "q": 8}
_CONDITIONAL = re.compile(r"(j|set|cmov)(n?(?:[abgl]e?|[ceopsz])|p[eo])([bwlq]?)")
_CONVERSION = re.compile(r"mov[sz](b[wlq]|w[lq]|lq|x[bwl]?|xd)|v?cvtt?s[sd]2u?si[lq]?")
_STRING = re.compile(r"(stos|movs|lods|scas|cmps)([bwlq])")
_VECTOR_REGISTER = re.compile(r"%([xyz]?mm\d|k\d)")

_REPLACES_LAST = words(
    "mov movabs movbe movnti lea pop set popcnt lzcnt tzcnt andn bextr blsi blsmsk blsr bzhi pdep "
    "pext rorx sarx shlx shrx rdrand rdseed convert"
)
_SHIFTS = words("shl sal shr sar shld shrd")
_BIT_WRITES = words("bts btr btc")
_UPDATES_LAST = (
    words(
        "add sub and or xor adc sbb adcx adox inc dec neg not rol ror rcl rcr bswap cmov bsf bsr "
        "imul crc32 cmpxchg rdssp"
    )
    | _SHIFTS
    | _BIT_WRITES
)
_UPDATES_LAST_TWO = words("xchg xadd mulx")
_READS_ONLY = words(
    "cmp test bt push nop mul div idiv jmp jcc call ret leave ud2 hlt int3 int pause lfence mfence "
    "sfence endbr64 cld clc stc cmc sahf lahf cbtw cwtl cltq cwtd cltd cqto cpuid rdtsc rdtscp "
    "rdpkru xgetbv syscall prefetcht0 prefetcht1 prefetcht2 prefetchnta prefetchw prefetch clflush "
    "ldmxcsr vldmxcsr vzeroupper vzeroall emms wait"
)
_GENERAL = _REPLACES_LAST | _UPDATES_LAST | _UPDATES_LAST_TWO | _READS_ONLY
_IMPLICIT = {
    name: words(registers)
    for names, registers in {
        "mul div idiv rdtsc rdpkru xgetbv cmpxchg8b cmpxchg16b": "rax rdx",
        "cbtw cwtl cltq lahf cmpxchg": "rax",
        "cwtd cltd cqto": "rdx",
        "cpuid rdtscp": "rax rbx rcx rdx",
        "syscall int": "rax rcx r8 r9 r10 r11",
        "push pop": "rsp",
        "leave": "rsp rbp",
    }.items()
    for name in names.split()
}
_SETS_FLAGS = words(
    "add sub and or xor adc sbb neg cmp test mul imul div idiv bsf bsr popcnt lzcnt tzcnt andn "
    "bextr blsi blsmsk blsr bzhi xadd cmpxchg rdrand rdseed"
)
_READS_FLAGS = words("adc sbb adcx adox rcl rcr cmc lahf")

_FIXED_STORES = {
    name: size
    for size, names in {
        1: "pextrb kmovb",
        2: "pextrw kmovw movsh fists fistps fisttps fnstcw fstcw fnstsw fstsw",
        4: "movss movd pextrd extractps kmovd stmxcsr fsts fstps fistl fistpl fisttpl",
        8: "movsd movq movlps movhps movlpd movhpd pextrq kmovq movntq cmpxchg8b fstl fstpl "
        "fistpq fistpll fisttpq fisttpll",
        10: "fstpt",
        16: "cmpxchg16b extractf128 extracti128 extractf32x4 extracti32x4 extractf64x2 "
        "extracti64x2",
        28: "fnstenv fstenv",
        32: "extractf32x8 extracti32x8 extractf64x4 extracti64x4",
    }.items()
    for name in names.split()
}
_WHOLE_VECTOR_STORE = re.compile(r"mov([au]p[sd]|dq[au]\d*|nt(dq|p[sd]))|p?maskmov(p[sd]|[dq])")
_NARROWING_STORE = re.compile(r"pmov(?:s|us)?([wdq])([bwd])")
_VECTOR_SETS_FLAGS = re.compile(r"v?(u?comis[sd]|ptest|pcmp[ei]str[im])|k(or)?test[bwdq]")
_X87 = re.compile(
    r"f(i?(ld|add|subr?|mul|divr?|u?comi?)p{0,2}(s|l|t|q|ll)?|ld(1|z|pi|cw|env|l2[et]|lg2|ln2)|"
    r"stp?|xch|chs|abs|sqrt|rndint|prem1?|scale|xam|tst|cmovn?(b|e|be|u)|u?compi|freep?|sin|cos|"
    r"sincos|pa?tan|yl2x(p1)?|2xm1|xtract|wait|n?clex|n?init)"
)


def _mentioned(operands: tuple[str, ...]) -> int:
    text = ",".join(operands)
    return (R10 if "%r10" in text else 0) | (R11 if "%r11" in text else 0)


def _registers(operands: tuple[str, ...]) -> frozenset[str]:
    return frozenset(REGISTERS[operand][0] for operand in operands if operand in REGISTERS)


def _replaced(operand: str) -> int:
    """Writing fewer than 32 bits keeps the rest of a register."""
    name, size = REGISTERS.get(operand, ("", 0))
    return SCRATCH.get(name, 0) if size >= 4 else 0


def _string(prefix: str, name: str, size: int) -> Effect:
    written = words("rdi rsi rcx rax" if name == "lods" else "rdi rsi rcx")
    store = Memory(base="rdi") if name in ("stos", "movs") else None
    return Effect(name, (), written, store=store, size=size, repeated="rep" in prefix)


def _vector_store_size(name: str, source: str) -> int:
    width = {"x": 16, "y": 32, "z": 64}.get(source[1], 0)
    if name in _FIXED_STORES:
        return _FIXED_STORES[name]
    if width and _WHOLE_VECTOR_STORE.fullmatch(name):
        return width
    if width and (match := _NARROWING_STORE.fullmatch(name)):
        return width >> ("bwdq".index(match[1]) - "bwdq".index(match[2]))
    raise Unsupported("the pass does not know how much this instruction writes")


def _vector(mnemonic: str, operands: tuple[str, ...]) -> Effect:
    """With a vector register, only the last operand is written, bar the exceptions named here."""
    name = mnemonic.removeprefix("v")
    if name in ("maskmovq", "maskmovdqu") or "scatter" in name:
        raise Unsupported("this instruction writes to addresses that its operands do not show")
    store = memory_operand(operands[-1])
    size = _vector_store_size(name, operands[-2]) if store else 0
    written = _registers(operands[-1:]) | words("rcx" if "stri" in name else "")
    kills = _replaced(operands[-1])
    uses = _mentioned(operands[:-1] if kills else operands)
    if _VECTOR_SETS_FLAGS.fullmatch(mnemonic):
        kills |= FLAGS
    return Effect("vector", operands, written, uses, kills, store, size)


def _flags_killed(name: str, operands: tuple[str, ...]) -> int:
    if name in _SETS_FLAGS:
        return FLAGS
    if name in _SHIFTS:
        count = 1 if len(operands) == 1 else number(operands[0].removeprefix("$"))
        return FLAGS if count and count % 32 and (len(operands), name[-1]) != (2, "d") else 0
    if name in ("inc", "dec"):
        return OTHER_FLAGS
    return CARRY if name == "bt" or name in _BIT_WRITES else 0


def _flags_tested(condition: str) -> int:
    condition = condition.removeprefix("n")
    if condition in ("a", "be"):
        return FLAGS
    return CARRY if condition in ("b", "c", "ae") else OTHER_FLAGS


def _general(name: str, size: int, operands: tuple[str, ...], tested: int = 0) -> Effect:
    if name == "imul" and len(operands) == 1:
        name = "mul"
    if any(o[0] == "%" and o not in REGISTERS and ":" not in o for o in operands):
        raise Unsupported("checked code may not use this register")
    count = 0 if name in _READS_ONLY else 2 if name in _UPDATES_LAST_TWO else 1
    targets = operands[-count:] if count else ()
    store = next(filter(None, map(memory_operand, targets)), None)
    if store and (name == "pop" or (name in _BIT_WRITES and operands[0][0] != "$")):
        raise Unsupported("this instruction writes to an address that its operand does not show")
    if store and not size:
        size = next((REGISTERS[o][1] for o in reversed(operands) if o in REGISTERS), 0)
        if not size or name in _SHIFTS:
            raise Unsupported("this store needs a size suffix")
    if name in ("push", "pop", "call", "ret", "leave") and (
        size not in (0, 8) or any(REGISTERS.get(o, ("", 8))[1] != 8 for o in operands)
    ):
        raise Unsupported("the stack moves only by whole words")

    clears = name in ("xor", "sub") and operands[0] == operands[-1]
    replaces = name in _REPLACES_LAST or clears or (name == "imul" and len(operands) == 3)
    kills = _replaced(operands[-1]) if replaces else 0
    uses = tested | _mentioned(operands if not kills else () if clears else operands[:-1])
    uses |= (FLAGS if name in _READS_FLAGS else 0) | (R10 if name == "syscall" else 0)
    written = _registers(targets) | _IMPLICIT.get(name, frozenset())
    return Effect(name, operands, written, uses, kills | _flags_killed(name, operands), store, size)


@cache
def describe(prefix: str, mnemonic: str, rest: str) -> Effect:
    operands = split_operands(rest)
    if _VECTOR_REGISTER.search(rest):
        return _vector(mnemonic, operands)
    if match := _STRING.fullmatch(mnemonic):
        if "%edi" in rest:
            raise Unsupported("32-bit addresses are not supported")
        return _string(prefix, match[1], _SIZES[match[2]])
    if mnemonic in ("stos", "movs") and operands and operands[0] in REGISTERS:
        return _string(prefix, mnemonic, REGISTERS[operands[0]][1])
    if match := _CONDITIONAL.fullmatch(mnemonic):
        name = "jcc" if match[1] == "j" else match[1]
        return _general(name, int(name == "set"), operands, _flags_tested(match[2]))
    if _CONVERSION.fullmatch(mnemonic):
        return _general("convert", 0, operands)
    if mnemonic in _GENERAL:
        return _general(mnemonic, 0, operands)
    if mnemonic[:-1] in _GENERAL and mnemonic[-1] in _SIZES:
        return _general(mnemonic[:-1], _SIZES[mnemonic[-1]], operands)
    if (name := mnemonic.removeprefix("v")) in _FIXED_STORES and operands:
        written = _registers(operands) | _IMPLICIT.get(name, frozenset())
        store = memory_operand(operands[0])
        return Effect(name, operands, written, _mentioned(operands), 0, store, _FIXED_STORES[name])
    if _X87.fullmatch(mnemonic) and not (mnemonic.startswith("fst") and "%st" not in rest):
        uses = _mentioned(operands) | (FLAGS if "cmov" in mnemonic else 0)
        return Effect("x87", operands, uses=uses, kills=FLAGS if "comi" in mnemonic else 0)
    raise Unsupported("the pass does not know this instruction, or checked code may not use it")
