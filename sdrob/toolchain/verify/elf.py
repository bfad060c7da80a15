"""The sections and symbols of a relocatable object."""

from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

_ARCHITECTURES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
UNDEFINED, COMMON = "SHN_UNDEF", "SHN_COMMON"


class Unreadable(Exception):
    pass


class Place(NamedTuple):
    section: str
    offset: int


class Symbol(NamedTuple):
    name: str
    place: Place
    is_function: bool
    is_global: bool


class ObjectFile:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with open(path, "rb") as stream:
                self._read(ELFFile(stream))
        except (ELFError, IndexError) as error:
            raise Unreadable(f"{path}: not a relocatable object: {error}") from None
        self.undefined = {s.name for s in self.symbols if s.place.section == UNDEFINED}
        self.places = {s.name: s.place for s in self.symbols if s.name not in self.undefined}

    def _read(self, elf: ELFFile) -> None:
        kind = elf["e_type"], elf.elfclass, elf.little_endian
        if kind != ("ET_REL", 64, True) or elf["e_machine"] not in _ARCHITECTURES:
            known = " or ".join(_ARCHITECTURES.values())
            raise Unreadable(f"{self.path}: not a relocatable object for {known}")
        self.architecture = _ARCHITECTURES[elf["e_machine"]]
        sections = list(elf.iter_sections())

        def having(flags: int) -> list[str]:
            return [s.name for s in sections if s["sh_size"] and s["sh_flags"] & flags == flags]

        self.code_sections = having(SH_FLAGS.SHF_EXECINSTR)
        self.writable_sections = set(having(SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE))
        self.symbols: list[Symbol] = []
        for table in (s for s in sections if isinstance(s, SymbolTableSection)):
            for symbol in list(table.iter_symbols())[1:]:
                index, info = symbol["st_shndx"], symbol["st_info"]
                section = sections[index].name if isinstance(index, int) else index
                self.symbols.append(
                    Symbol(
                        symbol.name or section,
                        Place(section, symbol["st_value"]),
                        is_function=info["type"] == "STT_FUNC",
                        is_global=info["bind"] != "STB_LOCAL",
                    )
                )
