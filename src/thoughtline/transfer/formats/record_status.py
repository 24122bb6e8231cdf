"""Reads a decision record's status as people write it, with the other records that it names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from thoughtline.store.decision_records import Status, record_number
from thoughtline.text.markup import LINK, without_emphasis

MAX_TEXT = 3000
MAX_REFERENCES = 20

_WORDS: dict[Status, str] = {  # In a status with a history, the last of these wins.
    "proposed": "proposed|proposal|draft|pending|provisional|deferred|postponed|on hold|wip|open"
    "|(?:in|under) (?:review|discussion|consideration)",
    "accepted": "accepted|approved|adopted|agreed|decided|active|final|ratified|implemented|done"
    "|completed?|implementable|in[ -]progress|amended",
    "partly superseded": r"part(?:ial)?ly (?:super[sc]eded|replaced|deprecated|obsolete)",
    "rejected": "rejected|declined|withdrawn|abandoned|cancell?ed"
    "|not (?:accepted|adopted|approved)",
    "deprecated": "deprecated|obsoleted?|retired|outdated|reverted|reversed|revoked|rescinded",
    "superseded": "super[sc]ee?ded|replaced",
}
_ANY = "|".join(_WORDS.values())
_SUBJECT = (
    r"(?:(?:note|warning|caution|danger|info|important|update|status|related)\W+)?"
    r"(?:this(?: \w+){0,3}? )?"
    r"(?:(?:is|was|has|been|now|and|but|since|later|then|fully)\W+)*"
)
_DATED = r"[\W\d]*+"
_OPENING = re.compile(rf"{_DATED}{_SUBJECT}({_ANY})\b", re.I)
_ENDS_THERE = re.compile(
    r" *(?!: *(?:no|false)\b)(?:$|[^\w\s]|\d|(?:by|on|in|as of|at|since|see)\b)", re.I
)
_CHOICES = re.compile(rf"(?:(?:{_ANY})\W*?(?:[|/,]|\bor\b)\W*){{2}}(?:or )?(?:{_ANY})", re.I)
_UNCHECKED = re.compile(r"^\W*\[ \].*$|\[![A-Za-z]+\]|(?<!\S):[a-z_]+:", re.MULTILINE)
_CHECKED = re.compile(r"\[[xX]\](?!\()")
_STEP = re.compile(r"\n|→|->|=>|(?<=[.;,]) ")

_RELATIONS = {
    "superseded_by": r"(?:super[sc]ee?ded|replaced|obsoleted|deprecated|reversed)"
    r"(?: in (?:full|part)| (?:on )?[\d-]{10})?[ _-](?:by|with|in favou?r of)",
    "amended_by": r"(?:amended|updated|extended|refined|modified|clarified)[ _-]by",
    "supersedes": r"super[sc]ee?des|replaces|obsoletes|deprecates",
    "amends": r"amends|refines",
}
_RELATION = re.compile(
    "|".join(rf"\b(?P<{name}>{words})\b" for name, words in _RELATIONS.items()), re.I
)
_WHOLE = re.compile(rf"{_DATED}(?:(?:{_ANY})\b{_DATED})?{_SUBJECT}", re.I)
_CLAUSE_END = re.compile(r"[.;](?=\s|$)|\n\n|[|—–]| - ")
_IN_PART = re.compile(
    r"\b(?:part(?:s|ly|ial|ially)?|sections?|clause|only|for the)\b|§|['’]s\b", re.I
)
_DIRECT = re.compile(
    r"(?:[^\w\x02]|(?:the|our|earlier|previous|old|original|decisions?|records?|made|in)\b)*+"
    r"(?:\x02|\d|[a-z]{0,2}drs?(?![a-z])|rfc|(?<=\[\[)|[\w./-]+\.md)",
    re.I,
)
_NOT_YET = re.compile(r"\b(?:not|never|may|might|will|would|could|if|once|to be)\b", re.I)
_REFERENCE = re.compile(
    rf"{LINK.pattern}|\[\[(?P<note>[^\[\]|#]+)[^\[\]]*\]\]|(?P<path>(?<![\w./-])[\w./-]+\.mdx?\b)"
    r"|https?://\S+|\b\d{4}-\d\d-\d\d\b|\b(?:issue|pr|section|item|version|phase) #?\d+"
    r"|(?:\b(?:[a-z]{0,2}dr|rfc|decision|record)s?[ _#-]{0,2}|(?<![\w.§/-]))"
    r"(?P<number>\d{1,5})\b(?![.-]\d)",
    re.I,
)
_NEXT_IN_LIST = re.compile(r"(?:\([^()]*\)|\W|and\b|also\b|the\b|adrs?\b)*+", re.I)
_DOCUMENT = re.compile(r"\.(?:mdx?|markdown)$", re.I)
_MASK = "\x02"


@dataclass(slots=True)
class Standing:
    """What the status fields of one record say."""

    status: Status | None = None
    relations: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """References to other records, by the name of the field of `RecordInfo` that takes them."""
    is_unfilled: bool = False
    """True if the status is still a template's list of choices."""

    def read_status(self, text: str) -> None:
        """Take in a status field or section, such as "Accepted. Amended by [7](0007-queue.md)"."""
        text = _cleaned(text)
        words = LINK.sub(r"\g<label>", text)
        if _CHOICES.search(words.partition("\n")[0]):
            self.is_unfilled = True
            return
        unwrapped = re.sub(r"(?<=[a-z])\n(?=[a-z])", " ", words)
        first, *later = _STEP.split(re.sub(r"\([^()]*\)", "()", unwrapped))
        for status in (status_of(first), *(status_of(step, alone=True) for step in later)):
            self._raise_to(status)
        self.read_relations(text)
        if self.status == "superseded" and not self.relations["superseded_by"]:
            # As in "Superseded, see 12".
            named = re.split(r"(?i)see also|super[sc]edes|replaces|amend", text)[0]
            self.relations["superseded_by"] += references(named, numbers=False)[:1]

    def read_notice(self, text: str) -> None:
        """Take in a paragraph at the top, if it is a notice such as "This page is deprecated."."""
        words = LINK.sub(r"\g<label>", cleaned := _cleaned(text))
        if status_of(words, alone=True) in ("superseded", "deprecated", "partly superseded"):
            self.read_status(text)
        elif (found := _RELATION.search(cleaned)) and _WHOLE.fullmatch(cleaned[: found.start()]):
            self.read_relations(text)

    def read_relations(self, text: str) -> None:
        """Take in phrases such as "supersedes ADR-3". One about a part is an amendment."""
        text = _cleaned(text)
        # Punctuation and words within a link neither end a clause nor start a phrase.
        masked = LINK.sub(lambda link: _MASK * len(link[0]), text)
        found = [*_RELATION.finditer(masked)]
        for phrase, following in zip(found, [*found[1:], None], strict=False):
            before = _CLAUSE_END.split(masked[: phrase.start()])[-1].replace(_MASK, "")
            end = _CLAUSE_END.search(masked, phrase.end())
            stop = min(each.start() if each else len(text) for each in (end, following))
            named, name = references(text[phrase.end() : stop]), str(phrase.lastgroup)
            if not named or _NOT_YET.search(before):
                continue
            is_partial = _IN_PART.search(before + masked[phrase.start() : stop])
            # "Supersedes the retry rule of ADR-3" leaves the rest of that record in force.
            if name == "supersedes" and (is_partial or not _DIRECT.match(masked, phrase.end())):
                name = "amends"
            elif name == "superseded_by":
                is_whole = _WHOLE.fullmatch(re.split(r"[\n(,]", before)[-1]) and not is_partial
                if self.status == "partly superseded" or not (is_whole or self.has_ended):
                    name = "amended_by"
                elif not self.has_ended:
                    self.status = "superseded"
            self.relations[name] += named

    @property
    def has_ended(self) -> bool:
        return self.status in ("superseded", "deprecated", "rejected")

    def _raise_to(self, status: Status | None) -> None:
        if status and (not self.status or [*_WORDS].index(status) > [*_WORDS].index(self.status)):
            self.status = status


def status_of(text: str, *, alone: bool = False) -> Status | None:
    """The status that a text opens with. With `alone`, "Rejected options are…" opens with none."""
    found = _OPENING.match(text)
    if not found or (alone and not _ENDS_THERE.match(text, found.end())):
        return None
    status = next(name for name, words in _WORDS.items() if re.fullmatch(words, found[1], re.I))
    is_partial = re.match(r"\W*(?:in part|partial|partly)", text[found.end() :], re.I)
    return "partly superseded" if status == "superseded" and is_partial else status


def is_bare_status(text: str) -> bool:
    """True if a text has nothing but status words, dates and references to other records."""
    rest = _REFERENCE.sub("", _RELATION.sub("", _cleaned(text)))
    return not re.search(
        r"[^\W\d]", re.sub(rf"(?i)\b(?:{_ANY}|and|on|see|none|n/a|adr)\b", "", rest)
    )


def references(text: str, *, numbers: bool = True) -> list[str]:
    """The records that a text starts by naming, as paths, names or numbers.

    A number without a word such as "ADR" counts only at the start or in a list, and only if
    `numbers` is true. The list ends at other prose.
    """
    found: list[str] = []
    position = 0
    for each in _REFERENCE.finditer(text):
        is_listed = _NEXT_IN_LIST.fullmatch(text, position, each.start())
        if found and not is_listed:
            break
        is_count = each[0].isdigit() and re.match(r" (?!and\b|on\b)[a-z]", text[each.end() :])
        if each[0].isdigit() and (is_count or not (is_listed and numbers)):
            continue
        found += _named(each)
        position = each.end()
    return found[:MAX_REFERENCES]


def _named(reference: re.Match[str]) -> Iterator[str]:
    if reference["number"]:
        yield str(int(reference["number"]))
    elif name := reference["note"] or reference["path"]:
        yield name.strip()[:200]
    elif reference["label"] is not None:
        path = unquote(reference["target"].partition("#")[0]).strip("<>").rstrip("/")
        name = path.rpartition("/")[2]
        if _DOCUMENT.search(path):
            yield (name if "://" in path else path)[:200]
        elif not re.search(r"/(?:issues|pull|merge_requests)/", path):
            numbers = map(record_number, (reference["label"], name))
            yield from [str(number) for number in numbers if number is not None][:1]


def _cleaned(text: str) -> str:
    text = without_emphasis(text[:MAX_TEXT]).replace("`", "")
    return _CHECKED.sub("", _UNCHECKED.sub("", re.sub(r"(?m)^[ \t>]+", "", text))).strip()
