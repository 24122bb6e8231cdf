"""Takes the sentences that state something out of a piece of Markdown."""

import re
from dataclasses import replace
from functools import lru_cache

from thoughtline.consolidation import english as en
from thoughtline.consolidation.sentences import Statement, split, statement

MAX_CHARS = 6000
"""Only this much of a text is read."""
MIN_WORDS, MAX_WORDS = 2, 50

_FENCED = re.compile(r"^[ \t>]*(```|~~~).*?(?:^[ \t>]*\1|\Z)", re.MULTILINE | re.DOTALL)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_LINK = re.compile(r"!?\[([^\[\]]*)\](?:\([^()]*\)|\[[^\[\]]*\])")
_EMPHASIS = re.compile(r"\*+(?=\S)|(?<=\S)\*+|(?<!\w)_+(?=\w+[ _])|(?<=\w)_+(?!\w)")
_ASIDE = re.compile(r" \([^()]*\)|\(s?\)")
_ITEM = re.compile(r"^[ \t>]*(?:[-*+]|\d{1,3}[.)])[ \t]+(?:\[.\] )?", re.MULTILINE)
_QUOTE = re.compile(r"^[ \t]*>+", re.MULTILINE)
_ROW = re.compile(r"^[ \t]*\|(.*)\|[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"\n(?=\W{0,3}[A-Z][\w ]{0,30}\W{0,2}:\W{0,2} )")
_OPENER = re.compile(
    r"^(?:by default,?|currently,?|if not,|otherwise,|note(?: that|:)) ", re.IGNORECASE
)
_THIRD_PERSON = re.compile(r"[^siu]s$")
_NOUN_ENDINGS = "ment", "ments", "tion", "tions"
_NOT_PROSE = re.compile(r"[ \t]*(?:[$<{#]|:::|!!!|\[[^\]]*\]: )")


@lru_cache(maxsize=1024)
def sentences_of(text: str) -> tuple[Statement, ...]:
    """Parse the sentences outside code blocks, with wrapped lines joined and markup removed.

    A table's row of two cells counts as the sentence "name: value".
    """
    text = _COMMENT.sub("", _FENCED.sub("\n", text[:MAX_CHARS]))
    text = _ROW.sub(_row_as_sentence, _QUOTE.sub("", _ITEM.sub("\n", text)))
    found: list[Statement] = []
    for block in re.split(r"\n\s*\n", _FIELD.sub("\n\n", text)):
        lines = (line for line in block.split("\n") if not _NOT_PROSE.match(line))
        plain = _EMPHASIS.sub("", _LINK.sub(r"\1", " ".join(" ".join(lines).split())))
        found += (_parse(_OPENER.sub("", each)) for each in split(_ASIDE.sub("", plain)))
    return tuple(s for s in found if MIN_WORDS <= len(s.words) <= MAX_WORDS and not s.is_question)


def _parse(text: str) -> Statement:
    """Parse a sentence, and correct its verb: technical prose has many that no list knows."""
    sentence = statement(text)
    words, verb = sentence.words, sentence.verb
    if verb is not None and words[verb].text.endswith(_NOUN_ENDINGS):
        verb = None
    if verb is None or not _is_sure_verb(sentence, verb):
        for place in range(1, len(words) - 1 if verb is None else verb):
            before, word = words[place - 1], words[place]
            if word.after_pause or word.text in en.CLAUSE_WORDS | en.SUBJECTS:
                break
            is_plain = word.is_content and word.text.isalpha() and not word.is_name
            follows_noun = before.is_content and not (before.is_value or before.text.endswith("s"))
            if is_plain and follows_noun and _THIRD_PERSON.search(word.text):
                return replace(sentence, verb=place)
    return replace(sentence, verb=verb)


def _is_sure_verb(sentence: Statement, verb: int) -> bool:
    """True if no comma or conjunction comes before it, which could end an earlier clause."""
    opening = sentence.words[: verb + 1]
    return not any(word.after_pause or word.text in en.CLAUSE_WORDS for word in opening)


def _row_as_sentence(row: re.Match[str]) -> str:
    cells = [cell.strip() for cell in row[1].split("|")]
    return f"\n{cells[0]}: {cells[1]}\n" if len(cells) == 2 and cells[0].strip(":- ") else "\n"
