"""Checks a caller's judgements on pairs of thoughts, and applies those that are safe.

Each judgement is stored as a review, which keeps its reason and stops the pair from being asked
about again. One that needs a person stays open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import msgspec
from sqlalchemy import Connection, select

from thoughtline.consolidation import findings, offers, verdicts
from thoughtline.errors import Conflict, Forbidden, InvalidInput, NotFound
from thoughtline.jobs.vectors import follow_up
from thoughtline.records import SHORT_ID, Judgement, ReviewKind, Settled, Settlement, Verdict
from thoughtline.session import MAX_REASON, Session
from thoughtline.store import review_edits, stages
from thoughtline.store.journal import Writer, writing
from thoughtline.store.reviews import AGENT, REVIEWER, by_recency, fingerprints
from thoughtline.store.rows import AnyRow, find_thought
from thoughtline.store.tables import changes, edits, links, reviews, thoughts
from thoughtline.text.values import check_choice, check_text

MAX_ANSWERS = 100
MAX_OWN_REASON = 500
_WORDS = get_args(Judgement.__annotations__["verdict"])
_REFUSALS = InvalidInput, NotFound, Conflict, Forbidden


@dataclass(slots=True)
class _Pair:
    """A pair that was offered, as it was read before the write began."""

    answer: Judgement
    new: AnyRow
    old: AnyRow
    results: list[Settled] = field(repr=False)
    """The results of its answer. A `new` without `other` can have several."""


def settle(session: Session, answers: object, reason: str | None) -> Settlement:
    change = session.change("settle", reason)
    checked = _parse(session, answers)
    results: list[list[Settled]] = [[] for _ in checked]
    pairs: list[_Pair] = []
    for answer, own in zip(checked, results, strict=True):
        try:
            new, others = _offered(session, answer)
        except _REFUSALS as error:
            own.append(Settled(answer.id, answer.verdict, answer.other, "refused", str(error)))
            continue
        pairs += [_Pair(answer, new, old, own) for old in others]
    named = {frozenset((p.new.key, p.old.key)) for p in pairs if p.answer.other}
    pairs = [p for p in pairs if p.answer.other or frozenset((p.new.key, p.old.key)) not in named]
    # Keep first, then retire in order of time, so that B replaces A before C replaces B.
    pairs.sort(key=lambda pair: (pair.answer.verdict != "new", pair.new.seen_at, pair.new.key))
    # Erasing a thought clears the change's reason, so no other pair's review may hold a copy.
    shared_reason = change.reason if len(pairs) == 1 else None
    with writing(session.database, change) as writer:
        applied, done = [], set()
        for pair in pairs:
            keys = frozenset((pair.new.key, pair.old.key))
            result = _settle(session, writer, pair, keys in done, shared_reason)
            pair.results.append(result)
            if result.status != "refused":
                done.add(keys)
            if result.status == "applied":
                applied.append(_describe(pair))
        change.reason = " ".join(filter(None, [change.reason, *applied]))[:MAX_REASON] or None
    follow_up(session, writer.reworded)
    for answer, own in zip(checked, results, strict=True):
        if not own:
            own.append(Settled(answer.id, "new", None, "applied", "Nothing was left to settle."))
    return Settlement([each for own in results for each in own], change.stored_id)


def _parse(session: Session, answers: object) -> list[Judgement]:
    """Raise if any answer is malformed. Accepts `same as` and `same-as` too."""
    if not isinstance(answers, list | tuple) or not 0 < len(answers) <= MAX_ANSWERS:
        raise InvalidInput(f"answers must be a list of 1 to {MAX_ANSWERS} answers.")
    parsed = []
    for number, given in enumerate(answers, 1):
        fields = msgspec.structs.asdict(given) if isinstance(given, Judgement) else given
        try:
            if isinstance(fields, dict) and isinstance(word := fields.get("verdict"), str):
                word = word.strip().replace(" ", "_").replace("-", "_")
                fields = fields | {"verdict": check_choice(word, "verdict", _WORDS)}
            answer = msgspec.convert(fields, Judgement)
            check_text(answer.id, "id", 100)
            other = check_text(answer.other, "other", 100) if answer.other else None
            why = answer.reason and session.mask(
                check_text(answer.reason, "reason", MAX_OWN_REASON)
            )
        except (msgspec.ValidationError, UnicodeError, InvalidInput) as error:
            raise InvalidInput(
                f"Answer {number}: {str(error)[:300].rstrip('.')}. An answer has id, verdict, other"
                " and reason. Nothing was settled."
            ) from None
        parsed.append(Judgement(answer.id, answer.verdict, other, why or None))
    return parsed


def _offered(session: Session, answer: Judgement) -> tuple[AnyRow, list[AnyRow]]:
    """The answer's thought and the others that it is about. Raises if they were not offered."""
    if not answer.other and answer.verdict != "new":
        raise InvalidInput(f"{answer.verdict} needs other, the id of the earlier thought.")
    with session.database.read() as connection:
        new = find_thought(connection, session.project, answer.id)
        old = find_thought(connection, session.project, answer.other) if answer.other else None
        _check_live(new, *filter(None, [old]))
        session.grant.require_changing(new.project)
        waiting = offers.waiting(session, connection, new.key)
        if old and _is_paired(connection, new, old):
            return new, [old]
    if old:
        later, earlier = by_recency(new, old)
        if earlier.id not in {each.id for each in offers.candidates(session, later)}:
            raise InvalidInput("This pair was not offered: the two are neither waiting nor near.")
        return new, [old]
    suspects = findings.suspects(session, new.key)  # One that is merely near needs no answer.
    with session.database.read() as connection:
        others = [find_thought(connection, session.project, each.id) for each in suspects]
    others += [earlier for later, earlier, _ in waiting if later.key == new.key]
    return new, [*{row.key: row for row in others}.values()]


def _is_paired(connection: Connection, new: AnyRow, old: AnyRow) -> bool:
    """Whether the two have a review of their present wording, or a `may_update` link."""
    a, b = sorted([new, old], key=lambda row: row.key)
    review = select(reviews.c.key).filter_by(a_key=a.key, b_key=b.key)
    is_reviewed = connection.scalar(review.filter_by(fingerprints=fingerprints(a, b)))
    is_linked = verdicts.doubtful_links(connection, a.key, b.key)
    return a.project == b.project and bool(is_reviewed or is_linked)


def _check_live(*rows: AnyRow) -> None:
    for row in rows:
        if not offers.is_live_fact(row):
            raise Conflict(
                f"Thought {row.id[:SHORT_ID]} is superseded, archived, expired or refuted, or is a"
                " turn or a managed record."
            )


def _settle(
    session: Session, writer: Writer, pair: _Pair, is_repeat: bool, reason: str | None
) -> Settled:
    connection, word = writer.connection, pair.answer.verdict
    about = pair.new.id, word, pair.old.id
    try:
        if is_repeat:
            raise Conflict("This call has already answered for this pair.")
        new, old = _unchanged(connection, pair)
        a, b = sorted([new, old], key=lambda row: row.key)
        known = connection.execute(select(reviews).filter_by(a_key=a.key, b_key=b.key)).first()
        standing = known if known and known.fingerprints == fingerprints(a, b) else None
        if standing and standing.status == "kept":
            if word == "new":
                return Settled(*about, "applied", "Both were kept already.", standing.id)
            if standing.judge == REVIEWER:
                raise Conflict("A reviewer has decided to keep both.")
        if standing and (standing.status, standing.judge) == ("open", AGENT):
            return Settled(*about, "review", "It already waits for the user.", standing.id)
    except _REFUSALS as error:
        return Settled(*about, "refused", str(error))
    kind, chosen = _plan(session, connection, word, new, old)
    objection = _objection(session, connection, chosen)
    said = _describe(pair, reason)
    kind = standing.kind if standing and word == "new" else kind
    if standing and not objection:
        review = standing
    else:
        advice = {"kind": kind, "judge": AGENT, "verdict": chosen.verdict}
        advice["reason"] = f"{said} Left open. {objection}" if objection else said
        review = review_edits.open_review(writer, known, a, b, advice)
    if objection:
        return Settled(*about, "review", f"{objection} The user decides.", review.id)
    verdicts.apply(session, writer, review, chosen, AGENT, said, kind)
    link = {"thought_key": new.key, "relation": word, "other_key": old.key}
    if word in ("retracts", "finishes") and not connection.scalar(select(links).filter_by(**link)):
        writer.insert(links, new.project, [link])
    effect = "Both stay."
    if chosen.winner:
        effect = f"{chosen.winner.id[:SHORT_ID]} supersedes {chosen.losers[0].id[:SHORT_ID]}."
    return Settled(*about, "applied", effect, review.id)


def _unchanged(connection: Connection, pair: _Pair) -> tuple[AnyRow, AnyRow]:
    rows = findings.existing_rows(connection, [pair.new.key, pair.old.key])
    new, old = rows.get(pair.new.key), rows.get(pair.old.key)
    if not new or not old or fingerprints(new, old) != fingerprints(pair.new, pair.old):
        raise Conflict("One of the two has just been reworded or removed.")
    _check_live(new, old)
    if pair.answer.verdict not in ("new", "same_as") and by_recency(new, old)[0] is old:
        raise Conflict("other was said later than id, and only the later can take a place.")
    return new, old


def _plan(
    session: Session, connection: Connection, word: str, new: AnyRow, old: AnyRow
) -> tuple[ReviewKind, verdicts.Plan]:
    a, b = sorted([new, old], key=lambda row: row.key)
    if word != "same_as":
        verdict: Verdict = "keep_both" if word == "new" else "replace"
        return "contradiction", verdicts.plan(a, b, "contradiction", verdict, None)

    def claim(row: AnyRow) -> tuple[float, ...]:
        """Of two wordings, the one that the caller may not retire stays, or else the surer one."""
        is_protected = _protection(session, connection, row) is not None
        standing = (row.confidence or 0, row.salience) if row.stage else ()
        return row.outcome == "confirmed", row.pinned, is_protected, not row.stage, *standing

    verdict = "keep_b" if claim(b) > claim(a) else "keep_a"
    return "duplicate", verdicts.plan(a, b, "duplicate", verdict, None)


def _objection(session: Session, connection: Connection, chosen: verdicts.Plan) -> str | None:
    """Why the plan needs the user, or None if it may be applied."""
    if not (winner := chosen.winner):
        return None
    if protection := _protection(session, connection, chosen.losers[0]):
        return protection
    if stages.is_unconfirmed(winner) and not stages.is_unconfirmed(chosen.losers[0]):
        return "Only the assistant has said the thought that would stay."
    if winner.stage:  # What the assistant reports as done counts, despite its low confidence.
        winner = winner._replace(confidence=None)
    return verdicts.needs_a_person(
        verdicts.Plan(chosen.verdict, chosen.status, winner, chosen.losers)
    )


def _protection(session: Session, connection: Connection, row: AnyRow) -> str | None:
    if row.pinned or row.outcome == "confirmed":
        return f"It would retire a {'pinned' if row.pinned else 'confirmed'} thought."
    if stages.CORRECTED in row.salience_reasons:
        return "It would retire a statement that a user has corrected."
    query = (
        select(*changes.c["actor", "action"], *edits.c["before", "after"])
        .join_from(edits, changes, edits.c.change_key == changes.c.key)
        .where(edits.c.thought_key == row.key, edits.c.table_name == thoughts.name)
    )
    history: Sequence[AnyRow] = connection.execute(query).all()
    writers = {
        edit.actor
        for edit in history
        if (edit.action == "capture" and "sightings" in (edit.after or {}))
        or (not row.stage and "content" in (edit.after or {}))
    }
    if writers - {session.actor} or not (writers or row.stage):
        return "It would retire what another actor has captured."
    return None


def _describe(pair: _Pair, default_reason: str | None = None) -> str:
    word = {"new": "is new beside", "same_as": "is the same as"}.get(pair.answer.verdict)
    said = f"{pair.new.id[:SHORT_ID]} {word or pair.answer.verdict} {pair.old.id[:SHORT_ID]}"
    reason = pair.answer.reason or default_reason
    return f"{said}: {reason.rstrip('.')}." if reason else f"{said}."
