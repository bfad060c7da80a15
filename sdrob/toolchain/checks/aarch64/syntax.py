"""A64 operands."""

import re
from dataclasses import dataclass
from functools import cache

from ..syntax import Dialect, Statement, Unsupported, number

# "w3" -> "x3"
REGISTERS = {f"{width}{n}": f"x{n}" for width in "wx" for n in range(31)}
REGISTERS |= {"sp": "sp", "wsp": "sp", "fp": "x29", "lr": "x30", "ip0": "x16", "ip1": "x17"}

CONDITION = "(?:eq|ne|[ch]s|cc|l[oste]|mi|pl|v[sc]|hi|g[et]|al)"
CONDITIONAL_BRANCH = re.compile(rf"b\.?{CONDITION}|[ct]bn?z")
_OPERAND = re.compile(r"(?:\[[^\]]*\]|\{[^}]*\}|[^,\[{])+")
_LOW_BITS = re.compile(r":(lo12|tprel_lo12(_nc)?|got_lo12|gottprel_lo12):.+")


@dataclass(frozen=True)
class Memory:
    """base + offset, or base + addend, which is an index or a relocation as `add` takes it."""

    base: str
    offset: int = 0
    addend: str = ""
    index: str = ""  # the register in the addend


def immediate(operand: str) -> int | None:
    return number(operand.removeprefix("#"))


@cache
def split_operands(text: str) -> tuple[str, ...]:
    return tuple(operand.strip() for operand in _OPERAND.findall(text))


def memory_operand(operand: str) -> Memory:
    base, *rest = split_operands(operand.rstrip("! ")[1:-1]) or [""]
    if base.lower() in REGISTERS:
        base = REGISTERS[base.lower()]
        offset = immediate(rest[0]) if rest else 0
        if offset is not None and len(rest) < 2:
            return Memory(base, offset)
        if index := REGISTERS.get(rest[0].lower()):
            return Memory(base, addend=", ".join(rest), index=index)
        if len(rest) == 1 and _LOW_BITS.fullmatch(rest[0].removeprefix("#")):
            return Memory(base, addend=rest[0])
    raise Unsupported(f"cannot read the operand {operand}")


def callee(statement: Statement) -> str | None:
    if statement.name not in ("b", "bl") and not CONDITIONAL_BRANCH.fullmatch(statement.name):
        return None
    target = statement.rest.rpartition(",")[2].strip()
    return target if re.fullmatch(r"[\w.$]+", target) else None


# `#` starts a comment only at the start of a line.
DIALECT = Dialect(r"//[^\n]*|(?<![^\n])[ \t]*#[^\n]*", frozenset(), callee)
