"""The analyser that splits both thoughts and queries into search terms.

Terms are stored, so any change in this module's output needs a migration that rebuilds them.
"""

import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer

from thoughtline.text.english import IRREGULAR, STOP_WORDS

MAX_TERM_LENGTH = 80
_CACHED_RUN = 24

# Scripts that do not separate words with spaces. They are indexed as character bigrams.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+"
_TOKEN = regex.compile(
    rf"""
      (?P<unspaced>[{UNSPACED}]+)
    | \b[wW]on't                                       # not a form of "win"
    | (?P<word>
        (?:(?<![\w.-])(?:--?|[.$])(?=\p{{L}}) | (?<!_)_++)?  # --force  .env  $HOME  __init__
        {_LETTERS} (?:(?:_+|[-./@]|::){_LETTERS})*      # user_id  fly.io  std::move
        (?:(?:\+\+|\#)(?!\w) | _+)?                     # C++  C#
      ) (?:'(?:s|t|d|m|re|ve|ll)\b)?
    | (?P<symbol>
        [\p{{So}}\p{{Sc}}[\p{{Sm}}--\p{{ASCII}}]]
        | (?<![^\s`])(?!-\s)[-=<>!&|?:*+~^%\#@/\\.]{{1,3}}(?![^\s`])    # =>  &&  ?.
      )
    """,
    regex.VERBOSE | regex.V1,
)
_PART = regex.compile(
    r"\p{Lu}{2,}s?(?!\p{Ll})\p{N}*|\p{Lu}?[[\p{L}\p{M}\p{N}]--\p{Lu}]+|\p{Lu}", regex.V1
)
_ACCENTS = dict.fromkeys([*range(0x300, 0x370), 0xFE0F]) | str.maketrans("’øØłŁđĐı", "'oOlLdDi")

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    """The terms of `text`, in order and with repeats. No term contains a space or a quote.

    An identifier yields itself and its parts. Stop words are dropped, unless the text has no other
    terms.
    """
    # No token spans a space, and what lies between two spaces mostly recurs.
    *spaced, last = plain(text).split(" ")
    found: list[str] = []
    for run in spaced:
        found += _run_terms(run) if len(run) <= _CACHED_RUN else _scan(f"{run} ", None)
    return _without_stop_words(found + _scan(last, None))


def whole_terms(text: str) -> list[str]:
    """Like `terms`, but an identifier yields only itself and not its parts."""
    return _without_stop_words(_scan(plain(text), 1))


def terms_by_word(text: str) -> dict[str, tuple[str, ...]]:
    """Each of `whole_terms`, with the terms of its parts if it is an identifier."""
    found = (_word_terms(word[: MAX_TERM_LENGTH * 4]) for _, word, _ in _TOKEN.findall(plain(text)))
    parts = {whole: tuple(p for p in rest if p not in STOP_WORDS) for whole, *rest in found}
    return {term: parts.get(term, ()) for term in whole_terms(text)}


def wording(text: str) -> str:
    """The words and symbols of `text`, without its case, accents, punctuation and spacing."""
    return " ".join("".join(token) or "won't" for token in _TOKEN.findall(plain(text).casefold()))


def plain(text: str) -> str:
    """`text` without accents, ligatures or full-width forms."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).translate(_ACCENTS))


def _without_stop_words(found: list[str]) -> list[str]:
    return [term for term in found if term not in STOP_WORDS] or found


def _scan(text: str, per_word: int | None) -> list[str]:
    found: list[str] = []
    for unspaced, word, symbol in _TOKEN.findall(text):
        if word:
            found += _word_terms(word[: MAX_TERM_LENGTH * 4])[:per_word]
        elif symbol:
            found.append(symbol)
        else:
            # One Han character can be a word; one syllable of the other scripts rarely is.
            found += unspaced if len(unspaced) == 1 else regex.findall(r"\p{Han}", unspaced)
            found += (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
    return found


@lru_cache(maxsize=20_000)
def _run_terms(run: str) -> tuple[str, ...]:
    return tuple(_scan(f"{run} ", None))


@lru_cache(maxsize=20_000)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = [stem(part) for part in _PART.findall(word)]
    whole = stem(word) if word.isalpha() else word.casefold()[:MAX_TERM_LENGTH]
    return (whole,) if parts == [whole] else (whole, *parts)


def stem(word: str) -> str:
    word = word.casefold()[:MAX_TERM_LENGTH]
    if word in STOP_WORDS:
        return word
    with _stemmer_lock:
        root: str = _stemmer.stemWord(IRREGULAR.get(word, word))
    # "owner" and "willing" must not turn into the stop words "own" and "will".
    return f"{root}+" if root in STOP_WORDS else root
