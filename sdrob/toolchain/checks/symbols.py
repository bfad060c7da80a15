"""Which symbols a file defines and refers to, and the renaming of libc's writing functions."""

import re
from collections.abc import Iterator

from libc_table import WRAPPED, WRAPPER_PREFIX

from .syntax import SYMBOL, Dialect, Statement, words

_ADDRESS_DATA = words(".quad .8byte .xword .long .4byte .int .word .uleb128 .value .short")


def with_sections(statements: list[Statement]) -> Iterator[tuple[Statement, str, bool]]:
    """Each statement with its section, and whether that section is executable."""
    current = previous = ".text"
    stack = []
    executable = {".text"}
    for statement in statements:
        name = statement.name
        if name in (".text", ".data", ".bss"):
            previous, current = current, name
        elif name in (".section", ".pushsection"):
            if name == ".pushsection":
                stack.append((previous, current))
            fields = [field.strip(' \t"') for field in statement.rest.split(",")]
            previous, current = current, fields[0]
            if current.startswith((".text.", ".init.", ".fini.")) or "x" in "".join(fields[1:2]):
                executable.add(current)
        elif name == ".popsection" and stack:
            previous, current = stack.pop()
        elif name == ".previous":
            previous, current = current, previous
        yield statement, current, current in executable or current in (".init", ".fini")


class Symbols:
    def __init__(self, statements: list[Statement], dialect: Dialect) -> None:
        self.callee = dialect.callee
        self.defined: set[str] = set()
        self.exported: set[str] = set()
        self.replaceable: set[str] = set()  # the linker or loader may bind these to other code
        self.typed_functions: set[str] = set()
        self.aliases: dict[str, str] = {}
        self.branch_targets: set[str] = set()
        self.address_taken: set[str] = set()
        self.unwind_targets: set[str] = set()
        self._references: list[Statement] = []
        for statement, section, _ in with_sections(statements):
            if not section.startswith((".debug", ".eh_frame")):
                self._note(statement, section)
        for alias, name in self.aliases.items():
            if alias in self.exported or alias in self.address_taken:
                self.address_taken.add(self.resolve(name))

    def _note(self, statement: Statement, section: str) -> None:
        name, rest = statement.name, statement.rest
        if statement.is_label:
            self.defined.add(name[:-1])
        elif statement.is_instruction or name in _ADDRESS_DATA:
            self._references.append(statement)
            if target := self.callee(statement):
                self.branch_targets.add(target)
            elif section.startswith(".gcc_except_table"):
                self.unwind_targets.update(SYMBOL.findall(rest))
            else:
                self.address_taken.update(SYMBOL.findall(rest))
        elif name in (".globl", ".global", ".weak"):
            self.exported.update(SYMBOL.findall(rest))
            if name == ".weak":
                self.replaceable.update(SYMBOL.findall(rest))
        elif name in (".type", ".set", ".equ", ".comm", ".lcomm"):
            symbol, _, value = (part.strip() for part in rest.partition(","))
            if name != ".type":
                self.defined.add(symbol)
                if SYMBOL.fullmatch(value):
                    self.aliases[symbol] = value
            elif "indirect_function" in value:
                self.replaceable.add(symbol)
            elif "function" in value:
                self.typed_functions.add(symbol)

    def resolve(self, name: str) -> str:
        for _ in self.aliases:
            if name not in self.aliases:
                break
            name = self.aliases[name]
        return name

    def is_function(self, label: str) -> bool:
        """GCC types the cold part of a function as a function, but only ever jumps into it."""
        named = label in self.typed_functions or label in self.exported
        return (named or label.endswith("$local")) and not re.search(r"\.cold(\.\d+)?$", label)

    def redirect_libc(self) -> None:
        """A wrapper's own file reaches the function that it wraps."""
        renamed = {name for name in WRAPPED if not {name, WRAPPER_PREFIX + name} & self.defined}

        def rename(match: re.Match[str]) -> str:
            return WRAPPER_PREFIX + match[0] if match[0] in renamed else match[0]

        for statement in self._references:
            statement.rest = SYMBOL.sub(rename, statement.rest)
