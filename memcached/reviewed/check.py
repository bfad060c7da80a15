"""Usage: check.py TREE IMAGE.i

Stops the build when upstream has something that the boundary would drop without a word: a field of
a struct that crosses it, or a call that does nothing in a domain. IMAGE.i is the preprocessed
domain/image.c, and TREE the folder of upstream's sources.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent

COUNTER = "Does protocol code count in it? Then collect it in root/gates/counters.c, or it stays 0."

# Each struct's tag, and what to decide about a new field of it.
STRUCTS = {
    "settings": (
        "settings",
        "Does a command change it? Then add it, with its range, to EDITABLE_SETTINGS in "
        "root/gates/settings.c; otherwise the change is dropped.",
    ),
    "conn": (
        "conn",
        "Does protocol code write it? Then take it back, checked, in root/gates/finish.c; "
        "otherwise the write is lost when the event ends.",
    ),
    "mc_resp": (
        "_mc_resp",
        "Does protocol code write it? Then commit it, checked, in root/gates/response.c, and see "
        "that response_open clears it; otherwise the write never reaches the queued response.",
    ),
    "thread_stats": ("thread_stats", COUNTER),
    "slab_stats": ("slab_stats", COUNTER),
}

LOCK = "takes no lock. If it guards more than the worker's counters, move that work into a gate."
CALLS = {
    "pthread_mutex_lock": LOCK,
    "STATS_LOCK": LOCK,
    "free": "frees nothing. See that root frees the block, or add a gate that does.",
    "event_del": "leaves the event in place. See that root removes it, or add a gate that does.",
    "realloc": "can only grow the read buffer. For any other block, add a gate.",
}

TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")
LINE_MARKER = re.compile(r'# \d+ "(.*)"')

Token = tuple[str, Path]


def tokenize(text: str) -> Iterator[Token]:
    """Each token of preprocessed C, with the file that it came from."""
    source = Path()
    for line in text.splitlines():
        if marker := LINE_MARKER.match(line):
            source = Path(marker[1]).resolve()
        elif not line.startswith("#"):
            yield from ((word, source) for word in TOKEN.findall(line))


def enclosed(words: list[str], start: int) -> list[str]:
    """What stands between the bracket at `start` and its partner."""
    depth = 0
    for end in range(start, len(words)):
        depth += (words[end] in "({[") - (words[end] in ")}]")
        if depth == 0:
            return words[start + 1 : end]
    raise ValueError("unbalanced brackets")


def members(body: list[str]) -> Iterator[str]:
    """The names that a struct's body declares, those of nested structs included."""
    text = " ".join(body)
    text = re.sub(r"__attribute__ \( \(.*?\) \)|\[.*?\]|: \w+", "", text)
    text = re.sub(r"\( \* (\w+) \) \(.*?\)", r"\1", text)
    yield from re.findall(r"(\w+) +[;,]", text)


def find_fields(words: list[str]) -> Iterator[str]:
    for name, (tag, _) in STRUCTS.items():
        for at, word in enumerate(words):
            if word == tag and words[at - 1 : at + 2] == ["struct", tag, "{"]:
                yield from (f"{name}.{field}" for field in members(enclosed(words, at + 1)))


def find_calls(tokens: list[Token], tree: Path) -> Iterator[str]:
    words = [word for word, _ in tokens]
    depth, function = 0, ""
    for at, (word, source) in enumerate(tokens[:-1]):
        is_call = words[at + 1] == "(" and word.isidentifier() and not word.startswith("__")
        if is_call and depth == 0:
            function = word
        elif is_call and word in CALLS and source.is_relative_to(tree):
            yield f"{source.name}:{function}:{word}({''.join(enclosed(words, at + 1))})"
        depth += (word in "({") - (word in ")}")


def question(entry: str) -> str:
    if ":" not in entry:
        return STRUCTS[entry.split(".")[0]][1]
    call = entry.split(":")[2].split("(")[0]
    return f"In a domain, {call} {CALLS[call]}"


def reviewed(listing: Path) -> Counter[str]:
    """A list has one entry to a word; ENTRY*3 stands for three of them."""
    entries: Counter[str] = Counter()
    for word in re.sub(r"#.*", "", listing.read_text()).split():
        entry, count = re.findall(r"^(.*?)(?:\*(\d+))?$", word)[0]
        entries[entry] += int(count or 1)
    return entries


def compare(found: Counter[str], kind: str) -> Iterator[str]:
    listed = reviewed(HERE / f"{kind}s.txt")
    listing = f"memcached/reviewed/{kind}s.txt"
    for entry in found - listed:
        yield f"new {kind} {entry}\n  {question(entry)}\n  Then list it in {listing}."
    for entry in listed - found:
        yield f"the {kind} {entry} is gone\n  See what replaced it, and take it out of {listing}."


def main(tree: str, image: str) -> int:
    tokens = list(tokenize(Path(image).read_text(errors="replace")))
    fields = Counter(find_fields([word for word, _ in tokens]))
    calls = Counter(find_calls(tokens, Path(tree).resolve()))
    problems = [*compare(fields, "field"), *compare(calls, "call")]
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
