"""Instructions without aliases or spaces. A relocated immediate reads {KIND:symbol:addend}, and a
direct branch has a target in place of its last operand."""

import re

from ..elf import ObjectFile, Place
from ..objdump import Instruction, disassemble

_BRANCH = re.compile(r"(bl?|b\.\w+|[ct]bn?z) (.*?),?([0-9a-f]+)<.*>")
_BRANCH_KINDS = ("CALL26", "JUMP26", "CONDBR19", "TSTBR14")
# The linker fills in a field of the instruction, so each kind must stand on one that has the field.
_FIELDS = [
    (re.compile(kinds), re.compile(text))
    for kinds, text in (
        (r"(?:TLSIE_)?ADR_(\w+?)(?:_NC)?", r"(adrp? x\d+,).*()"),
        (r"LD_(PREL_LO19)", r"(ldr\w* \w+,)\w+<.*>()"),
        (r"(?:TLSLE_)?ADD_(\w+_(?:LO|HI)12)(?:_NC)?", r"(add x\d+,x\d+,)#0x0(,lsl#12|)"),
        (r"(?:TLS[IL]E_)?LD(?:ST)?\d+_(\w+_LO12)(?:_NC)?", r"((?:ldr|str|prfm)\w* \w+,\[x\d+)(\])"),
    )
]


def _relocated(text: str, kind: str, symbol: str, addend: int) -> str:
    for kinds, pattern in _FIELDS:
        if (name := kinds.fullmatch(kind)) and (parts := pattern.fullmatch(text)):
            return f"{parts[1].rstrip(',')},{{{name[1]}:{symbol}:{addend}}}{parts[2]}"
    return f"{kind} on {text}"


def _relocate(file: ObjectFile, instruction: Instruction) -> None:
    if branch := _BRANCH.fullmatch(instruction.text):
        instruction.text = f"{branch[1]} {branch[2]}".strip()
        instruction.target = Place(instruction.place.section, int(branch[3], 16))
    for offset, kind, name, addend in instruction.relocations:
        kind = kind.removeprefix("R_AARCH64_") if offset == instruction.place.offset else "part"
        if branch and kind in _BRANCH_KINDS:
            place = file.places.get(name)
            external = f"{addend:+}+{name}" if addend else name
            instruction.target = Place(place.section, place.offset + addend) if place else external
        else:
            instruction.text = _relocated(instruction.text, kind, name, addend)


def instructions(file: ObjectFile) -> list[Instruction]:
    found = disassemble(file, "-Mno-aliases")
    for instruction in found:
        mnemonic, *operands = instruction.text.partition("//")[0].split() or [""]
        instruction.text = f"{mnemonic} {''.join(operands)}".strip()
        instruction.code = instruction.code[::-1]
        _relocate(file, instruction)
    return found
