"""Instructions in Intel syntax. A relocated displacement reads {KIND:symbol:addend}, and a direct
branch has a target in place of its operand."""

import re

from ..elf import ObjectFile, Place
from ..objdump import Instruction, disassemble

_BRANCH = re.compile(r"((?:j|call|loop)\w*) ([0-9a-f]+)(?: <.*>)?")
_ZERO_DISPLACEMENT = re.compile(r"(?<=\+)0x0(?=\])|(?<=s:)0x0\b")


def _relocate(file: ObjectFile, instruction: Instruction) -> None:
    branch = _BRANCH.fullmatch(instruction.text)
    if branch:
        instruction.text = branch[1]
        instruction.target = Place(instruction.place.section, int(branch[2], 16))
    for offset, kind, name, addend in instruction.relocations:
        kind = kind.removeprefix("R_X86_64_")
        to_end = instruction.end.offset - offset
        addend += to_end if "PC" in kind or kind in ("PLT32", "GOTTPOFF") else 0
        is_immediate = to_end == 4 and re.search(r"[, ]0x0$", instruction.text)
        if branch:
            place = file.places.get(name)
            instruction.target = Place(place.section, place.offset + addend) if place else name
        elif not is_immediate:
            kind = "GOT" if "GOTPCREL" in kind else kind
            reference = f"{{{kind}:{name}:{addend}}}"
            instruction.text = _ZERO_DISPLACEMENT.sub(reference, instruction.text, count=1)


def instructions(file: ObjectFile) -> list[Instruction]:
    found = disassemble(file, "-Mintel", "--insn-width=16")
    for instruction in found:
        instruction.text = " ".join(instruction.text.partition("#")[0].split())
        _relocate(file, instruction)
    return found
