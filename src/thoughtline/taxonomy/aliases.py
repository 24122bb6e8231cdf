"""Adds and drops the alternative labels of topics and categories."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from thoughtline.errors import Conflict, NotFound, shown
from thoughtline.store.rows import AnyRow
from thoughtline.store.tables import concepts
from thoughtline.taxonomy.editor import Editor, blank_row
from thoughtline.taxonomy.labels import CATEGORY_URI, below, find_category, slug
from thoughtline.taxonomy.registry import ALTERNATIVE, CANONICAL, texts_of
from thoughtline.text.paths import parent_of


class AliasEdit(NamedTuple):
    added: Sequence[str]
    dropped: Sequence[str] = ()
    clears: bool = False
    """True to drop every alias that has no language tag. Tagged ones come from a vocabulary."""


def edit_topic_aliases(editor: Editor, path: str, edit: AliasEdit) -> None:
    """Apply `edit` to a topic, whose aliases include those of the topics merged into it."""
    if not any(edit):
        return
    catalogue = editor.catalogue()
    registry = catalogue.registry
    for label, parent in product(edit.added, ("", parent_of(path))):
        other = registry.canonical(below(parent, slug(label)))
        if slug(label) and other != path and other in catalogue.paths:
            raise Conflict(f"{shown(label)} already names {shown(other)}. Merge the two instead.")
    merged = [r for r in registry.rows.values() if r.successor and registry.current(r).path == path]
    _apply(editor, path, editor.row(path), merged, edit)


def edit_category_aliases(editor: Editor, category: str, edit: AliasEdit) -> None:
    registry = editor.registry
    added = []
    for label in edit.added:
        other = find_category(label) or registry.category_aliases.get(slug(label))
        if other not in (None, category):
            raise Conflict(f"{shown(label)} already names the category {other}. Choose another.")
        added += [] if other else [label]

    def own_row() -> AnyRow | None:
        rows = editor.registry.category_rows
        return next((r for r in rows if (r.id, r.project) == (category, editor.scope)), None)

    if added and not own_row():
        new = blank_row(editor.scope, category, CATEGORY_URI + category, registry.version)
        editor.writer.insert(concepts, editor.scope, [new | {"status": CANONICAL}])
    if row := own_row():
        _apply(editor, category, row, [], edit._replace(added=added))
    else:
        _check_held(category, [], edit.dropped)


def _apply(editor: Editor, name: str, own: AnyRow, merged: list[AnyRow], edit: AliasEdit) -> None:
    _check_held(name, [own, *merged], edit.dropped)
    dropped, version = {*map(_key, edit.dropped)}, editor.registry.version
    for row in (own, *merged):
        texts = [
            [kind, text, tag]
            for kind, text, tag in row.texts
            if kind != ALTERNATIVE or not (_key(text) in dropped or (edit.clears and not tag))
        ]
        for label in edit.added if row is own else ():
            if all(kind != ALTERNATIVE or _key(text) != _key(label) for kind, text, _ in texts):
                texts.append([ALTERNATIVE, label, ""])
        editor.update(row, version, texts=texts)


def _check_held(name: str, rows: Sequence[AnyRow], labels: Sequence[str]) -> None:
    held = {_key(text): text for row in rows for text in texts_of(row, ALTERNATIVE)}
    for label in labels:
        if _key(label) not in held:
            advice = f"Choose from {', '.join(held.values())}." if held else "None was added here."
            raise NotFound(f"{shown(name)} has no alias {shown(label)} to drop. {advice}")


def _key(label: str) -> str:
    return slug(label) or label
