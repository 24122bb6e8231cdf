"""A note's sections, and which of them hold a decision record's title and its decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from thoughtline.store.decision_records import DECISION_LABEL, states_a_decision
from thoughtline.transfer.formats.record_fields import field_name
from thoughtline.transfer.reader import Item

MAX_SUMMARY_ITEMS = 4
MAX_READ = 2000
"""How many characters of a paragraph are searched for the signs of a decision."""

DECISION = re.compile(
    r"(?:the |our |final |architecture )?(?:decisions?(?: outcome| made| taken| summary)?"
    r"(?: and \w+)?|chosen (?:option|solution|approach)|what we decided|entscheidung|d[eé]cisi[oó]n"
    r"|decisão|决策|决定|決定)"
)
CONTEXT = re.compile(r"context.*|.*problem.*|background|consequences|motivation|rationale")
LINKS = re.compile(r"links|related.*|more information|references|notes")
_SUMMARY = re.compile(r"(?:proposed )?solution|resolution|outcome|summary|tl dr|abstract|proposal")
_NOT_PROSE = re.compile(r"\s*(?:```|~~~|\||!\[|<|\[[^\]]*\]:)")


@dataclass(slots=True)
class Section:
    """A heading with the items up to the next one. The text above all headings has level 0."""

    level: int
    title: str
    depth: int = 0
    """How many headings precede this one in its items' heading path."""
    items: list[Item] = field(default_factory=list)
    bullets: set[str] = field(default_factory=set)
    """The places of the items that are bullets."""

    @property
    def name(self) -> str:
        """The title in lower case, without its number, its punctuation and a closing remark."""
        start = re.split(r"[(:<—]", self.title[:200].lower())[0]
        return " ".join(re.findall(r"[^\W\d_]+", start))

    @property
    def is_usual(self) -> bool:
        """True for a heading that most records have, such as "Context"."""
        return any(each.fullmatch(self.name) for each in (DECISION, CONTEXT, LINKS, _SUMMARY))


def title_of(sections: Sequence[Section]) -> Section:
    """The first heading, unless that is a usual section's. An empty section if there is none."""
    first = next((each for each in sections if each.level), Section(0, ""))
    is_usual = first.is_usual and not re.search(r"[:\d]", first.title) and first.level > 1
    is_usual = is_usual or first.title.lower() in ("context", "decision", "summary")
    return Section(0, "") if is_usual or field_name(first.title.partition(":")[0]) else first


def decision_items(sections: Sequence[Section]) -> list[Item]:
    """The items under the heading "Decision", or else those with or after such a label."""
    if items := _under(sections, DECISION):
        return items
    for section in sections[:3]:
        for index, item in enumerate(section.items):
            if DECISION_LABEL.fullmatch(item.text):
                return section.items[index + 1 :]
            if DECISION_LABEL.search(item.text[:MAX_READ]):
                return [item]
            if DECISION_LABEL.search(lead := item.frame.partition("\n")[2]):
                return [each for each in section.items if each.frame.endswith(lead)]
    return []


def summary_items(sections: Sequence[Section], body: Sequence[Item]) -> list[Item]:
    """The item that says what was decided, and the next few, which may complete its sentence.

    `body` has the record's items that are not in its header. They serve if no section does.
    """
    deciding = [item for item in body if states_a_decision(item.text[:MAX_READ])]
    for items in (decision_items(sections), _under(sections, _SUMMARY), deciding[:1], body[:1]):
        if prose := [item for item in items if not _NOT_PROSE.match(item.text)]:
            # A section may lead up to its decision, but a list counts from its first bullet.
            near = [item for item in prose[:3] if item.frame == prose[0].frame]
            first = next((i for i in near if states_a_decision(i.text[:MAX_READ])), prose[0])
            if any(first.place in section.bullets for section in sections):
                first = prose[0]
            rest = items[items.index(first) + 1 :][: MAX_SUMMARY_ITEMS - 1]
            return [first, *rest]
    return []


def _under(sections: Sequence[Section], heading: re.Pattern[str]) -> list[Item]:
    """The items of the first section with such a heading, with those of its subsections."""
    title = title_of(sections)
    for index, section in enumerate(sections):
        if section is not title and heading.fullmatch(section.name):
            items = [*section.items]
            for inner in sections[index + 1 : index + 10]:
                if inner.level <= section.level:
                    break
                items += inner.items
            if items:
                return items
    return []
