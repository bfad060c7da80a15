"""The addresses that the checked code of a linked file calls by name, for each processor."""

import re
import struct
from collections.abc import Iterator
from itertools import pairwise

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection

# lea TARGET(%rip), %r11; perhaps a tail call's check of its return address; the test of the mark.
_CHECKED_CALL = re.compile(
    rb"\x4c\x8d\x1d(.{4})(?:(?!\x4c\x8b\x1d).){0,32}?\x41\x81\x7b\x08\xf1\xb5\x20\x5d", re.DOTALL
)
_ADRP_X16, _ADRP_MASK = 0x90000010, 0x9F00001F
_LDR_X16, _ADD_X16, _WITHOUT_OFFSET = 0xF9400210, 0x91000210, 0xFFC003FF


def _on_x86_64(elf: ELFFile, code: bytes, start: int) -> Iterator[int]:
    for call in _CHECKED_CALL.finditer(code):
        yield start + call.start() + 7 + int.from_bytes(call[1], "little", signed=True)


def _offset_table(elf: ELFFile) -> dict[int, int]:
    """Each slot's address and content, as if the file were loaded at its own addresses."""
    slots: dict[int, int] = {}
    if (table := elf.get_section_by_name(".got")) is not None:
        words = enumerate(struct.iter_unpack("<Q", table.data()))
        slots = {table["sh_addr"] + 8 * index: word for index, (word,) in words}
    if isinstance(relocations := elf.get_section_by_name(".rela.dyn"), RelocationSection):
        slots |= {entry["r_offset"]: entry["r_addend"] for entry in relocations.iter_relocations()}
    return slots


def _on_aarch64(elf: ELFFile, code: bytes, start: int) -> Iterator[int]:
    """adrp x16, then a load from the offset table, or the addition that a linker makes of it."""
    slots = _offset_table(elf)
    for index, ((first,), (second,)) in enumerate(pairwise(struct.iter_unpack("<I", code))):
        if first & _ADRP_MASK != _ADRP_X16:
            continue
        pages = ((first >> 3 & 0x1FFFFC | first >> 29 & 3) ^ 1 << 20) - (1 << 20)
        page, offset = ((start + 4 * index >> 12) + pages) << 12, second >> 10 & 0xFFF
        if second & _WITHOUT_OFFSET == _LDR_X16:
            yield slots.get(page + 8 * offset, 0)
        elif second & _WITHOUT_OFFSET == _ADD_X16:
            yield page + offset


CALLEES = {"EM_X86_64": _on_x86_64, "EM_AARCH64": _on_aarch64}
