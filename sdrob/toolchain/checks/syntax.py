"""The GNU assembler's input as statements."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass


class Unsupported(Exception):
    """The input holds something that the pass cannot make safe."""


SYMBOL = re.compile(r"(?<![\w.%@])(?<![\w.]\$)(?![\d$])[\w.$]+")

_TEXT_DIRECTIVE = re.compile(r"\.(string|asci[iz]|file|ident)\b")
_LABEL = re.compile(r"([\w.$]+)\s*:\s*")
_ASSIGNMENT = re.compile(r"([\w.$]+)\s*=\s*(.*)")
_NUMBERED = re.compile(r"(?<![\w.$])(\d+)([bf])\b")


@dataclass
class Statement:
    """A label ("name:"), a directive (".name") or an instruction."""

    name: str
    rest: str = ""
    prefix: str = ""

    @property
    def is_label(self) -> bool:
        return self.name.endswith(":")

    @property
    def is_instruction(self) -> bool:
        return self.name[0] != "." and not self.is_label

    def __str__(self) -> str:
        return f"{self.prefix} {self.name} {self.rest}".strip()


@dataclass(frozen=True)
class Dialect:
    """How one processor's assembly is written."""

    comment: str  # a pattern for a comment that runs to the end of its line
    prefixes: frozenset[str]
    # The symbol that a call or jump names, if it is not through a register or a variable.
    callee: Callable[[Statement], str | None]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def number(text: str) -> int | None:
    try:
        return int(text, 0)
    except ValueError:
        return None


def _without_comments(token: re.Match[str]) -> str:
    return {'"': token[0], ";": "\n"}.get(token[0][0], " ")


def _split(source: str, dialect: Dialect) -> Iterator[Statement]:
    tokens = re.compile(rf'"(?:[^"\\\n]|\\.)*"|/\*.*?\*/|{dialect.comment}|;', re.DOTALL)
    prefix = ""
    for line in tokens.sub(_without_comments, source).split("\n"):
        line = line.strip()
        if not line.isascii() and not _TEXT_DIRECTIVE.search(line):
            line = re.sub(r'"([\w.$]+)"', r"\1", line)  # Clang quotes such names; `as` need not
        while ":" in line and (label := _LABEL.match(line)):
            if prefix:
                raise Unsupported(f"a label follows the prefix {prefix}")
            yield Statement(label[1] + ":")
            line = line[label.end() :]
        if "=" in line and (assignment := _ASSIGNMENT.fullmatch(line)):
            line = f".set {assignment[1]}, {assignment[2]}"
        parts = line.split(None, 1)
        while parts and parts[0].lower() in dialect.prefixes:
            prefix = f"{prefix} {parts[0].lower()}".strip()
            parts = parts[1].split(None, 1) if parts[1:] else []
        if parts:
            yield Statement(parts[0].lower(), "".join(parts[1:]), prefix)
            prefix = ""


def parse(source: str, dialect: Dialect) -> list[Statement]:
    """Numbered labels (1:, 1b, 1f) come back with unique names."""
    statements = list(_split(source, dialect))
    seen: dict[str, int] = {}

    def unique(reference: re.Match[str]) -> str:
        return f".Lnumbered{reference[1]}_{seen.get(reference[1], 0) + (reference[2] == 'f')}"

    if any(statement.name[:-1].isdigit() for statement in statements):
        for statement in statements:
            if (digits := statement.name[:-1]).isdigit():
                seen[digits] = seen.get(digits, 0) + 1
                statement.name = f".Lnumbered{digits}_{seen[digits]}:"
            elif '"' not in statement.rest:
                statement.rest = _NUMBERED.sub(unique, statement.rest)
    return statements
