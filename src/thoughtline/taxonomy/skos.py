"""Imports and exports the taxonomy as SKOS.

An import is one change, and a changed edition of a vocabulary becomes a new version. Statements
that the registry has no field for are stored as they came, and exported again.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from rdflib import DCTERMS, RDF, RDFS, SKOS, BNode, Graph, Literal, Namespace, URIRef
from rdflib.term import Node
from sqlalchemy import select

from thoughtline.errors import Conflict, InvalidInput
from thoughtline.files import OVERWRITE
from thoughtline.rdf.files import locate, text_of
from thoughtline.rdf.graphs import read_graph, write_graph
from thoughtline.records import Problem, SkosExport, SkosImport
from thoughtline.session import Session
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import GLOBAL, concepts, statements
from thoughtline.taxonomy.aliases import AliasEdit, edit_category_aliases
from thoughtline.taxonomy.catalogue import OWN_URI, catalogue_of
from thoughtline.taxonomy.editor import Editor, blank_row, editing
from thoughtline.taxonomy.governance import checked_label
from thoughtline.taxonomy.labels import (
    CATEGORIES,
    CATEGORY_URI,
    MAX_PATH_LENGTH,
    below,
    find_category,
    slug,
    topic_path,
)
from thoughtline.taxonomy.registry import (
    ALTERNATIVE,
    CANDIDATE,
    CANONICAL,
    FORMER,
    LABELS,
    PREFERRED,
    Registry,
    in_order,
)
from thoughtline.text.paths import leaf_of, parent_of
from thoughtline.text.values import check_flag

OWN = Namespace("urn:thoughtline:")
"""Our namespace for properties that SKOS lacks: `path`, `formerPath`, `status` and `category`."""
TEXTS = {
    SKOS[name]: name for name in ("prefLabel", "altLabel", "hiddenLabel", "scopeNote", "definition")
}
LINKS = {SKOS[name]: name for name in ("broader", "narrower", "related")}

Stored = str | list[str]
"""A URI, `_:name` for a blank node, or a literal's text and tag."""


def tag_of(literal: Literal) -> str:
    if literal.language:
        return f"@{literal.language}"
    return f"^^{literal.datatype}" if literal.datatype else ""


def to_literal(text: str, tag: str) -> Literal:
    if tag.startswith("@"):
        return Literal(text, lang=tag[1:])
    return Literal(text, datatype=tag[2:] or None, normalize=False)


def to_node(stored: Stored) -> Node:
    if isinstance(stored, list):
        return to_literal(*stored)
    return BNode(stored[2:]) if stored.startswith("_:") else URIRef(stored)


_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")


@dataclass(slots=True)
class Described:
    uri: str
    texts: list[list[str]] = field(default_factory=list)
    links: list[list[str]] = field(default_factory=list)
    """The concept's links to other concepts, whose targets are URIs."""
    own: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The concept's properties in the `OWN` namespace, which only our own exports have."""
    name: str | None = None
    """The fallback name of a concept that has no `skos:prefLabel`."""
    replaced_by: str | None = None


@dataclass(frozen=True, slots=True)
class Vocabulary:
    concepts: dict[str, Described]
    statements: dict[str, list[list[Stored]]]
    """All other triples, by subject. A blank node's go under a subject that refers to it."""
    warnings: list[Problem]


def read_vocabulary(graph: Graph) -> Vocabulary:
    typed = {*graph.subjects(RDF.type, SKOS.Concept)}
    # SKOS makes a concept of whatever has one of these properties.
    implied = {s for p in (*LINKS, SKOS.topConceptOf) for s in graph.subjects(p)}
    found = typed | {each for each in implied if (each, SKOS.prefLabel, None) in graph}
    built_in = {each for each in found if str(each).startswith(CATEGORY_URI)}
    named = sorted(str(each) for each in found - built_in if isinstance(each, URIRef))
    concepts = {uri: Described(uri) for uri in named}
    rest: dict[Node, list[tuple[Node, Node]]] = defaultdict(list)
    for subject, predicate, value in graph:
        concept = concepts.get(str(subject))
        if subject not in built_in and not (concept and _take(concept, predicate, value)):
            rest[subject].append((predicate, value))

    warnings = []
    for uri, concept in concepts.items():
        concept.texts.sort()
        concept.links.sort()
        heirs = [str(each) for each in graph.objects(URIRef(uri), DCTERMS.isReplacedBy)]
        concept.replaced_by = heirs[0] if len(heirs) == 1 else None
        if not any(name == "prefLabel" for name, _, _ in concept.texts):
            labels = graph.objects(URIRef(uri), _XL.prefLabel / _XL.literalForm | RDFS.label)
            concept.name = min(map(str, labels), default=None)
            if concept.name is None:
                warnings.append(Problem(uri, "It has no label, so it is named after its URI."))
    if unnamed := len(found - built_in) - len(named):
        reason = f"Concepts without a URI are kept for the export alone: {unnamed:,}."
        warnings.append(Problem("blank nodes", reason))
    return Vocabulary(concepts, _by_subject(rest), warnings)


def _take(concept: Described, predicate: Node, value: Node) -> bool:
    if isinstance(value, Literal) and predicate in TEXTS:
        concept.texts.append([TEXTS[URIRef(str(predicate))], str(value), tag_of(value)])
    elif isinstance(value, URIRef) and predicate in LINKS:
        concept.links.append([LINKS[URIRef(str(predicate))], str(value)])
    elif str(predicate).startswith(OWN):
        concept.own[str(predicate).removeprefix(OWN)].append(str(value))
    else:
        return (predicate, value) == (RDF.type, SKOS.Concept)
    return True


def _by_subject(said: dict[Node, list[tuple[Node, Node]]]) -> dict[str, list[list[Stored]]]:
    """Group triples by subject. Blank nodes are named by position, so the result is stable."""

    @cache
    def signature(node: Node) -> str:
        if not isinstance(node, BNode):
            return repr(node)
        return str(
            sorted((str(p), repr(v)) for p, v in said.get(node, ()) if not isinstance(v, BNode))
        )

    names: dict[Node, str] = {}
    grouped: dict[str, list[list[Stored]]] = defaultdict(list)
    pointed_at = {value for pairs in said.values() for _, value in pairs}
    for start in sorted(said, key=lambda n: (isinstance(n, BNode), n in pointed_at, signature(n))):
        if start in names:
            continue
        digest = hashlib.sha256(signature(start).encode()).hexdigest()[:16]
        subject = f"_:b{digest}" if isinstance(start, BNode) else str(start)
        triples = grouped[subject]

        def stored(node: Node, prefix: str = f"_:b{digest}n") -> Stored:
            if isinstance(node, Literal):
                return [str(node), tag_of(node)]
            if isinstance(node, BNode) and node not in names:
                names[node] = f"{prefix}{len(triples)}x{len(waiting)}"  # noqa: B023
                waiting.append(node)  # noqa: B023
            return names.get(node, str(node))

        waiting: list[Node] = [] if isinstance(start, BNode) else [start]
        stored(start)
        for node in waiting:
            for predicate, value in sorted(
                said.get(node, ()), key=lambda e: (str(e[0]), signature(e[1]))
            ):
                triples.append([stored(node), str(predicate), stored(value)])
    return grouped


MAX_CYCLES = 100


def parents_first(parents: Mapping[str, Sequence[str]]) -> tuple[list[str], list[list[str]]]:
    """Sort nodes with parents first, ignoring links that close a cycle. Also return the cycles."""
    done: dict[str, None] = {}
    cycles: list[list[str]] = []
    for start in parents:
        trail: list[tuple[str, Iterator[str]]] = (
            [] if start in done else [(start, iter(parents[start]))]
        )
        places = {start: 0}
        while trail:
            node, unseen = trail[-1]
            parent = next(unseen, None)
            if parent is None:
                done[node] = None
                del places[trail.pop()[0]]
            elif parent in places:
                if len(cycles) < MAX_CYCLES:
                    cycles.append([each for each, _ in trail[places[parent] :]])
            elif parent in parents and parent not in done:
                places[parent] = len(trail)
                trail.append((parent, iter(parents[parent])))
    return [*done], cycles


def import_skos(session: Session, path: Any, scope: str | None, reason: str | None) -> SkosImport:
    session.grant.require("owner")
    graph = read_graph(path)
    vocabulary, name = read_vocabulary(graph), Path(path).name
    if not vocabulary.concepts and not any(
        str(s).startswith(CATEGORY_URI) for s in graph.subjects()
    ):
        raise InvalidInput(f"{name} holds no skos:Concept. Give a SKOS vocabulary.")
    with editing(session, "import_skos", scope, reason or name) as editor:
        for category in CATEGORIES:
            aliases = graph.objects(URIRef(CATEGORY_URI + category), SKOS.altLabel)
            added = [checked_label(session, each) for each in sorted(map(str, aliases))]
            edit_category_aliases(editor, category, AliasEdit(added))
        plan = _Plan(vocabulary, editor.registry, editor.scope)
        values = {uri: plan.values(each) for uri, each in vocabulary.concepts.items()}
        changed = [
            uri
            for uri, row in plan.known.items()
            if any(getattr(row, name) != value for name, value in values[uri].items())
        ]
        if any(plan.known[uri].uri for uri in changed):
            editor.raise_version()
        version = editor.registry.version
        for uri in changed:
            editor.update(plan.known[uri], version, **values[uri])
        new = [
            blank_row(editor.scope, plan.id_of(uri), "", version) | each
            for uri, each in values.items()
            if uri not in plan.known
        ]
        editor.writer.insert(concepts, editor.scope, new)
        _keep_statements(editor, vocabulary)
        editor.migrate()
        return SkosImport(
            added=len(new),
            updated=len(changed),
            known=len(plan.known) - len(changed),
            cycles=plan.cycles,
            dangling=plan.dangling(),
            warnings=vocabulary.warnings,
            taxonomy_version=version,
            change_id=editor.change_id,
        )


class _Plan:
    """Matches each concept of an imported file to a registry row, and assigns its topic path."""

    def __init__(self, vocabulary: Vocabulary, registry: Registry, scope: str) -> None:
        self._concepts, self._registry = vocabulary.concepts, registry
        self.known: dict[str, AnyRow] = {
            uri: row for uri in self._concepts if (row := self._row(uri)) and row.project == scope
        }
        parents: dict[str, list[str]] = {uri: [] for uri in self._concepts}
        for uri, concept in self._concepts.items():
            for relation, target in concept.links:
                if relation == "broader":
                    parents[uri].append(target)
                elif relation == "narrower" and target in parents:
                    parents[target].append(uri)
        parents = {uri: sorted({*each}) for uri, each in parents.items()}
        order, self.cycles = parents_first(parents)
        self._heirs = self._successors()
        self._paths: dict[str, str] = {}
        self._claims: dict[str, int] = defaultdict(int)
        # A path that a row has, or had, stays with it.
        own = [row for row in registry.rows.values() if row.project == scope]
        self._holders = {path: row for row in own for path in row.former_paths}
        self._holders |= {row.path: row for row in sorted(own, key=lambda row: not row.successor)}
        self._matched = {row.id for row in self.known.values()}
        self._taken: set[str] = set()
        for uri in order:
            self._paths[uri] = self._place(uri, parents[uri])

    def id_of(self, uri: str) -> str:
        row = self.known.get(uri) or self._row(uri)
        return str(row.id) if row else uri.removeprefix(OWN_URI)

    def values(self, concept: Described) -> dict[str, Any]:
        uri, own, row = concept.uri, concept.own, self.known.get(concept.uri)
        path, texts = self._paths[uri], [*concept.texts]
        former = [*_paths(own["formerPath"]), *([*row.former_paths, row.path] if row else [])]
        if row:
            labels = {text for name, text, _ in texts if name in LABELS}
            dropped = (each for each in row.texts if each[0] in LABELS and each[1] not in labels)
            texts += [[FORMER, text, tag] for _, text, tag in dropped if slug(text) != row.path]
        links = [[relation, self.id_of(target)] for relation, target in concept.links]
        is_ours = bool(own["path"])
        if is_ours:  # The export spells out the hierarchy that the paths imply.
            links = [link for link in links if link[0] != "narrower"]
            if sum(relation == "broader" for relation, _ in links) == 1:
                links = [link for link in links if link[0] != "broader"]
        category = find_category(own["category"][0]) if own["category"] else None
        heir = self._heirs.get(uri)
        return {
            "path": path,
            "uri": None if is_ours and uri.startswith(OWN_URI) else uri,
            "status": CANDIDATE if own["status"] == [CANDIDATE] else CANONICAL,
            "category_id": category or (row and row.category_id),
            "successor": self.id_of(heir) if heir else None,
            "texts": row.texts if row and sorted(texts) == sorted(row.texts) else texts,
            "links": row.links if row and sorted(links) == sorted(row.links) else links,
            "former_paths": _in_old_order(row, {*former} - {path}),
        }

    def dangling(self) -> list[Problem]:
        return [
            Problem(uri, f"Its {relation} link leads to {target}, which is not described.")
            for uri, concept in self._concepts.items()
            for relation, target in concept.links
            if not self._exists(target) and not target.startswith(CATEGORY_URI)
        ]

    def _row(self, uri: str) -> AnyRow | None:
        return self._registry.by_uri.get(uri) or self._registry.rows.get(uri.removeprefix(OWN_URI))

    def _exists(self, uri: str) -> bool:
        return uri in self._concepts or self._row(uri) is not None

    def _successors(self) -> dict[str, str]:
        """Map each replaced concept's URI to its replacement's, leaving out circular ones."""
        heirs = {
            uri: concept.replaced_by
            for uri, concept in self._concepts.items()
            if concept.replaced_by in self._concepts and concept.replaced_by
        }
        order, _ = parents_first({uri: [heir] for uri, heir in heirs.items()})
        places = {uri: place for place, uri in enumerate(order)}
        return {uri: heir for uri, heir in heirs.items() if places.get(heir, -1) < places[uri]}

    def _place(self, uri: str, parents: list[str]) -> str:
        """Choose and reserve the topic path of an imported concept.

        It is the path that the file states, or else the concept's name under its shallowest parent.
        If that path is taken, a number is appended, as in `ops:hosting-2`.
        """
        concept = self._concepts[uri]
        above = [self._path_of(parent) for parent in parents]
        parent = min(filter(None, above), key=lambda path: (path.count(":"), path), default="")
        names = *in_order(concept.texts, PREFERRED), concept.name or "", re.split("[/#:]", uri)[-1]
        level = next(filter(None, map(slug, names)), "concept")
        wanted = path = next(iter(_paths(concept.own["path"])), below(parent, level))
        row = self.known.get(uri)
        if row and re.fullmatch(rf"{re.escape(wanted)}-\d+", row.path) and wanted in self._holders:
            path = row.path
        while not self._claim(uri, path):
            self._claims[wanted] += 1
            path = f"{wanted}-{self._claims[wanted] + 1}"
        return path

    def _path_of(self, uri: str) -> str | None:
        if uri in self._concepts:
            return self._paths.get(self._heirs.get(uri, uri)) or self._paths.get(uri)
        return self._registry.current(row).path if (row := self._row(uri)) else None

    def _claim(self, uri: str, path: str) -> bool:
        holder, row = self._holders.get(path), self.known.get(uri)
        if path in self._taken:
            return False
        if holder and not (row and row.id == holder.id):
            is_free = not (holder.uri or holder.successor or holder.id in self._matched)
            if row or not is_free or holder.path != path:
                return False
            self.known[uri] = holder  # The vocabulary describes a topic that was here first.
        self._taken.add(path)
        return True


def _paths(stated: list[str]) -> list[str]:
    valid = []
    for each in sorted(stated):
        with suppress(InvalidInput):
            valid.append(topic_path(each, MAX_PATH_LENGTH))
    return valid


def _in_old_order(row: AnyRow | None, paths: set[str]) -> list[str]:
    return [*row.former_paths] if row and {*row.former_paths} == paths else sorted(paths)


def _keep_statements(editor: Editor, vocabulary: Vocabulary) -> None:
    """Store the file's extra triples, replacing those imported earlier for the same subjects."""
    writer, scope, said = editor.writer, editor.scope, vocabulary.statements
    rows = writer.connection.execute(select(statements).filter_by(project=scope)).all()
    outdated = [
        row
        for row in rows
        if row.triples != said.get(row.subject)
        and (row.subject in said or row.subject in vocabulary.concepts)
    ]
    writer.delete(statements, scope, outdated)
    kept = {row.subject for row in rows} - {row.subject for row in outdated}
    new = [{"project": scope, "subject": s, "triples": t} for s, t in said.items() if s not in kept]
    writer.insert(statements, scope, new)


_Said = Iterator[tuple[Node, Node]]


def export_skos(session: Session, given: object, overwrite: bool) -> SkosExport:
    session.grant.require("owner")
    path, _ = locate(given)
    held = "" if check_flag(overwrite, "overwrite") else text_of(path)
    if held and not all(CATEGORY_URI + each in held for each in CATEGORIES):
        raise Conflict(f"{path} exists, and is no export of topics. {OVERWRITE}")
    with session.database.read() as connection:
        catalogue = catalogue_of(session, connection, session.project)
        query = select(statements).where(statements.c.project.in_([session.project, GLOBAL]))
        kept = {
            row.subject: row for row in connection.execute(query.order_by(statements.c.project))
        }
    registry, graph = catalogue.registry, Graph()
    graph.bind("thoughtline", OWN)
    described = {URIRef(CATEGORY_URI + each): _category(registry, each) for each in CATEGORIES}
    described |= {
        _uri(registry, row.id): _governed(registry, row) for row in registry.rows.values()
    }
    for each in catalogue.paths - registry.live.keys():
        described[_uri(registry, registry.id_of(each))] = _candidate(registry, each)
    for subject in sorted(described):
        graph.add((subject, RDF.type, SKOS.Concept))
        for predicate, value in described[subject]:
            graph.add((subject, predicate, value))
    for row in kept.values():
        for first, second, third in row.triples:
            graph.add((to_node(first), to_node(second), to_node(third)))
    return SkosExport(str(write_graph(graph, path)), len(described), len(graph))


def _uri(registry: Registry, id: str) -> URIRef:
    """Return the URI to export for a concept id. A dangling link's id is already a URI."""
    row = registry.rows.get(id)
    return URIRef((row and row.uri) or (id if ":" in id else OWN_URI + id))


def _category(registry: Registry, category: str) -> _Said:
    label, _, note = CATEGORIES[category]
    aliases = registry.aliases_of_category(category)
    yield SKOS.prefLabel, Literal(label, lang="en")
    yield SKOS.scopeNote, Literal(note, lang="en")
    yield from ((SKOS.altLabel, Literal(each, lang="en")) for each in aliases)


def _candidate(registry: Registry, path: str) -> _Said:
    yield SKOS.prefLabel, Literal(leaf_of(path))
    yield OWN.status, Literal(CANDIDATE)
    yield from _place(registry, path)


def _governed(registry: Registry, row: AnyRow) -> _Said:
    for name, text, tag in row.texts:
        yield SKOS[ALTERNATIVE if name == FORMER else name], to_literal(text, tag)
    yield from ((SKOS[relation], _uri(registry, target)) for relation, target in row.links)
    yield from ((OWN.formerPath, Literal(each)) for each in row.former_paths)
    if row.status == CANDIDATE:
        yield OWN.status, Literal(CANDIDATE)
    if row.category_id:
        yield OWN.category, Literal(row.category_id)
    if row.successor:
        yield DCTERMS.isReplacedBy, _uri(registry, row.successor)
    if not row.uri:
        yield from _place(registry, row.path, with_parent=not row.successor)


def _place(registry: Registry, path: str, *, with_parent: bool = True) -> _Said:
    yield OWN.path, Literal(path)
    if with_parent and parent_of(path):
        yield SKOS.broader, _uri(registry, registry.id_of(parent_of(path)))
