"""Turns the folders and headings of imported documents into topics.

A heading that only gives a document its form, such as "Context" or "Prerequisites", is left out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, func, or_, select

from thoughtline.store.origins import FILE, FORMER, PLAIN, is_headed
from thoughtline.store.prepared import among
from thoughtline.store.tables import thoughts
from thoughtline.taxonomy.labels import slug
from thoughtline.text.paths import lineage

MIN_THOUGHTS = 3
"""A heading needs this many thoughts to become a topic. Otherwise its parent is used."""
MAX_DEPTH = 3
MAX_WORDS = 4
"""A heading with more words is treated as a sentence, and does not become a topic."""
MAX_LINE, MAX_TEXT = 400, 1500
MIN_COPIES = 3
"""Headings that occur together in this many documents are a template's."""
MIN_OVERLAP = 0.6
STEM_LETTERS = 5

_FILE_NAME = re.compile(r"\S+\.(?:md[cx]?|markdown|txt)|readme|index|notes?", re.IGNORECASE)
_NUMBERING = re.compile(r"^\W*(?:(?:\d+[.):]\s*)+|[^\W\d]{1,8}[ -]?\d+\s*(?:[.:]|[-–—])\s)")
_ASIDE = re.compile(r"\([^()]*\)")
_SUBTITLE = re.compile(r"\s[-–—]\s|:\s")
# These name no subject even in a single document.
_PARTS_OF_ANY_TEXT = frozenset(
    """abstract appendix background conclusion consequences contents context decision description
    details example examples goals introduction links motivation negative overview positive
    prerequisites purpose rationale references see-also status steps summary
    table-of-contents""".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Part:
    """A thought of a document."""

    key: int
    headings: tuple[str, ...]
    """From the title down."""
    text: str
    """The start of its own words."""


@dataclass(frozen=True, slots=True)
class Document:
    path: str
    parts: list[Part]


def heading_of(row: Any) -> str | None:
    """The heading trail that an import put on a thought's first line, if any."""
    line, more, _ = row.text[:MAX_LINE].partition("\n")
    is_table = line.startswith("|")  # What stands above a note's title has no trail.
    return str(line) if is_headed(row.origin) and more and not is_table else None


def load_documents(
    connection: Connection, scope: str, around: Sequence[int] | None = None, latest: int = 0
) -> list[Document]:
    """Load a scope's documents, or only those of the thoughts `around` and the `latest` parts."""
    text = func.substr(thoughts.c.content, 1, MAX_TEXT).label("text")
    query = select(text, *thoughts.c["key", "origin", "thread", "document"])
    is_part = or_(~thoughts.c.origin.endswith(PLAIN), thoughts.c.document.startswith(FILE))
    queries = [query.where(thoughts.c.project == scope, is_part)]
    if around is not None:
        named = select(thoughts.c.document).where(among(thoughts.c.key, values=around), is_part)
        if not (names := {*connection.scalars(named)}):
            return []
        its_own = thoughts.c.project + "" == scope, is_part  # `+ ""` avoids the project's index.
        queries = [
            queries[0].order_by(thoughts.c.key.desc()).limit(latest),
            query.where(among(thoughts.c.key, values=around), *its_own),
            query.where(among(thoughts.c.document, values=[*filter(None, names)]), *its_own),
        ]
    rows = {row.key: row for each in queries for row in connection.execute(each)}
    documents: dict[str, Document] = {}
    for key, row in sorted(rows.items()):
        name = (row.document or row.thread or "").removeprefix(FILE).removeprefix(FORMER)
        trail = heading_of(row)
        part = Part(key, (), row.text)
        if trail is not None:
            part = Part(key, tuple(trail.split(" > ")), row.text[len(trail) + 1 :])
        documents.setdefault(name, Document(row.thread or "", [])).parts.append(part)
    return [*documents.values()]


@lru_cache(maxsize=4096)
def name_of(heading: str) -> str:
    """A heading as a level of a topic, without its number, subtitle and asides."""
    name = _SUBTITLE.split(_NUMBERING.sub("", _ASIDE.sub("", heading)))[0].strip()
    return "" if _FILE_NAME.fullmatch(name) else slug(name)


def structure_of(documents: Sequence[Document]) -> set[str]:
    """The names of the headings that give documents their form, and say nothing of their subject.

    Several documents have such a heading, and either its sections do not use its word, as a "DNS"
    section uses "DNS", or it comes together with two other headings.
    """
    users: dict[str, set[int]] = defaultdict(set)
    speakers: dict[str, set[int]] = defaultdict(set)
    for number, document in enumerate(documents):
        for part in document.parts:
            for name in map(name_of, part.headings[1:]):
                users[name].add(number)
                if number not in speakers[name] and _uses(part.text, name):
                    speakers[name].add(number)
    found = {name for name, own in users.items() if len(own) > max(1, 2 * len(speakers[name]))}
    common = {name: own for name, own in users.items() if len(own) >= MIN_COPIES}
    names_in: dict[int, list[str]] = defaultdict(list)
    for name, own in common.items():
        for number in own:
            names_in[number].append(name)
    for name, own in common.items():
        together = Counter(other for number in own for other in names_in[number] if other != name)
        if sum(count >= max(MIN_COPIES, MIN_OVERLAP * len(own)) for count in together.values()) > 1:
            found.add(name)
    return found | _PARTS_OF_ANY_TEXT


def _uses(text: str, name: str) -> bool:
    lower = text.lower()
    return all(word[:STEM_LETTERS] in lower for word in name.split("-"))


def heading_topics(documents: Sequence[Document], structure: set[str]) -> dict[int, str]:
    """Map each thought's key to the deepest path of its headings that enough thoughts share."""
    paths = {
        part.key: _path(document.path, part.headings, structure)
        for document in documents
        for part in document.parts
        if part.headings
    }
    own, totals = Counter(paths.values()), Counter[str]()
    for path, count in own.items():
        totals.update(dict.fromkeys(lineage(path), count))
    deepest = {
        path: next((p for p in reversed(lineage(path)) if totals[p] >= MIN_THOUGHTS), "")
        for path in own
    }
    return {key: deepest[path] for key, path in paths.items() if deepest[path]}


def _path(file: str, headings: Sequence[str], structure: set[str]) -> str:
    folders = [name for name in file.split("/")[:-1] if not name.startswith(".")]
    names = [*map(name_of, folders[:2]), *(n for n in map(name_of, headings) if n not in structure)]
    levels = (n for n in names if n.count("-") < MAX_WORDS and any(map(str.isalpha, n)))
    return ":".join([*dict.fromkeys(levels)][:MAX_DEPTH])
