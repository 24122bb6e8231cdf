"""Reads which values a document's sentences give to which things, and compares them.

Documents say much about the same few things, and nearly all of it agrees. So, unlike in
`alignment`, two sentences clash only if almost every word of one is accounted for in the other.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, groupby, pairwise, product, takewhile
from typing import Literal

from thoughtline.consolidation import alignment
from thoughtline.consolidation import english as en
from thoughtline.consolidation.cardinality import are_separate, cardinality, is_event
from thoughtline.consolidation.prose import sentences_of
from thoughtline.consolidation.rules import exchanges, replacement_marker
from thoughtline.consolidation.sentences import Statement, Word, Words, content_of, is_past

MIN_COMPARED_WORDS = 3
MAX_EXTRA_WORDS = 3
"""How many more words than the other one sentence may have about a value."""

_NUMBER = re.compile(r"[~$]?(\d{1,15}(?:,\d{3})*(?:\.\d+)?)-?([a-zA-Z%]*)")
_CODE = re.compile(r"\w[._/:]+\w")
_NAME_WITH_DIGIT = re.compile(r"[a-zA-Z]{2}[a-zA-Z-]*\d[\w-]*")
_DIMENSIONS: dict[str, dict[str, float]] = {
    "time": {
        "ms millisecond": 0.001,
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "d day": 86_400,
        "week": 7 * 86_400,
        "month": 30 * 86_400,
        "year": 365 * 86_400,
    },
    "size": {
        "byte": 1,
        "kb kib kilobyte": 2**10,
        "mb mib megabyte": 2**20,
        "gb gib gigabyte": 2**30,
        "tb tib terabyte": 2**40,
    },
    "share": {"% percent": 1},
}
_UNITS = {
    name: (dimension, factor)
    for dimension, factors in _DIMENSIONS.items()
    for names, factor in factors.items()
    for name in names.split()
}
_NAMED_VALUES = {
    **{word: ("frequency", word) for word in ("hourly", "daily", "weekly", "monthly", "yearly")},
    "nightly": ("frequency", "daily"),
    **{word: ("switch", word) for word in ("enabled", "disabled")},
}
_ENDS_A_CLAUSE = {"and", "but", "so", "because", "which", "while"}
_BEFORE_A_CASE = (en.PREPOSITIONS | en.ARTICLES) - {"in"}
_SIGNS_OF_CODE = frozenset("(){}[]")
_BOUNDS = {"least": "min", "minimum": "min", "most": "max", "maximum": "max"}


@dataclass(frozen=True, slots=True)
class Value:
    """A number, date or name in a sentence."""

    kind: str
    """Only values of one kind are alternatives: two durations, or two names after "in"."""
    amount: float | str
    stems: frozenset[str]
    about: frozenset[str]
    """The stems that say what has this value: those of its clause and of the subject."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A sentence that asserts something, and can be understood without the one before it."""

    sentence: Statement
    terms: frozenset[str]
    """Its content stems, without `english.LIGHT`."""
    values: tuple[Value, ...]

    @property
    def without_amounts(self) -> str:
        """Its words to search for: a sentence that disagrees has other amounts."""
        words = (w for w in self.sentence.words if not w.is_value and w.text not in _NAMED_VALUES)
        return " ".join(word.written for word in words)


@dataclass(frozen=True, slots=True)
class Clash:
    shared: frozenset[str]
    """The stems that say what both sentences are about."""
    proof: Literal["none", "some", "strong"]
    """How much confirmation it needs from the inference model."""
    is_announced: bool = False
    """True if one sentence names what the other says, as something that has ended."""


@lru_cache(maxsize=4096)
def claims_of(text: str) -> tuple[Claim, ...]:
    return tuple(
        Claim(sentence, terms, tuple(_values(sentence)))
        for sentence in sentences_of(text)
        if (terms := sentence.content - en.LIGHT) and is_asserted(sentence)
    )


def clash(a: Claim, b: Claim, headings: tuple[frozenset[str], frozenset[str]]) -> Clash | None:
    """Tell whether two claims cannot both hold. `headings` has the stems above each."""
    if a.terms.isdisjoint(b.terms) and not (a.sentence.has({"we", "i"})):
        return None
    if a.sentence.is_negative == b.sentence.is_negative:
        found = _other_value(a, b, headings) or _other_word(a, b)
    else:
        found = _denial(a, b) or _denial(b, a)
    found = found or _ending(a, b) or _ending(b, a)
    return None if not found or are_separate(a.sentence, b.sentence) else found


def is_asserted(sentence: Statement) -> bool:
    """False for an example, an event, code, or a sentence that leans on the one before it."""
    opening = sentence.words[: sentence.verb or 1]
    return not (
        any(word.text in en.UNASSERTED and not word.is_name for word in sentence.words)
        or any(word.text in en.BACK_REFERENCES for word in opening)
        or sentence.text.endswith(":")
        or sentence.has(_SIGNS_OF_CODE)
        or is_event(sentence)
        or (_is_about_the_past(sentence) and not sentence.content & en.CHANGES)
    )


def _is_about_the_past(sentence: Statement) -> bool:
    return sentence.verb is not None and sentence.words[sentence.verb].text in ("was", "were")


def _values(sentence: Statement) -> Iterator[Value]:
    words = sentence.words
    label = next((n for n, word in enumerate(words) if word.after_pause and n), None)
    if sentence.verb is None:
        # Without a verb or a label, a number at the end only counts off: "Release step 3".
        is_title = label is None and words[-1].text.isdigit()
        start = stop_of_subject = label or (len(words) if is_title else 2)
    elif words[0].is_value and words[1].text in en.COPULAS:  # "8GB is the limit"
        start = stop_of_subject = 0
    else:
        start, stop_of_subject = sentence.verb + 1, min(sentence.verb, label or len(words))
    subject = {*content_of(words[:stop_of_subject])}
    former = {word for _, before, *_ in exchanges(words) for word in before}
    cuts = [n for n, w in enumerate(words) if w.after_pause or w.text in _ENDS_A_CLAUSE]
    for first, stop in pairwise([0, *cuts, len(words)]):
        clause = words[first:stop]
        places = [n for n in range(max(first, start), stop) if words[n] not in former]
        for kind, amount, own in _spans(sentence, places):
            stems = frozenset(word.stem for word in own)
            said = subject.union(content_of([word for word in clause if word not in former]))
            if kind.startswith("name") and stems & subject:  # "Racks are in the Racks menu"
                continue
            bounds = {_BOUNDS[word.text] for word in clause if word.text in _BOUNDS}
            about = frozenset(said - stems - en.LIGHT)
            yield Value(" ".join([kind, *sorted(bounds)]), amount, stems, about)


def _spans(sentence: Statement, places: list[int]) -> Iterator[tuple[str, float | str, Words]]:
    """Yield the kind, the amount and the words of each value at these places."""
    words = sentence.words
    for place in places:
        if words[place].text in _NAMED_VALUES:
            yield *_NAMED_VALUES[words[place].text], [words[place]]
        elif words[place].is_value and not _is_name(words[place]):
            yield _measure(words[place], words[place + 1 : place + 2])
    for is_name, run in groupby(places, lambda place: _is_name(words[place])):
        first, *rest = run
        name = [words[place] for place in (first, *rest)]
        if is_name and sentence.verb is not None and cardinality(sentence, first) != "many":
            before = [word for word in words[:first] if word.text not in en.ARTICLES][-1]
            if not before.is_content or first - 1 <= sentence.verb + 1:
                yield f"name after {before.stem}", " ".join(content_of(name)), name


def _measure(word: Word, following: Words) -> tuple[str, float | str, Words]:
    if not (number := _NUMBER.fullmatch(word.text)):
        shape = "day" if word.text.isalpha() else re.sub(r"[a-z]+", "a", word.text.lower())
        return re.sub(r"\d+", "0", shape), word.stem, [word]
    amount, own = float(number[1].replace(",", "")), [word] if number[2] else [word, *following]
    unit = (number[2] or own[-1].text).lower()
    if known := _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s")):
        return known[0], amount * known[1], own
    return f"number{number[2]}", number[1].replace(",", "").removesuffix(".0"), [word]


def _is_name(word: Word) -> bool:
    if word.is_value:
        return bool(_NAME_WITH_DIGIT.fullmatch(word.text))
    return word.is_name or bool(_CODE.search(word.text))


def _other_value(
    a: Claim, b: Claim, headings: tuple[frozenset[str], frozenset[str]]
) -> Clash | None:
    """Match "Backups are kept for 30 days" and "We keep backups for two weeks"."""
    for ours, theirs in product(a.values, b.values):
        if ours.kind != theirs.kind or _mentions(a, theirs) or _mentions(b, ours):
            continue
        shared = ours.about & theirs.about
        extra = ours.about - b.terms - headings[1], theirs.about - a.terms - headings[0]
        is_name = ours.kind.startswith("name")
        if not shared:
            continue
        if not any(extra) and _conditions(a) == _conditions(b):
            return Clash(shared, "some" if is_name else "none")
        if _conditions(a) or _conditions(b):
            continue
        if not is_name and extra[0] <= _verb(a) and extra[1] <= _verb(b):
            return Clash(shared, "some")
        if all(extra):
            is_near = not is_name and len(shared) > 2 and all(len(each) == 1 for each in extra)
            if is_near and not any(map(_modifies, (a, b), extra, (shared, shared))):
                return Clash(shared, "strong")
            continue
        longer, more = (a, extra[0]) if extra[0] else (b, extra[1])
        if len(shared) > 2:
            more -= _purpose(longer.sentence)
        is_little = len(more) <= min(MAX_EXTRA_WORDS, len(shared))
        if is_little and not _narrows(longer.sentence, more, shared):
            return Clash(shared, "some")
    return None


def _mentions(claim: Claim, value: Value) -> bool:
    """True if the claim has this value too, perhaps in another unit or as part of a name."""
    if value.kind.startswith("name"):
        return not value.stems.isdisjoint(claim.sentence.content)
    return any(each.amount == value.amount for each in claim.values)


def _verb(claim: Claim) -> set[str]:
    """The stems of the main verb, with the participle in "are kept"."""
    verb = claim.sentence.verb
    if verb is None:
        return set()
    first, *rest = claim.sentence.words[verb : verb + 2]
    return {first.stem, *(word.stem for word in rest if is_past(word))}


def _conditions(claim: Claim) -> frozenset[str]:
    """For a sentence with a condition, all its stems but the values: they must then all agree."""
    opening = takewhile(lambda word: word.text not in _ENDS_A_CLAUSE, claim.sentence.words)
    if not any(word.text in en.CONDITIONALS for word in opening):
        return frozenset()
    return claim.terms - {word.stem for word in claim.sentence.words if word.is_value}


def _purpose(sentence: Statement) -> set[str]:
    """The stems after an infinitive that follows a value: "needs one worker to send mail"."""
    words = [*dropwhile(lambda word: not word.is_value, sentence.words)]
    for place, (word, following) in enumerate(pairwise(words)):
        if word.text == "to" and following.is_content and following.written.islower():
            return {*content_of(words[place:])}
    return set()


def _modifies(claim: Claim, extra: frozenset[str], shared: frozenset[str]) -> bool:
    """True if an extra word is a name, or stands in the subject or before a shared word."""
    words = claim.sentence.words
    return (
        any(word.stem in extra and (word.is_value or _is_name(word)) for word in words)
        or not extra.isdisjoint(content_of(claim.sentence.subject))
        or any(before.stem in extra and word.stem in shared for before, word in pairwise(words))
        or any(before.text in _BEFORE_A_CASE and w.stem in extra for before, w in pairwise(words))
    )


def _narrows(sentence: Statement, extra: frozenset[str], shared: frozenset[str]) -> bool:
    """True if the extra words single out a case, as in "the upload timeout" or "for uploads"."""
    words = [word for word in sentence.words if word.text not in en.ARTICLES]
    for before, word in pairwise(words):
        is_qualifier = word.is_value or before.text in ("for", "in", "during", "with")
        if word.stem in extra and (is_qualifier or (_is_name(word) and before.text != "of")):
            return True
        if before.stem in extra and word.stem in shared and word in sentence.subject:
            return True
    # "The limit of the cache is" may name an owner that the other sentence takes for granted.
    in_subject = extra.intersection(content_of(sentence.subject))
    return len(in_subject) > (len(shared) > 1)


def _other_word(a: Claim, b: Claim) -> Clash | None:
    """Match "Audit logs are enabled" and "… are disabled", which differ in one plain word."""
    own = a.terms - b.terms, b.terms - a.terms
    if not len(own[0]) == len(own[1]) == 1 or None in (a.sentence.verb, b.sentence.verb):
        return None
    if len(a.sentence.words) < MIN_COMPARED_WORDS:
        return None
    places = [
        (before.stem, word.is_value or word.after_pause)
        for claim, its_own in zip((a, b), own, strict=True)
        for before, word in pairwise(w for w in claim.sentence.words if w.text not in en.ARTICLES)
        if word.stem in its_own
    ]
    # The word must stand in the same place in both, and be neither a number nor a field's value.
    if len(places) != 2 or places[0] != places[1] or places[0][1]:
        return None
    if not own[0].isdisjoint(content_of(a.sentence.subject)):
        return None
    found = alignment.mismatch(a.sentence, b.sentence)
    is_open = found is None or found.strength == "possible"
    return None if is_open else Clash(a.terms & b.terms, "strong")


def _denial(claim: Claim, denial: Claim) -> Clash | None:
    """Match "Deploys need an approval" and "Deploys do not need an approval"."""
    sentence, verb = denial.sentence, denial.sentence.verb
    if verb is None:
        return None
    if not any(word.text in ("not", "no") for word in sentence.words[max(0, verb - 2) : verb + 2]):
        return None
    denied = denial.terms - en.SIGNS_OF_CHANGE
    is_ending = sentence.has({"longer", "anymore"})
    # "does not support tracking jobs" denies "supports jobs".
    filler = {w.stem for w in sentence.words[verb : verb + 4] if w.text.endswith("ing")}
    denied -= filler - claim.terms
    is_covered = denied <= claim.terms and (is_ending or denied == claim.terms)
    subjects = [
        {*content_of(each.sentence.subject)} & (claim.terms | denied) for each in (claim, denial)
    ]
    if not (denied and is_covered) or not subjects[0] <= denied or not subjects[1] <= subjects[0]:
        return None
    if _conditions(claim) != _conditions(denial) or claim.sentence.has({"only"}):
        return None
    return Clash(denied, "some" if is_ending else "strong", is_announced=is_ending)


def _ending(claim: Claim, change: Claim) -> Clash | None:
    """Match "We use Jenkins for builds" and "We switched from Jenkins to Buildkite"."""
    old, new = claim.sentence, change.sentence
    if not new.content & en.SIGNS_OF_CHANGE or old.is_negative:
        return None
    if replacement_marker(old, new):
        return Clash(claim.terms, "none", is_announced=True)
    if new.is_negative or _conditions(change) or not old.content & en.EXCLUSIVE:
        return None
    for thing, before, after, _ in exchanges(new.words):
        ended, successor = {*content_of(before)}, content_of(after)[:1]
        rest = claim.terms - change.terms - en.EXCLUSIVE
        is_named = ended and ended.union(content_of(thing)) - en.LIGHT <= claim.terms
        if is_named and successor and successor[0] not in old.content:
            is_all = len(rest) <= MAX_EXTRA_WORDS
            return Clash(claim.terms, "none", is_announced=True) if is_all else None
    return None
