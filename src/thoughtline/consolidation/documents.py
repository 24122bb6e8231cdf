"""Finds a conflict between a part of a document and another thought.

Its limits were chosen with `python -m benchmarks.document_conflicts`.
"""

import re
from collections.abc import Iterator
from itertools import product

from thoughtline.consolidation import english as en
from thoughtline.consolidation.claims import Claim, Clash, claims_of, clash, is_asserted
from thoughtline.consolidation.prose import sentences_of
from thoughtline.consolidation.sections import Section, differ_in_setting
from thoughtline.consolidation.sentences import Statement, content_of, statement

MIN_SHARED, MIN_SHARED_BY_STEPS = 2, 4
"""How many words two sentences must share to be about one thing, whatever their headings."""

MAX_LONE_WORDS = 6
"""The rules for captured facts misjudge prose with more content words than this."""

_LABEL = re.compile(r"[^:,]{1,40}(?=: )")

Sections = tuple[Section | None, Section | None]


def conflicts(texts: tuple[str, str], sections: Sections) -> Iterator[tuple[Claim, Claim, Clash]]:
    """Yield the sentences of two thoughts that are about one thing, and disagree by the rules."""
    if not all(each.is_in_force for each in sections if each):
        return
    if sections[0] and sections[1] and sections[0].document == sections[1].document:
        return
    old, new = map(claims_of, texts)
    first, second = (each.stems if each else frozenset() for each in sections)
    # A sentence that both thoughts have is no disagreement between them.
    common = {each.sentence.text for each in old} & {each.sentence.text for each in new}
    for was, now in product(old, new):
        if common & {was.sentence.text, now.sentence.text}:
            continue
        found = clash(was, now, (first, second))
        if not found or differ_in_setting(sections, (was.sentence, now.sentence)):
            continue
        if all(sections) and _are_fields_of_a_form(was, now, found):
            continue
        said = was.terms | now.terms
        is_one_subject = not (first - second - said and second - first - said)
        if is_one_subject or all(_names_its_subject(each, found) for each in (was, now)):
            yield was, now, found


def lone_sentences(
    texts: tuple[str, str], sections: Sections
) -> tuple[Statement, Statement] | None:
    """The two sentences, if one is a short thought of a document and the other a captured fact.

    Such a paragraph, like a bullet in a list of conventions, is much like a captured fact itself.
    """
    old, new = map(sentences_of, texts)
    if all(sections) or len(old) != 1 or len(new) != 1:
        return None
    if max(len(old[0].content), len(new[0].content)) > MAX_LONE_WORDS:
        return None
    section, own = (sections[0], old[0]) if sections[0] else (sections[1], new[0])
    if own.verb is None and not (old[0].content & new[0].content) - en.LIGHT:  # "Default: 0"
        return None
    is_fact = section and section.is_in_force and is_asserted(own)
    both = old[0], new[0]
    return both if is_fact and not differ_in_setting(sections, both) else None


def _are_fields_of_a_form(was: Claim, now: Claim, found: Clash) -> bool:
    """True for "Revision: 2" and "Revision: 5", which each describe their own document."""
    labels = [_LABEL.match(each.sentence.text) for each in (was, now)]
    if not (labels[0] and labels[1]):
        return False
    return len(found.shared.intersection(statement(labels[0][0]).content)) < MIN_SHARED


def _names_its_subject(claim: Claim, found: Clash) -> bool:
    """False for "The limit is 5", "Owner: Ada" or "Wait 5 seconds", which lean on their heading."""
    sentence = claim.sentence
    is_rule = sentence.words[0].text in en.RULE_OPENINGS or sentence.has({"we", "i"})
    if found.is_announced and is_rule:
        return True
    has_subject = sentence.verb is not None and bool(content_of(sentence.subject))
    return len(found.shared) >= (MIN_SHARED if is_rule or has_subject else MIN_SHARED_BY_STEPS)
