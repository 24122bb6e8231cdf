"""Works out what an erase takes, what it leaves and what it revives, without changing anything."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from thoughtline.erasure import selection
from thoughtline.erasure.holders import holders
from thoughtline.errors import NotFound
from thoughtline.records import Affected, ErasePreview, EraseReason
from thoughtline.session import Session
from thoughtline.store.dependants import Past, past_of, with_dependants
from thoughtline.store.former_names import is_name_of
from thoughtline.store.history import EDITED_ID, edits_of
from thoughtline.store.origins import is_former, is_headed
from thoughtline.store.plugin_records import with_descendants
from thoughtline.store.prepared import among
from thoughtline.store.rows import check_page
from thoughtline.store.tables import GLOBAL, edits, intent_events, plugin_records, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.snippets import snippet
from thoughtline.text.terms import terms
from thoughtline.text.values import check_flag
from thoughtline.thoughts.fields import digest

SHOWN = 400
"""How many characters of each text a preview gives."""


@dataclass(frozen=True, slots=True)
class Plan:
    thoughts: list[tuple[int, EraseReason]]
    """The keys to erase. Superseded thoughts come first, so that none is live in between."""
    others: Mapping[str, str]
    preview: ErasePreview


def preview(
    session: Session, wanted: selection.Selection, related: bool, limit: int | None
) -> ErasePreview:
    check_page(limit, 0)
    whole = plan(session, wanted, related).preview
    lists = {name: getattr(whole, name)[:limit] for name in ("erased", "related", "revived")}
    return replace(whole, **lists)


def plan(session: Session, wanted: selection.Selection, takes_related: bool) -> Plan:
    session.grant.require("admin")
    with session.database.read() as connection:
        selected = selection.find(session, connection, wanted)
        doomed = with_dependants(connection, selected.thoughts)
        pasts = _pasts(connection, doomed)
        related = holders(session, connection, {k: _wordings(past) for k, past in pasts.items()})
        pasts |= _pasts(connection, related)
        related = {k: why for k, why in related.items() if session.grant.sees(pasts[k].project)}
        if check_flag(takes_related, "related"):
            # Another project's thoughts are its own to erase.
            scopes = [session.project, *[GLOBAL] * session.grant.write_global]
            taken = {k: why for k, why in related.items() if pasts[k].project in scopes}
            doomed |= with_dependants(connection, taken) | doomed
            related = {key: why for key, why in related.items() if key not in doomed}
            pasts |= _pasts(connection, {k: why for k, why in doomed.items() if k not in pasts})
        doomed = {key: why for key, why in doomed.items() if key in pasts}
        revived = _revived(connection, doomed)
        pasts |= _pasts(connection, revived)
        for key in (*doomed, *revived):
            session.grant.require_changing(pasts[key].project)
        ends = select(*thoughts.c["key", "superseded_at"])
        ended: dict[int, int] = dict(
            connection.execute(ends.where(among(thoughts.c.key, values=[*pasts]))).all()
        )
        others = [*_others(connection, session.project, selected.others, [*doomed])]

    matched = terms(wanted.words or "")

    def listed(found: Mapping[int, EraseReason]) -> list[Affected]:
        return [
            _affected(
                pasts[key], why, selected.wordings.get(key), matched, is_undone=key not in ended
            )
            for key, why in found.items()
        ]

    erased = [*listed(doomed), *others]
    shown = ErasePreview(
        erased=erased,
        erased_count=len(erased),
        related=listed(related),
        related_count=len(related),
        revived=listed(revived),
        revived_count=len(revived),
        digest=digest(*sorted(each.id for each in erased))[:16],
        notice=selected.notice,
    )
    ordered = sorted(doomed.items(), key=lambda each: ended.get(each[0], 0))
    return Plan(ordered, selected.others, shown)


def _pasts(connection: Connection, keys: Mapping[int, EraseReason]) -> dict[int, Past]:
    return {key: past for key in keys if (past := past_of(connection, key))}


def _wordings(past: Past) -> list[str]:
    """Each text that the thought has had. That of a note's part comes without its headings."""
    is_part = any(map(is_headed, past.values("origin")))
    return [(is_part and text.partition("\n")[2]) or text for text in past.values("content")]


def _revived(connection: Connection, doomed: Mapping[int, EraseReason]) -> dict[int, EraseReason]:
    """What is live once its successor is gone. What its note no longer says expires instead."""
    query = select(thoughts).where(among(thoughts.c.superseded_by, values=[*doomed]))
    rows = connection.execute(query.where(~is_former(thoughts.c.document)).order_by(thoughts.c.key))
    return {
        row.key: "earlier version"
        for row in rows
        if row.key not in doomed
        and not any((View(row.project).retired(row) | {"superseded": False}).values())
    }


def _affected(
    past: Past, reason: EraseReason, text: str | None, matched: list[str], *, is_undone: bool
) -> Affected:
    latest = {name: value for state in past.states for name, value in state.items()}
    return Affected(
        id=latest["id"],
        reason=reason,
        text=snippet(text or latest["content"], SHOWN, matched),
        project=past.project or None,
        thread=latest.get("thread"),
        source=latest.get("source"),
        is_undone=is_undone,
    )


def _others(
    connection: Connection, project: str, named: Mapping[str, str], about: list[int]
) -> Iterator[Affected]:
    """The named records and phrases, then the records that belong to those or to the thoughts."""
    for id, what in named.items():
        own = edits_of(plugin_records if what == "record" else intent_events)
        query = select(edits.c.after).where(*own, is_name_of(edits.c.project, project))
        query = query.where(EDITED_ID.in_([id])).order_by(edits.c.key.desc())
        states = (each for each in connection.scalars(query).all() if each)
        if (state := next((s for s in states if s.keys() & {"data", "phrase"}), None)) is None:
            noun = "Record" if what == "record" else "The phrase of event"
            raise NotFound(f"{noun} {id} is already erased.")
        yield Affected(id, "selected", state.get("phrase") or _record_text(state["data"]), project)
    is_named = among(plugin_records.c.id, "ids", [*named]) & (plugin_records.c.project == project)
    roots = select(plugin_records).where(is_named | among(plugin_records.c.other_key, values=about))
    rows = connection.execute(roots).all()
    below = {each.id: each for row in rows for each in with_descendants(connection, row)}
    for row in below.values():
        if row.id not in named:
            yield Affected(row.id, "record", _record_text(row.data), row.project)


def _record_text(data: Mapping[str, object]) -> str:
    return snippet(", ".join(value for value in data.values() if isinstance(value, str)), SHOWN)
