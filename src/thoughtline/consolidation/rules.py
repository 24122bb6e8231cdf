"""The rules whose results are applied without a review: restatements and explicit replacements.

A match retires a thought automatically, so the rules are strict: the new statement must cover all
that the old one says, and a rule gives up at any word that it cannot account for.
"""

import re
from collections.abc import Iterator
from itertools import takewhile, zip_longest

from thoughtline.consolidation import english as en
from thoughtline.consolidation.cardinality import is_interruption
from thoughtline.consolidation.sentences import Statement, Text, Words, content_of, is_past, quoted

_OPENS_A_PHRASE = en.PREPOSITIONS | {"every", "each", "if", "when", "unless"}
# Code in backticks, indentation, and punctuation that stands by itself.
_LITERAL = re.compile(r"`[^`]*`|(?<=\n)[ \t]+|(?<!\S)[^\w\s–—-]+(?!\S)")
_CASED = re.compile(r"\b\w+[A-Z]\w*")


def restates(old: Text, new: Text) -> bool:
    """True if the texts differ only in case, punctuation, articles or a fronted phrase."""
    return len(old) == len(new) and all(
        _normalized(a.words) == _normalized(b.words) or _is_fronted(a, b) or _is_fronted(b, a)
        for a, b in zip(old, new, strict=True)
    )


def spelled_alike(old: str, new: str) -> bool:
    """False if the texts differ in case or punctuation where that matters, as in code and units."""
    if _LITERAL.findall(old) != _LITERAL.findall(new):
        return False
    is_careless = any(text.islower() or text.isupper() for text in (old, new))
    return is_careless or sorted(_CASED.findall(old)) == sorted(_CASED.findall(new))


def differ_in_specifics(old: Text, new: Text) -> bool:
    """True if each text has a value or name of its own, or only one is negative or a question."""
    return (
        bool(specifics(old) - stems(new) and specifics(new) - stems(old))
        or any(s.is_question for s in old) != any(s.is_question for s in new)
        or any(s.is_negative for s in old) != any(s.is_negative for s in new)
    )


def specifics(text: Text) -> set[str]:
    """The stems of the names, numbers and dates in a text."""
    return {word.stem for each in text for word in each.words if word.is_value or word.is_name}


def stems(text: Text) -> set[str]:
    return {stem for each in text for stem in each.content}


def _normalized(words: Words) -> list[str]:
    said: list[str] = []
    for word, after in zip_longest(words, words[1:]):
        if word.after_pause and said[-1:] in (["no"], ["not"]):
            said.append(",")  # "No, deploy" is not "no deploy".
        # "Is a lead" is not "is the lead", and "a few" is not "few".
        tells = (said and said[-1] in en.COPULAS) or (after and after.text in ("few", "little"))
        if word.is_content or word.text not in en.IGNORABLE or (tells and word.text in en.ARTICLES):
            said.append(word.text)
    return said


def _is_fronted(fronted: Statement, other: Statement) -> bool:
    """Detect pairs like "Every night, backups run" and "Backups run every night"."""
    words = fronted.words
    pauses = [place for place, word in enumerate(words) if word.after_pause]
    if len(pauses) != 1 or words[0].text not in _OPENS_A_PHRASE:
        return False
    phrase, clause = words[: pauses[0]], words[pauses[0] :]
    # At the end of a sentence with two clauses, the phrase would belong to the second alone.
    is_simple = not any(word.text in en.CLAUSE_WORDS for word in clause)
    return is_simple and _normalized(clause) + _normalized(phrase) == _normalized(other.words)


_ENDS_A_CLAUSE = {"because", "but", "so"}
_UPDATE = "update|correction|(?:as of|since|from) (?:today|now|yesterday)"
# Phrases that only say when a change happened, unlike "on Fridays" or "for the summer".
_WHEN = re.compile(f"{_UPDATE}|now|recently|yesterday|last (?:night|week|sprint|month)")
_PERSONS = {"we": "we", "our": "we", "i": "i", "my": "i", "you": "you", "your": "you"}
_ENDED_BY_A_MOVE = en.EXCLUSIVE - {"work"}  # One can move from Bern and still work there.
_PAST_OR_FUTURE = en.MODALS - {"can", "must"} | {"was", "were", "did", "had"}


def replacement_marker(old: Statement, new: Statement) -> str | None:
    """If `new` explicitly replaces `old`, return the words that say so, such as “no longer”."""
    if not old.content or old.is_negative or old.is_question or new.is_question:
        return None
    if not _is_present(old) or old.has(en.ANAPHORS) or is_interruption(new):
        return None
    if any(word.stem in en.HEDGES and not word.is_name for word in new.words):
        return None
    if new.has(_PAST_OR_FUTURE - {"was", "were"}) or '"' in new.text or "“" in new.text:
        return None
    clause, rest = _first_clause(new.words)
    if rest and not _keeps_the_change(old, rest):
        return None
    # A reason can make "stopped" mean one occasion, in more ways than `is_interruption` knows.
    if rest and new.has({"stopped"}) and not (old.content & en.ARRANGEMENTS or new.has({"now"})):
        return None
    if _persons(old.subject) != _persons(clause[: new.verb or 0]):
        return None
    return _end_marker(old, clause) or _exchange_marker(old, clause)


def _end_marker(old: Statement, clause: Words) -> str | None:
    """Match "We no longer deploy on Heroku", where the rest of the clause is the old statement."""
    markers = [["no", "longer"], ["not", "anymore"], ["not", "longer"]]
    # "We stopped" is a decision, but "the server stopped" is only an incident.
    for marker in markers + [["stopped"]] * old.has({"i", "we"}):
        found = [word for word in clause if word.text in marker]
        left = [word for word in clause if word.text not in (*marker, "any")]
        if [word.text for word in found] == marker and _gist(left) == _gist(old.words):
            return quoted(found)
    return None


def _exchange_marker(old: Statement, clause: Words) -> str | None:
    """Match "We switched from npm to pnpm", where the old statement says that we use npm."""
    if any(word.text in en.NEGATIONS | en.CLAUSE_WORDS for word in clause):
        return None
    for thing, before, after, marker in exchanges(clause):
        old_value, named = content_of(before), content_of(thing)
        value = [*takewhile(lambda word: word.text not in en.PREPOSITIONS, after)]
        scope = after[len(value) :]
        new_value = {*content_of(value)}
        # The unit of "from 30 to 60 seconds" belongs to both.
        unit = content_of(value[1:]) if len(before) == 1 and before[0].is_value else []
        said = {*old_value, *named, *content_of(scope)}
        unsaid = old.content - said - {*unit}
        if (
            old_value
            and new_value - old.content
            and not new_value.issuperset(old_value)
            and (not scope or content_of(scope))
            and en.TIME_WORDS.intersection(content_of(value[1:])) <= old.content
            and said <= old.content
            and unsaid <= _ENDED_BY_A_MOVE
            and {*content_of(old.subject)} <= {*named}
            and len(unsaid) <= 1
            and not old.has(en.CLAUSE_WORDS)
        ):
            return marker
    return None


def exchanges(clause: Words) -> Iterator[tuple[Words, Words, Words, str]]:
    """Yield each reading of a change as (thing, old value, new value, marker words)."""
    texts = [word.text for word in clause]

    def place(text: str, start: int) -> int | None:
        return texts.index(text, start) if text in texts[start:] else None

    for verb, word in enumerate(clause):
        if word.stem not in en.CHANGES or not is_past(word):
            continue
        head, source, to = clause[:verb], place("from", verb), place("to", verb)
        if source and to:
            thing: Words = [*head, *clause[verb + 1 : min(source, to)]]
            before = clause[source + 1 : to if to > source else None]
            after = clause[to + 1 : source if source > to else None]
            yield thing, before, after, f"“{word.written} from”"
        elif word.text == "replaced" and (using := place("with", verb)):
            yield head, clause[verb + 1 : using], clause[using + 1 :], "“replaced … with”"
    if (instead := place("instead", 1)) and texts[instead + 1 : instead + 2] == ["of"]:
        thing, value = clause[: instead - 1], clause[instead - 1 : instead]
        yield thing, clause[instead + 2 :], value, "“instead of”"


def _first_clause(words: Words) -> tuple[Words, Words]:
    """Split off the first clause, dropping a leading "Update:" or a trailing "last week"."""
    cuts = [n for n, word in enumerate(words) if word.after_pause or word.text in _ENDS_A_CLAUSE]
    start = cuts.pop(0) if cuts and _is_when(words[: cuts[0]]) else 0
    stop = cuts[0] if cuts else len(words)
    end = next((n for n in range(max(start, stop - 3), stop) if _is_when(words[n:stop])), stop)
    return words[start:end], words[stop:]


def _keeps_the_change(old: Statement, rest: Words) -> bool:
    """True if `rest` only gives a reason or the new state, and does not take the change back."""
    texts = {word.text for word in rest}
    if any(word.after_pause for word in rest[1:]) or texts & {"but", "back", "again", "still"}:
        return False
    if rest[0].text in ("because", "so"):
        return True
    return (
        "now" in texts and "it" not in texts and content_of(old.words)[-1] not in content_of(rest)
    )


def _is_present(old: Statement) -> bool:
    """True if the statement is about the present. A statement about the past stays true."""
    if old.has(_PAST_OR_FUTURE):
        return False
    return old.verb is None or not is_past(old.words[old.verb])


def _is_when(words: Words) -> bool:
    return bool(_WHEN.fullmatch(" ".join(word.text for word in words)))


def _persons(words: Words) -> set[str]:
    return {_PERSONS[word.text] for word in words if word.text in _PERSONS}


def _gist(words: Words) -> list[str]:
    idle = en.IGNORABLE | en.COPULAS | {"has", "have", "now"}
    return [word.stem for word in words if word.is_content or word.text not in idle]
