"""Inputs within the limits, each as a function of its size, with the smaller size that is tried."""

import json
from collections.abc import Callable
from typing import Any

from benchmarks.limits.trials import (
    PREFIXES,
    RDF,
    Call,
    after,
    capture,
    importing,
    numbered,
    observing,
    syncing,
    zipped,
)
from thoughtline import Memory

Cases = dict[str, tuple[int, Callable[[int], Call]]]

# Each is repeated up to the size in characters.
TEXTS = {
    "prose": "We moved service § to Fly.io last week, since it was slow. ",
    "one letter": "a",
    "digits": "1",
    "spaces": " ",
    "line breaks": "\n",
    "underscores": "_",
    "full stops": ". ",
    "one identifier": "aB_c-d.",
    "Chinese": "记忆系统",
    "combining marks": "a" + "\u0301\u0316" * 100,
    "dates": "8 May 2023 last week ",
    "near-secrets": "password token: Bearer curl -u mysql ://a: sk- -----BEGIN PRIVATE KEY----- ",
    "near-secrets without spaces": "token=://a:SG.glpat-eyJaaaaaaaa.",
    "secrets": "password=hunter§x ",
}


def _text(pattern: str, size: int) -> str:
    return f"A {numbered(pattern, size // len(pattern))}"[: size - 2] + " z"


def _recall(query: str) -> Call:
    return lambda memory: [memory.recall(f"{query[:-2]}{n}") for n in range(10)]


def _json(name: str, value: Any) -> Call:
    return importing(name, json.dumps(value))


def _chatgpt(count: int) -> dict[str, Any]:
    nodes = {
        str(n): {
            "parent": str(n - 1),
            "message": {"author": {"role": "user"}, "content": {"parts": [f"Turn {n}"]}},
        }
        for n in range(count)
    }
    return {"mapping": nodes}


def _edited(count: int) -> Call:
    first = importing("a.md", numbered("- Service § runs on Heroku\n", count))
    return lambda m: (first(m), importing("a.md", numbered("- Service § runs on Fly\n", count))(m))


def _round_trip(count: int) -> Call:
    with Memory.open("other.db", project="limits", embedding_model="none") as other:
        other.capture_many({"content": f"Note {n}", "topics": [f"t{n}"]} for n in range(count))
        other.export_file("a.jsonl")
    return lambda memory: memory.import_file("a.jsonl", embed=False)


def _replaced(count: int) -> Call:
    with Memory.open("other.db", project="limits", embedding_model="none") as other:
        last = None
        for number in range(count):
            last = other.capture(f"Version {number}", supersedes=last).id
        other.export_file("a.jsonl")
    return lambda memory: memory.import_file("a.jsonl", embed=False)


def _note(pattern: str, head: str = "", tail: str = "") -> Callable[[int], Call]:
    return lambda n: importing("a.md", head + numbered(pattern, n) + tail)


def _cell(column: str, pattern: str) -> Callable[[int], Call]:
    return lambda n: importing("a.csv", f'content,{column}\nA note,"1{pattern * n}x"')


def _turtle(pattern: str, head: str = "", tail: str = "") -> Callable[[int], Call]:
    start = f"{PREFIXES}:a a s:Concept . {head}"
    return lambda n: importing("a.ttl", start + numbered(pattern, n) + tail)


def _xml(pattern: str, around: str) -> Callable[[int], Call]:
    return lambda n: importing("a.rdf", RDF.format(around.format(numbered(pattern, n))))


def _stored(call: Call) -> Callable[[int], Call]:
    """`call` on a store of that many thoughts, in one thread."""

    def make(count: int) -> Call:
        items = [
            {"content": f"Note {n}", "thread": "a", "metadata": {"n": n}} for n in range(count)
        ]
        return after(lambda memory: memory.capture_many(items), call)

    return make


def _erase(**selection: str) -> Call:
    return lambda m: m.erase_many(**selection, expect=m.preview_erase(**selection).digest)


def _decisions(count: int) -> Call:
    return observing(*(f"We decided to use Tool{n} for job{n}." for n in range(count)))


def _settled(count: int) -> Call:
    with Memory.open("memory.db", project="limits", embedding_model="none") as memory:
        texts = (f"The port of service{n} is {port}" for n in range(count) for port in (30, 60))
        ids = [each.id for each in memory.capture_many({"content": text} for text in texts)]
    pairs = zip(ids[::2], ids[1::2], strict=True)
    answers = [{"id": new, "verdict": "replaces", "other": old} for old, new in pairs]
    return lambda memory: memory.settle(answers)


def _notes(count: int, host: str) -> Call:
    return syncing({f"{n}.md": f"- Service {n} runs on {host}" for n in range(count)})


def _resynced(count: int) -> Call:
    sync = after(_notes(count, "Heroku"), lambda memory: memory.folders.sync(embed=False))
    _notes(count, "Fly")
    return sync


CAPTURES: Cases = {
    **{name: (50_000, lambda n, p=p: capture(_text(p, n))) for name, p in TEXTS.items()},
    "metadata keys": (400, lambda n: capture(metadata={f"k{k}": "a" for k in range(n)})),
    "long key over a list": (1000, lambda n: capture(metadata={"a" * 3 * n: [0] * n})),
    "thoughts": (300, lambda n: lambda m: m.capture_many({"content": f"N{k}"} for k in range(n))),
    "topics": (
        300,
        lambda n: (
            lambda m: m.capture_many({"content": f"{k}", "topics": f"t{k}"} for k in range(n))
        ),
    ),
    "one thought again": (50, lambda n: lambda m: m.capture_many([{"content": "A note"}] * n)),
}
QUERIES: Cases = {name: (2000, lambda n, p=p: _recall(_text(p, n))) for name, p in TEXTS.items()}
IMPORTS: Cases = {
    "bullets": (300, _note("- Note §\n")),
    "headings": (300, _note("## Part §\nNote §\n")),
    "deep lists": (30, _note("".join(f"{'  ' * d}- § {'word ' * 10}\n" for d in range(18)))),
    "long heading over bullets": (
        200,
        lambda n: importing("a.md", f"# {'word ' * 5 * n}\n" + numbered("- Note §\n", n)),
    ),
    "long bullet over lists": (
        100,
        lambda n: importing("a.md", f"- {'word ' * 20 * n}\n" + numbered("  - §\n  * §a\n", n)),
    ),
    "quotes between lines": (300, _note("> # §\nNote §\n")),
    "one long paragraph": (3000, _note("line §\n")),
    "one long table": (1000, _note("| § | b |\n", "| a | b |\n|-|-|\n")),
    "open comments": (3000, _note("<!-- ")),
    "relations": (200, _note("- needs [[a]] (§)\n")),
    "front matter": (300, _note("k§: a\n", "---\n", "---\nA note")),
    "an edited note": (100, _edited),
    "lines of text": (300, lambda n: importing("a.txt", numbered("Note §.\n", n))),
    "files": (50, lambda n: importing("a.zip", zipped({f"{k}.md": f"N{k}" for k in range(n)}))),
    "CSV rows": (300, lambda n: importing("a.csv", "content\n" + numbered("Note §\n", n))),
    "CSV columns": (1000, lambda n: importing("a.csv", f"content{numbered(',c§', n)}\nA note")),
    "CSV open quotes": (300, lambda n: importing("a.csv", "text,b\n" + numbered('N§,"a\n', n))),
    "spaces in tags": (10_000, _cell("tags", " ")),
    "digits in a confidence": (10_000, _cell("confidence", "1")),
    "JSON rows": (300, lambda n: _json("a.json", [{"content": f"N{k}"} for k in range(n)])),
    "a long conversation": (300, lambda n: _json("a.json", [_chatgpt(n)])),
    "wrappers in a turn": (
        3000,
        lambda n: _json("a.json", [{"role": "user", "content": "a <system-reminder>【" * n}]),
    ),
    "an export": (200, _round_trip),
    "an export of successors": (50, _replaced),
}
VOCABULARIES: Cases = {
    "concepts": (200, _turtle(':c§ a s:Concept; s:prefLabel "C §"; s:broader :a .\n')),
    "one label for all": (200, _turtle(':c§ a s:Concept; s:prefLabel "C" .\n')),
    "a chain": (
        200,
        lambda n: importing(
            "a.ttl",
            PREFIXES + "".join(f":c{k} a s:Concept; s:broader :c{k + 1} ." for k in range(n)),
        ),
    ),
    "a chain of successors": (
        200,
        lambda n: importing(
            "a.ttl",
            f"{PREFIXES}@prefix d: <http://purl.org/dc/terms/> ."
            + "".join(f":c{k} a s:Concept; d:isReplacedBy :c{k + 1} ." for k in range(n)),
        ),
    ),
    "labels of one concept": (500, _turtle(':a s:altLabel "L §" .\n')),
    "a shared blank node": (200, _turtle(":s§ :p _:b . _:b :p § .\n")),
    "prefixes": (300, _turtle("@prefix p§: <http://example.org/§/> .\n")),
    "a long list": (300, _turtle("§ ", ":a :p (", ") .")),
    "escapes in a text": (30_000, _turtle("a\\n", ':a s:note "', '" .')),
    "marks in a label": (3000, _turtle("\u0301\u0316", ':a s:prefLabel "a', '" .')),
    "a long N-Triples line": (
        100_000,
        lambda n: importing(
            "a.nt",
            "<a:a> <http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
            f' <http://www.w3.org/2004/02/skos/core#Concept> .\n<a:a> <a:b> "{"a" * n}" .\n',
        ),
    ),
    "entities in XML": (30_000, _xml("a&amp;", "<s:note>{}</s:note>")),
    "markup in XML": (100, _xml("<b>§</b>", '<s:note r:parseType="Literal">{}</s:note>')),
    "prefixes in XML": (90, _xml('<s:note xmlns:p="a:§">§</s:note>', "{}")),
}
OBSERVATIONS: Cases = {
    **{name: (5000, lambda n, p=p: observing(_text(p, n))) for name, p in TEXTS.items()},
    "spaces in what is read": (500, lambda n: observing(_text(" ", n))),
    "decisions": (15, _decisions),
    "one decision again": (15, lambda n: observing(*["We decided to use Stripe."] * n)),
}
OTHERS: Cases = {
    "a brief": (10, lambda n: after(_decisions(n), lambda m: m.brief(budget=100_000))),
    "answers to settle": (10, _settled),
    "a new folder": (30, lambda n: _notes(n, "Heroku")),
    "an edited folder": (30, _resynced),
    "reading a document": (
        200,
        lambda n: after(_note("- Note §\n")(n), lambda m: m.read_document("a.md", budget=100_000)),
    ),
    "a metadata filter": (200, _stored(lambda m: m.recall("note", metadata={"n": 7}))),
    "erasing a thread": (30, _stored(_erase(thread="a"))),
    "erasing by words": (30, _stored(_erase(words="note"))),
    "renaming a project": (200, _stored(lambda m: m.projects.rename("limits", "other"))),
    "exporting a project": (200, _stored(lambda m: m.projects.export("limits"))),
    "erasing a project": (200, _stored(lambda m: m.projects.erase("limits"))),
}
GROUPS = {
    "capture": CAPTURES,
    "recall": QUERIES,
    "import": IMPORTS,
    "SKOS": VOCABULARIES,
    "observe": OBSERVATIONS,
    "other": OTHERS,
}
