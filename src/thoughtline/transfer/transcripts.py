"""Reads a transcript into turns without a store, so that they can be sent to a server."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from thoughtline.errors import InvalidInput
from thoughtline.records.agents import Turn
from thoughtline.transfer.formats import detection
from thoughtline.transfer.reader import Item, Report
from thoughtline.transfer.sources import Source, find_sources


def read_turns(path: Path, report: Report, mask: Callable[[Any], Any]) -> list[Turn]:
    """The turns that `observe_file` would store. `mask` is applied to each text and mapping."""
    turns: list[Turn] = []
    with ExitStack() as stack:
        for source in find_sources(path, lambda _: False, report, stack):
            report.file = source.name
            try:
                with source.open() as file:
                    if (format := detection.recognise(source, file)) not in detection.TRANSCRIPTS:
                        raise InvalidInput(f"Its format is {format}, which is no transcript's.")
                    for item in detection.read(format, source, file, report):
                        turns.append(_turn(item, source, mask))
            except InvalidInput as error:
                report.skip("", error)
    if report.skipped.count and not turns:
        first = report.skipped.listed()[0]
        raise InvalidInput(f"Cannot read {first.place}. {first.reason}")
    return turns


def to_item(turn: Turn) -> Item:
    names = "content", "author", "thread", "at", "source", "metadata"
    fields = {name: getattr(turn, name) for name in names} | {"kind": "turn"}
    return Item(turn.source, turn.content, turn.frame, fields, slot=turn.slot, is_turn=True)


def _turn(item: Item, source: Source, mask: Callable[[Any], Any]) -> Turn:
    fields = item.fields
    return Turn(
        **{name: mask(fields[name]) for name in ("content", "author", "thread", "metadata")},
        frame=mask(item.frame),
        at=fields["at"] or source.written,
        source=mask(source.name + item.place),
        slot=item.slot,
    )
