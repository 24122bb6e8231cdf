"""Tells when two texts say the same in the same words, and when they cannot be saying the same."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from thoughtline.consolidation import english as en
from thoughtline.consolidation.statements import Statement, Word

_OPENS_A_PHRASE = en.PREPOSITIONS | {"every", "each", "if", "when", "unless"}
# Code in backticks, indentation, and punctuation that stands by itself.
_LITERAL = re.compile(r"`[^`]*`|(?<=\n)[ \t]+|(?<!\S)[^\w\s–—-]+(?!\S)")
_CASED = re.compile(r"\b\w+[A-Z]\w*")


def restates(old: Sequence[Statement], new: Sequence[Statement]) -> bool:
    """They differ only in case, punctuation and articles, or in where a leading phrase stands."""
    return len(old) == len(new) and all(
        _said(a.words) == _said(b.words) or _moved(a, b) or _moved(b, a)
        for a, b in zip(old, new, strict=True)
    )


def spelled_alike(old: str, new: str) -> bool:
    """In code and in units, case and punctuation are the meaning."""
    if _LITERAL.findall(old) != _LITERAL.findall(new):
        return False
    is_careless = any(text.islower() or text.isupper() for text in (old, new))
    return is_careless or sorted(_CASED.findall(old)) == sorted(_CASED.findall(new))


def differ_in_particulars(old: Sequence[Statement], new: Sequence[Statement]) -> bool:
    """Each has a value or a name that the other lacks, or only one of them denies or asks."""
    return (
        bool(particulars(old) - stems(new) and particulars(new) - stems(old))
        or any(s.asks for s in old) != any(s.asks for s in new)
        or any(s.is_negative for s in old) != any(s.is_negative for s in new)
    )


def particulars(text: Iterable[Statement]) -> set[str]:
    return {word.stem for each in text for word in each.words if word.is_value or word.is_name}


def stems(text: Iterable[Statement]) -> set[str]:
    return {stem for each in text for stem in each.content}


def _said(words: Sequence[Word]) -> list[str]:
    said: list[str] = []
    for word, after in zip_longest(words, words[1:]):
        if word.after_pause and said[-1:] in (["no"], ["not"]):
            said.append(",")  # "No, deploy" is not "no deploy".
        # "Is a lead" is not "is the lead", and "a few" is not "few".
        tells = (said and said[-1] in en.COPULAS) or (after and after.text in ("few", "little"))
        if word.is_content or word.text not in en.IDLE or (tells and word.text in en.ARTICLES):
            said.append(word.text)
    return said


def _moved(fronted: Statement, other: Statement) -> bool:
    """ "Every night, backups run" and "Backups run every night"."""
    words = fronted.words
    pauses = [place for place, word in enumerate(words) if word.after_pause]
    if len(pauses) != 1 or words[0].text not in _OPENS_A_PHRASE:
        return False
    phrase, clause = words[: pauses[0]], words[pauses[0] :]
    # At the end of a sentence with two clauses, the phrase would belong to the second alone.
    is_simple = not any(word.text in en.CLAUSE_WORDS for word in clause)
    return is_simple and _said(clause) + _said(phrase) == _said(other.words)
