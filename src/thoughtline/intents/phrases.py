"""Validates and normalises phrases and capabilities, and detects misleading likenesses."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Set
from functools import lru_cache

import regex

from thoughtline.errors import InvalidInput, shown
from thoughtline.session import Session
from thoughtline.text.english import STOP_WORDS
from thoughtline.text.terms import stem, terms
from thoughtline.text.values import check_name, check_text

MAX_TEXT = 20_000
MAX_PHRASE = 500
"""Longer requests are unlikely to be repeated, so nothing is learned from them."""
MAX_CAPABILITY = 200
MAX_CAPABILITIES = 10_000

_INVISIBLE = regex.compile(r"[\p{Cf}\ufe0f]|(?<=\p{L})['’ʼ`´](?=\p{L})")
_SUPERSCRIPT = regex.compile(r"(?=[⁰¹²³⁴-⁹])")
_PUNCTUATION = regex.compile(
    r"""
      (?P<kept>
          [\#%&/@\\*]+(?:\.(?=\w)|\.{1,2}(?=/))*  # c#  50%  /tmp  *.log
        | (?<=\d)[.,:-](?=\d)                     # 1.5  10:30
        | (?<!\S)(?:\.{1,2}(?!\.)|--?(?!-))       # .env  ..  -5  --force
        | (?<!\S)!(?=\w) | !=
      )
    | [\p{P}\p{Cc}`\ufffe\uffff]
    """,
    regex.VERBOSE,
)
_FLAG = regex.compile(r"((?<!\S)-[A-Za-z]{1,3}\b)")
_DASHES = str.maketrans("‐‑‒–−", "-----")


def normalize(text: str) -> str:
    """Fold case and spacing, and drop sentence punctuation.

    A shortcut runs without confirmation, so characters that distinguish commands are kept: `-d` is
    not `-D`.
    """
    plain = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub("^", _INVISIBLE.sub("", text)))
    parts = _FLAG.split(plain.translate(_DASHES))
    folded = "".join(part if n % 2 else part.casefold() for n, part in enumerate(parts))
    folded = unicodedata.normalize("NFKC", folded)
    return " ".join(
        _PUNCTUATION.sub(lambda mark: mark["kept"] or " ", folded).split() or folded.split()
    )


def check_phrase(session: Session, text: object) -> tuple[str, str]:
    """Return the text with its secrets masked, and the normalised form of that."""
    phrase = session.mask(check_text(text, "text", MAX_TEXT))
    if not (normalized := normalize(phrase)):
        raise InvalidInput("text is empty. Give some text.")
    return phrase, normalized


def check_capability(session: Session, value: object, name: str = "capability") -> str:
    capability = check_name(value, name, MAX_CAPABILITY)
    if session.mask(capability, by_name=False) != capability:
        raise InvalidInput(f"{name} looks like a secret. Give an id such as deploy.production.")
    return capability


def check_capabilities(session: Session, values: object, name: str) -> list[str]:
    """Validate ids and drop duplicates, keeping their order. A mapping gives its keys."""
    if isinstance(values, str):
        values = [values]
    if not isinstance(values, Collection) or len(values) > MAX_CAPABILITIES:
        raise InvalidInput(
            f"{name} cannot be {shown(values)}. Give a list of up to {MAX_CAPABILITIES:,} ids."
        )
    ordered = sorted(values, key=str) if isinstance(values, Set) else values
    return [*dict.fromkeys(check_capability(session, each) for each in ordered)]


def words_of(normalized: str) -> frozenset[str]:
    """A phrase's search terms and stop words. Never empty."""
    return frozenset(terms(normalized) or [normalized]) | (STOP_WORDS & {*normalized.split()})


_NAME_BREAK = regex.compile(r"[\p{P}\p{S}]+|(?<=\p{Ll})(?=\p{Lu})")


def name_of(capability: str) -> str:
    """A capability's id as a phrase: `orders.issueRefund` is "orders issue refund"."""
    return normalize(_NAME_BREAK.sub(" ", capability)) or capability


@lru_cache(maxsize=MAX_CAPABILITIES)
def _name_words(capability: str) -> frozenset[str]:
    return words_of(name_of(capability)) - STOP_WORDS


def named_sibling(
    capability: str, others: Iterable[str], words: Set[str], new_words: Set[str]
) -> str | None:
    """Another capability that a text with these `words` names where the two ids differ.

    `new_words` are those of its words that the phrases of `capability` lack.
    """
    own = _name_words(capability)

    def is_named(other: str) -> bool:
        theirs = _name_words(other)
        is_sibling = bool(own & theirs and theirs - own)
        return is_sibling and theirs - own <= new_words and not (own - theirs) & words

    return min(filter(is_named, others), default=None)


def replaces_name(capability: str, phrase: str, words: Set[str], new_words: Set[str]) -> bool:
    """Whether a text is a capability's phrase with new words in place of words from its id.

    "Restart the cache" is very like "restart the database", and does not mean `database.restart`.
    """
    said = words_of(phrase) - STOP_WORDS
    is_swap = bool(said & words and said - words and new_words - STOP_WORDS)
    return is_swap and said - words <= _name_words(capability)


# Phrases are normalised, so they have no apostrophes.
_NEGATION = re.compile(
    r"\b(?:not|no|never|without|cannot|dont|doesnt|didnt|wont|cant|shouldnt|mustnt|isnt|arent"
    r"|nicht|kein\w*|niet|pas|non|não|nie|не|нет)\b|[不别別勿]|ない|ません|[👎❌🚫⛔🛑]"
)
_ASIDE = re.compile(
    r"\bor not$|\b(?:dont|do not|cant|cannot) (?:know|understand|see) (?:why|how)\b"
)
"""Negations that leave the request as it is."""
_PROBLEM = re.compile(
    r"\b(?:(?:is|are|was|were|has|have|does|did)(?: not|nt)|cant|cannot|can not|wont|will not)\b"
)
"""Negations that report a problem, as in "the printer isnt working", and forbid nothing."""
MIN_PROBLEMS = 2
_HALT = re.compile(
    r"\b(?:stop|cancel|abort|halt|undo|revert|skip|avoid|postpone|pause|roll ?(?:\w+ )?back"
    r"|hold (?:off|on|back)|wait)\b"
)
_PAIRS = {
    frozenset(map(stem, pair.split("/")))
    for pair in """
    on/off up/down in/out more/less open/close enable/disable start/stop start/end add/remove
    add/delete create/delete show/hide increase/decrease raise/lower push/pull import/export
    upload/download upgrade/downgrade accept/reject approve/reject allow/deny allow/block
    grant/revoke include/exclude attach/detach encrypt/decrypt encode/decode login/logout buy/sell
    """.split()  # noqa: SIM905
}
_PREFIXES = "un", "dis", "de"


def report_problems(phrases: Iterable[str]) -> bool:
    """Whether a capability with these phrases is asked for by saying what does not work."""
    return sum(bool(_PROBLEM.search(each)) for each in phrases) >= MIN_PROBLEMS


def are_opposed(a: str, b: str, *, about_problems: bool = False) -> bool:
    """Whether one of two normalised phrases negates, cancels or reverses the other.

    Embeddings cannot tell: they put "turn on" right beside "turn off". With `about_problems`,
    "it isnt working" is no opposite of "it is broken".
    """
    a, b = (_ASIDE.sub("", each) for each in (a, b))
    if about_problems:
        a, b = (_PROBLEM.sub("", each) for each in (a, b))
    if any(bool(cue.search(a)) != bool(cue.search(b)) for cue in (_NEGATION, _HALT)):
        return True
    first, second = ({*map(stem, each.split())} for each in (a, b))
    return any(
        {x, y} in _PAIRS or any(prefix + x == y or prefix + y == x for prefix in _PREFIXES)
        for x in first - second
        for y in second - first
    )
