"""An object's instructions as objdump lists them."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass, field
from typing import NamedTuple

from .elf import ObjectFile, Place, Unreadable

_LINE = re.compile(r" *([0-9a-f]+):\t([0-9a-f ]+)\t?(.*?)(\t[0-9a-f]+: R_.*)?")
_RELOCATION = re.compile(r"([0-9a-f]+): (R_\w+)\t(\S+?)([+-]0x[0-9a-f]+)?(?=\t|$)")


class Relocation(NamedTuple):
    offset: int
    kind: str
    symbol: str
    addend: int


@dataclass
class Instruction:
    place: Place
    code: bytes
    function: str
    text: str
    relocations: list[Relocation] = field(default_factory=list)
    target: Place | str | None = None  # of a direct branch; a name if it is not in this object

    @property
    def end(self) -> Place:
        return Place(self.place.section, self.place.offset + len(self.code))


def disassemble(file: ObjectFile, *options: str) -> list[Instruction]:
    """`code` holds the bytes in the order in which objdump prints them."""
    if len(set(file.code_sections)) != len(file.code_sections):
        raise Unreadable(f"{file.path}: two code sections share a name")
    prefix = "" if file.architecture == platform.machine() else f"{file.architecture}-linux-gnu-"
    command = [f"{prefix}objdump", "--wide", "-drz", *options, "--", file.path]
    environment = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(command, capture_output=True, env=environment, check=False)
    if result.returncode:
        raise Unreadable(result.stderr.decode(errors="replace").strip())
    found, section, function = [], "", ""
    for line in result.stdout.decode(errors="replace").split("\n"):
        if match := _LINE.fullmatch(line):
            relocations = [
                Relocation(int(offset, 16), kind, name, int(addend or "0", 16))
                for offset, kind, name, addend in _RELOCATION.findall(match[4] or "")
            ]
            place, code = Place(section, int(match[1], 16)), bytes.fromhex(match[2])
            found.append(Instruction(place, code, function, match[3], relocations))
        elif line.startswith("Disassembly of section "):
            section = line.split()[-1][:-1]
        elif line.endswith(">:"):
            function = line.partition("<")[2][:-2]
    if {instruction.place.section for instruction in found} != set(file.code_sections):
        raise Unreadable(f"{file.path}: cannot read objdump's listing")
    return found
