"""Where in a document a thought stands, and whether two such places are about different things."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

from thoughtline.consolidation import english as en
from thoughtline.consolidation.cardinality import identifiers
from thoughtline.consolidation.sentences import Statement, Words, content_of, statement
from thoughtline.store.origins import is_document_part, is_headed

_NUMBERING = re.compile(r"^\W*(?:(?:adr|rfc|step)\W*)?\d[\d.-]*\W*\s", re.IGNORECASE)
_VERSION = re.compile(r"\bv\d+(?:\.\d+)*\b|\b\d+(?:\.[\dx]+)+\b")
_NOT_IN_FORCE = re.compile(
    r"\b(?:alternatives?|considered|rejected|pros and cons|examples?|history|historical"
    r"|change ?log|release notes)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Section:
    """The place of a thought in its document. A thought from elsewhere has none."""

    path: str
    headings: tuple[str, ...]
    """From the title down, without their numbering."""
    document: str
    """The same for all parts of one document."""
    is_in_force: bool
    """False under a heading such as "Alternatives", where the text is not what holds."""

    @property
    def stems(self) -> frozenset[str]:
        """What the headings say that the text is about."""
        said = (
            word for each in self.headings for word in _words(each) if not word.text[0].isdigit()
        )
        return frozenset(content_of(said)) - en.DOCUMENT_WORDS - en.LIGHT


def section_of(row: Any) -> Section | None:
    if not is_document_part(row):
        return None
    trail, _, body = row.content.partition("\n")
    written = trail.split(" > ") if body and is_headed(row.origin) else []
    headings = tuple(_NUMBERING.sub("", each) for each in written)
    is_in_force = not any(map(_NOT_IN_FORCE.search, headings[1:]))
    is_in_force &= not (headings and _NOT_IN_FORCE.fullmatch(headings[0]))
    return Section(row.thread or "", headings, row.document or row.thread or "", is_in_force)


def differ_in_setting(
    sections: tuple[Section | None, Section | None], sentences: tuple[Statement, Statement]
) -> bool:
    """True if the sentences stand under different environments, platforms, versions or products."""
    above = [" ".join([each.path, *each.headings]).lower() if each else "" for each in sections]
    words = [{*re.findall(r"[a-z]+", text)} for text in above]
    for own, sentence in zip(words, sentences, strict=True):
        own.update(word.text for word in sentence.words)
    environments = [{en.ENVIRONMENTS[w] for w in own if w in en.ENVIRONMENTS} for own in words]
    platforms = [own & en.PLATFORMS for own in words]
    for own, sentence in zip(platforms, sentences, strict=True):  # There it may be the value.
        own -= {word.text for word in sentence.words}
    versions = [{*_VERSION.findall(text)} for text in above]
    if any(ours - theirs and theirs - ours for ours, theirs in (environments, platforms, versions)):
        return True
    if ("staging" in environments[0]) != ("staging" in environments[1]):
        return True  # What names no environment is about the real one.
    first, second = sections
    if not (first and second):
        return False
    records = [{*map(_identifiers, each.headings)} - {frozenset()} for each in (first, second)]
    if records[0] - records[1] and records[1] - records[0]:  # "Incident 12", "Incident 15"
        return True
    entries = [[h for h in each.headings if h.endswith("`")][-1:] for each in (first, second)]
    if all(entries) and entries[0] != entries[1]:  # Two entries of a reference.
        return True
    said = sentences[0].content | sentences[1].content
    pairs = product({*first.headings} - {*second.headings}, {*second.headings} - {*first.headings})
    return any(_are_siblings(_words(ours), _words(theirs), said) for ours, theirs in pairs)


def _are_siblings(ours: Words, theirs: Words, said: frozenset[str]) -> bool:
    """True for "Billing service" and "Search service", or "Deploy to Fly" and "Deploy to Render".

    Words that the sentences themselves have, `said`, do not tell the headings apart.
    """
    idle = said | en.DOCUMENT_WORDS | en.VERBS
    stems = [{*content_of(each)} for each in (ours, theirs)]
    if not (stems[0] - stems[1] - idle and stems[1] - stems[0] - idle):
        return False
    if ours[-1].stem == theirs[-1].stem and len(ours) == len(theirs):
        return ours[-1].stem not in en.DOCUMENT_WORDS
    opening = next((n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), 0)
    return opening > 1 and ours[opening - 1].text in en.PREPOSITIONS


def _identifiers(heading: str) -> frozenset[str]:
    return frozenset(identifiers(statement(heading)))


@lru_cache(maxsize=4096)
def _words(heading: str) -> Words:
    return statement(heading.lower()).words
