"""The `Judge` protocol, and the local judge: rules find candidates, and an NLI model confirms.

The local judge is sure only of restatements and explicit replacements. Its thresholds are measured
by `python -m benchmarks.consolidation`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from thoughtline.consolidation import alignment, documents
from thoughtline.consolidation import english as en
from thoughtline.consolidation.alignment import Mismatch
from thoughtline.consolidation.cardinality import identifiers, is_event
from thoughtline.consolidation.claims import Clash
from thoughtline.consolidation.rules import (
    differ_in_specifics,
    replacement_marker,
    restates,
    spelled_alike,
)
from thoughtline.consolidation.sections import Section
from thoughtline.consolidation.sentences import Statement, Text, statements
from thoughtline.models.cross_encoders import Inference
from thoughtline.models.profiles import DUPLICATE, NEAR
from thoughtline.records import ReviewKind, Verdict
from thoughtline.store.reviews import LOCAL
from thoughtline.text.periods import periods
from thoughtline.text.times import local_day


@dataclass(frozen=True, slots=True)
class Note:
    """The part of a thought that a judge sees."""

    text: str
    author: str | None
    at: int
    """The time of the thought's latest sighting."""
    section: Section | None = None
    """Where it stands, if it is part of a document."""

    @property
    def own_words(self) -> str:
        """The text without the line of headings that an import has put before it."""
        return self.text.partition("\n")[2] if self.section and self.section.headings else self.text


@dataclass(frozen=True, slots=True)
class Pair:
    older: Note
    newer: Note
    closeness: float | None = None
    """Their cosine, normalized across models by `Profile.closeness`. None without vectors."""
    kind: ReviewKind | None = None
    """If set, the judge looks only for this kind of problem."""


@dataclass(frozen=True, slots=True)
class Opinion:
    kind: ReviewKind
    verdict: Verdict | None
    """None if the judge cannot tell."""
    reason: str
    is_sure: bool = False
    """Whether the verdict may be applied without asking anyone."""
    statement: str | None = None
    """Text that the judge wrote to replace both thoughts."""


class Judge(Protocol):
    name: str

    def judge(self, pair: Pair) -> Opinion | None:
        """Return None if the pair needs no review. Raises `ModelError` if the model fails."""


MAX_COMPARED_CHARS = 2000
"""Longer texts are only checked for being identical."""
MAX_SENTENCE_WORDS = 80
MAX_SENTENCE_PAIRS = 3
CLOSE = 0.75
"""At or above this closeness, the inference model is asked even if no rule matches."""
MAX_WORDING_OVERLAP = 0.4
MIN_SHARED = 0.6
MAX_RETELLING_DAYS = 7
"""An undated event that is told again after more days than this may have happened again."""
MIN_PROBABILITY, LIST_PROBABILITY, HIGH_PROBABILITY = 0.5, 0.9, 0.95


class LocalJudge:
    """Judges without an LLM. If `inference` is None, it uses only the rules."""

    name = LOCAL

    def __init__(self, inference: Inference | None) -> None:
        self._inference = inference

    def judge(self, pair: Pair) -> Opinion | None:
        is_written = pair.older.section or pair.newer.section
        opinion = self._judge_document(pair) if is_written else self._judge(pair)
        return opinion if opinion and pair.kind in (None, opinion.kind) else None

    def _judge_document(self, pair: Pair) -> Opinion | None:
        """A part of a document is never a duplicate, and is never retired without a person."""
        older, newer = pair.older, pair.newer
        for old, new in self._disagreements(pair):
            if older.author == newer.author or not (old.has(en.PERSONAL) or new.has(en.PERSONAL)):
                says_no_more = len(older.own_words) < 2 * len(old.text)
                reason = f"“{old.text}” against “{new.text}”"
                return Opinion("contradiction", "replace" if says_no_more else None, reason)
        return None

    def _disagreements(self, pair: Pair) -> Iterator[tuple[Statement, Statement]]:
        older, newer = pair.older, pair.newer
        texts, sections = (older.own_words, newer.own_words), (older.section, newer.section)
        for was, now, clash in documents.conflicts(texts, sections):
            if self._proves(was.sentence, now.sentence, clash):
                yield was.sentence, now.sentence
        if (lone := documents.lone_sentences(texts, sections)) and self._is_update(pair, *lone):
            yield lone

    def _is_update(self, pair: Pair, old: Statement, new: Statement) -> bool:
        """Apply the rules for captured facts, without the least sure of them."""
        if replacement_marker(old, new):
            return True
        mismatch = alignment.mismatch(old, new)
        if not mismatch or (mismatch.strength == "possible" and old.is_negative != new.is_negative):
            return False
        return _closeness(pair) >= mismatch.min_closeness and self._confirms(old, new, mismatch)

    def _proves(self, old: Statement, new: Statement, clash: Clash) -> bool:
        if clash.proof == "none" or self._inference is None:
            return True
        both_ways = (
            self._inference.contradiction(a.text, b.text) for a, b in ((old, new), (new, old))
        )
        if clash.proof == "some":
            return any(chance >= MIN_PROBABILITY for chance in both_ways)
        return all(chance >= LIST_PROBABILITY for chance in both_ways)

    def _judge(self, pair: Pair) -> Opinion | None:
        if max(len(pair.older.text), len(pair.newer.text)) > MAX_COMPARED_CHARS:
            is_same = pair.older.text.strip().splitlines() == pair.newer.text.strip().splitlines()
            return _restatement(pair) if is_same else None
        old, new = statements(pair.older.text), statements(pair.newer.text)
        is_personal = any(each.has(en.PERSONAL) for each in (*old, *new))
        if is_personal and pair.older.author != pair.newer.author:
            old, new = (tuple(s for s in text if not s.has(en.PERSONAL)) for text in (old, new))
            return self._conflict(pair, old, new, whole=False)
        if not old or not new:
            return None
        if _are_two_occasions(pair, old, new):
            return None
        if restates(old, new):
            return _restatement(pair)
        whole = len(old) == len(new) == 1
        if len(old) == 1 and (marker := replacement_marker(old[0], new[0])):
            reason = f"The newer one says {marker}."
            is_sure = whole and not _may_be_unrelated(pair)
            return Opinion("contradiction", "replace", reason, is_sure)
        return self._conflict(pair, old, new, whole=whole) or self._duplicate(pair, old, new)

    def _conflict(self, pair: Pair, old: Text, new: Text, *, whole: bool) -> Opinion | None:
        records = [{found for each in text for found in identifiers(each)} for text in (old, new)]
        if all(records) and records[0].isdisjoint(records[1]):
            return None
        for was, now, mismatch in _mismatches(pair, old, new, whole):
            is_close = pair.closeness is None or pair.closeness >= mismatch.min_closeness
            if is_close and self._confirms(was, now, mismatch):
                outdates = len(old) == 1 and mismatch.outdates and mismatch.strength != "possible"
                return Opinion("contradiction", "replace" if outdates else None, mismatch.reason)
        return None

    def _confirms(self, old: Statement, new: Statement, mismatch: Mismatch) -> bool:
        if mismatch.strength == "certain" or self._inference is None:
            return mismatch.strength != "possible"
        both_ways = (
            self._inference.contradiction(a.text, b.text) for a, b in ((old, new), (new, old))
        )
        if mismatch.strength == "likely":
            return any(chance >= MIN_PROBABILITY for chance in both_ways)
        return all(chance >= HIGH_PROBABILITY for chance in both_ways)

    def _duplicate(self, pair: Pair, old: Text, new: Text) -> Opinion | None:
        closeness = _closeness(pair)
        if pair.kind == "contradiction" or closeness < CLOSE:
            return None
        if differ_in_specifics(old, new) or _name_different_dates(pair):
            return None
        if self._inference is None:
            is_same = closeness >= DUPLICATE or [s.content for s in old] == [s.content for s in new]
            return Opinion("duplicate", None, "They are very close.") if is_same else None
        texts = pair.older.text, pair.newer.text
        both_ways = [self._inference.entailment(a, b) for a, b in (texts, texts[::-1])]
        # The model often takes two members of a list, such as "tests" and "linter", for synonyms.
        is_list = len(old) == len(new) == 1 and alignment.are_list_items(old[0], new[0])
        if min(both_ways) >= (LIST_PROBABILITY if is_list else MIN_PROBABILITY):
            return Opinion("duplicate", "merge", "Each follows from the other.")
        if max(both_ways) >= HIGH_PROBABILITY and closeness >= DUPLICATE:
            return Opinion("duplicate", None, "One follows from the other, which says more.")
        return None


def _restatement(pair: Pair) -> Opinion | None:
    if _name_different_dates(pair):
        return None
    if not spelled_alike(pair.older.text, pair.newer.text):
        return Opinion("duplicate", None, "They differ in capitals or signs, which may matter.")
    return Opinion("duplicate", "merge", "They say the same in the same words.", is_sure=True)


def _are_two_occasions(pair: Pair, old: Text, new: Text) -> bool:
    """True if both tell of something that can recur, like "I had a migraine", at other times."""
    if not all(len(text) == 1 and is_event(text[0]) for text in (old, new)):
        return False
    if new[0].is_negative != old[0].is_negative or alignment.announces_change(old[0], new[0]):
        return False
    days_apart = (local_day(pair.newer.at) - local_day(pair.older.at)).days
    is_dated = any(periods(said.text, local_day(said.at)) for said in (pair.older, pair.newer))
    return not is_dated and days_apart > MAX_RETELLING_DAYS and old[0].has({"a", "an"})


def _may_be_unrelated(pair: Pair) -> bool:
    """True if the authors differ, or the newer text names a date before the older thought."""
    older, newer = pair.older, pair.newer
    named = periods(newer.text, local_day(newer.at))
    is_earlier = any(period.last < local_day(older.at) for period in named)
    return is_earlier or bool(older.author and newer.author and older.author != newer.author)


def _name_different_dates(pair: Pair) -> bool:
    """True if the texts refer to different dates, like "I ran yesterday" said on two days."""
    older, newer = (
        [(period.first, period.last) for period in periods(said.text, local_day(said.at))]
        for said in (pair.older, pair.newer)
    )
    return bool(older and newer) and older != newer


def _mismatches(
    pair: Pair, old: Text, new: Text, whole: bool
) -> Iterator[tuple[Statement, Statement, Mismatch]]:
    closeness = _closeness(pair)
    for was, now in [(old[0], new[0])] if whole else _closest_sentences(old, new):
        if max(len(was.words), len(now.words)) > MAX_SENTENCE_WORDS:
            continue
        mismatch = alignment.mismatch(was, now) if whole or _share_enough(was, now) else None
        if mismatch := mismatch or (None if whole else alignment.count_mismatch(was, now)):
            yield was, now, mismatch
        elif whole and _differ_in_meaning(was, now, closeness):
            reason = "They are about one thing, and seem not both to hold."
            yield was, now, Mismatch(reason, "possible")


def _share_enough(old: Statement, new: Statement) -> bool:
    """True if two sentences, taken from longer texts, share enough words to be compared."""
    shared = len(old.content & new.content)
    if all(any(word.is_value for word in each.words) for each in (old, new)):
        return shared >= MIN_SHARED * min(len(old.content), len(new.content))
    return shared >= MIN_SHARED * len(old.content | new.content)


def _differ_in_meaning(old: Statement, new: Statement, closeness: float) -> bool:
    """True if the sentences are close in meaning but too differently worded to be aligned."""
    needed = NEAR if alignment.same_subject(old, new) else CLOSE
    return (
        closeness >= needed
        and trigram_similarity(old.text, new.text) < MAX_WORDING_OVERLAP
        and alignment.may_conflict_in_meaning(old, new)
    )


def _closest_sentences(old: Text, new: Text) -> list[tuple[Statement, Statement]]:
    """The sentence pairs with the most words in common, except sentences that both texts have."""
    kept = {each.content for each in old} & {each.content for each in new}
    shares = [
        (shared / len(was.content | now.content), was, now)
        for was in old
        for now in new
        if (shared := len(was.content & now.content)) >= 2
        and (was.content not in kept or was.is_negative != now.is_negative)
    ]
    shares.sort(key=lambda share: -share[0])
    return [(was, now) for _, was, now in shares[:MAX_SENTENCE_PAIRS]]


def _closeness(pair: Pair) -> float:
    if pair.closeness is None:
        return trigram_similarity(pair.older.text, pair.newer.text)
    return pair.closeness


def trigram_similarity(first: str, second: str) -> float:
    """The Jaccard similarity of the two texts' trigrams, as in PostgreSQL's pg_trgm."""
    ours, theirs = (
        {f"  {word} "[n : n + 3] for word in text.lower().split() for n in range(len(word) + 1)}
        for text in (first, second)
    )
    return len(ours & theirs) / max(1, len(ours | theirs))
