"""AT&T operands."""

import re
from dataclasses import dataclass, replace
from functools import cache

from ..syntax import Dialect, Statement, Unsupported, number, words


def _general_registers() -> dict[str, tuple[str, int]]:
    names = {f"r{n}": (f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)}
    names |= {f"r{x}x": (f"r{x}x", f"e{x}x", f"{x}x", f"{x}l") for x in "abcd"}
    names |= {f"r{x}": (f"r{x}", f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")}
    table = {f"%{x}h": (f"r{x}x", 1) for x in "abcd"}
    for full, parts in names.items():
        table |= {f"%{part}": (full, size) for part, size in zip(parts, (8, 4, 2, 1), strict=True)}
    return table


# "%eax" -> ("rax", 4)
REGISTERS = _general_registers()

_OPERAND = re.compile(r"(?:\([^)]*\)|[^,(])+")
_MEMORY = re.compile(r"(?:%(\w\w):)?(.*?)(?:\((%\w+)?(?:,(%\w+)(?:,(\d))?)?\))?(?:\{[^}]*\})*")
_CALLEE = re.compile(r"([\w.$]+)(@PLT)?|\*([\w.$]+)@GOTPCREL\(%rip\)", re.IGNORECASE)


@dataclass(frozen=True)
class Memory:
    segment: str = ""
    symbol: str = ""  # the whole displacement, where it is not a plain number
    offset: int = 0
    base: str = ""
    index: str = ""
    scale: int = 1

    def moved(self, distance: int) -> "Memory":
        return replace(self, offset=self.offset + distance)

    def __str__(self) -> str:
        return f"%{self.segment}:{self.address()}" if self.segment else self.address()

    def address(self) -> str:
        """The operand without its segment."""
        start = str(self.offset)
        if self.symbol:
            start = f"{self.symbol}{self.offset:+}" if self.offset else self.symbol
        base = f"%{self.base}" if self.base else ""
        if self.index:
            return f"{start}({base},%{self.index},{self.scale})"
        return f"{start}({base})" if base else start


@cache
def split_operands(text: str) -> tuple[str, ...]:
    return tuple(_OPERAND.findall(re.sub(r"\s", "", text)))


@cache
def memory_operand(operand: str) -> Memory | None:
    if operand[0] in "${" or (operand[0] == "%" and ":" not in operand):
        return None
    match = _MEMORY.fullmatch(operand)
    if not match or "%" in match[2]:
        raise Unsupported(f"cannot read the operand {operand}")
    segment, start, base, index, scale = match.groups("")
    offset = number(start or "0")
    symbol = start if offset is None else ""
    return Memory(segment, symbol, offset or 0, base[1:], index[1:], int(scale or 1))


def callee(statement: Statement) -> str | None:
    match = _CALLEE.fullmatch(statement.rest) if statement.name.startswith(("j", "call")) else None
    return (match[1] or match[3]) if match else None


def through_got(name: str) -> str:
    """Unlike the PLT, this never runs the lazy binder, whose writes fault on `pku`."""
    return f"*{name}@GOTPCREL(%rip)"


DIALECT = Dialect(r"#[^\n]*", words("lock rep repe repz repne repnz notrack {vex} {evex}"), callee)
