"""mem0's calls other than `add`, each as calls of the library."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from msgspec import UNSET

from thoughtline.errors import InvalidInput, shown
from thoughtline.interfaces.web.mem0 import arguments, records
from thoughtline.interfaces.web.mem0.arguments import Json, read_arguments, unsupported
from thoughtline.interfaces.web.mem0.caller import Caller
from thoughtline.interfaces.web.mem0.filters import Selection, selections
from thoughtline.interfaces.web.mem0.records import is_memory, revise, to_memory
from thoughtline.memory import Memory
from thoughtline.recall.search import MAX_LIMIT
from thoughtline.records import Hit, Kind, Thought
from thoughtline.store.stages import UPDATED_AT

WIDENING = 5
"""Recall also finds turns, which are no memories, so a search asks for this many times more."""

_MEMORY_KINDS = [kind for kind in get_args(Kind) if kind != "turn"]


def ping(caller: Caller, _: arguments.Arguments) -> Json:
    # The clients insist on an organisation and a project, which here mean nothing.
    ours = dict.fromkeys(["org_id", "project_id", "user_email"], "thoughtline")
    return {"status": "ok", **ours}


def get(caller: Caller, given: arguments.ById) -> Json:
    return to_memory(caller.find(given.memory_id)[1])


def history(caller: Caller, given: arguments.ById) -> list[Json]:
    view, thought = caller.find(given.memory_id, even_deleted=True)
    return [*records.to_history(thought, view.history(thought.id)[::-1])]


def search(caller: Caller, given: arguments.Search) -> Json:
    if given.rerank and not caller.memory.settings.reranker:
        raise unsupported("rerank on this server", "Set the server's reranker, or leave it out.")
    found = [_search(caller.view(each.project), each, given) for each in selections(given)]
    hits = [*{hit.thought.id: hit for each in found for hit in each}.values()]
    if len(found) > 1:  # One list keeps its order, in which a correction precedes the old fact.
        hits.sort(key=lambda hit: -hit.score)
    scored = [to_memory(hit.thought) | {"score": min(max(hit.score, 0), 1)} for hit in hits]
    passing = [each for each in scored if each["score"] >= given.threshold]
    return {"results": _with_fields(passing[: given.top_k], given.fields)}


def _search(view: Memory, selection: Selection, given: arguments.Search) -> list[Hit]:
    limit = given.top_k
    while True:
        limit = min(limit * WIDENING, MAX_LIMIT)
        hits = view.recall(
            given.query, limit=limit, include_hidden=given.show_expired, **selection.narrowing
        ).hits
        kept = [hit for hit in hits if _is_listed(hit.thought) and selection.admits(hit.thought)]
        if len(kept) >= given.top_k or len(hits) < limit or limit == MAX_LIMIT:
            return kept


def get_all(caller: Caller, given: arguments.Page) -> Json:
    """`next` and `previous` are page numbers here. The route makes URLs of them."""
    bounds = {"gte": given.start_date, "lte": given.end_date}
    period = [{"created_at": {operator: day}} for operator, day in bounds.items() if day]
    found = _browse(caller, selections(given, *period), _MEMORY_KINDS, given.show_expired)
    listed = [*{thought.id: thought for _, thought in found if _is_listed(thought)}.values()]
    listed.sort(key=lambda thought: (thought.at, thought.id), reverse=True)
    end = given.page * given.page_size
    page = [to_memory(thought) for thought in listed[end - given.page_size : end]]
    return {
        "count": len(listed),
        "next": given.page + 1 if end < len(listed) else None,
        "previous": given.page - 1 or None,
        "results": _with_fields(page, given.fields),
    }


def _browse(
    caller: Caller, chosen: Sequence[Selection], kinds: Sequence[Kind | None], hidden_too: bool
) -> Iterator[tuple[Memory, Thought]]:
    for selection in chosen:
        view = caller.view(selection.project)
        for kind in kinds:
            every = view.browse(
                limit=None, kind=kind, include_hidden=hidden_too, **selection.narrowing
            )
            yield from ((view, each) for each in every if each.project and selection.admits(each))


def _is_listed(thought: Thought) -> bool:
    return is_memory(thought) and not thought.superseded_by


def _with_fields(memories: list[Json], fields: Sequence[str] | None) -> list[Json]:
    if not fields or not memories:
        return memories
    if unknown := [name for name in fields if name not in memories[0]]:
        raise unsupported(f"field {shown(unknown[0])}", f"Choose from {', '.join(memories[0])}.")
    return [{name: each[name] for name in ("id", *fields)} for each in memories]


def update(caller: Caller, given: arguments.Update) -> Json:
    view, thought = caller.find(given.memory_id)
    return to_memory(revise(view, thought, _revision(thought, given)))


def _revision(thought: Thought, given: arguments.Update) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if given.text is not None:
        fields["content"] = given.text
    if given.timestamp is not None:
        fields["at"] = records.read_time(given.timestamp, "timestamp")
    if given.expiration_date is not UNSET:
        fields["valid_until"] = given.expiration_date and records.end_of(given.expiration_date)
    if not fields and given.metadata is None:
        raise InvalidInput("Nothing to update. Give text, metadata, timestamp or expiration_date.")
    metadata = thought.metadata
    if given.metadata is not None:
        own = {key: value for key, value in metadata.items() if key in records.OWN_KEYS}
        metadata = own | records.stored_metadata(given.metadata)
    return fields | {"metadata": metadata | {UPDATED_AT: datetime.now(UTC).isoformat()}}


def update_many(caller: Caller, given: arguments.Batch) -> Json:
    updates = [read_arguments(each, arguments.Update) for each in given.memories]
    for each in updates:  # A wrong id stops the call before it changes anything.
        _revision(caller.find(each.memory_id)[1], each)
    for each in updates:
        update(caller, each)
    return {"message": f"Memories updated: {len(updates)}."}


def delete(caller: Caller, given: arguments.Delete) -> Json:
    return _archive([caller.find(given.memory_id)])


def delete_many(caller: Caller, given: arguments.Batch) -> Json:
    ids = [read_arguments(each, arguments.Delete).memory_id for each in given.memories]
    return _archive([caller.find(id) for id in ids])


def delete_all(caller: Caller, given: arguments.Scoped) -> Json:
    """Also archives the turns, so that no job draws the memories from them again."""
    return _archive([*_browse(caller, selections(given), [None], hidden_too=True)])


def _archive(found: Sequence[tuple[Memory, Thought]]) -> Json:
    live = {thought.id: (view, thought) for view, thought in found if not thought.archived}
    for view, thought in live.values():
        view.archive(thought.id)
    count = sum(_is_listed(thought) for _, thought in live.values())
    return {"message": f"Memories deleted: {count}. They are archived; delete_users erases them."}


def delete_user(caller: Caller, given: arguments.Entity) -> Json:
    if given.type != "user":
        raise unsupported(f"deletion of a whole {given.type}", "Use delete_all for each user.")
    name = records.check_id(given.name, records.USER)
    caller.view(name).projects.erase(name)
    return {"message": "The user is erased."}
