"""Aligns two statements word by word, to find out whether they may contradict each other.

The inference (NLI) model cannot decide this alone: it takes "likes pizza" and "likes sushi" for a
contradiction. These rules select the pairs that give one thing two different values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, product
from typing import Literal

from thoughtline.consolidation import english as en
from thoughtline.consolidation.cardinality import (
    are_separate,
    cardinality,
    is_event,
    is_interruption,
    says_what_one_is,
)
from thoughtline.consolidation.rules import exchanges
from thoughtline.consolidation.sentences import (
    Statement,
    Words,
    content_of,
    is_past,
    quoted,
    statement,
)

MAX_SLOT_WORDS = 8
"""A difference of more words than this is a different statement, not a changed value."""
MIN_SHARED_AROUND_COUNT, COUNT_WINDOW = 2, 10
MIN_WORD_CLOSENESS, MIN_PHRASE_CLOSENESS = 0.68, 0.75
"""Two preferences or tools must be this similar in meaning to count as alternatives."""


@dataclass(frozen=True, slots=True)
class Mismatch:
    reason: str
    strength: Literal["certain", "likely", "possible"]
    """How sure the rule is. The NLI model must confirm "likely", and "possible" strongly."""
    outdates: bool = True
    """True if the newer statement looks like an update, rather than a differing opinion."""
    min_closeness: float = 0.0


@dataclass(frozen=True, slots=True)
class _Slot:
    """A span in which two statements differ, with the old statement's words around it."""

    old: Words
    new: Words
    before: Words
    after: Words

    @property
    def holds_values(self) -> bool:
        return all(any(word.is_value for word in side) for side in (self.old, self.new))

    @property
    def is_amount(self) -> bool:
        """True if only numbers differ, and they count what follows: "two cats", "three cats"."""
        are_numbers = all(word.text[0].isdigit() for word in (*self.old, *self.new))
        return are_numbers and bool(content_of(self.after[:1]))

    @property
    def keeps_names(self) -> bool:
        """True unless a name differs too, as in "Ada 30" and "Ben 40": two people's amounts."""
        return not any(w.is_name and not w.is_value for w in (self.old[0], self.new[0]))

    def __str__(self) -> str:
        return f"{quoted(self.old)} against {quoted(self.new)}"


def mismatch(old: Statement, new: Statement) -> Mismatch | None:
    if old.is_question or new.is_question or not old.content or not new.content:
        return None
    if are_separate(old, new) or is_interruption(new):
        return None
    if old.is_conditional or new.is_conditional:
        return _same_condition(old, new)
    if found := _swapped_roles(old, new) or _further_change(old, new):
        return found
    if old.is_negative != new.is_negative:
        return _negation(old, new)
    if old.content == new.content and _is_list(old):
        return None
    if announces_change(old, new):
        return _announced_change(old, new)
    # Two negative statements can both be true, unless they differ in a number or a date.
    slots = _slots(old, new)
    if old.is_negative and not all(slot.holds_values for slot in slots):
        return None
    # "I am into chess" and "I am good at sums" differ in what they say, not in one value.
    spans_phrase = any(w.text in en.PREPOSITIONS for slot in slots for w in (*slot.old, *slot.new))
    if spans_phrase and cardinality(old) == cardinality(new) == "many":
        return None
    return _substitution(old, slots)


def may_conflict_in_meaning(old: Statement, new: Statement) -> bool:
    """True if two differently worded statements could describe one thing's present state."""
    return not (
        any(each.is_question or each.is_conditional for each in (old, new))
        or (old.is_negative and new.is_negative)
        or _subjects_differ(old, new)
        or are_separate(old, new)
        or is_interruption(new)
        or are_list_items(old, new)
        or is_event(old)
        or (is_event(new) and not announces_change(old, new))
    )


def same_subject(old: Statement, new: Statement) -> bool:
    named = [_subject(each) for each in (old, new)]
    return bool(named[0]) and named[0] == named[1]


def announces_change(old: Statement, new: Statement) -> bool:
    signs = {w.stem for w in new.words if w.stem in en.SIGNS_OF_CHANGE and not w.is_name}
    finite = {w.stem for w in new.words if w.stem not in en.CHANGES or is_past(w)}
    return bool(signs & finite - {word.stem for word in old.words})


def count_mismatch(old: Statement, new: Statement) -> Mismatch | None:
    """Find two counts of the same unit, in similar words, in first-person statements."""
    if (
        not all(each.has({"i", "we"}) for each in (old, new))
        or is_event(old)
        or are_separate(old, new)
    ):
        return None
    for (was, before), (now, after) in product(_counts(old), _counts(new)):
        is_other = was[0].stem not in new.content and now[0].stem not in old.content
        is_alike = was[1].stem == now[1].stem and len(before & after) >= MIN_SHARED_AROUND_COUNT
        if is_other and is_alike:
            return Mismatch(f"{quoted(was)} against {quoted(now)}.", "certain")
    return None


def _same_condition(old: Statement, new: Statement) -> Mismatch | None:
    """Find a mismatch under a shared condition: "If it fails, retry" and "…, do not retry"."""
    (case, was), (other, now) = (_split_at_pause(each) for each in (old, new))
    if case != other or not was.words or not now.words or was.is_conditional or now.is_conditional:
        return None
    found = mismatch(was, now)
    return found and Mismatch(found.reason, "likely")


def _split_at_pause(sentence: Statement) -> tuple[list[str], Statement]:
    words = sentence.words
    cut = next((n for n, word in enumerate(words) if word.after_pause), len(words))
    return content_of(words[:cut]), statement(" ".join(word.written for word in words[cut:]))


def _counts(sentence: Statement) -> Iterator[tuple[Words, set[str]]]:
    """Each number with its unit, and the content words nearby (except words for time)."""
    for n, pair in enumerate(pairwise(sentence.words)):
        if pair[0].text[0].isdigit() and pair[1].is_content:
            nearby = content_of(sentence.words[max(0, n - COUNT_WINDOW) : n + COUNT_WINDOW])
            yield pair, {*nearby} - en.TIME_WORDS - {pair[1].stem}


def _swapped_roles(old: Statement, new: Statement) -> Mismatch | None:
    """Detect pairs like "The gateway calls the service" and "The service calls the gateway"."""
    was, now = ([w.stem for w in each.words if w.text not in en.ARTICLES] for each in (old, new))
    if was == now or sorted(was) != sorted(now):
        return None
    start = next(n for n, (a, b) in enumerate(zip(was, now, strict=True)) if a != b)
    stop = max(n for n, (a, b) in enumerate(zip(was, now, strict=True)) if a != b) + 1
    was, now = was[start:stop], now[start:stop]
    for first in range(1, min(len(was) - 1, MAX_SLOT_WORDS)):
        for last in range(first + 1, len(was)):
            between = was[first:last]
            if now == was[last:] + between + was[:first]:
                is_mutual = {*between} <= {"and", "or", *en.COPULAS}
                reason = "Two parts have swapped roles."
                return None if is_mutual else Mismatch(reason, "certain", outdates=False)
    return None


def _negation(old: Statement, new: Statement) -> Mismatch | None:
    denial, claim = (old, new) if old.is_negative else (new, old)
    reason = "One denies what the other says."
    markers = en.SIGNS_OF_CHANGE | {"1"}  # "no one"
    for clause in _clauses(denial.words):
        denied = {*content_of(clause)} - (markers - claim.content)
        if denied and denied <= claim.content and any(w.text in en.NEGATIONS for w in clause):
            is_major_part = not _subjects_differ(old, new) and 3 * len(denied) >= len(claim.content)
            if denied == claim.content or is_major_part:
                return Mismatch(reason, "likely")
    shared = len(old.content & new.content) / min(len(old.content), len(new.content))
    if shared < 0.5 or _subjects_differ(old, new) or _specifics_differ(old, new):
        return None
    if same_subject(old, new) and _have_other_objects(old, new) and cardinality(claim) == "many":
        return None
    return Mismatch(reason, "possible")


def _announced_change(old: Statement, new: Statement) -> Mismatch | None:
    if _subjects_differ(old, new) or is_event(old) or _is_result_of(old, new):
        return None
    rest = old.content - en.EXCLUSIVE - en.CHOICES
    reason = "The newer one announces a change."
    if rest and rest <= new.content:  # The new statement names the old value.
        return Mismatch(reason, "certain" if new.has({"from", "instead", "with"}) else "likely")
    # "I no longer like olives" and "I now like ramen" leave "I like sushi" as it is.
    is_exchange = any(word.stem in en.CHANGES or word.text == "instead" for word in new.words)
    if not is_exchange and _have_other_objects(old, new) and _is_list_item(old):
        return None
    # Same subject, and the new statement repeats part of the old one, or omits at most one word.
    values = {word.stem for word in old.words[old.verb or 0 :] if word.is_value or word.is_name}
    if same_subject(old, new) and (len(rest - values - new.content) <= 1 or rest & new.content):
        return Mismatch(reason, "likely")
    # "The branch is master" and "We renamed the branch to main".
    thing = {*content_of(old.subject)}
    if thing and thing <= new.content and new.has({"to"}) and len(rest - thing - values) <= 1:
        return Mismatch(reason, "likely")
    return None


def _is_result_of(state: Statement, change: Statement) -> bool:
    """True for "We use pnpm" and "We switched from npm to pnpm", which agree."""
    return any(
        state.content.issuperset(content_of(after)) and state.content.isdisjoint(content_of(before))
        for _, before, after, _ in exchanges(change.words)
        if content_of(after)
    )


def _further_change(old: Statement, new: Statement) -> Mismatch | None:
    """After "We switched from npm to pnpm", detect a move away from pnpm or back to npm."""
    texts = [word.text for word in old.words]
    is_change = any(word.stem in en.CHANGES and is_past(word) for word in old.words)
    if not (is_change and "from" in texts and "to" in texts[texts.index("from") :]):
        return None
    start = texts.index("from")
    middle = texts.index("to", start)
    thing = {*content_of(old.words[:start])} - en.CHANGES
    former = {*content_of(old.words[start:middle])}
    present = {*content_of(old.words[middle + 1 : middle + 2])}
    if not (former and present and thing <= new.content) or old.is_negative:
        return None
    rest = new.content - thing - en.EXCLUSIVE - en.SIGNS_OF_CHANGE - {"back"}
    is_left = any(a.stem == "from" and b.stem in present for a, b in pairwise(new.words))
    if is_left or rest == (present if new.is_negative else former):
        return Mismatch("The newer one tells of a further change.", "certain")
    return None


def _substitution(old: Statement, slots: list[_Slot]) -> Mismatch | None:
    """Detect the same sentence with a different value in one of its slots."""
    if not slots or any(max(len(s.old), len(s.new)) > MAX_SLOT_WORDS for s in slots):
        return None
    slot = slots[0]
    reason = f"{', and '.join(map(str, slots))}."
    if not slot.before and not content_of(slot.after):
        return None
    if _is_in_subject(old, slot):
        is_all = len(slots) == 1 and not slot.before and len(slot.old) <= 2
        is_handed_over = is_all and _are_names(slot) and _is_role_for_one(slot.after)
        return Mismatch(reason, "possible") if is_handed_over else None
    if not all(content_of(side) for s in slots for side in (s.old, s.new)):
        return None
    if len(slots) > 1:
        is_report = is_event(old) or (any(map(is_past, old.words)) and not old.has(en.COPULAS))
        are_values = all(each.holds_values for each in slots) and not is_report
        return Mismatch(reason, "likely") if are_values else None
    if is_event(old) and (slot.holds_values or not _names_attribute(slot)):
        return None
    predicate = [word for word in slot.before[old.verb or 0 :] if word.is_content]
    if len(slot.before) == old.verb:
        # Another verb can deny the first ("love" and "hate"), but only of the same object.
        is_verb_alone = len(content_of(slot.old)) == len(content_of(slot.new)) == 1
        is_rival = is_verb_alone or (content_of(slot.after) and not _is_list_item(old))
        return Mismatch(reason, "likely", outdates=False) if is_rival else None
    allowed = cardinality(old, old.words.index(slot.old[0], len(slot.before)))
    if slot.holds_values:
        is_additive = old.verb is not None and old.words[old.verb].stem in en.ADDITIVE
        if allowed == "many" and not (slot.is_amount if is_additive else slot.keeps_names):
            return None
        return Mismatch(reason, "certain" if len(slot.old) == len(slot.new) else "likely")
    if allowed == "many":
        return None
    # "30 seconds in staging" and "30 seconds in production" give one value to two things.
    if any(word.is_value for word in predicate) and slot.before[-1].text in en.PREPOSITIONS:
        return None
    # "Redis for caching" and "Redis for queues" give one thing two uses.
    if len(predicate) > 1 and slot.before[-1].text == "for":
        return None
    # "dark mode" and "light mode" name their kind. Otherwise only closeness can show it.
    is_open = allowed == "one of each kind" and not content_of(slot.after)
    is_phrase = max(len(slot.old), len(slot.new)) > 1
    closeness = MIN_PHRASE_CLOSENESS if is_phrase else MIN_WORD_CLOSENESS
    return Mismatch(reason, "likely", outdates=False, min_closeness=closeness if is_open else 0.0)


def _names_attribute(slot: _Slot) -> bool:
    """True if the slot follows words like "the city of", which allow only one value."""
    texts = [word.text for word in slot.before[-3:]]
    return texts[:1] == ["the"] and texts[-1] == "of"


def _is_list_item(sentence: Statement) -> bool:
    has_value = any(word.is_value for word in sentence.words)
    return not (has_value or says_what_one_is(sentence)) and cardinality(sentence) == "many"


def are_list_items(old: Statement, new: Statement) -> bool:
    """True if both can hold as items of one list, such as two likes, possessions or skills."""
    both = (old, new)
    if sum(map(says_what_one_is, both)) == 1 and not (old.content | new.content) & en.TASTES:
        return False
    are_open = all("prefer" in each.content or cardinality(each) != "one" for each in both)
    return are_open and _have_other_objects(old, new)


def _have_other_objects(old: Statement, new: Statement) -> bool:
    """True if each statement has a word after its verb that the other lacks."""
    return all(
        {*content_of(this.words[(this.verb or 0) + 1 :])}
        - that.content
        - en.SIGNS_OF_CHANGE
        - en.VERBS
        for this, that in ((old, new), (new, old))
    )


def _is_role_for_one(predicate: Words) -> bool:
    """True for a role that one person holds ("is the team lead"), unlike "is my friend"."""
    opening = " ".join(word.text for word in predicate[:2])
    return opening in en.ROLE_OPENINGS and predicate[-1].stem not in en.SHARED_ROLES


def _slots(old: Statement, new: Statement) -> list[_Slot]:
    """The differing spans. Spans separated only by names, "of" or "and" are joined."""
    was, now = ([w for w in each.words if w.text not in en.ARTICLES] for each in (old, new))
    matcher = SequenceMatcher(None, [w.stem for w in was], [w.stem for w in now], autojunk=False)
    spans: list[list[int]] = []
    for tag, start, stop, new_start, new_stop in matcher.get_opcodes():
        if tag == "equal":
            continue
        between = was[spans[-1][1] : start] if spans else []
        if spans and all(w.is_name or w.text in ("of", "and") for w in between):
            spans[-1][1::2] = stop, new_stop
        else:
            spans.append([start, stop, new_start, new_stop])
    places = [n for n, word in enumerate(old.words) if word.text not in en.ARTICLES]
    places.append(len(old.words))
    slots = [
        _Slot(
            was[start:stop],
            now[new_start:new_stop],
            old.words[: places[start - 1] + 1 if start else 0],
            old.words[places[stop - 1] + 1 if stop else 0 :],
        )
        for start, stop, new_start, new_stop in spans
    ]
    return [slot for slot in slots if content_of(slot.old) or content_of(slot.new)]


def _is_in_subject(old: Statement, slot: _Slot) -> bool:
    if old.verb is None:
        is_labelled = any(word.after_pause for word in slot.old[:1])  # "Editor: Vim"
        is_amount = slot.holds_values and len(slot.before) == len(slot.after) == 1
        return len(slot.before) <= len(slot.after) and not (is_labelled or is_amount)
    # In "the firm that made X is Y", the subject has a verb of its own.
    is_relative = any(word.text in ("that", "which", "who", "where") for word in slot.before[1:3])
    if is_relative and any(word.text in en.COPULAS for word in slot.after):
        return True
    return len(slot.before) < old.verb or not slot.before


def _are_names(slot: _Slot) -> bool:
    return all(word.written[0].isupper() and not word.is_value for word in (*slot.old, *slot.new))


def _subject(sentence: Statement) -> set[str]:
    persons = {"my": "i", "our": "we"}
    return {
        persons.get(word.text, word.stem)
        for word in sentence.subject
        if word.is_content or word.text in (*en.SUBJECTS, *persons)
    } - en.SIGNS_OF_CHANGE


def _subjects_differ(old: Statement, new: Statement) -> bool:
    """True if each statement's subject has a word that the other statement lacks."""
    return all(
        {*content_of(this.subject)} - that.content - en.SIGNS_OF_CHANGE
        for this, that in ((old, new), (new, old))
    )


def _specifics_differ(old: Statement, new: Statement) -> bool:
    return all(
        any((w.is_name or w.is_value) and w.stem not in that.content for w in this.words)
        for this, that in ((old, new), (new, old))
    )


def _is_list(sentence: Statement) -> bool:
    return sentence.has({"and", "or"}) and sum(word.is_value for word in sentence.words) < 2


def _clauses(words: Words) -> list[Words]:
    """The whole sentence, followed by each of its parts between punctuation."""
    cuts = [0, *(n for n, word in enumerate(words) if word.after_pause), len(words)]
    return [words, *(words[a:b] for a, b in pairwise(cuts) if len(cuts) > 2)]
