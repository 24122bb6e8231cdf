"""Inputs past a limit, each with words that its refusal must hold."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from benchmarks.limits.trials import (
    PREFIXES,
    RDF,
    Call,
    capture,
    importing,
    numbered,
    observing,
    syncing,
    zipped,
)

M = 1_000_000
ROW = '{"content": "A note"}'


def _nested(inner: Any, width: int, depth: int) -> Any:
    """Each level is one object many times over, so it is small until it is spelled out."""
    return reduce(lambda value, _: [value] * width, range(depth), inner)


def _entities(text: str, levels: int) -> str:
    """The last, `e0`, is `text` 10**levels times."""
    inner = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(levels)[::-1])
    return f'<!DOCTYPE r [<!ENTITY e{levels} "{text}">{inner}]>'


Cases = dict[str, tuple[str, Callable[[], Call]]]

QUICK: Cases = {
    "content": ("too long", lambda: capture("a" * 20 * M)),
    "combining marks": ("combining marks", lambda: capture("a" + "\u0301\u0316" * 400_000)),
    "author": ("too long", lambda: capture(author="a" * M)),
    "source": ("too long", lambda: capture(source="a" * M)),
    "reason": ("too long", lambda: capture(reason="a" * M)),
    "topics": ("32 topics", lambda: capture(topics=["a"] * M)),
    "topic levels": ("5 levels", lambda: capture(topics=["a:" * 50 + "a"])),
    "metadata size": ("too long", lambda: capture(metadata={"a": ["a" * M] * 10_000})),
    "metadata depth": ("nested", lambda: capture(metadata={"a": _nested(0, 1, 1000)})),
    "metadata that repeats": ("too long", lambda: capture(metadata={"a": _nested(0, 100, 10)})),
    "time": ("not a date", lambda: capture(at="1 " * M)),
    "query": ("too long", lambda: lambda m: m.recall("a " * M)),
    "limit of recall": ("1,000", lambda: lambda m: m.recall("a", limit=10**12)),
    "budget": ("100,000", lambda: lambda m: m.context("a", budget=10**12)),
    "label": ("too long", lambda: lambda m: m.taxonomy.resolve("a" * M)),
    "text of an intent": ("too long", lambda: lambda m: m.intents.resolve("a " * M)),
    "filter size": ("too long", lambda: lambda m: m.recall("a", metadata={"a": "a" * M})),
    "filter values": ("32", lambda: lambda m: m.recall("a", metadata={"a": [*range(100)]})),
    "filter that repeats": (
        "too long",
        lambda: lambda m: m.browse(metadata={"a": _nested(0, 100, 10)}),
    ),
    "filter by author": ("too long", lambda: lambda m: m.context("a", author="a" * M)),
    "cursor": ("cursor", lambda: lambda m: m.browse(cursor="1" * M)),
    "metadata of an observation": ("too long", lambda: observing("A", metadata={"a": "a" * M})),
    "thread of an observation": ("too long", lambda: observing("A", thread="a" * M)),
    "answers to settle": (
        "100 answers",
        lambda: lambda m: m.settle([{"id": "a", "verdict": "new"}] * M),
    ),
    "reviews to resolve": ("1,000", lambda: lambda m: m.reviews.resolve_many("merge", ["a"] * M)),
    "budget of a brief": ("100,000", lambda: lambda m: m.brief(budget=10**12)),
    "budget of a document": ("100,000", lambda: lambda m: m.read_document("a.md", budget=10**12)),
    "place in a document": ("too long", lambda: lambda m: m.read_document("a/" * M)),
    "words to erase": ("too long", lambda: lambda m: m.preview_erase(words="a " * M)),
    "project's name": ("too long", lambda: lambda m: m.projects.rename("limits", "a" * M)),
    "synced note size": ("10,000,000 bytes", lambda: syncing({"a.md": "a" * 11 * M, "b.md": "B"})),
    "note size": ("10,000,000 bytes", lambda: importing("a.md", "a" * 11 * M)),
    "note lines": ("lines", lambda: importing("a.md", "- a\n" * 2 * M)),
    "text lines": ("lines", lambda: importing("a.txt", "A.\n" * 3 * M)),
    "note depth": ("nested", lambda: importing("a.md", "> " * 10_000 + "a")),
    "JSON line depth": ("nested", lambda: importing("a.jsonl", f"{ROW}\n" + '{"a":' * M)),
    "JSON line values": (
        "values",
        lambda: importing("a.jsonl", f"{ROW}\n[" + "[[[[[]]]]]," * 900_000),
    ),
    "JSON number": ("number", lambda: importing("a.json", f"[{ROW}, {'1' * M}]")),
    "CSV columns": ("columns", lambda: importing("a.csv", "content" + ",a" * 400_000 + "\nA")),
    "Turtle depth": ("nested", lambda: importing("a.ttl", PREFIXES + ":a :b [" + ":b [" * 10_000)),
    "Turtle that unfolds": (
        "characters",
        lambda: importing("a.ttl", f"@prefix : <a:{'a' * M}> ." + numbered(":a :b :c§ .", 10_000)),
    ),
    "XML entities": (
        "characters",
        lambda: importing("a.rdf", _entities("a", 10) + RDF.format('<s:note s:a="&e0;"/>')),
    ),
    "RDF size": ("20,000,000 bytes", lambda: importing("a.ttl", " " * 21 * M)),
}
SLOW: Cases = {
    "note blocks": ("blocks", lambda: importing("a.md", ("- " * 15 + "a\n") * 90_000)),
    "note cells": ("blocks", lambda: importing("a.md", f"{'|a' * 2 * M}\n{'|-' * 2 * M}\n")),
    "note that unfolds": (
        "front matter",
        lambda: importing("a.md", f"---\na: {'a' * 30_000}\n---\n" + numbered("- §\n", 50_000)),
    ),
    "JSON line size": ("25,000,000", lambda: importing("a.jsonl", f'{ROW}\n"{"a" * 100 * M}"')),
    "JSON text size": ("25,000,000", lambda: importing("a.json", f'[{ROW}, "{"a" * 100 * M}"]')),
    "JSON depth": ("nested", lambda: importing("a.json", f"[{ROW}, " + "[" * 20 * M)),
    "JSON values": ("values", lambda: importing("a.json", f"[{ROW}, [{'[],' * 3 * M}0]]")),
    "CSV line": ("25,000,000", lambda: importing("a.csv", "content\n" + "a" * 100 * M)),
    "CSV cells": ("cells", lambda: importing("a.csv", "content\n" + "ab," * 8 * M)),
    "CSV row of many lines": ("cells", lambda: importing("a.csv", "content\n" + '"a\n",' * 8 * M)),
    "zip bomb": ("unpacks", lambda: importing("a.zip", zipped({"a.json": " " * 200 * M}))),
    "zip members": (
        "200,000 files",
        lambda: importing("a.zip", zipped({f"{n}.md": "" for n in range(210_000)})),
    ),
    "XML depth": (
        "nested",
        lambda: importing("a.rdf", RDF.format("<s:related><s:Concept>" * 800_000)),
    ),
    "RDF statements": (
        "statements",
        lambda: importing("a.ttl", f"{PREFIXES}:a :b {'[],' * 5 * M} 0 ."),
    ),
}
