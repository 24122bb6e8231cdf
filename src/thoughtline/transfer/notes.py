"""A note as it was just read from its file: the form in which it is compared with the store."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from thoughtline.store.origins import words_of
from thoughtline.store.rows import AnyRow
from thoughtline.thoughts.capture import Draft
from thoughtline.thoughts.fields import derived
from thoughtline.transfer.reader import Item

MAX_THREAD = 400
STEP_NUMBER = re.compile(r"\d{1,9}[.)] ")
_FENCE = re.compile(r"^\s*(?:```|~~~)", re.MULTILINE)


@dataclass(slots=True, eq=False)
class Entry:
    """One item of a note, such as a paragraph or a step."""

    draft: Draft
    origins: list[str]
    """Its origin under the project's present name, and then under each former one."""
    text: str
    """Its own words, with secrets masked."""
    frame: str
    """The headings and lead-ins that precede them in the content."""
    item: Item
    row: AnyRow | None = None
    """The stored thought that has the same words."""
    predecessor: AnyRow | None = None
    """The stored thought whose words were edited into these."""
    former: AnyRow | None = None
    """The thought that it was before it was removed from the note for a while."""
    is_in_procedure: bool = False

    @property
    def content(self) -> str:
        return str(self.draft.row["content"])

    @property
    def words(self) -> list[str]:
        return [*map(words_of, self.origins)]

    @property
    def date(self) -> int | None:
        """The time that the note states for it, if any."""
        return None if self.item.fields.get("at") is None else self.draft.given.columns["at"]

    @property
    def step(self) -> str:
        """Its number in a numbered list, such as "3. ", or else ""."""
        between = self.content.removeprefix(self.frame).removesuffix(self.text).lstrip("\n")
        return between if STEP_NUMBER.fullmatch(between) else ""


@dataclass(slots=True, eq=False)
class Note:
    name: str
    """Its path, relative to the imported folder."""
    path: Path
    document: str
    written: int
    entries: list[Entry] = field(default_factory=list)
    is_complete: bool = True
    """False if some of its items were not read. Then nothing of it is retired."""
    is_alone: bool = False
    """True if the file was imported by itself, so that its name has no folders."""
    stored: list[AnyRow] = field(default_factory=list)
    """The thoughts that it had when it was last imported, under this path or another."""
    retired: list[AnyRow] = field(default_factory=list)
    """The thoughts that earlier imports found to be removed from it."""
    moved_from: str | None = None
    is_copy: bool = False
    """True if another file has exactly the same items. Only that file has thoughts."""

    @property
    def unmatched(self) -> list[Entry]:
        return [each for each in self.entries if not (each.row or each.predecessor)]

    def keep_folders(self) -> None:
        """If the file came alone, keep the path that an import of its folder has given it."""
        paths = (row.thread or "" for row in self.stored if row.document == self.document)
        if self.is_alone and (path := next((p for p in paths if p.endswith(f"/{self.name}")), "")):
            for row in (each.draft.row for each in self.entries):
                if row["thread"] == self.name:
                    row |= {"thread": path, "source": path + row["source"].removeprefix(self.name)}
                    row |= derived(row)

    def number_repeats(self) -> None:
        """Give each repeat of a step or a command an origin of its own, and drop other repeats."""
        procedures = {each.content.partition("\n")[0] for each in self.entries if each.step}
        seen, kept = Counter[str](), []
        for each in self.entries:
            each.is_in_procedure = each.content.partition("\n")[0] in procedures
            seen[each.origins[0]] += 1
            if (count := seen[each.origins[0]]) > 1:
                if not (each.item.is_headed and (each.is_in_procedure or _FENCE.search(each.text))):
                    continue
                each.origins = [f"{origin}:{count}" for origin in each.origins]
            each.draft.row |= {"origin": each.origins[0], "document": self.document}
            kept.append(each)
        self.entries = kept
