"""What a shared object, program, object or archive defines and uses."""

import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Symbol, SymbolTableSection

from .callees import CALLEES

# The bytes with which the assembler pass starts a function that other files can call.
_MARKS = {
    "EM_X86_64": bytes.fromhex("f30f1efa 0f1f8400 f1b5205d"),
    "EM_AARCH64": bytes.fromhex("5f2403d5 3fbef6f2"),
}
# What the compiler's start files and the linker put into every program or library.
_BOILERPLATE = {"_init", "_fini", "_start"}
_BOILERPLATE_BYTES = 16


class Unreadable(Exception):
    pass


@dataclass
class Contents:
    imports: set[str] = field(default_factory=set)
    checked: set[str] = field(default_factory=set)
    unchecked: set[str] = field(default_factory=set)
    data: set[str] = field(default_factory=set)
    writable_bytes: int = 0

    def add(self, path: Path) -> None:
        try:
            for member in _members(path):
                with member.open("rb") as stream:
                    self._add_elf(ELFFile(stream))
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unreadable(f"{path}: {getattr(error, 'strerror', 'a damaged archive')}") from None
        except (ELFError, IndexError, KeyError, ValueError, OverflowError, struct.error):
            raise Unreadable(f"{path}: not an ELF file or archive for x86-64 or ARM64") from None

    def _add_elf(self, elf: ELFFile) -> None:
        mark, is_linked = _MARKS[elf["e_machine"]], elf["e_type"] != "ET_REL"
        table = elf.get_section_by_name(".dynsym" if is_linked else ".symtab")
        if not isinstance(table, SymbolTableSection):
            if is_linked:
                raise ValueError
            return
        writable = sum(
            section["sh_size"]
            for section in elf.iter_sections()
            if section.name.startswith((".data", ".bss")) and ".rel.ro" not in section.name
        )
        self.writable_bytes += max(0, writable - _BOILERPLATE_BYTES * is_linked)
        for symbol in table.iter_symbols():
            if symbol["st_info"]["bind"] != "STB_LOCAL" and symbol.name not in _BOILERPLATE:
                self._add_symbol(elf, symbol, mark)
        if is_linked:
            self.unchecked |= _hidden_unchecked(elf, mark)

    def _add_symbol(self, elf: ELFFile, symbol: Symbol, mark: bytes) -> None:
        if symbol["st_shndx"] == "SHN_UNDEF":
            if symbol["st_info"]["type"] not in ("STT_OBJECT", "STT_TLS"):
                self.imports.add(symbol.name)
        elif (start := _start_of(elf, symbol, len(mark))) is None:
            self.data.add(symbol.name)
        else:
            (self.checked if start == mark else self.unchecked).add(symbol.name)


def _start_of(elf: ELFFile, symbol: Symbol, count: int) -> bytes | None:
    """The first bytes of a function, or None for any other symbol."""
    if not isinstance(index := symbol["st_shndx"], int):
        return None
    section = elf.get_section(index)
    if not section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
        return None
    elf.stream.seek(section["sh_offset"] + symbol["st_value"] - section["sh_addr"])
    return bytes(elf.stream.read(count))


def _hidden_unchecked(elf: ELFFile, mark: bytes) -> set[str]:
    """What a linked file's checked code calls within the file, and would find without the mark."""
    text, symbols = elf.get_section_by_name(".text"), elf.get_section_by_name(".symtab")
    if text is None:
        return set()
    code, start = text.data(), text["sh_addr"]
    unmarked = {
        target
        for target in CALLEES[elf["e_machine"]](elf, code, start)
        if 0 <= target - start < len(code) and not code.startswith(mark, target - start)
    }
    names = {}
    if unmarked and isinstance(symbols, SymbolTableSection):
        names = {symbol["st_value"]: symbol.name for symbol in symbols.iter_symbols()}
    return {names.get(address, f"at {address:#x}") for address in unmarked}


def _members(path: Path) -> Iterator[Path]:
    with path.open("rb") as stream:
        is_archive = stream.read(8) == b"!<arch>\n"
    if not is_archive:
        yield path
        return
    with TemporaryDirectory() as folder:
        subprocess.run(["ar", "x", path.resolve()], cwd=folder, check=True, capture_output=True)
        yield from sorted(Path(folder).iterdir())
