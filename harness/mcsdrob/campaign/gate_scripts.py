"""Writes inputs for fuzz-gates; memcached/tests/fuzz/script.h describes them."""

import re
import struct

from mcsdrob.server import ROOT

Operand = int | str | tuple[str, int]
"""A number, the name of a base, or a base and an offset."""


def _names(macro: str, file: str) -> list[str]:
    return re.findall(rf"^\s*{macro}\((\w+),", (ROOT / "memcached" / file).read_text(), re.M)


GATES = _names("GATE", "include/gates.def")
_BASES = _names("BASE", "tests/fuzz/script.h")
_FIELDS = _names("FIELD", "tests/fuzz/script.h")
_CALL, _SET = 0, 1
_PRETEND_BUFFER_SIZE = 255


def _operand(operand: Operand) -> bytes:
    if isinstance(operand, int):
        operand = ("zero", operand)
    base, offset = (operand, 0) if isinstance(operand, str) else operand
    shift = 0
    while offset > 0x7FFF and offset % 256 == 0:
        offset, shift = offset // 256, shift + 1
    return struct.pack("<Bh", _BASES.index(base) + 32 * shift, offset)


def _step(kind: int, which: int, operands: tuple[Operand, ...]) -> bytes:
    padded = operands + (0,) * (5 - len(operands))
    return bytes((kind, which)) + b"".join(map(_operand, padded))


def call(gate: str, *arguments: Operand) -> bytes:
    return _step(_CALL, GATES.index(gate), arguments)


def finish_and_go_on() -> bytes:
    return _step(_CALL, len(GATES) + GATES.index("finish"), ())


def pretend_buffer_size(size: int) -> bytes:
    return _step(_SET, _PRETEND_BUFFER_SIZE, (size,))


def assign(**fields: Operand) -> bytes:
    return b"".join(_step(_SET, _FIELDS.index(name), (value,)) for name, value in fields.items())


def script(request: bytes, *steps: bytes, honest_gates: int = 0, datagram: bool = False) -> bytes:
    return struct.pack("<BBH", datagram, honest_gates, len(request)) + request + b"".join(steps)
