"""The topics that a project has defined or imported, and how their names resolve to paths.

Each row of `concepts` has a path, under which its thoughts are stored. The path also gives the
concept's parent, unless explicit links do, as in an imported vocabulary. A category that has been
given aliases has a row too, whose id is the category's.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from sqlalchemy import Connection, select

from thoughtline.session import Session
from thoughtline.store import feed
from thoughtline.store.filings import concept_id
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import GLOBAL, concepts, taxonomy_versions
from thoughtline.taxonomy.labels import CATEGORIES, below, slug
from thoughtline.text.english import COMMON_WORDS, STOP_WORDS
from thoughtline.text.paths import is_under, leaf_of, lineage, parent_of
from thoughtline.text.terms import stem, terms

CANONICAL, CANDIDATE = "canonical", "candidate"
PREFERRED, ALTERNATIVE, HIDDEN, FORMER = "prefLabel", "altLabel", "hiddenLabel", "formerLabel"
LABELS = (PREFERRED, ALTERNATIVE, HIDDEN, FORMER)

_COMMON = {*map(stem, COMMON_WORDS)}
"""Words such as "go" or "time", too common to count as a mention of a topic with that name."""
BYTES_PER_CONCEPT = 4000


def registry_of(session: Session, connection: Connection, project: str) -> "Registry":
    """A project's own concepts and the global ones, as `connection` sees them."""
    scopes = [project, GLOBAL]
    versions = feed.versions(connection, project, feed.TAXONOMY)
    governed = [scope for scope in sorted(versions) if versions[scope]]
    stamp = " ".join(str(versions[scope]) for scope in governed)

    def load() -> Registry:
        rows = select(concepts).where(concepts.c.project.in_(scopes))
        numbers = select(taxonomy_versions.c.version).where(taxonomy_versions.c.project.in_(scopes))
        # Both a project's own new versions and the global ones count.
        version = 1 + sum(each - 1 for each in connection.scalars(numbers))
        global_first = rows.order_by(concepts.c.project, concepts.c.key)
        return Registry(connection.execute(global_first).all(), version, stamp)

    # Projects without concepts of their own share one copy of the global registry.
    return session.cache.get(("registry", *governed), stamp, load) if stamp else _EMPTY


def texts_of(row: AnyRow, *properties: str) -> list[str]:
    return in_order(row.texts, *properties)


def in_order(texts: Sequence[Sequence[str]], *properties: str) -> list[str]:
    """Return the texts of these SKOS properties in order; in each, untagged and English first."""
    found = sorted(
        (properties.index(name), tag != "", tag.partition("-")[0] != "@en", place, text)
        for place, (name, text, tag) in enumerate(texts)
        if name in properties
    )
    return [each[-1] for each in found]


class Registry:
    """An immutable snapshot. A project's concept shadows a global one with the same path."""

    def __init__(self, rows: Sequence[AnyRow], version: int, stamp: str) -> None:
        self.version, self.stamp = version, stamp
        self.nbytes = len(rows) * BYTES_PER_CONCEPT
        self.rows = {row.id: row for row in rows if row.id not in CATEGORIES}
        self.category_rows = [row for row in rows if row.id in CATEGORIES]
        self.category_aliases = {
            slug(text): row.id for row in self.category_rows for text in texts_of(row, ALTERNATIVE)
        }
        self.live = {row.path: row for row in self.rows.values() if not row.successor}
        """The concepts that have not been merged into another, by path."""
        self.by_uri = {row.uri: row for row in self.rows.values() if row.uri}

    def find(self, id_or_uri: str) -> AnyRow | None:
        return self.rows.get(id_or_uri) or self.by_uri.get(id_or_uri)

    def has_canonical(self) -> bool:
        return any(map(self.is_canonical, self.live))

    def current(self, row: AnyRow) -> AnyRow:
        """Follow merges from `row` to the concept that survives."""
        for _ in self.rows:
            if row.successor not in self.rows:
                break
            row = self.rows[row.successor]
        return self.live.get(row.path, row)

    def id_of(self, path: str) -> str:
        return str(self.live[path].id) if path in self.live else concept_id(path)

    def is_canonical(self, path: str) -> bool:
        return path in self.live and self.live[path].status == CANONICAL

    def is_shared(self, path: str) -> bool:
        """True if a concept at or below `path` is global, so that no project can move it."""
        return path in self._shared

    def aliases_of_category(self, category: str) -> tuple[str, ...]:
        own = (texts_of(row, ALTERNATIVE) for row in self.category_rows if row.id == category)
        return tuple(dict.fromkeys(chain(CATEGORIES[category].aliases, *own)))

    def category_of(self, path: str) -> str | None:
        """The category of the nearest topic at or above `path` that has one."""
        mapped = (self.live[p].category_id for p in reversed(lineage(path)) if p in self.live)
        return next(filter(None, mapped), None)

    def canonical(self, path: str) -> str:
        """Resolve former names and alternative labels in `path` to the current path."""
        return self._follow(path, self._aliases) if self._aliases else path

    def by_name(self, label: str) -> list[str]:
        """The paths of the concepts with this label, in any language. The best fit is first."""
        found = sorted(
            self._names.get(slug(label), ()), key=lambda each: (each[0], each[1] != label)
        )
        return [*dict.fromkeys(path for _, _, path in found)]

    def meant_by(self, name: str) -> str | None:
        """The path of the one concept that a bare name stands for, if there is just one.

        A candidate's own last level does not count: nobody has vouched for that name.
        """
        names = self._names.get(slug(name), ())
        paths = {path for rank, _, path in names if rank or self.is_canonical(path)}
        return paths.pop() if len(paths) == 1 and len(self.by_name(name)) == 1 else None

    def holds(self, path: str) -> bool:
        """True if a concept is at or below `path`."""
        return path in self._occupied

    def named_in(self, said: Sequence[str]) -> list[str]:
        """The canonical topics whose labels occur in a sequence of terms, longest first."""
        found = [
            (len(phrase), path)
            for start, term in enumerate(said)
            for phrase, path in self._phrases.get(term, ())
            if tuple(said[start : start + len(phrase)]) == phrase
        ]
        return [*dict.fromkeys(path for _, path in sorted(found, key=lambda each: -each[0]))]

    def linked(self, path: str, relation: str) -> list[str]:
        """The paths linked to `path` by `relation`, whichever side declared the link."""
        return [*self._links.get((path, relation), ())]

    def broader(self, path: str) -> list[str]:
        """A topic's parents. The one that its path lies under comes first."""
        stated = sorted(self.linked(path, "broader"), key=lambda each: not is_under(path, each))
        return stated or [*filter(None, [parent_of(path)])]

    def branches(self, topic: str) -> set[str]:
        """The paths that belong under `topic` without having it as a prefix.

        These are topics with a second parent in the subtree, and former paths of its topics.
        """
        inside = {topic, *(path for path in self.live if is_under(path, topic))}
        waiting = [*inside]
        while waiting:
            new = {*self.linked(waiting.pop(), "narrower")} - inside
            inside |= new
            waiting += new
        former = {old for old, path in self._former() if path in inside}
        return {path for path in inside | former if not is_under(path, topic)}

    def labels(self) -> Iterator[tuple[int, str, AnyRow]]:
        """Yield each label's priority (its index in `LABELS`), text and row."""
        for row in self.rows.values():
            own = [(LABELS.index(name), text) for name, text, _ in row.texts if name in LABELS]
            for rank, text in own or [(0, leaf_of(row.path))]:
                yield max(rank, bool(row.successor)), text, row

    def _former(self) -> Iterator[tuple[str, str]]:
        for row in self.rows.values():
            path = self.current(row).path
            yield from ((old, path) for old in (*row.former_paths, row.path) if old != path)

    def _follow(self, path: str, aliases: dict[str, str]) -> str:
        known = (p for p in reversed(lineage(path)) if p in self._occupied or p in aliases)
        start = next(known, "")
        found = aliases.get(start, start)
        for level in filter(None, path[len(start) :].split(":")):
            step = below(found, level)
            found = aliases.get(step, step)
        return found

    @cached_property
    def _shared(self) -> set[str]:
        shared = (path for path, row in self.live.items() if row.project == GLOBAL)
        return {above for path in shared for above in lineage(path)}

    @cached_property
    def _occupied(self) -> set[str]:
        return {above for path in self.live for above in lineage(path)}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        def free(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
            """Keep the names that only one concept claims, and that are not paths already."""
            claims = defaultdict(set)
            for name, path in pairs:
                claims[name].add(path)
            return {
                n: p.pop() for n, p in claims.items() if len(p) == 1 and n not in self._occupied
            }

        siblings, anywhere = [], []
        for _, text, row in self.labels():
            if name := slug(text):
                path = self.current(row).path
                siblings.append((below(parent_of(path), name), path))
                # Imported terms and explicit aliases also match at the root. The leaf of a plain
                # path does not, or a root `hosting` that is in use would move to `ops:hosting`.
                if row.uri or text in texts_of(row, ALTERNATIVE, HIDDEN):
                    anywhere.append((name, path))
        former = free(self._former())
        # The parent of a former path may have been renamed since.
        moved = free(
            (below(self._follow(parent_of(old), former), leaf_of(old)), path)
            for old, path in former.items()
            if parent_of(old)
        )
        return free(anywhere) | free(siblings) | moved | former

    @cached_property
    def _names(self) -> dict[str, list[tuple[int, str, str]]]:
        names = defaultdict(list)
        for rank, text, row in self.labels():
            names[slug(text)].append((rank, text, self.current(row).path))
        names.pop("", None)
        return names

    @cached_property
    def _phrases(self) -> dict[str, set[tuple[tuple[str, ...], str]]]:
        phrases = defaultdict(set)
        for _, text, row in self.labels():
            path, phrase = self.current(row).path, phrase_of(text)
            is_common = len(phrase) == 1 and phrase[0] in _COMMON
            if phrase and not is_common and self.is_canonical(path):
                phrases[phrase[0]].add((phrase, path))
        return phrases

    @cached_property
    def _links(self) -> dict[tuple[str, str], dict[str, None]]:
        inverse = {"broader": "narrower", "narrower": "broader", "related": "related"}
        links: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for row in self.rows.values():
            for relation, target in row.links:
                if other := self.find(target):
                    near, far = self.current(row).path, self.current(other).path
                    # The survivor of a merge inherits children, but not parents.
                    child = {"broader": row, "narrower": other}.get(relation)
                    if near != far and not (child and child.successor):
                        links[near, relation][far] = links[far, inverse[relation]][near] = None
        return links


def phrase_of(text: str) -> tuple[str, ...]:
    """A text's search terms in order. `query-plans` and `query plans` give the same."""
    return tuple(term for term in terms(text.replace("-", " ")) if term not in STOP_WORDS)


_EMPTY = Registry([], 1, "")
