"""The registers and memory that one instruction writes."""

import re
from functools import cache
from typing import NamedTuple


class Extent(NamedTuple):
    """The bytes from base + addend + offset. Size 0 is the block that `dc zva` clears there."""

    base: str
    addend: str  # an index with its extension, or a relocation
    offset: int
    size: int

    @property
    def registers(self) -> frozenset[str]:
        return general([self.base, self.addend.partition(",")[0]])

    def covers(self, other: "Extent") -> bool:
        if not self.size or not other.size:
            return self == other
        return self[:2] == other[:2] and 0 <= other.offset - self.offset <= self.size - other.size


class Decoded(NamedTuple):
    mnemonic: str
    written: frozenset[str] = frozenset()
    store: Extent | None = None
    # If the instruction adds a constant to sp: how much, and whether it accesses the result.
    sp_step: int | None = None
    touches_new_sp: bool = False


_WRITES_NOTHING = re.compile(
    r"(b|bl|br|blr|ret|b\.\w+|[ct]bn?z|brk|udf|svc|ccm[pn]|dmb|dsb|isb|clrex|prfu?m)( .*)?|"
    r"hint #0x([01]|14|2[0246])|msr (nzcv|fpcr|fpsr),.*"
)
_SIGNS_LINK = re.compile(r"hint #0x(7|1[9bdf])")
_WRITES_FIRST = re.compile(
    r"mov[znk]|adrp?|(add|sub|adc|sbc|and|bic)s?|or[rn]|eo[rn]|(lsl|lsr|asr|ror)v|m(add|sub)|"
    r"[su](m(add|sub)l|mulh|div|max|min)|[su]?bfm|extr|cl[sz]|rbit|rev(16|32)?|cs(el|inc|inv|neg)|"
    r"crc32c?[bhwx]|abs|cnt|ctz|mrs|xpac[id]|(pac|aut)i[ab]"
)
_VECTOR = re.compile(r"[bhsdq]\d+|v\d+\..*")
_SCALABLE = re.compile(r"[ ,{\[]([zp]\d|za|pn\d)")
_ZERO_BLOCK = re.compile(r"(?:dc zva|sys #3,C7,C4,#1),(x\d+)")
_SP_STEP = re.compile(r"(add|sub) sp,sp,#(0x\w+)(,lsl#12)?")
_ACCESS = re.compile(
    r"(?P<data>.*),\[(?P<base>x\d+|sp)(?:,#(?P<offset>-?\d+)|,(?P<addend>[wx{][^\]]*))?\]"
    r"(?:(?P<pre>!)|,#(?P<post>-?\d+)|,(?P<stride>x\d+))?"
)
_LOAD = re.compile(r"ld(r|ur|tr|ar|lar|apr|apur|a?xr)(s?[bh]|sw)?|ld(n?p|psw|a?xp|[1-4]r?)")
_OPERATION = "(add|clr|eor|set|[su]m(ax|in))"
# Each with the number of registers that it stores, which come last, and the operands that it loads.
_STORES = [
    (re.compile(mnemonics), count, loaded)
    for mnemonics, count, loaded in (
        (r"st(r|ur|tr|lr|llr|lur)(?P<narrow>[bh])?", 1, ()),
        (r"stn?p", 2, ()),
        (r"stl?xr(?P<narrow>[bh])?", 1, (0,)),
        (r"stl?xp", 2, (0,)),
        (rf"(ld{_OPERATION}|swp)(a|l|al)?(?P<narrow>[bh])?", 1, (1,)),
        (r"cas(a|l|al)?(?P<narrow>[bh])?", 1, (0,)),
        (r"casp(a|l|al)?", 2, (0, 1)),
    )
]
_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
_LIST = re.compile(r"\{v(\d+)\.(\d*)([bhsd])(?:.*v(\d+)\.\w+)?\}(?:\[\d+\])?")


def general(operands: list[str]) -> frozenset[str]:
    """The 64-bit names of the operands that are general registers."""
    found = (re.fullmatch(r"[wx](\d+)|w?sp", operand) for operand in operands)
    return frozenset(f"x{match[1]}" if match[1] else "sp" for match in found if match)


def index_of(addend: str) -> str:
    """A shift by 0 is printed for a byte's index, but not for the same operand of `add`."""
    return addend.removesuffix(",lsl#0").removesuffix("#0")


def _stored(mnemonic: str, data: str) -> tuple[int, list[str]] | None:
    """How many bytes a store writes, and the registers that it loads."""
    if re.fullmatch("st[1-4]", mnemonic) and (listed := _LIST.fullmatch(data)):
        first, lanes, element, last = listed.groups()
        return ((int(last or first) - int(first)) % 32 + 1) * int(lanes or 1) * _BYTES[element], []
    operands = data.split(",")
    for mnemonics, count, loaded in _STORES:
        if match := mnemonics.fullmatch(mnemonic):
            width = match.groupdict().get("narrow") or operands[-1][0]
            return count * _BYTES[width], [operands[at] for at in loaded]
    return None


def _access(mnemonic: str, access: re.Match[str]) -> Decoded | None:
    base, offset, store = access["base"], int(access["offset"] or 0), None
    if _LOAD.fullmatch(mnemonic):
        loaded = access["data"].split(",")
    elif stored := _stored(mnemonic, access["data"]):
        store, loaded = Extent(base, index_of(access["addend"] or ""), offset, stored[0]), stored[1]
    else:
        return None
    moves = access["pre"] or access["post"] or access["stride"]
    step = int(access["post"] or offset) if base == "sp" and not access["stride"] else None
    written = general([*loaded, base] if moves else loaded)
    return Decoded(mnemonic, written, store, step if moves else None, bool(access["pre"]))


@cache
def decode(text: str) -> Decoded | None:
    """None for an instruction whose effects are not known."""
    mnemonic, _, listed = text.partition(" ")
    operands = listed.split(",")
    if _WRITES_NOTHING.fullmatch(text):
        return Decoded(mnemonic)
    if _SCALABLE.search(text):
        return None
    if _SIGNS_LINK.fullmatch(text):
        return Decoded(mnemonic, frozenset({"x30"}))
    if block := _ZERO_BLOCK.fullmatch(text):
        return Decoded(mnemonic, store=Extent(block[1], "", 0, 0))
    if step := _SP_STEP.fullmatch(text):
        distance = int(step[2], 16) << (12 if step[3] else 0)
        return Decoded(mnemonic, general(["sp"]), None, distance if step[1] == "add" else -distance)
    if access := _ACCESS.fullmatch(listed):
        return _access(mnemonic, access)
    is_vector = re.fullmatch(r"[a-z0-9]+", mnemonic) and any(map(_VECTOR.fullmatch, operands))
    is_known = is_vector or _WRITES_FIRST.fullmatch(mnemonic) or mnemonic in ("ldr", "ldrsw")
    if is_known and ",[" not in listed and not mnemonic.startswith("st"):
        return Decoded(mnemonic, general(operands[:1]))
    return None
