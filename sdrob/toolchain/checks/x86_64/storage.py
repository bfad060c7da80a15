"""Lets a domain have its own thread-locals, and hold the statics of C++ functions."""

import re

from ..symbols import with_sections
from ..syntax import SYMBOL, Statement

_PAGE = 4096
_LISTING_MARK = 0x5354415449435301  # src/features/statics.c reads the listings
_DYNAMIC_MODEL = re.compile(r"([\w.$]+)@tls(gd|ld)\(%rip\),\s*%rdi", re.IGNORECASE)
_ENDS_AN_OBJECT = (".section", ".pushsection", ".popsection", ".previous", ".text", ".data", ".bss")


def _is_cxx(statements: list[Statement]) -> bool:
    return any(
        each.name.startswith("_Z")
        or (each.name == ".file" and re.fullmatch(r'".*\.(cc|cpp|cxx|c\+\+|C|ii)"', each.rest))
        for each in statements
    )


def _ask_for_address(symbol: str, model: str, is_cxx: bool) -> list[Statement]:
    """The compiler expects a call here, so every register that a call may change is free."""
    call = [
        Statement("movq", f"{symbol}@gottpoff(%rip), %rdi"),
        Statement("addq", "%fs:0, %rdi"),
        Statement("movl", f"${is_cxx:d}, %esi"),
        Statement("call", "sdrob_check_thread_local@PLT"),
    ]
    # The local model asks for the start of the module's block, and names any variable in it.
    return call + [Statement("subq", f"${symbol}@dtpoff, %rax")] * (model == "ld")


def _without_tls_get_addr(statements: list[Statement]) -> list[Statement]:
    result: list[Statement] = []
    is_cxx = _is_cxx(statements)
    rest = iter(statements)
    for statement in rest:
        if statement.is_instruction and (access := _DYNAMIC_MODEL.search(statement.rest)):
            if result[-1].name == "data16":
                result.pop()
            next((padding for padding in rest if "__tls_get_addr" in padding.rest), None)
            result += _ask_for_address(access[1], access[2].lower(), is_cxx)
        else:
            result.append(statement)
    return result


def _guarded_statics(statements: list[Statement]) -> dict[str, tuple[str, int]]:
    """Each static's guard, whose name has the same end, and its size in whole pages."""
    sizes, thread_locals = {}, set()
    for statement, section, _ in with_sections(statements):
        if statement.name in (".size", ".comm") and statement.rest.startswith("_Z"):
            name, size, *_ = (field.strip() for field in statement.rest.split(","))
            sizes[name] = int(size) if size.isdigit() else 0
        elif statement.is_label and section.startswith((".tbss", ".tdata")):
            thread_locals.add(statement.name[:-1])
    guards = {name: "_ZGV" + name[2:].partition(".")[0] for name in sizes if name[:3] == "_ZZ"}
    return {
        name: (guard, -(-sizes[name] // _PAGE) * _PAGE)
        for name, guard in guards.items()
        if sizes[name] and guard in sizes and name not in thread_locals
    }


def _with_own_pages(statements: list[Statement]) -> list[Statement]:
    statics = _guarded_statics(statements)
    result: list[Statement] = []
    to_page = Statement(".balign", str(_PAGE))
    is_open = False
    for statement in statements:
        if is_open and (statement.is_label or statement.name in _ENDS_AN_OBJECT):
            result.append(to_page)
            is_open = False
        if statement.is_label and statement.name[:-1] in statics:
            result.append(to_page)
            is_open = True
        elif statement.name == ".comm" and (name := SYMBOL.findall(statement.rest)[0]) in statics:
            statement.rest = f"{name}, {statics[name][1]}, {_PAGE}"
        result.append(statement)
    result += [to_page] * is_open
    for name, (guard, size) in statics.items():
        result += [
            Statement(".section", '.data.rel.ro.sdrob_statics, "awR"'),
            Statement(".balign", "8"),
            Statement(".quad", f"{_LISTING_MARK}, {guard}, {name}, {size}"),
        ]
    return result


def prepare(statements: list[Statement]) -> list[Statement]:
    return _with_own_pages(_without_tls_get_addr(statements))
