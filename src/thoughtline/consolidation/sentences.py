"""Splits text into sentences and words, with just enough grammar to align two sentences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex

from thoughtline.consolidation import english as en
from thoughtline.text.english import IRREGULAR
from thoughtline.text.terms import UNSPACED, stem

_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{UNSPACED}]]+"
_TOKEN = regex.compile(
    rf"""
      (?P<word>
        (?:(?<![\w.])(?:--?|[.$/~+]+))? {_LETTERS}
        (?:(?:[-./@:'\\]+|(?<=\d),(?=\d)){_LETTERS})* (?:\+\+|[\#%/])?
      )
    | (?P<pause>[,;:—–，；、](?!\S)|[—，；、]|(?<=\s)-(?=\s\p{{L}}))
    | (?<=\S)[.!…]+(?!\S) | [。！"'`“”‘«»]              # Ignored punctuation.
    | (?P<sign>\S)
    """,
    regex.VERBOSE | regex.V1,
)
# A dot does not end a sentence after an initial or an abbreviation, such as "Dr." or "e.g.".
_SENTENCE_END = regex.compile(
    r"(?<!\b\p{Lu}\p{Ll}{0,2}\.|\.\p{L}\.)(?<=[.!?])\s+(?=\P{Ll})|(?<=[。！？])|\n\s*"
)
_SHORT_FORMS = {
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "never": "not ever",
    "twice": "2 times",
}
_ENDINGS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'s": "'s"}
_BEFORE_A_NOUN = en.DETERMINERS | en.PREPOSITIONS


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """Lower-cased, unless the word looks like code, where case can matter."""
    written: str
    stem: str
    is_content: bool
    is_name: bool
    is_value: bool
    """True for a number, a date, or an identifier with a digit."""
    after_pause: bool
    """True after a comma, semicolon, colon or dash."""


Words = Sequence[Word]


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    words: tuple[Word, ...]
    content: frozenset[str]
    """The stems of its content words."""
    verb: int | None
    """The index of the main verb in `words`, or None if none was recognized."""

    @property
    def subject(self) -> tuple[Word, ...]:
        return self.words[: self.verb or 0]

    @property
    def is_question(self) -> bool:
        return self.has({"?", "？"})

    @property
    def is_conditional(self) -> bool:
        return self.words[0].text in en.CONDITIONALS

    @property
    def is_negative(self) -> bool:
        return self.has(en.NEGATIONS)

    def has(self, texts: Iterable[str]) -> bool:
        return not {word.text for word in self.words}.isdisjoint(texts)


Text = Sequence[Statement]


@lru_cache(maxsize=1024)
def statements(text: str) -> tuple[Statement, ...]:
    """Parse each sentence of the text."""
    return tuple(each for each in map(statement, split(text)) if each.words)


def split(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text)]


def statement(text: str) -> Statement:
    words = tuple(_words(text.replace("’", "'")))
    return Statement(text, words, frozenset(content_of(words)), _main_verb(words))


def content_of(words: Iterable[Word]) -> list[str]:
    return [word.stem for word in words if word.is_content]


def quoted(words: Iterable[Word]) -> str:
    return f"“{' '.join(word.written for word in words)}”"


def is_past(word: Word) -> bool:
    is_regular = word.text.endswith("ed") and word.text not in en.PRESENT_IN_ED
    return is_regular or (word.text in IRREGULAR and not word.text.endswith("s"))


def _words(text: str) -> Iterator[Word]:
    first, paused, previous = True, False, ""
    tokens = [token for token in _TOKEN.findall(text) if any(token)]
    for place, (word, pause, sign) in enumerate(tokens):
        if pause:
            paused = True
            continue
        for written in _expand(word or sign):
            # "Plan A", "in May" and "the US" are names, though spelled like function words.
            is_name = not first and written[0].isupper() and written != "I"
            is_prose = written.replace("-", "").isalpha() and written[0] != "-"
            lower = written.lower() if is_prose else written
            lower = en.SYNONYMS.get(lower, en.NUMBERS.get(lower, lower))
            if lower == "'s" and previous in {*en.SUBJECTS, "there", "that"}:
                lower = "is"
            ends_clause = place + 1 == len(tokens) or not tokens[place + 1][0]
            may_be_value = lower == "a" or (lower in en.STATES and previous in en.COPULAS)
            is_stop = lower in en.FUNCTION_WORDS and not (may_be_value and ends_clause)
            root = stem(lower) if is_prose else lower.lower()
            is_date = root in en.WEEKDAYS or (root in en.MONTHS and is_name)
            is_value = is_date or any(map(str.isdigit, lower))
            yield Word(lower, written, root, is_name or not is_stop, is_name, is_value, paused)
            first, paused, previous = False, False, lower


def _expand(word: str) -> list[str]:
    if long := _SHORT_FORMS.get(word.lower()):
        return long.split()
    for ending, meaning in _ENDINGS.items():
        if word.lower().endswith(ending) and len(word) > len(ending):
            return [word[: -len(ending)], meaning]
    return [word]


def _main_verb(words: Words) -> int | None:
    if words and (words[0].text in en.OPENING_VERBS or words[0].text in ("not", "always")):
        return 0
    guess = None
    for place, word in enumerate(words):
        if guess is not None and (word.text in en.CLAUSE_WORDS or word.after_pause):
            break
        if word.text in en.AUXILIARIES and not word.is_name:
            return place
        if place and words[place - 1].text in en.SUBJECTS and not words[place - 1].is_name:
            return next((n for n in range(place, len(words)) if not _is_adverb(words[n])), place)
        if guess is None and place and _may_be_verb(words, place):
            guess = place
    if guess is None and words and (words[0].stem in en.VERBS or is_past(words[0])):
        return 0
    return guess


def _is_adverb(word: Word) -> bool:
    return word.text in en.ADVERBS


def _may_be_verb(words: Words, place: int) -> bool:
    word = words[place]
    if word.is_name or not word.is_content or words[place - 1].text in _BEFORE_A_NOUN:
        return False
    if word.stem in en.VERBS or is_past(word):
        return True
    previous, following = words[place - 1], words[place + 1 : place + 2]
    if previous.text.endswith("s") and not word.text.endswith("s"):  # "sessions expire after"
        return any(after.text in en.PREPOSITIONS for after in following)
    return (
        word.text.endswith("s")
        and not ((previous.is_value or previous.text.endswith("s")) and not following)
        and all(
            after.text in _BEFORE_A_NOUN or after.is_name or after.is_value for after in following
        )
    )
