"""Looks up concepts by name: the categories, the registry's topics, and other topics in use."""

import difflib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import get_args

from sqlalchemy import Connection, exists, select

from thoughtline.errors import InvalidInput, NotFound, shown
from thoughtline.records import Concept, ConceptStatus
from thoughtline.session import Session
from thoughtline.store.filings import concept_id
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import GLOBAL, filings, thoughts
from thoughtline.store.visibility import View
from thoughtline.taxonomy.labels import (
    CATEGORIES,
    CATEGORY_NAMES,
    CATEGORY_URI,
    MAX_PATH_LENGTH,
    category_id,
    find_category,
    slug,
    tidy,
    topic_path,
)
from thoughtline.taxonomy.registry import (
    ALTERNATIVE,
    FORMER,
    PREFERRED,
    Registry,
    registry_of,
    texts_of,
)
from thoughtline.taxonomy.usage import is_used, stored_paths, used_paths, used_under
from thoughtline.text.paths import leaf_of, lineage
from thoughtline.text.values import check_choice, check_count, check_name

OWN_URI = "urn:uuid:"
MAX_LABEL = 2000
MAX_NEAREST = 100


class Catalogue:
    """Every topic that a project sees. One that is not in the registry is a candidate."""

    def __init__(self, registry: Registry, used: set[str]) -> None:
        self.registry = registry
        # A global thought may still have a path that this project has changed.
        current = *map(registry.canonical, used), *registry.live
        self.paths = {above for path in current for above in lineage(path)}

    def find_category(self, label: str) -> str | None:
        return find_category(label) or self.registry.category_aliases.get(slug(label))

    def matches(self, label: str) -> list[str]:
        """The paths that an id, URI, path or label may refer to, best match first."""
        registry, bare = self.registry, label.removeprefix(OWN_URI)
        if row := registry.rows.get(bare) or registry.by_uri.get(label):
            return [registry.current(row).path]
        with suppress(InvalidInput):  # A name need not be a valid path.
            typed = topic_path(label, MAX_PATH_LENGTH)
            for path in (typed, tidy(typed)):
                if (found := registry.canonical(path)) in self.paths:
                    return [found]
        name = slug(label)
        return registry.by_name(label) or sorted(
            path
            for path in self.paths
            if (name and slug(leaf_of(path)) == name) or concept_id(path) == bare
        )

    def only(self, label: object) -> str:
        """The path of the one topic that `label` refers to. Raises for none or several."""
        name = check_name(label, "topic", MAX_LABEL)
        match self.matches(name):
            case [path]:
                return path
            case [] if self.find_category(name):
                raise InvalidInput(f"{shown(name)} is a category, which is fixed. Give a topic.")
            case []:
                raise NotFound(self.unknown(name))
            case several:
                raise InvalidInput(ambiguous(name, several))

    def unknown(self, label: str, *, categories: bool = False) -> str:
        nearest = self.nearest(label, 3, categories=categories)
        advice = f"Did you mean {' or '.join(nearest)}?" if nearest else "`topics` lists them."
        return f"There is no {'category or ' * categories}topic {shown(label)}. {advice}"

    def nearest(self, label: str, limit: int, *, categories: bool = False) -> list[str]:
        """Topic paths, and optionally category ids, with names spelled like `label`."""
        registry = self.registry
        names: dict[str, list[str]] = defaultdict(list)
        for name, category in (
            (CATEGORY_NAMES | registry.category_aliases).items() if categories else ()
        ):
            names[name].append(category)
        for path in sorted(self.paths):
            for name in {slug(path), slug(leaf_of(path))}:
                names[name].append(path)
        for _, text, row in registry.labels():
            names[slug(text)].append(registry.current(row).path)
        wanted = slug(label)
        close = difflib.get_close_matches(wanted, names, limit, cutoff=0.7)
        close += sorted((name for name in names if f"-{wanted}" in f"-{name}"), key=len)
        return [*dict.fromkeys(each for name in close for each in names[name])][:limit]

    def concept(self, path: str) -> Concept:
        registry, row = self.registry, self.registry.live.get(path)
        label = label_of(row) if row else leaf_of(path)
        others = texts_of(row, ALTERNATIVE, FORMER) if row else []
        for merged in self._merged.get(path, ()):
            others += [label_of(merged), *texts_of(merged, ALTERNATIVE, FORMER)]
        texts = row.texts if row else ()

        def ids(paths: Iterable[str]) -> tuple[str, ...]:
            return tuple(map(registry.id_of, paths))

        return Concept(
            id=registry.id_of(path),
            pref_label=label,
            alt_labels=tuple(each for each in dict.fromkeys(others) if each != label),
            broader=ids(registry.broader(path)),
            narrower=ids(self._narrower.get(path, ())),
            related=ids(registry.linked(path, "related")),
            scope_note=next(iter(texts_of(row, "scopeNote", "definition")), None) if row else None,
            status=row.status if row else "candidate",
            taxonomy_version=row.taxonomy_version if row else registry.version,
            path=path,
            uri=(row and row.uri) or OWN_URI + registry.id_of(path),
            labels={
                tag[1:]: text for name, text, tag in texts if (name, tag[:1]) == (PREFERRED, "@")
            },
            category_id=registry.category_of(path),
        )

    def category(self, category: str) -> Concept:
        label, _, note = CATEGORIES[category]
        return Concept(
            id=category,
            pref_label=label,
            alt_labels=self.registry.aliases_of_category(category),
            broader=(),
            narrower=(),
            related=(),
            scope_note=note,
            status="canonical",
            taxonomy_version=self.registry.version,
            path=None,
            uri=CATEGORY_URI + category,
            labels={"en": label},
            category_id=category,
        )

    @cached_property
    def _narrower(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for path in sorted(self.paths):
            for parent in self.registry.broader(path):
                children[parent].append(path)
        return children

    @cached_property
    def _merged(self) -> dict[str, list[AnyRow]]:
        merged = defaultdict(list)
        for row in self.registry.rows.values():
            if row.successor:
                merged[self.registry.current(row).path].append(row)
        return merged


def catalogue_of(session: Session, connection: Connection, project: str) -> Catalogue:
    used = used_paths(connection, [project, GLOBAL])
    return Catalogue(registry_of(session, connection, project), used)


def label_of(row: AnyRow) -> str:
    return next(iter(texts_of(row, PREFERRED)), leaf_of(row.path))


def ambiguous(label: str, paths: list[str]) -> str:
    return f"The topic {shown(label)} could be {' or '.join(paths[:5])}. Give its whole path."


def resolve(session: Session, label: object) -> Concept | None:
    if isinstance(label, str) and not label.strip():
        return None
    return _resolved(_read(session), check_name(label, "label", MAX_LABEL))


def _resolved(catalogue: Catalogue, name: str) -> Concept | None:
    """Find the topic or category for `name`. A registered topic beats a category's alias."""
    category, path = catalogue.find_category(name), next(iter(catalogue.matches(name)), None)
    is_governed = path in catalogue.registry.live and slug(name) != category
    if path and (not category or is_governed or ":" in name):
        return catalogue.concept(path)
    return catalogue.category(category) if category else None


def get(session: Session, label: object) -> Concept:
    name = check_name(label, "label", MAX_LABEL)
    catalogue = _read(session)
    if (concept := _resolved(catalogue, name)) is None:
        raise NotFound(catalogue.unknown(name, categories=True))
    if concept.path and len(several := catalogue.matches(name)) > 1:
        raise InvalidInput(ambiguous(name, several))
    return concept


def get_topic(session: Session, label: object) -> Concept:
    """The topic that `label` means, even if a category has that name too."""
    catalogue = _read(session)
    return catalogue.concept(catalogue.only(label))


def category_in(session: Session, label: object) -> str:
    """The id of the category that `label` means in the session's project."""
    if found := find_category(check_name(label, "category")):
        return found
    with session.database.read() as connection:
        aliases = registry_of(session, connection, session.project).category_aliases
    return category_id(label, aliases)


def nearest(session: Session, label: object, limit: int) -> list[Concept]:
    name, catalogue = check_name(label, "label", MAX_LABEL), _read(session)
    found = catalogue.nearest(name, check_count(limit, "limit", 1, MAX_NEAREST), categories=True)
    return [
        catalogue.concept(each) if each in catalogue.paths else catalogue.category(each)
        for each in found
    ]


def listed(session: Session, status: str | None) -> list[Concept]:
    wanted = None if status is None else check_choice(status, "status", get_args(ConceptStatus))
    catalogue = _read(session)
    every = *map(catalogue.category, CATEGORIES), *map(catalogue.concept, sorted(catalogue.paths))
    return [concept for concept in every if wanted in (None, concept.status)]


def _read(session: Session) -> Catalogue:
    with session.database.read() as connection:
        return catalogue_of(session, connection, session.project)


UNCLASSIFIED = "Some thoughts have no category yet. Run `thoughtline maintain`."

# The job classifies thoughts in key order, so the newest ones reveal a backlog. The very newest is
# not enough: it may have got its category for the reply to its capture.
_LATEST = select(thoughts.c.key).where(among(thoughts.c.project + "", "scopes"))
_IS_BEHIND = Prepared(
    select(thoughts.c.key).where(
        thoughts.c.key.in_(_LATEST.order_by(thoughts.c.key.desc()).limit(20)),
        thoughts.c.category_id.is_(None),
        ~exists().where(filings.c.thought_key == thoughts.c.key),
    )
)


def with_taxonomy_filters(session: Session, view: View, topic: object, category: object) -> View:
    if topic is None and category is None:
        return view
    if category is not None:
        view = replace(view, category=category_in(session, category))
    with session.database.read() as connection:
        if category is not None and _IS_BEHIND.rows(connection, scopes=view.scopes):
            view = replace(view, advice=UNCLASSIFIED)
        if topic is not None:
            view = _within(session, connection, view, check_name(topic, "topic", MAX_PATH_LENGTH))
    return view


def _within(session: Session, connection: Connection, view: View, label: str) -> View:
    registry = registry_of(session, connection, view.project)
    (path,) = stored_paths(connection, registry, view.project, [topic_path(label, MAX_PATH_LENGTH)])
    if path not in registry.live and not is_used(connection, view.scopes, path):
        catalogue = catalogue_of(session, connection, view.project)
        match catalogue.matches(label):
            case [found]:
                path = found
            case []:
                return replace(view, topic=path, advice=catalogue.unknown(label))
            case several:
                return replace(view, topic=path, advice=ambiguous(label, several))
    also = used_under(connection, view, registry.branches(path))
    return replace(view, topic=path, also=also)
