"""Estimates how a new statement relates to the known ones: the same, an update, or its end.

Cosines and shared terms only find the candidates. A learned model then weighs each pair.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from thoughtline.conversations import cues
from thoughtline.conversations.features import Label
from thoughtline.conversations.scoring import Scored
from thoughtline.conversations.selection import Selected
from thoughtline.conversations.weights import Weights
from thoughtline.text.english import ENDED, STOP_WORDS
from thoughtline.text.terms import terms

BY_VECTOR, BY_TERMS, BY_EXCHANGE = 8, 5, 4
"""How many candidates each way of searching contributes."""

WITH_CONTEXT = 0.2
"""From this standing on, a statement is known with the words around it."""

_UNIT = re.compile(r"(?<=\d) ?(?:%|[^\W\d_]+)|[$£€](?=\d)|(?<=\d):(?=\d\d)")
_NAME = re.compile(r"(?<!^)(?<![.!?] )\b[A-Z][\w.+#-]*\w|`[^`]+`")
_NUMBER = re.compile(
    r"\d+(?:[.,:]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|twelve"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:no|not|never|without|off|stopp?(?:ed)?|dont|cant)\b|n't", re.IGNORECASE
)
_NOT_SUBJECT = {*terms("longer anymore never stopped still")}
_KINDS = ("rule", "preference"), ("task",), ("lesson",)
_OWN = [Label.LASTING, Label.STANDING, Label.CHANGE, Label.RULE, Label.FACT, Label.LESSON]
_OWN += [Label.OPEN, Label.DONE]


class Relation(IntEnum):
    """The columns of a pair's scores."""

    SAME = 0
    UPDATES = 1
    FINISHES = 2


@dataclass(frozen=True, slots=True)
class Known:
    text: str
    terms: frozenset[str]
    kind: str
    standing: float
    vector: np.ndarray
    """Centred, or zeros."""
    context: frozenset[str] = frozenset()
    """The terms of the turns that it came from, if it is one of the brief's."""
    exchange: object = None
    """What tells its exchange from others, if it was said in the conversation at hand."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A user's message and the reply, which often name what a statement only points at."""

    id: object
    terms: frozenset[str]
    vector: np.ndarray
    change: float


def exchange_of(conversation: Sequence[Scored], selected: Selected, id: object = None) -> Exchange:
    """`id` tells this conversation from others."""
    start = selected.message - (not conversation[selected.message].message.is_user)
    both = conversation[max(start, 0) : start + 2]
    weight = [each.scores[:, [Label.LASTING, Label.HINT, Label.DONE]].max(axis=1) for each in both]
    said = (
        term
        for each, own in zip(both, weight, strict=True)
        for segment, chance in zip(each.message.segments, own, strict=True)
        if chance > 0.05 or len(own) <= 4
        for term in terms(segment.text)
    )
    vector = np.concatenate(weight) @ np.concatenate([each.vectors for each in both])
    changes = np.concatenate([each.scores[:, Label.CHANGE] for each in both])
    change = float((changes * np.concatenate(weight)).max())
    return Exchange((id, start), frozenset(said), vector / (np.linalg.norm(vector) or 1), change)


def known_from(selected: Selected, exchange: Exchange) -> Known:
    standing, said = float(selected.scores[Label.STANDING]), frozenset(terms(selected.text))
    context = exchange.terms if standing >= WITH_CONTEXT else frozenset()
    return Known(
        selected.text, said, selected.kind, standing, selected.vector, context, exchange.id
    )


class Pool:
    """The statements that a new one is compared with, oldest first."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.known: list[Known] = []
        self._vectors = np.zeros((0, len(weights.centre)), np.float32)
        self._postings: dict[str, list[int]] = defaultdict(list)
        self._in_context: dict[str, list[int]] = defaultdict(list)

    def add(self, new: Sequence[Known]) -> None:
        for number, each in enumerate(new, len(self.known)):
            for term in each.terms:
                self._postings[term].append(number)
            for term in each.context:
                self._in_context[term].append(number)
        self.known += new
        self._vectors = np.vstack([self._vectors, *(each.vector for each in new)])

    def pairs(self, new: Selected, exchange: Exchange) -> tuple[list[int], np.ndarray]:
        """The numbers of the nearest known statements, and the model's inputs for each."""
        own = frozenset(terms(new.text))
        ways = [
            (self._vectors @ new.vector, BY_VECTOR),
            (self._vectors @ exchange.vector, BY_EXCHANGE),
            (self._matches(own, self._postings), BY_TERMS),
            (self._matches(exchange.terms, self._postings), BY_EXCHANGE),
            (self._matches(exchange.terms, self._in_context), BY_EXCHANGE),
        ]
        orders = [np.argsort(-scores, kind="stable") for scores, _ in ways]
        numbers = sorted(
            {
                number
                for (scores, count), order in zip(ways, orders, strict=True)
                for number in order[:count].tolist()
                if scores[number] > 0
            }
        )
        if not numbers:
            return [], np.zeros((0, 0))
        columns = []
        for (scores, _), order in zip(ways, orders, strict=True):
            found = scores[numbers]
            ranks = (scores > found[:, None]).sum(axis=1)
            columns += [found, found - scores[order[0]], found - scores.mean(), np.log1p(ranks)]
        rest = [self._compare(new, own, exchange, number) for number in numbers]
        return numbers, np.hstack([np.array(columns).T, rest]).astype(np.float32)

    def _weights_of(self, said: Sequence[str]) -> np.ndarray:
        """Terms count by how rare they are, both in the language and among these statements."""
        counts = np.array([len(self._postings.get(term, ())) for term in said])
        return np.asarray(self._weights.specificity(said) / np.sqrt(1 + counts / 3))

    def _matches(self, said: frozenset[str], postings: dict[str, list[int]]) -> np.ndarray:
        scores, listed = np.zeros(len(self.known)), sorted(said & postings.keys())
        for term, weight in zip(listed, self._weights.specificity(listed), strict=True):
            scores[postings[term]] += weight * weight / np.sqrt(1 + len(postings[term]) / 3)
        return np.log1p(scores)

    def _compare(
        self, new: Selected, own: frozenset[str], exchange: Exchange, number: int
    ) -> list[float]:
        old = self.known[number]
        listed = sorted(own | old.terms)
        weight = dict(zip(listed, self._weights_of(listed).tolist(), strict=True))

        def share(part: frozenset[str], whole: frozenset[str]) -> float:
            return sum(weight[t] for t in part & whole) / (sum(weight[t] for t in whole) or 1)

        names, numbers = ([_found(p, each.text) for each in (old, new)] for p in (_NAME, _NUMBER))
        negations = [bool(_NEGATION.search(each.text)) for each in (old, new)]
        is_same_exchange = old.exchange == exchange.id
        return [
            share(own, old.terms),
            share(old.terms, own),
            share(exchange.terms, old.terms),
            max((weight[term] for term in own & old.terms), default=0),
            max((weight[term] for term in own - old.terms), default=0),
            max((weight[term] for term in old.terms - exchange.terms), default=0),
            *(bool(each) for a, b in (names, numbers) for each in (a & b, a - b, b - a)),
            bool(numbers[0] - numbers[1] and numbers[1] - numbers[0]),
            bool((names[0] | numbers[0]) & (exchange.terms - own)),
            bool(_units(old.text) & _units(new.text)),
            bool(old.context),
            share(old.context, own),
            *negations,
            negations[0] != negations[1],
            *(bool(cues.CHANGE.search(each.text)) for each in (old, new)),
            *new.scores[_OWN],
            new.scores[Label.CHANGE] * (not is_same_exchange),
            exchange.change * (not is_same_exchange),
            *(old.kind in kinds for kinds in _KINDS),
            *((old.kind in kinds) == (new.kind in kinds) for kinds in _KINDS),
            new.scores[Label.DONE] * (old.kind == "task"),
            old.standing,
            is_same_exchange,
            len(self.known) - number <= 4,
            np.log(len(own) + 1),
            np.log(len(old.terms) + 1),
        ]


def adds_a_value(old: str, new: str) -> bool:
    """True if `new` has a name or a number that `old` lacks."""
    return bool((_found(_NAME, new) | _found(_NUMBER, new)) - _terms(old) - _found(_NUMBER, old))


def has_a_name(text: str) -> bool:
    return bool(_found(_NAME, text))


def shared(old: str, new: str) -> float:
    """The share of the shorter text's terms that both have."""
    first, second = _terms(old), _terms(new)
    return len(first & second) / max(1, min(len(first), len(second)))


def renumbers(old: str, new: str) -> bool:
    """True if each has a number of its own, and they count the same thing."""
    first, second = _found(_NUMBER, old), _found(_NUMBER, new)
    is_alike = _units(old) & _units(new) or shared(old, new) >= 0.5
    return bool(first - second and second - first and is_alike)


def _units(text: str) -> set[str]:
    """What its numbers count or measure, such as "hz" or "$"."""
    return {each.strip().lower().removesuffix("s") for each in _UNIT.findall(text)} - STOP_WORDS


@lru_cache(maxsize=2048)
def _found(pattern: re.Pattern[str], text: str) -> frozenset[str]:
    return frozenset(term for each in pattern.findall(text) for term in terms(each)[:1])


@lru_cache(maxsize=1024)
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def says_no_more(old: str, new: str) -> bool:
    """True if `old` has each of the two or more terms of `new`, and both or neither is negated."""
    said = _terms(new) - _NOT_SUBJECT
    is_negated = bool(_NEGATION.search(old)) != bool(_NEGATION.search(new))
    return len(said) > 1 and said <= _terms(old) and not is_negated


def contradicts(old: str, new: str) -> bool:
    """True if the two say the same, but one of them is negated."""
    said = [_terms(each) - _NOT_SUBJECT for each in (old, new)]
    is_negated = bool(_NEGATION.search(old)) != bool(_NEGATION.search(new))
    return said[0] == said[1] and is_negated


def ends(old: str, new: str) -> bool:
    """True if `new` says all that `old` does, and names a word of it as the one left behind."""
    ended = {term for word in ENDED.findall(new) for term in terms(word)}
    is_plain = not (ENDED.search(old) or _NEGATION.search(old) or _NEGATION.search(new))
    is_plain = is_plain and not new.endswith("?")
    return is_plain and not ended.isdisjoint(_terms(old)) and _terms(old) <= _terms(new)
