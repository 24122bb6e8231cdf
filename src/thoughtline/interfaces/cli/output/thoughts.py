"""Prints thoughts and search results."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import datetime

from thoughtline import records
from thoughtline.interfaces.cli.terminal import print_table, say, warn
from thoughtline.records import SHORT_ID, Hit, Thought
from thoughtline.text.times import to_local
from thoughtline.text.values import GLOBAL_LABEL

PREVIEW = 400


def stored(thought: Thought) -> None:
    again = f" (already known; said {thought.sightings} times)" if thought.sightings > 1 else ""
    say(f"Stored {thought.id}{again}")
    if thought.category_id:
        warn(f"Category: {thought.category_id}")
    if thought.masked:
        say(f"Secrets were masked: {', '.join(thought.masked)}.")
    if "filler" in thought.salience_reasons and not thought.pinned:
        say("It looks like filler, so recall leaves it out. Pin it to change that.")


def thought(thought: Thought) -> None:
    values = {field.name: getattr(thought, field.name) for field in fields(thought)}
    values["project"] = thought.project or GLOBAL_LABEL
    values["topics"] = tuple(
        topic.path + f" ({topic.source}, {topic.confidence})" * (topic.source != "user")
        for topic in thought.topics
    )
    if thought.sightings == 1:
        del values["seen_at"], values["sightings"]
    del values["content"]
    print_table(None, ((k, readable(v)) for k, v in values.items() if v or isinstance(v, float)))
    say(f"\n{thought.content}")


def thoughts(page: Sequence[Thought]) -> None:
    if not page:
        return warn("No thoughts.")
    rows = ((t.id[:SHORT_ID], day(t.at), t.kind, _body(t, preview(t.content))) for t in page)
    return print_table(["id", "date", "kind", "thought"], rows)


def recall(result: records.Recall, *, why: bool = False) -> None:
    """Print the hits.

    Args:
        why: Show what each score is made of.
    """
    notice(result.notice)
    if within := [each for each in (result.category, result.topic) if each and result.hits]:
        warn(f"Within {' and '.join(within)}:")
    _hits(result.hits, explain=why)


def text(result: records.Context | records.Summary | records.Answer) -> None:
    notice(result.notice)
    if result.text:
        say(result.text)
    else:
        warn("No thought fits.")


def document(result: records.Document) -> None:
    about = [result.source, day(result.at) if result.at else None, result.status]
    say(f"[{', '.join(filter(None, about))}]\n{result.text}")
    if result.rest:
        warn(f"There is more. Read {result.rest}, or raise --budget.")


def related(result: records.Related) -> None:
    notice(result.notice)
    if result.links:
        arrows = {"outgoing": "this {} →", "incoming": "← {} this"}
        rows = (
            (
                arrows[link.direction].format(link.relation),
                link.thought.id[:SHORT_ID],
                preview(link.thought.content),
            )
            for link in result.links
        )
        print_table(["link", "id", "thought"], rows)
        say("")
    if result.hits or not result.links:
        _hits(result.hits, explain=False)


def outcome(thought: records.Thought) -> None:
    say(f"{thought.id} is {thought.outcome or 'without an outcome'}.")


def done(what: str) -> Callable[[records.Thought], None]:
    return lambda thought: say(f"{what} {thought.id}")


def unlinked(link: records.Link) -> None:
    say(f"Removed the link {link.relation}.")


def link(link: records.Link) -> None:
    say(f"{link.a[:SHORT_ID]} {link.relation} {link.b[:SHORT_ID]}")


def counts(result: records.Stats | records.Facets) -> None:
    rows = {field.name: getattr(result, field.name) for field in fields(result)}
    if rows.get("llm_agent") is None:
        rows.pop("llm_agent", None)
    print_table(None, ((name, readable(value)) for name, value in rows.items()))


def undo_hint(change_id: str | None) -> None:
    if change_id:
        say(f"To take it back, undo change {change_id[:SHORT_ID]}.")


def _hits(hits: Sequence[Hit], explain: bool) -> None:
    if not hits:
        return warn("Nothing found.")
    rows = []
    for hit in hits:
        notes = [f"hidden: {', '.join(hit.why.hidden)}"] if hit.why.hidden else []
        notes += [hit.status] if hit.status else []
        notes += [f"contradicted by {other[:SHORT_ID]}" for other in hit.conflicts_with]
        place = f"{hit.thought.source}\n" if hit.thought.is_from_a_file else ""
        body = place + _body(hit.thought, hit.passage, notes) + (f"\n{hit.why}" if explain else "")
        rows.append((f"{hit.score:.2f}", hit.thought.id[:SHORT_ID], day(hit.thought.seen_at), body))
    return print_table(["score", "id", "date", "thought"], rows)


def _body(thought: Thought, text: str, notes: list[str] | None = None) -> str:
    if notes is None:
        notes = ["archived"] * thought.archived + ["superseded"] * bool(thought.superseded_by)
        notes += ["filler"] * ("filler" in thought.salience_reasons)
        notes += [f"until {day(thought.valid_until)}"] if thought.valid_until else []
    marks = [
        *notes,
        thought.outcome,
        thought.pinned and "pinned",
        thought.project is None and "global",
    ]
    marked = "".join(f" [{mark}]" for mark in marks if mark)
    return f"{thought.author}: {text}{marked}" if thought.author else f"{text}{marked}"


def readable(value: object) -> str:
    match value:
        case datetime():
            return f"{to_local(value):%Y-%m-%d %H:%M:%S}"
        case tuple() | list():
            return ", ".join(map(str, value)) or "none"
        case dict():
            return ", ".join(f"{name}: {each}" for name, each in value.items()) or "none"
        case None | bool():
            return str(value).lower()
    return str(value)


def preview(text: str, size: int = PREVIEW) -> str:
    from thoughtline.text.snippets import snippet  # `--help` does without the analyser.

    return snippet(text, size)


def day(moment: datetime) -> str:
    return f"{to_local(moment):%Y-%m-%d}"


def notice(text: str | None) -> None:
    if text:
        warn(text)


def problems(label: str, found: Sequence[records.Problem]) -> None:
    for problem in found:
        warn(f"{label}: {problem.place}: {problem.reason}")
