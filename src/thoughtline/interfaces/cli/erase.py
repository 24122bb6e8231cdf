"""The verbs that erase. They show what they would do, ask, and say what they did."""

from collections.abc import Sequence
from functools import partial

from thoughtline.interfaces.cli.output.thoughts import preview as one_line
from thoughtline.interfaces.cli.terminal import choose, say, warn
from thoughtline.memory import Memory
from thoughtline.records import SHORT_ID, Affected, ErasePreview, Erasure

LISTED = 20
"""How many entries of each list the question shows."""


def erase(
    memory: Memory, id: str, *, related: bool = False, dry_run: bool = False, yes: bool = False
) -> Erasure | ErasePreview:
    """Remove a thought or a plugin's record from the store and its journal, for good.

    Args:
        id: The id of the thought or record, or a unique prefix of it.
        related: Also erase what else holds the words: earlier versions, turns and quotes.
        dry_run: Only list what would be erased, what would stay and what would be live again.
        yes: Do not ask.
    """
    return erase_many(memory, [id], related=related, dry_run=dry_run, yes=yes)


def erase_many(
    memory: Memory,
    ids: Sequence[str] = (),
    *,
    words: str | None = None,
    thread: str | None = None,
    source: str | None = None,
    related: bool = False,
    dry_run: bool = False,
    yes: bool = False,
) -> Erasure | ErasePreview:
    """Erase several thoughts for good, or all that match some words, a thread or a source.

    Args:
        ids: The ids of thoughts or records, or unique prefixes of them.
        words: Instead of ids: every thought that has, or had, all of these words.
        thread: Instead of ids: every thought of this conversation.
        source: Instead of ids: every thought from this source, file or folder.
        related: Also erase what else holds the words: earlier versions, turns and quotes.
        dry_run: Only list what would be erased, what would stay and what would be live again.
        yes: Do not ask.
    """
    look = partial(memory.preview_erase, ids, words=words, thread=thread, source=source)
    shown = look(related=related)
    if dry_run:
        return shown
    if shown.erased and not yes:
        wider = look(related=True) if shown.related and not related else shown
        offered = ["yes"] if wider.digest == shown.digest else ["yes", "all"]
        if choose(_question(shown, wider), offered) == "all":
            shown, related = wider, True
    return memory.erase_many(
        ids, words=words, thread=thread, source=source, related=related, expect=shown.digest
    )


def show(result: Erasure | ErasePreview) -> None:
    if isinstance(result, ErasePreview):
        say("\n".join(_sections(result, None)) or "Nothing matches.")
        return warn(result.notice) if result.notice else None
    for id in result.erased:
        say(f"Erased {id}")
    for each in result.revived:
        say(f"{each.id} is live again: {one_line(each.text, 100)}")
    if left := _not_revived(result):
        say("\n".join(_section("Still stored, and holding the words", left, None)))
    return None


def _question(shown: ErasePreview, wider: ErasePreview) -> str:
    lines = _sections(shown, LISTED)
    known = {each.id for each in (*shown.erased, *shown.related, *shown.revived)}
    for title, found in ("All would also erase", wider.erased), ("And revive", wider.revived):
        lines += _section(title, [each for each in found if each.id not in known], LISTED)
    lines += [shown.notice] if shown.notice else []
    what = "this" if shown.erased_count == 1 else f"these {shown.erased_count:,}"
    offer = f" Answer a to erase all {wider.erased_count:,}." * (wider.digest != shown.digest)
    return "\n".join([*lines, f"Erase {what} for good?{offer}"])


def _sections(shown: ErasePreview, limit: int | None) -> list[str]:
    return [
        *_section("To erase", shown.erased, limit),
        *_section("Also holding the words", _not_revived(shown), limit),
        *_section("Live again, unless erased too", shown.revived, limit),
    ]


def _not_revived(result: Erasure | ErasePreview) -> list[Affected]:
    revived = {each.id for each in result.revived}
    return [each for each in result.related if each.id not in revived]


def _section(title: str, found: Sequence[Affected], limit: int | None) -> list[str]:
    lines = [f"  {e.id[:SHORT_ID]}  {e.text}{_marks(e)}" for e in found[:limit]]
    if more := len(found) - len(lines):
        lines.append(f"  and {more:,} more. --dry-run lists them all.")
    return [f"{title}:", *lines] if found else []


def _marks(each: Affected) -> str:
    marks: list[str] = [each.reason] * (each.reason != "selected")
    marks += ["undone"] * each.is_undone + ["global"] * (each.project is None)
    return "".join(f" [{mark}]" for mark in marks)
