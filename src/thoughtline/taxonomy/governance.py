"""Operations on topics: promote, define, rename, move, merge, and start a new version."""

from collections.abc import Mapping, Sequence
from typing import Any

from thoughtline.errors import Conflict, InvalidInput, NotFound, shown
from thoughtline.records import MAX_TOPIC_LEVELS, TaxonomyChange
from thoughtline.session import Session
from thoughtline.store.rows import AnyRow
from thoughtline.taxonomy.aliases import AliasEdit, edit_category_aliases, edit_topic_aliases
from thoughtline.taxonomy.catalogue import Catalogue, category_in
from thoughtline.taxonomy.editor import Editor, editing
from thoughtline.taxonomy.labels import (
    CATEGORY_URI,
    MAX_PATH_LENGTH,
    find_category,
    slug,
    tidy,
    topic_path,
)
from thoughtline.taxonomy.registry import CANONICAL, FORMER, PREFERRED, texts_of
from thoughtline.taxonomy.usage import stored_paths
from thoughtline.text.paths import is_under, leaf_of, parent_of
from thoughtline.text.values import check_flag, check_name, check_text

MAX_LISTED = 50
MAX_NOTE = 4000


def promote(session: Session, label: str, scope: str | None, reason: str | None) -> TaxonomyChange:
    with editing(session, "promote_topic", scope, reason) as editor:
        path = editor.catalogue().only(label)
        make_canonical(editor, path)
        return editor.result(path)


def make_canonical(editor: Editor, path: str) -> None:
    editor.update(editor.row(path), editor.registry.version, status=CANONICAL)


def define(
    session: Session,
    label: str,
    *,
    alt_labels: Sequence[str] | None,
    drop_labels: Sequence[str] | None,
    scope_note: str | None,
    category: str | None,
    broader: Sequence[str] | None,
    related: Sequence[str] | None,
    scope: str | None,
    reason: str | None,
) -> TaxonomyChange:
    """Create or update a canonical topic, or change a category's aliases.

    None leaves a field as is, and an empty value clears it.
    """
    label = checked_label(session, label)
    values: dict[str, Any] = {"status": CANONICAL}
    if category is not None:
        values["category_id"] = category_in(session, category) if category else None
    texts: dict[str, list[str]] = {}
    added = [checked_label(session, each) for each in _as_list(alt_labels or [], "alt_labels")]
    dropped = [checked_label(session, each) for each in _as_list(drop_labels or [], "drop_labels")]
    names = AliasEdit(added, dropped, clears=alt_labels is not None and not added)
    only_names = any(names) and all(x is None for x in (scope_note, category, broader, related))
    if scope_note is not None:
        note = scope_note and session.mask(check_text(scope_note, "scope_note", MAX_NOTE))
        texts["scopeNote"] = [note] if note else []
    with editing(session, "define_topic", scope, reason) as editor:
        typed = topic_path(label, MAX_PATH_LENGTH)
        (path,) = stored_paths(editor.writer.connection, editor.registry, editor.scope, [typed])
        namesake = find_category(label) if ":" not in path.removeprefix(CATEGORY_URI) else None
        is_category = path.removeprefix(CATEGORY_URI) == namesake
        if namesake and is_category and only_names and path not in editor.catalogue().paths:
            edit_category_aliases(editor, namesake, names)
            concept = editor.catalogue().category(namesake)
            return TaxonomyChange(editor.change_id, concept, 0, editor.registry.version)
        if path.startswith(CATEGORY_URI):
            raise InvalidInput(f"{shown(label)} is a category. Only its aliases can be changed.")
        if path not in editor.registry.live and slug(leaf_of(label)) == slug(leaf_of(path)):
            texts[PREFERRED] = [leaf_of(label).strip()]
        edit_topic_aliases(editor, path, names)
        links = {
            relation: _targets(editor, path, relation, _as_list(given, relation))
            for relation, given in {"broader": broader, "related": related}.items()
            if given is not None
        }
        row = editor.row(path)
        # Keep language-tagged texts, which come from an imported vocabulary.
        values["texts"] = [each for each in row.texts if each[0] not in texts or each[2]]
        values["texts"] += [[name, text, ""] for name, each in texts.items() for text in each]
        values["links"] = [each for each in row.links if each[0] not in links]
        values["links"] += [[name, id] for name, ids in links.items() for id in ids]
        same = (
            name
            for name in ("texts", "links")
            if sorted(values[name]) == sorted(getattr(row, name))
        )
        editor.update(row, editor.registry.version, **values | {n: getattr(row, n) for n in same})
        notice = f"That is a topic. To name the category, give {CATEGORY_URI}{namesake}."
        return editor.result(path, notice if namesake and only_names else None)


def checked_label(session: Session, label: object) -> str:
    return session.mask(check_name(label, "label", MAX_PATH_LENGTH), by_name=False)


def check_no_cycle(editor: Editor, path: str, parent: str) -> None:
    registry = editor.registry
    if is_under(parent, path) or parent in {*registry.branches(path)} & {*registry.live}:
        raise InvalidInput(
            f"{shown(parent)} is {shown(path)} or lies below it. Choose another topic."
        )


def _as_list(given: object, name: str) -> list[Any]:
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, list | tuple) or len(listed) > MAX_LISTED:
        raise InvalidInput(f"{name} cannot be {shown(given)}. Give a list of up to {MAX_LISTED}.")
    return [each for each in listed if each != ""]


def _targets(editor: Editor, path: str, relation: str, labels: list[Any]) -> list[str]:
    catalogue = editor.catalogue()
    others = [catalogue.only(label) for label in labels]
    if relation == "broader":
        for parent in others:
            check_no_cycle(editor, path, parent)
        if others:  # Links override the path's parent, so link to that one too.
            others[:0] = [p for p in catalogue.registry.broader(path)[:1] if is_under(path, p)]
    return [editor.row(other).id for other in dict.fromkeys(others) if other != path]


MAX_CHANGES = 200


def rename(
    session: Session, label: str, new: str, scope: str | None, reason: str | None
) -> TaxonomyChange:
    """Rename a topic. A name without colons replaces only the last level of its path."""
    new = checked_label(session, new)
    with editing(session, "rename_topic", scope, reason) as editor:
        old, typed = editor.catalogue().only(label), _path(new)
        target = typed if ":" in typed else _joined(parent_of(old), typed)
        return editor.result(_relocate(editor, old, target, leaf_of(new).strip()))


def move(
    session: Session,
    label: str,
    parent: str | None,
    create_parent: bool,
    scope: str | None,
    reason: str | None,
) -> TaxonomyChange:
    """Move a topic under `parent`, or to the root if that is None."""
    check_flag(create_parent, "create_parent")
    with editing(session, "move_topic", scope, reason) as editor:
        catalogue = editor.catalogue()
        old, above, notice = catalogue.only(label), "", None
        if parent:
            parent = checked_label(session, parent)
            if catalogue.matches(parent):
                above = catalogue.only(parent)
            elif create_parent:
                above, alike = _path(parent), catalogue.nearest(parent, 3)
                notice = f"{shown(above)} is a new topic."
                notice += f" If you meant {' or '.join(alike)}, undo this." if alike else ""
            else:
                raise NotFound(catalogue.unknown(parent))
        return editor.result(_relocate(editor, old, _joined(above, leaf_of(old)), None), notice)


def merge(
    session: Session, label: str, into: str, scope: str | None, reason: str | None
) -> TaxonomyChange:
    with editing(session, "merge_topics", scope, reason) as editor:
        catalogue = editor.catalogue()
        return editor.result(_merge(editor, catalogue.only(label), catalogue.only(into)))


def new_version(
    session: Session, changes: Mapping[str, str] | None, scope: str | None, reason: str | None
) -> TaxonomyChange:
    """Raise the version and apply `changes`, old path to new. An existing target is a merge."""
    if not isinstance(changes, Mapping | None) or len(changes or ()) > MAX_CHANGES:
        raise InvalidInput(
            f"changes cannot be {shown(changes)}. Map up to {MAX_CHANGES} old paths to new ones."
        )
    with editing(session, "new_version", scope, reason) as editor:
        editor.raise_version()
        _check_independent(editor, changes or {})
        for label, new in (changes or {}).items():
            catalogue, new = editor.catalogue(), checked_label(session, new)
            old, target = catalogue.only(label), catalogue.registry.canonical(_path(new))
            if target in catalogue.paths and target != old:
                _merge(editor, old, target)
            else:
                _relocate(editor, old, _path(new), leaf_of(new).strip())
            editor.migrate()
        return editor.result(None)


def _check_independent(editor: Editor, changes: Mapping[str, str]) -> None:
    """Refuse swaps and chains: changes apply in sequence, so those would merge topics."""
    catalogue = editor.catalogue()
    moving = {catalogue.only(label): label for label in changes}
    for label, new in changes.items():
        target = catalogue.registry.canonical(_path(checked_label(editor.session, new)))
        if moving.get(target, label) != label:
            raise InvalidInput(
                f"{shown(target)} both gets a new path and is one. Give each its final path,"
                " which the other does not have."
            )


def _path(label: str) -> str:
    return tidy(topic_path(label, MAX_PATH_LENGTH))


def _joined(parent: str, level: str) -> str:
    return f"{parent}:{level}" if parent else level


def _relocate(editor: Editor, old: str, target: str, label: str | None) -> str:
    catalogue = editor.catalogue()
    registry = catalogue.registry
    parent = parent_of(target) and registry.canonical(parent_of(target))
    target = _joined(parent, leaf_of(target))
    if (owner := registry.canonical(target)) != old and owner in catalogue.paths:
        raise Conflict(f"{shown(target)} is taken, by the topic {shown(owner)}. Merge the two.")
    if parent != parent_of(old):
        if parent:
            check_no_cycle(editor, old, parent)
        _relink(editor, old, parent)
    row = editor.row(old)
    if label and slug(label) == slug(leaf_of(target)):
        editor.update(row, registry.version, texts=_relabelled(row, label))
    if target != old:
        _move_subtree(editor, catalogue, old, target)
    return target


def _merge(editor: Editor, old: str, into: str) -> str:
    check_no_cycle(editor, old, into)
    catalogue = editor.catalogue()
    editor.row(old)
    editor.row(into)
    _move_subtree(editor, catalogue, old, into)
    return into


def _move_subtree(editor: Editor, before: Catalogue, old: str, new: str) -> None:
    """Move a topic and its descendants to `new`, merging wherever a target path exists.

    Candidates without a registry row need no update: their parent's former path redirects them.
    """
    targets = {path: new + path[len(old) :] for path in before.paths if is_under(path, old)}
    if deep := next((t for t in targets.values() if t.count(":") >= MAX_TOPIC_LEVELS), None):
        raise InvalidInput(
            f"{shown(deep)} would have more than {MAX_TOPIC_LEVELS} levels. Move that topic first."
        )
    registry = editor.registry
    # Moving a project's topic would uncover a global one with the same path, which would then keep
    # the thoughts.
    for row in registry.rows.values():
        if row.path in targets and not row.successor:
            editor.check_own(row)
    version, live = registry.version, dict(registry.live)
    for path in sorted(targets.keys() & live.keys(), key=len):
        row, target = live.pop(path), targets[path]
        if survivor := live.get(target):
            editor.update(row, version, successor=survivor.id)
            if survivor.project == editor.scope:
                status = CANONICAL if row.status == CANONICAL else survivor.status
                category = survivor.category_id or row.category_id
                editor.update(survivor, version, status=status, category_id=category)
        else:
            former = [each for each in (*row.former_paths, path) if each != target]
            editor.update(row, version, path=target, former_paths=former)


def _relink(editor: Editor, path: str, parent: str) -> None:
    """If explicit links define the topic's parents, replace the old parent's link with the new."""
    registry = editor.registry
    if not (
        registry.linked(path, "broader") or (path in registry.live and registry.live[path].uri)
    ):
        return
    left, own = registry.broader(path)[:1], registry.live[path]
    joined = [["broader", editor.row(parent).id]] if parent else []

    def without(row: AnyRow, relation: str, ends: list[str]) -> list[list[str]]:
        def leads_there(target: str) -> bool:
            other = registry.find(target)
            return other is not None and registry.current(other).path in ends

        return [link for link in row.links if not (link[0] == relation and leads_there(link[1]))]

    kept = [link for link in without(own, "broader", left) if link not in joined]
    editor.update(own, registry.version, links=kept + joined)
    for row in registry.rows.values():
        if registry.current(row).path in left:
            editor.update(row, registry.version, links=without(row, "narrower", [path]))


def _relabelled(row: AnyRow, label: str) -> list[list[str]]:
    """The row's texts with `label` as the preferred label, and the old one as a former label.

    Labels in other languages stay as they are.
    """
    shown_now = next(iter(texts_of(row, PREFERRED)), None)
    if shown_now == label:
        return [*row.texts]
    old = [each for each in row.texts if each[:2] == [PREFERRED, shown_now]][:1]
    rest = [
        each for each in row.texts if each not in old and (each[0] == PREFERRED or each[1] != label)
    ]
    tag = old[0][2] if old else ""
    return [[PREFERRED, label, tag], *rest, *([FORMER, text, tag] for _, text, _ in old)]
