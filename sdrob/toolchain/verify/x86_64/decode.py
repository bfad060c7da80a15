"""The registers and memory that one instruction writes, from its Intel syntax."""

import re
from functools import cache
from typing import NamedTuple


class Address(NamedTuple):
    """Two operands with the same terms differ by their displacements while no register changes."""

    terms: tuple[str, ...]
    displacement: int

    @property
    def registers(self) -> set[str]:
        return {term.partition("*")[0] for term in self.terms}


class Decoded(NamedTuple):
    mnemonic: str
    operands: tuple[str, ...]
    written: frozenset[str]
    store: Address | None
    size: int
    is_repeated: bool


_PREFIX = re.compile(r"(?:(?:lock|rep\w*|notrack|data16|cs(?= nop)|\{e?vex\}) )*")
_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "TBYTE": 10, "OWORD": 16}
_SIZES |= {"XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}
_VECTOR = re.compile(r"(?<![\w:.])([xyz]?mm\d+|k[0-7])(?![\w:])")
_HIDDEN_STORE = re.compile(r"v?maskmov(q|dqu)|.*scatter.*")
_WRITES_NO_OPERAND = re.compile(
    r"cmp|test|bt|push|nop|i?div|mul|j\w+|call|ret|leave|ud2|hlt|int3?|pause|[lms]fence|endbr64|"
    r"cl[cd]|stc|cmc|[sl]ahf|cbw|cwde?|cdqe?|cqo|cpuid|rdtscp?|rdpkru|xgetbv|syscall|prefetch\w*|"
    r"clflush|v?ldmxcsr|vzero\w+|emms|scas|cmps|"
    r"f(i?(ld|add|subr?|mul|divr?|u?comi?)p*|ld(1|z|pi|cw|env|l2[et]|lg2|ln2)|xch|chs|abs|sqrt|"
    r"rndint|prem1?|scale|xam|tst|cmov\w+|freep?|sin|cos|sincos|pa?tan|yl2x\w*|2xm1|xtract|wait|"
    r"n?clex|n?init)"
)
_WRITES_FIRST = re.compile(
    r"mov(abs|be|nti|[sz]x|sxd|s)?|stos|lods|lea|pop|set[a-z]{1,3}|cmov\w+|add|sub|and|x?or|adc|sbb|"
    r"ad[co]x|inc|dec|neg|not|imul|s[ah][lr][dx]?|r[oc][lr]x?|bswap|bs[fr]|bt[src]|popcnt|[lt]zcnt|"
    r"andn|bextr|bls(i|msk|r)|bzhi|pdep|pext|crc32|cmpxchg(8b|16b)?|rdrand|rdseed|rdssp[dq]|"
    r"v?cvtt?s[sd]2u?si|v?stmxcsr|fi?stt?p?|fn?st(cw|sw|env)"
)
_WRITES_TWO = {"xchg", "xadd", "mulx"}
_ALSO_WRITES = [
    (re.compile(mnemonics), frozenset(registers.split()))
    for mnemonics, registers in (
        (r"mul|i?div|cmpxchg\w*|rdtsc|rdpkru|xgetbv|cwd|cdq|cqo", "rdx"),
        (r"mul|i?div|cmpxchg\w*|rdtsc|rdpkru|xgetbv|cbw|cwde|cdqe|lahf", "rax"),
        (r"cpuid|rdtscp", "rax rbx rcx rdx"),
        (r"movs|stos|lods|scas|cmps", "rdi rsi rcx"),
        (r"v?pcmp[ei]stri\w*", "rcx"),
        (r"push|pop", "rsp"),
        (r"leave", "rsp rbp"),
    )
]


def full_register(operand: str) -> str | None:
    if match := re.fullmatch(r"(r\d+)[dwb]?", operand):
        return match[1]
    if match := re.fullmatch(r"[re]?([abcd])[xlh]|[re]?(si|di|bp|sp)l?", operand):
        return f"r{match[1]}x" if match[1] else f"r{match[2]}"
    return None


def signed(text: str) -> int:
    return (int(text, 16) + 2**63) % 2**64 - 2**63


@cache
def address(operand: str) -> Address | None:
    match = re.fullmatch(
        r"(?:\w+ (?:PTR|BCST) )?(?:(\ws):)?(?:\[(.*)\]|(.*?))(?:\{k\d\})?", operand
    )
    if not match or not (match[1] or match[2]):
        return None
    terms, displacement = [match[1]] if match[1] in ("fs", "gs") else [], 0
    for term in re.findall(r"\{[^}]*\}|-?[\w*]+", match[2] or match[3]):
        if "0x" in term and term[0] != "{":
            displacement += signed(term)
        else:
            terms.append(term)
    return Address(tuple(terms), displacement)


@cache
def decode(text: str) -> Decoded | None:
    """None for an instruction whose effects are not known."""
    rest = _PREFIX.sub("", text, count=1)
    mnemonic, _, listed = rest.partition(" ")
    operands = tuple(listed.split(",")) if listed else ()
    if mnemonic == "imul" and len(operands) == 1:
        mnemonic = "mul"
    if _HIDDEN_STORE.fullmatch(mnemonic) or " " in listed.replace(" PTR ", "").replace(
        " BCST ", ""
    ):
        return None
    if mnemonic in _WRITES_TWO:
        targets = operands[:2]
    elif _WRITES_FIRST.fullmatch(mnemonic) or _VECTOR.search(listed):
        targets = operands[:1]
    elif _WRITES_NO_OPERAND.fullmatch(mnemonic):
        targets = ()
    else:
        return None

    written = set(filter(None, map(full_register, targets)))
    for mnemonics, registers in _ALSO_WRITES:
        written |= registers if mnemonics.fullmatch(mnemonic) else set()
    store, size = None, 0
    for target in targets:
        if re.fullmatch(r"[c-gs]s|[cd]r\d+", target):
            return None
        if address(target):
            store = address(target)
            size = 28 if mnemonic.endswith("env") else _SIZES.get(target.split()[0], 0)
            if mnemonic == "movabs":
                size = {"al": 1, "ax": 2, "eax": 4, "rax": 8}[operands[1]]
            is_displaced = mnemonic in ("bts", "btr", "btc") and full_register(operands[1])
            if not size or is_displaced or mnemonic == "pop":
                return None
    is_repeated = "rep" in text.removesuffix(rest) and mnemonic in ("movs", "stos")
    return Decoded(mnemonic, operands, frozenset(written), store, size, is_repeated)
