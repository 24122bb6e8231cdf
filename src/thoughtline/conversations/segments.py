"""Splits a message into segments: the sentences and clauses that may become statements."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from thoughtline.conversations import cues

USER_READ, ASSISTANT_READ = 6000, 1800
"""Characters of a message's prose that are read: two thirds at its start, and the rest at its end.
The middle of a longer message is a pasted document, or the body of an essay."""
ESSAY = 1200
"""Characters."""
MAX_WORDS = 45
"""A longer sentence is cut at its likeliest gap, however unlikely that is."""
WHOLE_WORDS = 20
"""A sentence of the assistant up to this length is never cut."""
MAX_GAPS, MAX_SEGMENTS = 60, 100
"""A sentence with more gaps is a list of data. A message is not read past that many segments."""
MIN_LINE = 40
"""A shorter line counts as this many characters of what is read."""
MAX_CHARACTERS = 400
MIN_WORDS = {True: 3, False: 5}
LIKELY = {True: 0.5, False: 0.7}
"""From which probability a gap is cut, for a user and for the assistant, who rambles less."""

_NOT_PROSE = re.compile(
    r"""
      ^[ ]*(`{3,}|~{3,}).*?(?:^[ ]*\1|\Z)                     # fenced code
    | <(paste[\w-]*|document|attachment|file|email)\b[^>\n]{0,200}>.*?(?:</\2[^>\n]{0,80}>|\Z)
    | ^(?:[ ]{4}|\t)(?![ \t]*[-*+•][ ])[^\n]*                 # indented code
    | ^[ \t]*(?:[>|#$]|//)[^\n]*                              # quotes, tables, headings, shell
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_LINE = re.compile(r"\S(?:[^\n]{55,}[\w,]\n(?=[a-z]+ ))*[^\n]*")  # Hard-wrapped lines are one.
_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)])[ \t]+")
_ENCLOSED = re.compile(r'`[^`\n]{1,200}`|"[^"\n]{1,600}"|“[^”\n]{1,600}”|\([^()\n]{1,80}\)')
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\.[a-z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs|Mt)\.)(?<!\bMrs\.)"
    r"(?<=[.!?])\s+|(?<=[.!?]\*\*)\s+|(?<=[。！？])"
)
_GAP = re.compile(
    # `(?<!\s)` tries a run of spaces only from its start, which keeps the time linear.
    r"(?<=[,;:…])\s+|(?<!\s)\s+(?=[—–-]+\s)|(?<=\w)(?=—)"
    r"|(?<![,;:…\s])\s+(?=(?:and|but|so|also|anyway|btw|plus"
    r"|then|because|since|though|please|what|how|now|oh|(?:can|could|would) (?:you|u|i|we))\s)",
    re.IGNORECASE,
)
_DEPENDENT = re.compile(
    r"(?:with|at|on|to|in|for|if|when|whenever|since|after|before|as|because|given|by|from|once)\b",
    re.IGNORECASE,
)
_CONTINUES = re.compile(
    r"(?:which|who|whose|whom|where)\b(?! (?:is|are|do|does|can|should) (?:i|we|you)\b)"
    r"|\d{4}\b|and (?:\d|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w* \d)",
    re.IGNORECASE,
)
_JOINT = re.compile(r"(?:and|but|so) (?:i|you|your|we|the|it|there)\b|[—–]", re.IGNORECASE)
_DANGLING = re.compile(r"(?:,? (?:so|and|but|also|then))+$")
_EDGES = " \t\n,;:—–-"


@dataclass(frozen=True, slots=True)
class Gap:
    """A place where a sentence could be cut in two."""

    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Segment:
    start: int
    stop: int
    """Its place in the message."""
    text: str
    """Without markup, and without the filler words that opened it."""
    written: str
    sentence: str
    """The whole sentence, of which it may be only a clause."""
    line: int
    """Which of `Message.lines` holds it."""


@dataclass(frozen=True, slots=True)
class Message:
    is_user: bool
    lines: Sequence[str]
    """The lines of prose that were read. An empty one stands for each break between paragraphs."""
    segments: Sequence[Segment]
    is_essay: bool = False
    """True for a long answer of the assistant, which mostly explains and advises."""


RateGaps = Callable[[Sequence[Gap]], Sequence[float]]
"""Gives the probability that each gap lies between two statements."""


def split(text: str, is_user: bool, rate: RateGaps) -> Message:
    lines: list[str] = []
    segments: list[Segment] = []
    end = 0
    for start, stop in _lines(text, is_user):
        if lines and text.count("\n", end, start) > 1:
            lines.append("")
        for first, last in sentences(text, start, stop):
            places = gaps(text, first, last)
            if len(places) > MAX_GAPS or len(segments) >= MAX_SEGMENTS:
                continue
            rated = rate([Gap(text[first:at], text[at:last]) for at in places])
            cuts = _cuts(text, first, last, dict(zip(places, rated, strict=True)), is_user)
            for a, b in pairwise([first, *cuts, last]):
                if (cleaned := clean(text[a:b])) and len(cleaned) <= MAX_CHARACTERS:
                    segments.append(Segment(a, b, cleaned, text[a:b], text[first:last], len(lines)))
        lines.append(text[start:stop])
        end = stop
    return Message(is_user, lines, segments, not is_user and len(text) > ESSAY)


def sentences(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The spans of the sentences of one line."""
    if bullet := _BULLET.match(text, start, stop):
        start = bullet.end()
    return pairwise([start, *_outside_brackets(_SENTENCE_END, text, start, stop), stop])


def gaps(text: str, start: int, stop: int) -> list[int]:
    """The places in a sentence where a clause may begin."""
    return _outside_brackets(_GAP, text, start, stop)


def clean(written: str) -> str:
    text = " ".join(written.replace("**", "").replace("’", "'").split()).strip(_EDGES)
    return _DANGLING.sub("", cues.FILLER.sub("", text))


def _lines(text: str, is_user: bool) -> list[tuple[int, int]]:
    prose = _NOT_PROSE.sub(lambda found: "\n" * len(found[0]), text)
    spans = [line.span() for line in _LINE.finditer(prose)]
    limit = USER_READ if is_user else ASSISTANT_READ
    total, seen, kept = sum(max(stop - start, MIN_LINE) for start, stop in spans), 0, []
    for start, stop in spans:
        if seen < 2 * limit // 3 or total - seen <= limit // 3:
            kept.append((start, min(stop, start + limit)))
        seen += max(stop - start, MIN_LINE)
    return kept


def _outside_brackets(pattern: re.Pattern[str], text: str, start: int, stop: int) -> list[int]:
    """Where the matches end, except inside code, quotation marks and parentheses."""
    enclosed = [found.span() for found in _ENCLOSED.finditer(text, start, stop)]
    ends = (found.end() for found in pattern.finditer(text, start, stop))
    return [at for at in ends if start < at < stop and not any(a < at < b for a, b in enclosed)]


def _cuts(text: str, start: int, stop: int, rated: dict[int, float], is_user: bool) -> list[int]:
    """Cut at the likeliest gap, and then each side again, while the gaps are likely enough."""

    def is_usable(at: int) -> bool:
        before, after = clean(text[start:at]), text[at:stop]
        is_long = min(len(before.split()), len(after.split())) >= MIN_WORDS[is_user]
        is_lead_in = _DEPENDENT.match(before) and "," not in before
        # The assistant writes whole sentences, so only its own joints are cut, and never a list.
        is_joint = is_user or text[start:at].rstrip()[-1] in ";:" or _JOINT.match(after)
        return bool(is_long and is_joint and not is_lead_in)

    usable = [at for at in rated if start < at < stop and is_usable(at)]
    if not usable or (not is_user and len(text[start:stop].split()) <= WHOLE_WORDS):
        return []
    chances = {at: rated[at] * (not _CONTINUES.match(text, at)) for at in usable}
    best = max(usable, key=chances.__getitem__)
    if chances[best] < LIKELY[is_user] and len(text[start:stop].split()) <= MAX_WORDS:
        return []
    return [
        *_cuts(text, start, best, rated, is_user),
        best,
        *_cuts(text, best, stop, rated, is_user),
    ]
