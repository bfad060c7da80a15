"""Stands in for `as`: the compiler finds it through -B, and it hands on to the real one."""

import importlib
import os
import platform
import subprocess
import sys
from pathlib import Path

from .options import Options
from .symbols import Symbols
from .syntax import Unsupported, parse

_SWITCHES = {
    "--sdrob-no-checks": ("checks", False),
    "--sdrob-no-control-flow": ("control_flow", False),
    "--sdrob-static": ("static", True),
    "--sdrob-trace": ("trace", True),
}
_TAKES_VALUE = {"-o", "-I", "--defsym", "--MD", "--debug-prefix-map"}
_OTHER_LANGUAGES = {"--32", "--x32", "-msyntax=intel", "-mnaked-reg", "-EB", "-mabi=ilp32"}
# Each compiler passes one of these, which tells for which processor it compiles.
_ARCHITECTURES = {"--64": "x86_64", "-EL": "aarch64"}
# Compilers copy bytes from the source into their output; this keeps every one.
_ENCODING = "utf-8", "surrogateescape"


def rewrite(source: str, options: Options, architecture: str) -> str:
    processor = importlib.import_module(f".{architecture}", __package__)
    statements = parse(source, processor.DIALECT)
    if options.checks:
        statements = processor.prepare(statements)
    symbols = Symbols(statements, processor.DIALECT)
    symbols.redirect_libc()
    return "\n".join(processor.rewrite(statements, symbols, options)) + "\n"


def _real_assembler(architecture: str) -> str:
    name = "as" if architecture == platform.machine() else f"{architecture}-linux-gnu-as"
    for folder in os.get_exec_path():
        path = Path(folder, name)
        if os.access(path, os.X_OK) and not (path.resolve().parent / "libc.def").exists():
            return str(path)
    raise Unsupported(f"the GNU assembler, {name}, is not on PATH; install binutils")


def _assemble(arguments: list[str]) -> int:
    options, inputs, passed = Options(), [], []
    words = iter(arguments)
    for word in words:
        if word in _SWITCHES:
            setattr(options, *_SWITCHES[word])
        elif word in _OTHER_LANGUAGES or word.startswith(("--sdrob", "@")):
            raise Unsupported(f"the option {word} is not supported")
        elif word in _TAKES_VALUE:
            passed += [word, next(words, "")]
        elif word.startswith("-") and word != "-":
            passed.append(word)
        else:
            inputs.append(word)
    named = (_ARCHITECTURES[word] for word in passed if word in _ARCHITECTURES)
    architecture = next(named, platform.machine())
    if architecture not in _ARCHITECTURES.values():
        raise Unsupported(f"there are no checks for {architecture}")
    command = [_real_assembler(architecture), *passed]
    if "--version" in passed or "--help" in passed:
        return subprocess.run(command, check=False).returncode
    source = b"\n".join(
        sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        for name in inputs or "-"
    )
    output = rewrite(source.decode(*_ENCODING), options, architecture).encode(*_ENCODING)
    return subprocess.run(command, input=output, check=False).returncode


def main(arguments: list[str]) -> int:
    try:
        return _assemble(arguments)
    except (Unsupported, OSError) as error:
        print(f"sdrob: error: {error}", file=sys.stderr)
        return 1
