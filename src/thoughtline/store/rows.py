"""Shared queries: finding rows by id, paging, and building `Thought` records."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import (
    CTE,
    ColumnElement,
    Connection,
    Row,
    Select,
    and_,
    bindparam,
    func,
    literal_column,
    select,
    union_all,
)

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.records import Thought, Topic
from thoughtline.store.filings import concept_id
from thoughtline.store.prepared import Prepared, among, pinned
from thoughtline.store.tables import GLOBAL, concepts, filed_topics, filings, thoughts, topics
from thoughtline.text.times import NEVER, to_datetime
from thoughtline.text.values import check_count

PAGE = 500
MAX_PAGE = 1_000_000
MAX_OFFSET = 10**12

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

_T = TypeVar("_T")

_successor = thoughts.alias("successor")
_FILED = filings.c["category_id", "category_confidence", "category_source", "taxonomy_version"]
THOUGHTS: AnySelect = (
    select(thoughts, _successor.c.id.label("successor_id"))
    .add_columns(*(column.label(f"filed_{column.name}") for column in _FILED))
    .outerjoin_from(thoughts, _successor, thoughts.c.superseded_by == _successor.c.key)
    .outerjoin(filings, filings.c.thought_key == thoughts.c.key)
)
"""Selects the rows that `to_thoughts` takes."""

_BY_KEY = Prepared(THOUGHTS.where(among(thoughts.c.key)))
_BY_PREFIX = Prepared(
    THOUGHTS.where(thoughts.c.id >= bindparam("start"), thoughts.c.id < bindparam("stop"))
    # `project + ""` stops the planner from choosing the project index over the id index.
    .where(among(thoughts.c.project + "", "scopes"))
    .limit(literal_column("2"))
)
_TOPICS = Prepared(
    union_all(
        *(
            select(*table.c["key", "thought_key", "path", "confidence", "source"]).where(
                among(table.c.thought_key)
            )
            for table in (topics, filed_topics)
        )
    )
)
_CONCEPTS = Prepared(
    select(*concepts.c["project", "path", "id"]).where(
        among(concepts.c.project, "scopes"), among(concepts.c.path, "paths")
    )
)


def chunks(items: Sequence[_T], size: int = 500) -> Iterator[Sequence[_T]]:
    """Slices small enough for the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def check_page(limit: int | None, offset: int) -> None:
    if limit is not None:
        check_count(limit, "limit", 1, MAX_PAGE)
    check_count(offset, "offset", 0, MAX_OFFSET)


def id_starts_with(column: ColumnElement[str], prefix: object, noun: str) -> ColumnElement[bool]:
    start, stop = _id_range(prefix, noun)
    return and_(column >= start, column < stop)


def _id_range(prefix: object, noun: str) -> tuple[str, str]:
    if not isinstance(prefix, str) or not prefix.strip():
        raise InvalidInput(f"The id of a {noun} cannot be {shown(prefix)}. Give its id as text.")
    start = prefix.strip().lower()
    if not re.fullmatch(r"[0-9a-f-]{1,36}", start):
        raise NotFound(f"There is no {noun} {shown(prefix)}: an id looks like 3f2a9c1e.")
    return start, f"{start}g"


def only(rows: Iterable[AnyRow], prefix: str, noun: str, project: str) -> AnyRow:
    """Return the single row that matched an id prefix. Raises if none or several did."""
    match list(rows):
        case [row]:
            return row
        case []:
            listing = {"change": "history", "job": "jobs", "review": "review"}.get(noun, "browse")
            where = "" if noun == "job" else f" in project {shown(project)}"
            raise NotFound(f"There is no {noun} {shown(prefix)}{where}. `{listing}` lists the ids.")
        case several:
            examples = " and ".join(row.id for row in several[:2])
            raise InvalidInput(
                f"The id {shown(prefix)} is ambiguous: it fits {examples}. Give more of it."
            )


def find_thought(connection: Connection, project: str, prefix: str) -> AnyRow:
    start, stop = _id_range(prefix, "thought")
    rows = _BY_PREFIX.rows(connection, start=start, stop=stop, scopes=[project, GLOBAL])
    return only(rows, prefix, "thought", project)


def load_thoughts(connection: Connection, keys: Sequence[int]) -> list[Thought]:
    return to_thoughts(connection, load_rows(connection, keys))


def load_rows(connection: Connection, keys: Sequence[int]) -> list[AnyRow]:
    """The thoughts with these keys, in the same order."""
    rows = {row.key: row for row in _BY_KEY.rows(connection, keys=keys)}
    return [rows[key] for key in keys]


def load_topics(connection: Connection, keys: Sequence[int]) -> defaultdict[int, list[Topic]]:
    """Each thought's topics, best first, without the duplicates that a topic merge can leave."""
    filed: defaultdict[int, list[Topic]] = defaultdict(list)
    for row in sorted(_TOPICS.rows(connection, keys=keys), key=lambda r: (-r.confidence, r.key)):
        if all(topic.path != row.path for topic in filed[row.thought_key]):
            filed[row.thought_key].append(Topic(row.path, row.confidence, row.source))
    return filed


def to_thoughts(connection: Connection, rows: Sequence[AnyRow]) -> list[Thought]:
    return [*map(thought_builder(connection, rows), rows)]


def thought_builder(connection: Connection, rows: Sequence[AnyRow]) -> Callable[[AnyRow], Thought]:
    """Load the topics of these rows, and return a function that makes any of them a record."""
    filed = load_topics(connection, [row.key for row in rows])
    ids = {}
    if paths := [*{topic.path for each in filed.values() for topic in each}]:
        scopes = [*{GLOBAL, *(row.project for row in rows)}]
        ids = {row[:2]: row.id for row in _CONCEPTS.rows(connection, scopes=scopes, paths=paths)}
    return lambda row: _thought(row, tuple(filed[row.key]), ids)


def _thought(row: AnyRow, filed: tuple[Topic, ...], ids: dict[Any, str]) -> Thought:
    if row.category_id:
        category, sure, source = row.category_id, row.category_confidence, row.category_source
    else:
        category = row.filed_category_id
        sure, source = row.filed_category_confidence, row.filed_category_source
    of_topics = (
        ids.get((row.project, t.path)) or ids.get((GLOBAL, t.path)) or concept_id(t.path)
        for t in filed
    )
    return Thought(
        id=row.id,
        content=row.content,
        kind=row.kind,
        project=row.project or None,
        author=row.author,
        thread=row.thread,
        at=to_datetime(row.at),
        seen_at=to_datetime(row.seen_at),
        sightings=row.sightings,
        source=row.source,
        confidence=row.confidence,
        confidence_source=row.confidence_source,
        salience=row.salience,
        salience_reasons=tuple(row.salience_reasons),
        outcome=row.outcome,
        valid_until=None if row.valid_until == NEVER else to_datetime(row.valid_until),
        superseded_by=row.successor_id,
        archived=row.archived,
        pinned=row.pinned,
        masked=tuple(row.masked),
        topics=filed,
        category_id=category,
        category_confidence=sure,
        category_source=source,
        taxonomy_version=row.filed_taxonomy_version or row.taxonomy_version,
        concept_ids=tuple(filter(None, [category, *of_topics])),
        metadata=row.metadata,
        stage=row.stage,
    )


def newest(
    keys: AnySelect,
    project: str,
    equal: dict[Any, Any],
    order: Sequence[Any],
    limit: int | None,
    offset: int,
) -> AnySelect:
    """Page `keys`, a query of one table's key, over a project and the global scope.

    The order is descending by `order`. Each scope is paged separately, so the cost does not grow
    with its size, given an index on the project, the columns of `equal`, and `order`.
    """
    scope = keys.selected_columns[0].table.c.project
    query = keys.add_columns(*(column.label(f"by_{n}") for n, column in enumerate(order)))
    query = query.order_by(*(column.desc() for column in (scope, *equal, *order)))
    query = query.limit(None if limit is None else offset + limit)
    own = (
        query.where(*(pinned(column, value) for column, value in ({scope: each} | equal).items()))
        for each in {project, GLOBAL}
    )
    key, *both = union_all(*(each.subquery().select() for each in own)).subquery().c
    return select(key).order_by(*(column.desc() for column in both)).limit(limit).offset(offset)


def skip_scan(column: Any, *where: Any) -> CTE:
    """A column's distinct values, as `value`, by one index seek each. The last row is NULL."""
    first = select(func.min(column).label("value")).where(*where).cte(recursive=True)
    following = select(func.min(column)).where(*where, column > first.c.value).scalar_subquery()
    return first.union_all(select(following).where(first.c.value.is_not(None)))


def distinct(connection: Connection, column: Any, limit: int, *where: Any) -> list[str]:
    """The first `limit` distinct values of an indexed column."""
    found = connection.scalars(select(skip_scan(column, *where).c.value).limit(limit))
    return [value for value in found if value is not None]


def pages(connection: Connection, query: AnySelect) -> Iterator[Sequence[AnyRow]]:
    """A query's rows in pages, so that a store of any size is read in little memory."""
    with connection.execute(query.execution_options(yield_per=PAGE)) as result:
        yield from result.partitions()


def streamed(connection: Connection, query: AnySelect) -> Iterator[AnyRow]:
    return (row for page in pages(connection, query) for row in page)
