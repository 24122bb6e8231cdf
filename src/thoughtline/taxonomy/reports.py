"""Reports on a project's topics: the tree with its counts, co-occurrence, and daily health."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

import msgspec
import numpy as np
from sqlalchemy import Connection, delete, func, insert, select

from thoughtline.errors import NotFound
from thoughtline.index.metadata_cache import MetadataCache
from thoughtline.records import MAX_TOPIC_LEVELS, Health, TopicNode, TopicPair
from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.filings import CATEGORY, FAILED, assignments
from thoughtline.store.rows import check_page
from thoughtline.store.tables import filings, health_snapshots, thoughts
from thoughtline.store.visibility import View
from thoughtline.taxonomy.catalogue import UNCLASSIFIED
from thoughtline.taxonomy.registry import Registry, registry_of
from thoughtline.text.paths import depth_of, is_under, lineage, parent_of, tree_order
from thoughtline.text.times import DAY, local_day, now
from thoughtline.text.values import check_count

MIN_SHARED = 2


@contextmanager
def topic_metadata(session: Session) -> Iterator[tuple[Registry, MetadataCache]]:
    """The project's registry, and its thoughts' metadata with topics as the project names them.

    A global thought keeps its stored path when one project renames, moves or merges its topic.
    """
    with session.metadata() as (connection, metadata):
        registry = registry_of(session, connection, session.project)
        yield registry, metadata.renamed(registry.canonical) if registry.rows else metadata


def tree(session: Session, view: View, depth: int = MAX_TOPIC_LEVELS) -> list[TopicNode]:
    check_count(depth, "depth", 1, MAX_TOPIC_LEVELS)
    _check_topic(view)
    with topic_metadata(session) as (registry, metadata):
        chosen = metadata.shown(view)
        found = totals(metadata, chosen, depth)
        if topic := view.topic:
            branches = {above for path in view.also for above in lineage(path)}
            found = {p: total for p, total in found.items() if is_under(p, topic) or p in branches}
        counts = metadata.topics.counts(chosen, found)
    return [_node(registry, path, counts.get(path, 0), found[path]) for path in tree_order(found)]


def totals(
    metadata: MetadataCache, chosen: np.ndarray, depth: int = MAX_TOPIC_LEVELS
) -> dict[str, int]:
    """Count the thoughts at or below each topic. Within a level, the largest comes first."""
    return dict(chain(*(metadata.levels[n].commonest(chosen) for n in range(1, depth + 1))))


def known_paths(session: Session, limit: int) -> list[str]:
    """Up to `limit` topics, in tree order. The most used are chosen, and then the defined ones."""
    with topic_metadata(session) as (registry, metadata):
        used = Counter(totals(metadata, metadata.shown(View(session.project))))
    paths = chain((path for path, _ in used.most_common(limit)), registry.live)
    return tree_order(islice(dict.fromkeys(paths), limit))


def candidates(session: Session, limit: int) -> list[TopicNode]:
    check_page(limit, 0)
    with topic_metadata(session) as (registry, metadata):
        chosen = metadata.shown(View(session.project))
        used = (e for e in metadata.topics.commonest(chosen) if not registry.is_canonical(e[0]))
        counts = dict(islice(used, limit))
        under: dict[str, int] = {}
        for level in metadata.levels.values():
            under |= level.counts(chosen, counts)
    return [_node(registry, path, count, under[path]) for path, count in counts.items()]


def relationships(session: Session, view: View, limit: int | None) -> list[TopicPair]:
    check_page(limit, 0)
    _check_topic(view)

    def is_wanted(pair: TopicPair) -> bool:
        ends = pair.a, pair.b
        return not view.topic or any(is_under(e, view.topic) or e in view.also for e in ends)

    with topic_metadata(session) as (_, metadata):
        shared = metadata.pairs.commonest(metadata.shown(view), MIN_SHARED)
        return [*islice(filter(is_wanted, (TopicPair(*pair, n) for pair, n in shared)), limit)]


def _node(registry: Registry, path: str, count: int, total: int) -> TopicNode:
    status = "canonical" if registry.is_canonical(path) else "candidate"
    return TopicNode(path, parent_of(path) or None, depth_of(path), status, count, total)  # type: ignore[arg-type]


def _check_topic(view: View) -> None:
    """Raise for an unknown or ambiguous topic, since a list result cannot carry a notice."""
    if view.advice not in (None, UNCLASSIFIED):
        raise NotFound(view.advice)


MIN_COVERAGE = 0.95
MAX_DRIFT = 0.02
MAX_DAYS = 10_000


def health(session: Session) -> Health:
    with session.database.read() as connection:
        return _measure(session, connection, session.project)


def snapshots(session: Session, limit: int) -> list[Health]:
    """Return the project's saved daily health reports, newest first."""
    query = select(health_snapshots.c.report).filter_by(project=session.project)
    latest = query.order_by(health_snapshots.c.day.desc()).limit(
        check_count(limit, "limit", 1, MAX_DAYS)
    )
    with session.database.read() as connection:
        return msgspec.convert(connection.scalars(latest).all(), list[Health], str_keys=True)


def save_snapshot(session: Session, scope: str) -> None:
    """Store today's report, replacing any earlier one of the same day."""
    with session.database.read() as connection:
        report = _measure(session, connection, scope)
    own = {"project": scope, "day": report.day.toordinal()}
    with session.database.write(scope or None) as connection:
        if feed.is_erased(connection, scope):
            return
        connection.execute(delete(health_snapshots).filter_by(**own))
        plain = msgspec.to_builtins(report, str_keys=True)
        connection.execute(insert(health_snapshots).values(**own, report=plain))


def _measure(session: Session, connection: Connection, scope: str) -> Health:
    own = thoughts.c.project == scope, View(scope).shown()
    source = func.coalesce(thoughts.c.category_source, filings.c.category_source)
    version = func.coalesce(filings.c.taxonomy_version, thoughts.c.taxonomy_version)
    groups = CATEGORY.is_not(None), source, version, filings.c.llm
    query = select(*groups, func.count()).select_from(thoughts).outerjoin(filings).where(*own)
    sources: Counter[str] = Counter()
    versions: Counter[int] = Counter()
    total = failed = 0
    for is_filed, name, number, llm, count in connection.execute(query.group_by(*groups)):
        total += count
        failed += count * (llm == FAILED)
        if is_filed:
            sources[name] += count
            versions[number] += count

    with_topics = select(func.count(assignments(*own).c.thought_key.distinct()))
    recent = assignments(*own, thoughts.c.seen_at >= now() - 7 * DAY).c
    given = select(recent.path, func.count()).where(recent.source.in_(["user", "llm"]))
    labels = connection.execute(given.group_by(recent.path)).all()
    registry = registry_of(session, connection, scope)
    unmapped = sum(count for path, count in labels if not registry.is_canonical(path))
    stated = sum(count for _, count in labels)
    drift = _share(unmapped, stated, 0.0)
    coverage = _share(sources.total(), total, 1.0)

    warnings = []
    if coverage < MIN_COVERAGE:
        warnings.append(
            f"Coverage is {coverage:.0%}: {total - sources.total():,} of {total:,} thoughts have no"
            " category. Run `thoughtline maintain`."
        )
    # Drift is meaningless until some topics are canonical.
    if drift > MAX_DRIFT and registry.has_canonical():
        warnings.append(
            f"Drift is {drift:.0%}: {unmapped:,} of this week's {stated:,} topic labels are not"
            " canonical. Promote or merge them; see"
            " `thoughtline topics concepts --status candidate`."
        )
    if failed:
        warnings.append(
            f"The LLM could not file {failed:,} thoughts. Run `thoughtline refile failed`."
        )
    return Health(
        day=local_day(now()),
        total=total,
        coverage=coverage,
        topic_coverage=_share(connection.scalar(with_topics) or 0, total, 1.0),
        sources={
            name: _share(count, sources.total(), 0.0) for name, count in sources.most_common()
        },
        versions=dict(sorted(versions.items())),
        drift=drift,
        failed=failed,
        warnings=tuple(warnings),
    )


def _share(part: int, whole: int, of_nothing: float) -> float:
    return round(part / whole, 4) if whole else of_nothing
