"""The statements that were drawn from some turns before, when those turns are read again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, exists, or_, select

from thoughtline.conversations.drawn import Drawn
from thoughtline.recall.excerpts import says_the_same
from thoughtline.store import stages
from thoughtline.store.journal import Writer
from thoughtline.store.origins import words_of
from thoughtline.store.prepared import among
from thoughtline.store.review_edits import IS_UNSETTLED
from thoughtline.store.rows import AnyRow, load_rows
from thoughtline.store.stages import BY_LLM
from thoughtline.store.tables import changes, edits, links, thoughts
from thoughtline.store.visibility import View
from thoughtline.text.terms import terms
from thoughtline.transfer.intake import origin_of

SET_ASIDE = {"salience": 0.1, "salience_reasons": [stages.LEARNED, "not drawn again"]}
"""Below what recall shows. A statement that the new reader draws too gets its new score."""
_AUTOMATIC = "reflect", "triage", "promote", "consolidate", "import", "reread"


@dataclass(frozen=True, slots=True)
class Earlier:
    untouched: set[int]
    """The keys of those that a new reading may take the place of."""
    settled: dict[int, list[set[str]]]
    """For each turn, the terms of the others, such as what was corrected, dropped or undone."""

    def admits(self, statement: Drawn) -> bool:
        said = {*terms(statement.text)}
        return not any(says_the_same(said, s) for t in statement.turns for s in self.settled[t.key])


def earlier_statements(connection: Connection, project: str, turns: Sequence[int]) -> Earlier:
    drawn = _ever_drawn(connection, turns)
    untouched = _untouched(connection, project, [*{key for key, _, _ in drawn}])
    settled = defaultdict(list)
    for key, turn, content in drawn:
        if key not in untouched:
            settled[turn].append({*terms(content)})
    return Earlier(untouched, settled)


def only_from(connection: Connection, statements: set[int], turns: Sequence[int]) -> set[int]:
    """Those of the statements that rest on no other turns."""
    others = select(links.c.thought_key).where(
        among(links.c.thought_key, values=[*statements]),
        links.c.relation == stages.DRAWN_FROM,
        links.c.other_key.not_in(turns),
    )
    return statements - {*connection.scalars(others)}


def set_aside(writer: Writer, keys: Sequence[int]) -> None:
    """Hide statements, and remove the links by which they would still outdate others."""
    for row in load_rows(writer.connection, keys):
        writer.update(thoughts, row.project, row, SET_ASIDE)
        query = select(links).where(
            or_(links.c.thought_key == row.key, links.c.other_key == row.key),
            links.c.relation.in_(
                [stages.RESTATES, stages.UPDATES, stages.MAY_UPDATE, stages.FINISHES]
            ),
        )
        writer.delete(links, row.project, writer.connection.execute(query).all())


def _ever_drawn(connection: Connection, turns: Sequence[int]) -> list[tuple[int, int, str]]:
    """Each statement's key, its turn's, and its first wording. The journal has the undone ones."""
    made = edits.alias("made")
    query = select(
        edits.c.thought_key, edits.c.other_key, made.c.after["content"].as_string()
    ).where(
        among(edits.c.other_key, values=turns),
        edits.c.table_name == links.name,
        edits.c.after["relation"].as_string() == stages.DRAWN_FROM,
        made.c.thought_key == edits.c.thought_key,
        made.c.table_name == thoughts.name,
        made.c.before.is_(None),
    )
    return [(key, turn, content) for key, turn, content in connection.execute(query)]


def _untouched(connection: Connection, project: str, keys: Sequence[int]) -> set[int]:
    """The live statements that the local reader drew, and that no person has had a hand in."""
    by_a_person = exists().where(
        edits.c.thought_key == thoughts.c.key,
        changes.c.key == edits.c.change_key,
        changes.c.action.not_in(_AUTOMATIC),
        ~IS_UNSETTLED,
    )
    query = select(thoughts).where(among(thoughts.c.key, values=keys), View(project).live())
    rows = connection.execute(query.where(thoughts.c.stage.in_(stages.DRAWN), ~by_a_person))

    def is_as_drawn(row: AnyRow) -> bool:  # An import without the history shows no revisions.
        is_worded = words_of(row.origin or "") == words_of(origin_of(project, row.content, ""))
        return is_worded and row.source != BY_LLM and not (row.pinned or row.outcome)

    return {row.key for row in rows if is_as_drawn(row)}
