"""Finds the subjects that several documents share, such as "dns", and the thoughts about each.

A subject is a noun on which some documents dwell, and which most others do not use.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from thoughtline.classification.outline import MIN_THOUGHTS, Document, Part, name_of
from thoughtline.taxonomy.labels import slug
from thoughtline.text.english import COMMON_WORDS, STOP_WORDS
from thoughtline.text.terms import stem

MAX_SUBJECTS = 60
MAX_PER_THOUGHT = 2
MIN_DOCUMENTS = 2
MIN_UNTITLED_DOCUMENTS = 3
"""How many documents must dwell on a subject that no title or heading names."""
MIN_MENTIONS, MIN_DENSITY = 2, 0.15
"""A document dwells on a word that this many of its thoughts use, and this share of them."""
MAX_SHARE, MAX_SHARE_OF_FEW, FEW = 0.3, 0.6, 15
"""A word on which more of the documents dwell, such as the project's name, gathers nothing."""
MIN_LIMIT = 4
MIN_OPENED, MIN_CLOSED = 0.2, 0.15
"""How often a noun follows an article or preposition, and how often it ends its phrase."""
MIN_PHRASE_SHARE = 0.7
"""A word that follows the same word this often is named by both, as in "load-balancer"."""
SHORT = 12
MAX_SAMPLED = 5000

_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|\]\([^()\s]*\)|https?://\S+|<[^<>\n]*>", re.DOTALL)
_WORD = re.compile(r"[^\W\d_][^\W_]{1,29}")
_TOKEN = re.compile(r"[^\W_]+|[^\w\s`*\[\]]")
_BEFORE_A_NOUN = frozenset(
    "a an the our your its their each every this of in on for with from".split()  # noqa: SIM905
)
_AFTER_A_NOUN = STOP_WORDS | {*".,;:)"}
_ABOUT_WRITING = """adr approach basics case change chapter decision detail doc document
    documentation explanation faq feature guide howto information introduction issue item md note
    option overview page problem procedure process project question readme reason record reference
    result runbook section solution step support system tutorial txt"""
_NO_SUBJECTS = {*map(stem, [*COMMON_WORDS, *_ABOUT_WRITING.split()])} | STOP_WORDS
_stem = lru_cache(maxsize=50_000)(stem)


class Subjects:
    """The words of some documents, counted by where they stand."""

    def __init__(self, documents: Sequence[Document], structure: set[str]) -> None:
        self._documents, self._structure = documents, structure
        self._words = {part.key: _stems(part.text) for each in documents for part in each.parts}
        self._titles = [self._title(each) for each in documents]
        self._dwelt_on = [self._frequent(each.parts) for each in documents]

    def discover(self) -> list[str]:
        """Name the shared subjects, the best first."""
        titled, about, users = Counter[str](), Counter[str](), Counter[str]()
        headed: set[str] = set()
        for document, title, frequent in zip(
            self._documents, self._titles, self._dwelt_on, strict=True
        ):
            used = title.union(*(self._words[part.key] for part in document.parts))
            headings = {term for part in document.parts for term in self._under(part)}
            titled.update(title)
            headed |= title | headings
            about.update({*title, *headings, *frequent})
            users.update(used)
        total = len(self._documents)
        most = max(MIN_LIMIT, MAX_SHARE * total, MAX_SHARE_OF_FEW * min(total, FEW))
        scores = {}
        for term, count in about.items():
            if (MIN_DOCUMENTS if term in headed else MIN_UNTITLED_DOCUMENTS) <= count <= most:
                idf = math.log(1 + total / users[term])
                scores[term] = (count + 2 * titled[term]) * count / users[term] ** 0.5 * idf
        names = _noun_names(self._documents, scores.keys())
        best = sorted(names, key=lambda term: (-scores[term], term))
        return self._shared([names[t] for t in best[: min(MAX_SUBJECTS, max(total, MIN_LIMIT))]])

    def _shared(self, names: list[str]) -> list[str]:
        """Drop the subjects that lose to others so often that they gather too little."""
        assigned = self.assign(names)
        given = [[n for part in each.parts for n in assigned[part.key]] for each in self._documents]
        thoughts = Counter(name for own in given for name in own)
        files = Counter(name for own in given for name in {*own})
        return [n for n in names if files[n] >= MIN_DOCUMENTS and thoughts[n] >= MIN_THOUGHTS]

    def assign(self, names: Sequence[str]) -> dict[int, list[str]]:
        """Map each thought's key to its subjects among `names`, the best first."""
        subjects = {_stem(name.rpartition("-")[2]): name for name in names}
        found = {}
        for document, title, frequent in zip(
            self._documents, self._titles, self._dwelt_on, strict=True
        ):
            shares = {term: share for term, share in frequent.items() if term in subjects}
            main = sorted(shares, key=lambda term: (-shares[term], term))[:1]
            # In a short document, one mention is enough for the thought that has it.
            counted = subjects.keys() if len(document.parts) <= SHORT else shares.keys()
            for part in document.parts:
                # A title or the most used subject covers the whole document.
                named, used = title | self._under(part), self._words[part.key]
                own = (named | (used & counted) | {*main}) & subjects.keys()
                ranked = sorted(own, key=lambda t: (t not in named, -shares.get(t, 0), t))
                found[part.key] = [subjects[term] for term in ranked[:MAX_PER_THOUGHT]]
        return found

    def _title(self, document: Document) -> frozenset[str]:
        """The words of the file's name, and of its top heading if it has only one."""
        tops = {heading for part in document.parts for heading in part.headings[:1]}
        title = tops.pop() if len(tops) == 1 else ""
        return _stems(f"{document.path.rpartition('/')[2]} {title}")

    def _under(self, part: Part) -> frozenset[str]:
        """The words that a thought shares with its headings, other than a template's."""
        own = (each for each in part.headings if name_of(each) not in self._structure)
        return _heading_stems(" ".join(own)) & self._words[part.key]

    def _frequent(self, parts: Sequence[Part]) -> dict[str, float]:
        """The words on which a document dwells, each with the share of its thoughts that use it."""
        counts = Counter(term for part in parts for term in self._words[part.key])
        least = max(MIN_MENTIONS, MIN_DENSITY * len(parts))
        return {term: count / len(parts) for term, count in counts.items() if count >= least}


def _stems(text: str) -> frozenset[str]:
    words = {*_WORD.findall(_NOT_PROSE.sub(" ", text).lower())}
    return frozenset(map(_stem, words)) - _NO_SUBJECTS


_heading_stems = lru_cache(maxsize=256)(_stems)


def _noun_names(documents: Iterable[Document], terms: Collection[str]) -> dict[str, str]:
    """Of these stems, those that the documents use as nouns, each with its usual spelling."""
    parts = [part for document in documents for part in document.parts]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    preceded: dict[str, Counter[str]] = defaultdict(Counter)
    opened, closed, named = Counter[str](), Counter[str](), Counter[str]()
    for part in parts[:: 1 + len(parts) // MAX_SAMPLED]:
        tokens = [".", *_TOKEN.findall(_NOT_PROSE.sub(" ", part.text)), "."]
        for before, word, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if (term := _stem(word.lower())) in terms:
                spellings[term][word] += 1
                preceded[term][before.lower()] += 1
                opened[term] += before.lower() in _BEFORE_A_NOUN
                closed[term] += after in _AFTER_A_NOUN or after.isdigit()
                named[term] += _is_name(before, word, after)
    names = {}
    for term, written in spellings.items():
        ((word, _),), ((before, times),) = written.most_common(1), preceded[term].most_common(1)
        count = written.total()
        is_noun = opened[term] >= MIN_OPENED * count and closed[term] >= MIN_CLOSED * count
        is_noun &= not word.endswith("ed")
        is_phrase = times >= max(MIN_UNTITLED_DOCUMENTS, MIN_PHRASE_SHARE * count)
        if is_phrase and before.isalpha() and before not in STOP_WORDS:
            names[term] = slug(f"{before} {word}")
        elif is_noun or 2 * named[term] >= count:
            names[term] = slug(word)
    openers = {_stem(name.partition("-")[0]) for name in names.values() if "-" in name}
    return {term: name for term, name in names.items() if name and term not in openers}


def _is_name(before: str, word: str, after: str) -> bool:
    """True for "DNS", "in Redis" and "Redis holds", but not for "Click the button"."""
    is_capitalised = word[0].isupper() and (before.isalpha() or after.endswith("s"))
    return is_capitalised or not word[1:].islower()
