"""Takes conversations through the four steps. Without an LLM, each is a change of its own."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from thoughtline.conversations.deferred import defer
from thoughtline.conversations.distillation import MAX_LISTED, distil
from thoughtline.conversations.metadata import read_metadata
from thoughtline.conversations.repeats import unseen
from thoughtline.conversations.rewind import REWIND, retire_taken_back
from thoughtline.errors import InvalidInput, shown
from thoughtline.jobs.vectors import follow_up, leave_to_a_worker
from thoughtline.records import Observation, Progress, Step
from thoughtline.records.agents import Turn
from thoughtline.session import Session
from thoughtline.store.journal import OpenChange
from thoughtline.text.values import check_flag, check_name
from thoughtline.transfer import importer
from thoughtline.transfer.formats import turns as message_lists
from thoughtline.transfer.formats.detection import TRANSCRIPTS
from thoughtline.transfer.formats.json_records import Record
from thoughtline.transfer.intake import Intake, Resumable
from thoughtline.transfer.locations import Root
from thoughtline.transfer.reader import Item, Report
from thoughtline.transfer.sources import is_bundle, locate, printable
from thoughtline.transfer.transcripts import to_item


def observe(
    session: Session,
    messages: Iterable[Any],
    thread: str | None,
    metadata: Mapping[str, Any] | None,
    wait: bool,
    progress: Progress | None,
    *,
    redraws: bool = False,
) -> Observation:
    """With `redraws`, and if it waits, it also draws statements that were archived before."""
    if isinstance(messages, str | bytes | Mapping | os.PathLike) or not isinstance(
        messages, Iterable
    ):
        raise InvalidInput(
            f"messages cannot be {shown(messages)}. Give a list like"
            " [{'role': 'user', 'content': '…'}], or use observe_file for a transcript."
        )
    thread = None if thread is None else check_name(thread, "thread")
    wait = check_flag(wait, "wait")
    change, report = session.change("observe"), Report()
    threads: dict[str, None] = {}
    intake = Intake(session, change, report)
    given = (Record(f"messages[{n}]", _plain(each)) for n, each in enumerate(messages))
    items: Iterable[Item] = message_lists.read(given, report, thread, read_metadata(metadata))
    if thread and (items := [*items]) and all(item.fields["thread"] == thread for item in items):
        threads[session.mask(thread)] = None  # Even for a retry, whose turns may be unread.
        items = unseen(session, thread, items)
    for item in items:
        if row := intake.add(item, {}):
            threads[row["thread"]] = None
    intake.flush()
    if report.skipped.count and not threads:
        first = report.skipped.listed()[0]
        raise InvalidInput(f"{first.place}: {first.reason}")
    if not wait and (job_id := defer(session, change.key, [*threads])):
        stored = Observation([], [], [], [], [], {}, job_id=job_id)
        return _reported(
            stored, [Step("observe", intake.added, change.stored_id)], report, [*threads]
        )
    return _after_observing(session, change, intake, report, [*threads], True, progress, redraws)


def observe_file(
    session: Session, path: str | os.PathLike[str], embed: bool, progress: Progress | None
) -> Observation:
    session.grant.require("owner")
    embed, resumable = check_flag(embed, "embed"), Resumable(session, "observe", locate(path))
    run = importer.Run(
        session, resumable, importer.Options(), Root(locate(path)), progress, TRANSCRIPTS
    )
    run.read(path)
    if run.report.skipped.count and not run.threads and not is_bundle(locate(path)):
        first, name = run.report.skipped.listed()[0], printable(Path(path).name)
        line = first.place.removeprefix(name).replace(":", "Line ").replace("#", "Record ", 1)
        raise InvalidInput(f"Cannot import {name}. {line}{': ' * bool(line)}{first.reason}")
    observed = resumable.change, run.intake, run.report, [*run.threads]
    return _after_observing(session, *observed, embed, progress)


def observe_turns(
    session: Session, turns: Iterable[Turn], taken_back: Mapping[str, Iterable[str]]
) -> Observation:
    """Observe turns that another machine has read. A worker embeds them.

    Each transcript calls its person "user". Here that becomes the actor, so that one person's
    words are not taken for another's.
    """
    change, report = session.change("observe"), Report()
    report.taken_back = {
        check_name(thread, "thread"): {*frames} for thread, frames in taken_back.items()
    }
    intake = Intake(session, change, report)
    threads: dict[str, None] = {}
    for turn in turns:
        author = session.actor if turn.author == message_lists.USER else turn.author
        if row := intake.add(to_item(replace(turn, author=author)), {}):
            threads[row["thread"]] = None
    intake.flush()
    return _after_observing(session, change, intake, report, [*threads], False, None)


def reflect(
    session: Session, thread: str | None, again: bool, progress: Progress | None
) -> Observation:
    threads = None if thread is None else [check_name(thread, "thread")]
    return distil(session, threads, check_flag(again, "again"), progress, is_asked_for=True)


def _after_observing(
    session: Session,
    change: OpenChange,
    intake: Intake,
    report: Report,
    threads: list[str],
    embed: bool,
    progress: Progress | None,
    redraws: bool = False,
) -> Observation:
    """The turns get their vectors last, since the brief does not wait for those."""
    steps = [Step("observe", intake.added, change.stored_id)]
    rewind = session.change(REWIND)  # First, so that new statements are not compared with those.
    if retired := retire_taken_back(session, rewind, report.taken_back):
        steps.append(Step("rewind", retired, rewind.stored_id))
    rest = distil(session, threads, False, progress, redraws=redraws)
    if embed:
        follow_up(session, intake.keys, progress)
    elif intake.keys and session.embedder:
        leave_to_a_worker(session, "backfill")
    return _reported(rest, steps, report, threads)


def _reported(
    rest: Observation, steps: list[Step], report: Report, threads: list[str]
) -> Observation:
    """Add what the first steps did to the result of the others."""
    return replace(
        rest,
        steps=[*steps, *rest.steps],
        threads=threads[:MAX_LISTED],
        skipped=report.skipped.listed(),
        left_out=dict(report.left_out.most_common()),
    )


def _plain(message: Any) -> Any:
    """Also a pair of role and content, or a message object of an SDK or a framework."""
    if hasattr(message, "model_dump"):
        return message.model_dump()
    if isinstance(message, tuple) and len(message) == 2:
        return dict(zip(("role", "content"), message, strict=True))
    return dict(message) if isinstance(message, Mapping) else message
