"""Reflection: reads the turns that are new, and stores what is drawn from them.

Where the LLM fails, the local reader does the work, and the turns stay due for the LLM.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from thoughtline.conversations import checks, llm
from thoughtline.conversations.drawn import Drawn
from thoughtline.conversations.earlier import earlier_statements, only_from, set_aside
from thoughtline.conversations.known import nearest_known
from thoughtline.conversations.reader import EDITION, LocalReader
from thoughtline.conversations.shown import MAX_SHOWN, show
from thoughtline.conversations.writer import store_statement
from thoughtline.errors import ModelError
from thoughtline.models.chat import BadAnswer
from thoughtline.records import Progress
from thoughtline.session import MAX_REASON, Session
from thoughtline.store import stages
from thoughtline.store.journal import OpenChange, Writer, writing
from thoughtline.store.prepared import Prepared, among
from thoughtline.store.rows import AnyRow, AnySelect, load_rows
from thoughtline.store.tables import changes, reflected_turns, thoughts
from thoughtline.store.visibility import View

LLM_STRETCH, LOCAL_STRETCH = (32_000, 100), (120_000, 60)
"""How many characters and turns of a thread are read at once."""
MAX_ATTEMPTS = 3
"""After this many unusable answers, turns go to the LLM again only if a user asks for it."""
MAX_FAILURES = 2
"""After this many calls in a row that got no answer, a run makes no more."""
STILL_DUE = "Turns that were read without the LLM, and stay due for it"

WORTH_ASKING = reflected_turns.c.llm_attempts < MAX_ATTEMPTS
_IS_DUE = reflected_turns.c.llm_attempts.is_not(None)
_IS_UNREAD = reflected_turns.c.key.is_(None)
_TURNS = thoughts.outerjoin(reflected_turns)
_STATE = _IS_UNREAD.label("is_unread"), reflected_turns.c.llm_attempts
_MARK = Prepared(
    insert(reflected_turns).inline(), ["thought_key", "edition", "llm_attempts"], or_skip=True
)


@dataclass(slots=True)
class Calls:
    """The LLM calls of a run. Reflections that share them share `llm_max_calls`."""

    made: int = 0
    failures: int = 0
    """How many of the last calls in a row got no answer."""


class Reflection:
    """One run over a project's turns, within one change.

    With `again`, turns that were read before are read too. Without `by_llm`, the local reader is
    used even if there is an LLM. A statement that `admits` refuses is not stored. Nor is one
    that repeats an archived statement, unless `redraws` is set.
    """

    def __init__(
        self,
        session: Session,
        change: OpenChange,
        *,
        again: bool = False,
        by_llm: bool = True,
        redraws: bool = False,
        admits: Callable[[Drawn], bool] = lambda _: True,
        calls: Calls | None = None,
    ) -> None:
        self._session, self._change, self._again, self._admits = session, change, again, admits
        self.keys: dict[int, None] = {}
        """The thoughts that are new, or were said again."""
        self._calls, self.answers = calls or Calls(), 0
        self.faults = Counter[str]()
        """How many of the LLM's statements were left out, for each cause."""
        self.disputing: list[int] = []
        """The statements that would retire a user's own thoughts, and wait for review."""
        self._redraws, self._reader = redraws, LocalReader(session, redraws)
        self._chat = session.chat if by_llm and session.settings.llm_reflection else None
        self._left_due = 0
        self._problem = ""

    @property
    def calls(self) -> int:
        return self._calls.made

    @property
    def can_ask(self) -> bool:
        is_allowed = self.calls < self._session.settings.llm_max_calls
        return bool(self._chat) and is_allowed and self._calls.failures < MAX_FAILURES

    @property
    def notice(self) -> str | None:
        said = []
        if self._left_due:
            problem = self._problem or "llm_max_calls is reached."
            said += [f"{STILL_DUE}: {self._left_due:,}. {problem} Reflect again to go on."]
        if self.faults:
            causes = ", ".join(f"{count} {cause}" for cause, count in self.faults.items())
            said += [f"Statements of the LLM that were left out: {causes}."]
        if self.disputing:
            said += [f"Changes to your own thoughts that wait for review: {len(self.disputing)}."]
        return " ".join(said) or None

    def run(
        self, which: ColumnElement[bool], progress: Progress | None, *, insists: bool = False
    ) -> None:
        """`which` is a condition on the turns. `insists` includes those past `MAX_ATTEMPTS`."""
        if not self._again:
            is_due = _IS_DUE if insists else WORTH_ASKING
            which &= _IS_UNREAD | is_due if self._chat else _IS_UNREAD
        for keys in self._stretches(which, progress):
            self._read(keys)

    def catch_up(self, progress: Progress | None) -> Iterator[None]:
        """Give the LLM the project's turns that are due, and yield after each call."""
        for keys in self._stretches(WORTH_ASKING, progress):
            if not self.can_ask:
                return
            self._read(keys)
            yield

    def offer(self, turns: Sequence[AnyRow]) -> llm.Offer:
        """What a model must see to read consecutive turns of one thread."""
        with self._session.database.read() as connection:
            before, replaced = _before(connection, turns[0]), self._replaced(connection, turns)
        shown = show(self._session, before, turns)
        known = nearest_known(self._session, shown.values(), replaced, self._redraws)
        return llm.Offer(shown, known)

    def apply(self, offer: llm.Offer, proposals: Sequence[llm.Proposal]) -> None:
        """Check a model's proposals, store those that pass, and mark the turns as read by it.

        They take the place of what the local reader drew from these turns. Triage and promotion of
        `keys` are left to the caller.

        Raises:
            BadAnswer: If all of it is made up. Nothing is then stored.
        """
        faults = Counter[str]()
        drawn = checks.check(self._session, offer, proposals, faults)
        self.faults += faults
        if faults and not drawn and faults.keys() <= {checks.NOT_OFFERED, checks.UNSUPPORTED}:
            raise BadAnswer("The conversation does not bear out the LLM's answer.")
        turns = [turn.row for turn in offer.turns.values() if not turn.is_context]
        with writing(self._session.database, self._change, confined=True) as writer:
            connection = writer.connection
            due = self._still_due(connection, turns, drawn, by_llm=True)
            earlier = earlier_statements(connection, self._session.project, [*due])
            replaced = sorted(self._replaced(connection, [t for t in turns if t.key in due]))
            set_aside(writer, replaced)
            admitted = [each for each in drawn if self._again or earlier.admits(each)]
            stored = self._store(writer, admitted, due)
            for row in load_rows(connection, replaced):
                if row.salience < stages.BRIEF_SALIENCE:
                    writer.update(thoughts, row.project, row, {"stage": stages.TRIAGED})
            _mark(connection, {turn.key: None for turn in turns if turn.key in due})
            _add_reasons(writer, stored)
        self.disputing += [each.key for each in stored if each.key and each.disputes]
        self.answers += 1
        # What the last reader knew is out of date.
        self._reader = LocalReader(self._session, self._redraws)

    def _stretches(
        self, which: ColumnElement[bool], progress: Progress | None
    ) -> Iterator[list[int]]:
        with self._session.database.read() as connection:
            waiting, done = connection.execute(self._waiting(which)).all(), 0
        for keys in _stretches(waiting, *(LLM_STRETCH if self._chat else LOCAL_STRETCH)):
            yield keys
            done += len(keys)
            if progress:
                progress("Reflecting", done, len(waiting))

    def _waiting(self, which: ColumnElement[bool]) -> AnySelect:
        query = select(*thoughts.c["key", "thread"], func.length(thoughts.c.content).label("size"))
        wanted = [thoughts.c.kind == "turn", View(self._session.project).live(), which]
        own = query.select_from(_TURNS).where(thoughts.c.project == self._session.project, *wanted)
        return own.order_by(thoughts.c.at, thoughts.c.key)

    def _read(self, keys: Sequence[int]) -> None:
        with self._session.database.read() as connection:
            turns = _load(connection, keys)
        was_unusable = False
        if turns and self._chat and self.can_ask:
            offer = self.offer(turns)
            self._calls.made += 1
            try:
                self.apply(offer, llm.ask(self._session, self._chat, offer, self.faults))
                self._calls.failures = 0
                return
            except ModelError as error:
                self._problem, was_unusable = str(error), isinstance(error, BadAnswer)
                self._calls.failures = 0 if was_unusable else self._calls.failures + 1
        self._read_locally(turns, was_unusable)

    def _read_locally(self, turns: Sequence[AnyRow], was_unusable: bool) -> None:
        drawn = []
        if unread := [turn for turn in turns if turn.is_unread or self._again]:
            with self._session.database.read() as connection:
                before = _before(connection, unread[0])
            drawn = self._reader.read(before, unread)
        with writing(self._session.database, self._change, confined=True) as writer:
            due = self._still_due(writer.connection, turns, drawn, by_llm=False)
            self._store(writer, drawn, due)
            marks = {turn.key: due[turn.key] for turn in turns if turn.key in due}
            if self._chat:
                marks = {key: (attempts or 0) + was_unusable for key, attempts in marks.items()}
                self._left_due += len(marks)
            _mark(writer.connection, marks)

    def _still_due(
        self, connection: Connection, turns: Sequence[AnyRow], drawn: list[Drawn], by_llm: bool
    ) -> dict[int, int | None]:
        """The turns that are still to be read, with their attempts so far.

        Meanwhile a turn may have been erased or revised, or read by another process. What cites
        such a turn is taken out of `drawn`.
        """
        cited = {turn.key: turn for turn in (*turns, *(t for each in drawn for t in each.turns))}
        query = select(*thoughts.c["key", "fingerprint"], *_STATE).select_from(_TURNS)
        rows = connection.execute(query.where(among(thoughts.c.key, values=[*cited]))).all()
        intact = {row.key: row for row in rows if row.fingerprint == cited[row.key].fingerprint}
        drawn[:] = [each for each in drawn if all(turn.key in intact for turn in each.turns)]
        return {
            turn.key: row.llm_attempts
            for turn in turns
            if (row := intact.get(turn.key))
            if self._again
            or row.is_unread
            or (row.llm_attempts is not None and (by_llm or not turn.is_unread))
        }

    def _store(
        self, writer: Writer, drawn: Sequence[Drawn], due: dict[int, int | None]
    ) -> list[Drawn]:
        stored = []
        for each in drawn:
            is_due = any(turn.key in due for turn in each.turns) and self._admits(each)
            if is_due and store_statement(self._session, writer, each) and each.key:
                self.keys[each.key] = None
                stored.append(each)
        return stored

    def _replaced(self, connection: Connection, turns: Sequence[AnyRow]) -> set[int]:
        """The local reader's statements that a model's reading of these turns replaces."""
        if not (keys := [turn.key for turn in turns]):
            return set()
        untouched = earlier_statements(connection, self._session.project, keys).untouched
        before = _before(connection, turns[0])
        return only_from(connection, untouched, [*keys, *([before.key] if before else [])])


def _mark(connection: Connection, attempts: dict[int, int | None]) -> None:
    """Record that turns were read. One whose attempts are not None stays due for the LLM."""
    own = among(reflected_turns.c.thought_key, values=[*attempts])
    connection.execute(delete(reflected_turns).where(own))
    rows = ({"thought_key": k, "edition": EDITION, "llm_attempts": n} for k, n in attempts.items())
    _MARK.run(connection, rows)


def _add_reasons(writer: Writer, stored: Sequence[Drawn]) -> None:
    """Give the change the model's reasons, first those for changing what was known."""
    ordered = sorted(stored, key=lambda each: not each.links)
    if reasons := [each.reason for each in ordered if each.reason]:
        writer.flush()
        own = changes.c.id == writer.change.id
        so_far = writer.connection.scalar(select(changes.c.reason).where(own))
        text = "; ".join(dict.fromkeys(filter(None, [so_far, *reasons])))
        writer.connection.execute(update(changes).where(own).values(reason=text[:MAX_REASON]))


def _stretches(waiting: Sequence[AnyRow], characters: int, most: int) -> Iterator[list[int]]:
    """Runs of turns of one thread. The threads come in the order in which they began."""
    threads: dict[str | None, list[AnyRow]] = defaultdict(list)
    for turn in waiting:
        threads[turn.thread].append(turn)
    for turns in threads.values():
        keys: list[int] = []
        size = 0
        for turn in sorted(turns, key=lambda turn: turn.key):
            size += min(turn.size, MAX_SHOWN)
            if keys and (size > characters or len(keys) >= most):
                yield keys
                keys, size = [], min(turn.size, MAX_SHOWN)
            keys.append(turn.key)
        yield keys


def _load(connection: Connection, keys: Sequence[int]) -> Sequence[AnyRow]:
    query = select(thoughts, *_STATE).select_from(_TURNS).where(among(thoughts.c.key, values=keys))
    return connection.execute(query.order_by(thoughts.c.key)).all()


def _before(connection: Connection, turn: AnyRow) -> AnyRow | None:
    own = select(thoughts).filter_by(project=turn.project, thread=turn.thread, kind="turn")
    earlier = own.where(thoughts.c.key + 0 < turn.key, View(turn.project).live())
    latest = earlier.order_by((thoughts.c.key + 0).desc()).limit(1)
    return connection.execute(latest).first() if turn.thread else None
