"""`Memory`, the library's API. Its methods declare the operations, and the features implement them.

The command, the MCP tools, the REST routes and the reference are built from these signatures and
docstrings: see `thoughtline.operations`. A method imports its feature when it is called, so that
`thoughtline --help` can read this module without loading SQLAlchemy and NumPy.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from thoughtline.errors import InvalidInput, ThoughtlineError
from thoughtline.facades.admin import Jobs, Reviews, SearchIndex, Tokens
from thoughtline.facades.folders import Folders
from thoughtline.facades.intents import Intents
from thoughtline.facades.projects import Projects
from thoughtline.facades.taxonomy import Taxonomy
from thoughtline.records import (
    BATCH_SIZE,
    Answer,
    Backfill,
    Brief,
    Captured,
    Change,
    Check,
    Consolidation,
    Context,
    Copy,
    Document,
    ErasePreview,
    Erasure,
    Export,
    Facets,
    Import,
    Judgement,
    Kind,
    Link,
    Maintenance,
    Observation,
    ObservationJob,
    Outcome,
    Page,
    Progress,
    Recall,
    Related,
    Scope,
    Settlement,
    Stats,
    Summary,
    Suspect,
    Thought,
    Topic,
    Unsettled,
    When,
)

if TYPE_CHECKING:
    from thoughtline.jobs.worker import Worker
    from thoughtline.session import Session
    from thoughtline.settings import Settings


class Revision(TypedDict, total=False):
    """The fields that `Memory.revise` can set."""

    content: str
    outcome: Outcome | None
    kind: Kind | None
    topics: Sequence[str | Topic] | None
    category: str | None
    confidence: float | None
    valid_until: When | None
    pinned: bool
    archived: bool
    supersedes: str | None
    superseded_by: str | None
    author: str | None
    thread: str | None
    at: When | None
    source: str | None
    metadata: Mapping[str, Any] | None


class Memory:
    """One project's view of an open store. It is safe to share between threads.

    Besides the errors that a method lists, any call can raise `InvalidInput` for a wrong value,
    `Forbidden` if the view's token lacks the rights, and `StoreError` if the database fails.
    """

    def __init__(self, session: "Session", *, owns_store: bool = False) -> None:
        self._store = session
        """For calls that need no project. All others use `_session`."""
        self._owns_store = owns_store
        self._worker: Worker | None = None

    @property
    def _session(self) -> "Session":
        return self._store.in_project()

    @classmethod
    def open(
        cls,
        url: str | os.PathLike[str] | None = None,
        *,
        project: str | None = None,
        create: bool = True,
        **settings: Any,
    ) -> Self:
        """Open a store, and create it if it does not exist.

        Args:
            url: The path of a SQLite file, or a postgresql:// URL. Default: the setting `db`.
            project: The project to work in. Default: the enclosing git repository's.
            create: If false, a store that does not exist is an error.
            **settings: Any other setting. It overrides the environment and the config file.

        Raises:
            InvalidInput: A setting is unknown or invalid.
            StoreError: The store cannot be opened, or belongs to a newer release.
        """
        from thoughtline.registry import derived_data
        from thoughtline.session import open_session
        from thoughtline.settings import load_settings

        given = settings | {"project": project} | ({} if url is None else {"db": url})
        return cls(open_session(load_settings(given), derived_data, create), owns_store=True)

    def using(self, *, project: str | EllipsisType | None = ..., actor: str | None = None) -> Self:
        """Get a cheap view of the same open store. Closing the view leaves the store open.

        Args:
            project: The view's project. Default: this one.
            actor: The name under which the journal records the view's changes.

        Raises:
            Forbidden: The token is not for that project, or a token tries to set `actor`.
            InvalidInput: `project` is None, and the setting `strict_projects` is on.
        """
        if project is None and self.settings.strict_projects:
            raise InvalidInput("project cannot be None while strict_projects is on. Give a name.")
        return type(self)(self._store.using(None if project is ... else project, actor))

    def sign_in(self, secret: str) -> Self:
        """Get a view that acts under a token's name, and has only that token's rights.

        Args:
            secret: The secret that `tokens.create` returned.

        Raises:
            Unauthorized: The token is unknown or revoked.
        """
        from thoughtline import access

        return type(self)(access.sign_in(self._store, secret))

    def close(self) -> None:
        """Stop the background worker, and close the store if this object opened it."""
        if self._worker:
            self._worker.stop()
        if self._owns_store:
            self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def project(self) -> str:
        return self._store.project

    @property
    def actor(self) -> str:
        return self._store.actor

    @property
    def settings(self) -> "Settings":
        return self._store.settings

    @property
    def reviews(self) -> Reviews:
        return Reviews(self._session)

    @property
    def taxonomy(self) -> Taxonomy:
        return Taxonomy(self._session)

    @property
    def intents(self) -> Intents:
        return Intents(self._session)

    @property
    def folders(self) -> Folders:
        return Folders(self._session)

    @property
    def projects(self) -> Projects:
        return Projects(self._store)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self._store)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._store)

    @property
    def index(self) -> SearchIndex:
        return SearchIndex(self._store)

    def capture(
        self,
        content: str,
        *,
        kind: Kind | None = None,
        scope: Scope | None = None,
        topics: Sequence[str | Topic] | None = None,
        category: str | None = None,
        author: str | None = None,
        thread: str | None = None,
        at: When | None = None,
        source: str | None = None,
        confidence: float | None = None,
        valid_until: When | None = None,
        supersedes: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> Thought:
        """Store a thought.

        If a live thought has the same text, the repeat is counted and that thought is returned.

        Args:
            content: The text to remember.
            scope: Keep it in this project (the default), or share it with every project.
            kind: What sort of statement it is.
            topics: Give 1-3 paths like ops:hosting. Without any, a classifier chooses them.
            category: One of the seven categories, such as operations.
            author: Who said it.
            thread: The conversation or document that it belongs to.
            at: When it was said.
            source: Where it came from, such as a URL.
            confidence: 0 to 1. How sure the author is.
            valid_until: When it stops being true.
            metadata: A JSON object of your own.
            supersedes: Id of the thought it replaces. That one is hidden from then on.
            reason: Why the change is made. The journal keeps it.

        Raises:
            InvalidInput: The content is empty or too long, or a field is invalid.
            NotFound: No thought has the id in `supersedes`.
            Conflict: That thought cannot be superseded, for example because it already is.
        """
        from thoughtline.thoughts import capture

        item = {
            "content": content,
            "kind": kind,
            "scope": scope,
            "topics": topics,
            "category": category,
            "author": author,
            "thread": thread,
            "at": at,
            "source": source,
            "confidence": confidence,
            "valid_until": valid_until,
            "supersedes": supersedes,
            "metadata": metadata,
        }
        return capture.capture(self._session, item, reason)

    def capture_many(
        self,
        items: Iterable[Mapping[str, Any]],
        *,
        reason: str | None = None,
        progress: Progress | None = None,
    ) -> list[Thought]:
        """Store several thoughts as one change. If one item is invalid, none is stored.

        Args:
            items: For each thought, a mapping with the fields of a single capture.
            reason: Why the change is made. The journal keeps it.
            progress: Called with the step's name, the count done and the total.

        Raises:
            InvalidInput: An item is invalid.
            NotFound: No thought has the id in an item's `supersedes`.
            Conflict: That thought cannot be superseded.
        """
        from thoughtline.thoughts import capture

        return capture.capture_many(self._session, items, reason, progress)

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        topic: str | None = None,
        category: str | None = None,
        as_of: When | None = None,
        include_hidden: bool = False,
        metadata: Mapping[str, Any] | None = None,
        author: str | None = None,
        thread: str | None = None,
        kind: Kind | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> Recall:
        """Search by meaning and words. Each hit says why it ranks there.

        Args:
            query: A question, or some words.
            limit: Return at most this many.
            topic: Only thoughts under this topic or its subtopics.
            category: Only thoughts in this category, such as operations.
            as_of: What held at that time. Default: now.
            include_hidden: Also superseded, archived, expired and trivial thoughts.
            metadata: Only thoughts whose metadata has these keys and values.
            author: Only thoughts by this author.
            thread: Only thoughts from this conversation or document.
            kind: Only thoughts of this kind.
            since: Only what was said at or after this time.
            until: Only what was said by this time.

        Raises:
            InvalidInput: The query, a filter or a limit is invalid.
        """
        from thoughtline.recall import search
        from thoughtline.recall.query import narrowed, read_view

        view = read_view(self._session, topic, category, as_of, include_hidden)
        view = narrowed(self._session, view, metadata, author, thread, kind, since, until)
        return search.recall(self._session, query, view, limit)

    def context(
        self,
        query: str | None = None,
        *,
        budget: int = 800,
        topic: str | None = None,
        category: str | None = None,
        as_of: When | None = None,
        include_hidden: bool = False,
        metadata: Mapping[str, Any] | None = None,
        author: str | None = None,
        thread: str | None = None,
        kind: Kind | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> Context:
        """Write what is remembered about a task as text for a prompt, or else the project's brief.

        Args:
            query: The task or question. Without one, the text is the project's brief.
            budget: The most tokens that the text may take.
            topic: Only thoughts under this topic or its subtopics.
            category: Only thoughts in this category, such as operations.
            as_of: What held at that time. Default: now.
            include_hidden: Also superseded, archived, expired and trivial thoughts.
            metadata: Only thoughts whose metadata has these keys and values.
            author: Only thoughts by this author.
            thread: Only thoughts from this conversation or document.
            kind: Only thoughts of this kind.
            since: Only what was said at or after this time.
            until: Only what was said by this time.

        Raises:
            InvalidInput: The query, a filter or a limit is invalid.
        """
        from thoughtline.recall import context
        from thoughtline.recall.query import narrowed, read_view

        view = read_view(self._session, topic, category, as_of, include_hidden)
        view = narrowed(self._session, view, metadata, author, thread, kind, since, until)
        return context.context(self._session, query, view, budget)

    def read_document(
        self, place: str, *, budget: int = 4000, as_of: When | None = None
    ) -> Document:
        """Read a section or all of an imported note, with what users have since corrected in it.

        Args:
            place: An id or path:line for a section, a path for all, or path:first-last. An id may
                stand for its note's path, and the last line may be left out.
            budget: About how many tokens the text may take. It ends after a whole paragraph.
            as_of: What held at that time. Default: now.

        Raises:
            NotFound: There is no such thought or note.
            InvalidInput: The path fits several notes, or no paragraph starts in those lines.
        """
        from thoughtline.recall.document_reader import read_document
        from thoughtline.recall.query import read_view

        return read_document(self._session, place, read_view(self._session, as_of=as_of), budget)

    def ask(
        self,
        question: str,
        *,
        budget: int = 1500,
        topic: str | None = None,
        category: str | None = None,
        as_of: When | None = None,
    ) -> Answer:
        """Answer a question in prose, citing thoughts, or say that the memory does not know.

        The LLM may search again, and is called at most three times. Without an LLM, or if it fails,
        the text is the evidence, and `notice` says why.

        Args:
            question: What you want to know.
            budget: The most tokens of evidence from the first search. A further one gets half.
            topic: Only thoughts under this topic or its subtopics.
            category: Only thoughts in this category, such as operations.
            as_of: What held at that time. Default: now.

        Raises:
            InvalidInput: The question, a filter or the budget is invalid.
        """
        from thoughtline.recall.answer import ask
        from thoughtline.recall.query import read_view

        return ask(
            self._session, question, read_view(self._session, topic, category, as_of), budget
        )

    def brief(self, *, budget: int = 800, as_of: When | None = None) -> Brief:
        """Show the project's brief, why each line is in it, and which words it came from.

        To correct a line, `revise` its thought. To drop it for good, `archive` that.

        Args:
            budget: The most tokens that the brief may take.
            as_of: What held at that time. Default: now.

        Raises:
            InvalidInput: The budget or the time is invalid.
        """
        from thoughtline.recall.brief_lines import explain_brief
        from thoughtline.recall.query import read_view

        return explain_brief(self._session, read_view(self._session, as_of=as_of), budget)

    def summarize(
        self,
        query: str | None = None,
        *,
        limit: int = 50,
        budget: int = 400,
        topic: str | None = None,
        category: str | None = None,
        as_of: When | None = None,
        include_hidden: bool = False,
        prose: bool = False,
    ) -> Summary:
        """Sum up thoughts in their own sentences, citing ids.

        Args:
            query: What the summary should be about.
            limit: Consider at most this many thoughts.
            budget: The most tokens that the text may take.
            topic: Only thoughts under this topic or its subtopics.
            category: Only thoughts in this category, such as operations.
            as_of: What held at that time. Default: now.
            include_hidden: Also superseded, archived, expired and trivial thoughts.
            prose: Have the LLM write the summary, instead of quoting sentences.

        Raises:
            InvalidInput: An argument is invalid, or `prose` is set and no LLM is configured.
        """
        from thoughtline.recall import summary
        from thoughtline.recall.query import read_view

        view = read_view(self._session, topic, category, as_of, include_hidden)
        return summary.summarize(self._session, query, view, limit, budget, prose)

    def related(
        self, id: str, *, limit: int = 10, as_of: When | None = None, include_hidden: bool = False
    ) -> Related:
        """List a thought's links and neighbours.

        Args:
            id: The thought's id, or a unique prefix of it.
            limit: Return at most this many nearest thoughts.
            as_of: What held at that time. Default: now.
            include_hidden: Also superseded, archived, expired and trivial thoughts.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.recall import related
        from thoughtline.recall.query import read_view

        view = read_view(self._session, as_of=as_of, include_hidden=include_hidden)
        return related.related(self._session, id, view, limit)

    def get(self, id: str) -> Thought:
        """Get one thought with all its fields, even if it is hidden.

        Args:
            id: The thought's id, or a unique prefix of it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.recall import browse

        return browse.get(self._session, id)

    def browse(
        self,
        *,
        limit: int | None = 50,
        offset: int = 0,
        cursor: str | None = None,
        kind: Kind | None = None,
        topic: str | None = None,
        category: str | None = None,
        author: str | None = None,
        thread: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        since: When | None = None,
        until: When | None = None,
        as_of: When | None = None,
        include_hidden: bool = False,
    ) -> Page[Thought]:
        """List thoughts, newest first.

        A `limit` of None lists them all. `pinned=False` lists only those that are not pinned.

        Args:
            limit: Return at most this many.
            offset: Skip this many first.
            cursor: Go on after an earlier page: its `next_cursor`. Writes do not shift this.
            kind: Only thoughts of this kind.
            topic: Only thoughts under this topic or its subtopics.
            category: Only thoughts in this category, such as operations.
            author: Only thoughts by this author.
            thread: Only thoughts from this conversation or document.
            metadata: Only thoughts whose metadata has these keys and values.
            pinned: Only pinned thoughts.
            since: Only what was said at or after this time.
            until: Only what was said by this time.
            as_of: What held at that time. Default: now.
            include_hidden: Also superseded, archived, expired and trivial thoughts.

        Raises:
            InvalidInput: A filter, a limit or the cursor is invalid.
        """
        from thoughtline.recall import browse
        from thoughtline.recall.query import narrowed, read_view

        view = read_view(self._session, topic, category, as_of, include_hidden)
        view = narrowed(self._session, view, metadata, author, thread, kind, since, until)
        return browse.browse(self._session, view, pinned, limit, offset, cursor)

    def revise(
        self,
        /,
        id: str,
        *,
        clear: Sequence[str] = (),
        expected: Mapping[str, Any] | None = None,
        reason: str | None = None,
        **fields: Unpack[Revision],
    ) -> Thought:
        """Correct a mistake in a thought. If the fact itself changed, capture a new thought.

        A correction also applies to the past, as `as_of` shows it. A field set to None is emptied.

        Args:
            id: The thought's id, or a unique prefix of it.
            content: The corrected text.
            outcome: Whether the thought held up. This moves its rank.
            kind: What sort of statement it is.
            topics: Paths like ops:hosting. They replace the present ones.
            category: One of the seven categories, such as operations.
            author: Who said it.
            thread: The conversation or document that it belongs to.
            at: When it was said.
            source: Where it came from, such as a URL.
            confidence: 0 to 1. How sure the author is.
            valid_until: When it stops being true.
            metadata: A JSON object of your own.
            pinned: Whether it leads the project's brief.
            archived: Whether it is hidden from recall.
            supersedes: The id of a thought that this one replaces.
            superseded_by: The id of the thought that replaces this one.
            clear: Fields to empty.
            expected: Fields with the values that you last read. If one differs, nothing changes.
            reason: Why the change is made. The journal keeps it.

        Raises:
            InvalidInput: No field is given, or a field is unknown or invalid.
            NotFound: No thought has one of the ids.
            EditConflict: A field no longer has its expected value.
            Conflict: The one thought cannot supersede the other.
        """
        from thoughtline.thoughts import preconditions, revision

        given = revision.with_cleared(fields, clear)
        precondition = None if expected is None else preconditions.expecting(expected)
        return revision.revise(self._session, id, given, "revise", reason, precondition)

    def set_outcome(
        self, id: str, outcome: Outcome | None, *, reason: str | None = None
    ) -> Thought:
        """Record whether a thought held up. A confirmed one ranks higher, a refuted one lower.

        Args:
            id: The thought's id, or a unique prefix of it.
            outcome: The result, or none to remove an earlier one.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.thoughts import revision

        return revision.revise(self._session, id, {"outcome": outcome}, "set_outcome", reason)

    def archive(self, id: str, *, reason: str | None = None) -> Thought:
        """Hide a thought from recall. Reversible.

        Args:
            id: The thought's id, or a unique prefix of it.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.thoughts import revision

        return revision.revise(self._session, id, {"archived": True}, "archive", reason)

    def unarchive(self, id: str, *, reason: str | None = None) -> Thought:
        """Bring an archived thought back into recall.

        Args:
            id: The thought's id, or a unique prefix of it.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.thoughts import revision

        return revision.revise(self._session, id, {"archived": False}, "unarchive", reason)

    def pin(self, id: str, *, reason: str | None = None) -> Thought:
        """Put a thought at the head of the project's brief.

        Args:
            id: The thought's id, or a unique prefix of it.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.thoughts import revision

        return revision.revise(self._session, id, {"pinned": True}, "pin", reason)

    def unpin(self, id: str, *, reason: str | None = None) -> Thought:
        """Remove a thought's pin.

        Args:
            id: The thought's id, or a unique prefix of it.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.thoughts import revision

        return revision.revise(self._session, id, {"pinned": False}, "unpin", reason)

    def link(
        self, a: str, b: str, relation: str = "relates_to", *, reason: str | None = None
    ) -> Link:
        """Link two thoughts. Recall points out those that are linked with `contradicts`.

        Args:
            a: The first thought's id.
            b: The second thought's id.
            relation: How the first relates to the second, such as depends_on or contradicts.
            reason: Why the change is made. The journal keeps it.

        Raises:
            InvalidInput: Both ids name the same thought, or the relation is not made of words.
            NotFound: No thought has one of the ids.
        """
        from thoughtline.thoughts import revision

        return revision.link(self._session, a, b, relation, reason)

    def unlink(
        self, a: str, b: str, relation: str = "relates_to", *, reason: str | None = None
    ) -> Link:
        """Remove a link.

        Args:
            a: The first thought's id.
            b: The second thought's id.
            relation: The link's relation.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: One of the thoughts, or the link, does not exist.
        """
        from thoughtline.thoughts import revision

        return revision.unlink(self._session, a, b, relation, reason)

    def erase(self, id: str, *, related: bool = False, expect: str | None = None) -> Erasure:
        """Remove a thought or a plugin's record from the store and its journal, for good.

        Its merged copies go with it, and so does what was drawn from it. The result names what is
        live again, and what else still holds the words.

        Args:
            id: The id of the thought or record, or a unique prefix of it.
            related: Also erase what else holds the words: earlier versions, turns and quotes.
            expect: A preview's digest. Nothing is erased unless the preview still holds.

        Raises:
            NotFound: Nothing has this id.
            Conflict: The erase would not take what the preview showed.
            Forbidden: The token lacks admin rights.
        """
        return self.erase_many([id], related=related, expect=expect)

    def erase_many(
        self,
        ids: Sequence[str] | None = None,
        *,
        words: str | None = None,
        thread: str | None = None,
        source: str | None = None,
        related: bool = False,
        expect: str | None = None,
    ) -> Erasure:
        """Erase several thoughts for good, or all that a preview has shown to match.

        It is one change, and clears the store's files once, so it is much faster than a loop.

        Args:
            ids: The ids of thoughts or records, or unique prefixes of them.
            words: Instead of ids: every thought that has, or had, all of these words.
            thread: Instead of ids: every thought of this conversation.
            source: Instead of ids: every thought from this source, file or folder.
            related: Also erase what else holds the words: earlier versions, turns and quotes.
            expect: The digest of a preview with the same arguments. Only ids can do without it.

        Raises:
            NotFound: An id is unknown, or nothing matches.
            Conflict: The erase would not take what the preview showed.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.erasure import removal
        from thoughtline.erasure.selection import Selection

        return removal.erase(self._session, Selection(ids, words, thread, source), related, expect)

    def preview_erase(
        self,
        ids: Sequence[str] | None = None,
        *,
        words: str | None = None,
        thread: str | None = None,
        source: str | None = None,
        related: bool = False,
        limit: int | None = None,
    ) -> ErasePreview:
        """List what an erase would take, what else holds the words, and what would be live again.

        Hidden and undone thoughts match too. A thought must fit each of `words`, `thread` and
        `source` that is given.

        Args:
            ids: The ids of thoughts or records, or unique prefixes of them.
            words: Instead of ids: every thought that has, or had, all of these words.
            thread: Instead of ids: every thought of this conversation.
            source: Instead of ids: every thought from this source, file or folder.
            related: Also erase what else holds the words: earlier versions, turns and quotes.
            limit: List at most this many of each sort.

        Raises:
            NotFound: An id is unknown.
            Forbidden: The token lacks admin rights.
        """
        from thoughtline.erasure import plan
        from thoughtline.erasure.selection import Selection

        return plan.preview(self._session, Selection(ids, words, thread, source), related, limit)

    def history(
        self,
        id: str | None = None,
        *,
        actor: str | None = None,
        action: str | None = None,
        limit: int | None = None,
        offset: int = 0,
        cursor: str | None = None,
    ) -> Page[Change]:
        """List who changed what and why, newest first.

        Args:
            id: Only changes to this thought or plugin record.
            actor: Only changes by this actor.
            action: Only this action, such as revise.
            limit: Return at most this many.
            offset: Skip this many first.
            cursor: Go on after an earlier page: its `next_cursor`. Writes do not shift this.

        Raises:
            InvalidInput: A limit or the cursor is invalid.
            NotFound: Nothing has this id.
        """
        from thoughtline.recall import browse

        return browse.history(self._session, id, actor, action, limit, offset, cursor)

    def get_change(self, change_id: str, *, limit: int | None = 100, offset: int = 0) -> Change:
        """Get one change with a page of its edits, to read all that an undo would take back.

        Args:
            change_id: The change's id, as the history shows it, or a unique prefix of it.
            limit: Return at most this many edits.
            offset: Skip this many edits first.

        Raises:
            NotFound: No change has this id.
        """
        from thoughtline.recall import browse

        return browse.change(self._session, change_id, limit, offset)

    def undo(self, change_id: str, *, reason: str | None = None) -> Change:
        """Restore the state before a change. The undo is a change too, and can be undone.

        Args:
            change_id: The change's id, as the history shows it, or a unique prefix of it.
            reason: Why the change is made. The journal keeps it.

        Raises:
            NotFound: No change has this id.
            Forbidden: The token lacks the rights that the change itself took.
            UndoBlocked: A later change touched the same data. Undo that one first.
            Conflict: The change is undone already, or cannot be undone.
        """
        from thoughtline.thoughts import undo

        return undo.undo(self._session, change_id, reason)

    def consolidate(
        self, dry_run: bool = False, *, progress: Progress | None = None
    ) -> Consolidation:
        """Retire clear duplicates and replaced facts, and open reviews for the doubtful ones.

        It examines the thoughts that are new or changed since its last run, and makes one change.

        Args:
            dry_run: Only report what would happen. The LLM is not asked.
            progress: Called with the step's name, the count done and the total.
        """
        from thoughtline.consolidation.run import consolidate

        return consolidate(self._session, dry_run, progress)

    def may_replace(self, id: str) -> list[Suspect]:
        """List the earlier thoughts that a thought seems to repeat or contradict, then the nearest.

        Args:
            id: The thought's id, or a unique prefix of it.

        Raises:
            NotFound: No thought has this id.
        """
        from thoughtline.consolidation.offers import may_replace

        return may_replace(self._session, id)

    def unsettled(self, *, limit: int | None = 20, offset: int = 0) -> list[Unsettled]:
        """List the pairs that wait for `settle`, latest first: unsure updates and open reviews.

        Args:
            limit: Return at most this many.
            offset: Skip this many first.
        """
        from thoughtline.consolidation.offers import unsettled

        return unsettled(self._session, limit, offset)

    def settle(
        self, answers: Sequence[Judgement | dict[str, Any]], *, reason: str | None = None
    ) -> Settlement:
        """Say what later thoughts are to earlier ones, as one change.

        An answer is refused unless `may_replace` or `unsettled` offers its pair. One that would
        retire what a user has pinned, confirmed or corrected, or what another actor has captured,
        opens a review. The result says what became of each.

        Args:
            answers: Each has the later thought's id, a verdict (new, same_as, replaces, retracts or
                finishes), the earlier one's id as other, and a reason.
            reason: Why the change is made. The journal keeps it.

        Raises:
            InvalidInput: An answer is malformed, or there are over 100. Nothing is settled then.
        """
        from thoughtline.consolidation.settlement import settle

        return settle(self._session, answers, reason)

    def with_suggestions(self, thought: Thought) -> Captured:
        """Add to a captured thought its category, what it may replace, and topics that may fit.

        It never raises a `ThoughtlineError`: the thought is stored already, so a failed look-up
        only leaves the suggestions empty.

        Args:
            thought: What `capture` returned.
        """
        from thoughtline.classification.provisional import with_category

        suspects, topics = [], []
        with suppress(ThoughtlineError):
            thought = with_category(self._session, thought)
            suspects = self.may_replace(thought.id)
            topics = self.taxonomy.suggest(thought.id)
        stored = {name: getattr(thought, name) for name in Thought.__dataclass_fields__}
        return Captured(**stored, may_replace=suspects, nearest_topics=topics)

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        scope: Scope | None = None,
        format: str | None = None,
        author: str | None = None,
        dry_run: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
    ) -> Import:
        """Import a file, a folder or a zip archive, as one change.

        Args:
            path: Notes, a table, an export or a chat; or a folder or a zip archive of them.
            scope: Import into this project (the default), or for every project.
            format: Read a file as this format, or take only such files from a folder.
            author: Import only this author's items.
            dry_run: Only count what would be imported.
            embed: Wait for the embeddings. Otherwise a background job computes them.
            progress: Called with the step's name, the count done and the total.

        Raises:
            NotFound: The path does not exist.
            InvalidInput: The format is unknown, or the file cannot be read.
            Conflict: An export with history cannot be restored into this store.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.transfer import importer

        options = importer.Options(scope, format, author, dry_run, embed)
        return importer.import_file(self._session, path, options, progress)

    def export_file(
        self,
        path: str | os.PathLike[str],
        *,
        all_projects: bool = False,
        history: bool = False,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Export:
        """Write the project's thoughts and the global ones to a file.

        Args:
            path: A .jsonl file to restore from, or a .md file to read.
            all_projects: Export the whole store.
            history: Export the whole store with its journal.
            overwrite: Replace the file even if it is not an earlier export.
            progress: Called with the step's name, the count done and the total.

        Raises:
            Conflict: The file exists and is not an export, and `overwrite` is not set.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.transfer.export.writer import export_file

        session = self._store if all_projects or history else self._session
        return export_file(session, path, all_projects, history, overwrite, progress)

    def backup(
        self,
        path: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Copy:
        """Copy a consistent snapshot of the whole store to a SQLite file, while others write.

        Args:
            path: The SQLite file to write.
            overwrite: Replace an earlier backup.
            progress: Called with the step's name, the count done and the total.

        Raises:
            Conflict: The file is a store in use, or it exists and `overwrite` is not set.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.transfer.copy import backup

        return backup(self._store, path, overwrite, progress)

    def observe(
        self,
        messages: Iterable[Any],
        *,
        thread: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Observation:
        """Store a conversation's turns, and draw out its decisions, preferences, rules and facts.

        Args:
            messages: With role and content. One mapping for each turn, in order.
            thread: The conversation's name.
            metadata: A JSON object of your own, for the turns and the statements drawn from them.
            wait: If false, return a job_id once the turns are stored. That job does the rest.
            progress: Called with the step's name, the count done and the total.

        Raises:
            InvalidInput: `messages` is not a list of messages, or `metadata` is invalid.
        """
        from thoughtline.conversations.pipeline import observe

        return observe(self._session, messages, thread, metadata, wait, progress)

    def observation(self, job_id: str) -> ObservationJob:
        """Ask whether an observation's job is done, and which statements it drew.

        Args:
            job_id: What `observe` returned, when it was told not to wait.

        Raises:
            NotFound: No observation of this project has this id.
        """
        from thoughtline.conversations.deferred import status

        return status(self._session, job_id)

    def observe_file(
        self,
        path: str | os.PathLike[str],
        *,
        embed: bool = True,
        progress: Progress | None = None,
    ) -> Observation:
        """Store the conversations in a file, and draw out their decisions, rules and facts.

        Args:
            path: A transcript, a chat export, or a JSON list of messages.
            embed: Wait for the embeddings. Otherwise a background job computes them.
            progress: Called with the step's name, the count done and the total.

        Raises:
            NotFound: The path does not exist.
            InvalidInput: The file cannot be read as a conversation.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.conversations.pipeline import observe_file

        return observe_file(self._session, path, embed, progress)

    def reflect(
        self, *, thread: str | None = None, again: bool = False, progress: Progress | None = None
    ) -> Observation:
        """Draw out what should last from the stored turns that have not been read yet.

        Args:
            thread: Only this conversation.
            again: Also the turns that were read before.
            progress: Called with the step's name, the count done and the total.
        """
        from thoughtline.conversations.pipeline import reflect

        return reflect(self._session, thread, again, progress)

    def copy_to(
        self, destination: str | os.PathLike[str], *, progress: Progress | None = None
    ) -> Copy:
        """Copy the whole store with its history into an empty one, and verify the copy.

        Args:
            destination: The path or postgresql:// URL of an empty store.
            progress: Called with the step's name, the count done and the total.

        Raises:
            Conflict: The destination is not empty, or the source is empty or changed meanwhile.
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.transfer.copy import copy_to

        return copy_to(self._store, destination, progress)

    def facets(
        self,
        *,
        topic: str | None = None,
        category: str | None = None,
        as_of: When | None = None,
        include_hidden: bool = False,
    ) -> Facets:
        """Count thoughts by kind, category and topic.

        Args:
            topic: Only thoughts under this topic or its subtopics.
            category: Only thoughts in this category, such as operations.
            as_of: What held at that time. Default: now.
            include_hidden: Also superseded, archived, expired and trivial thoughts.

        Raises:
            InvalidInput: A filter is invalid.
        """
        from thoughtline.recall import stats
        from thoughtline.recall.query import read_view

        view = read_view(self._session, topic, category, as_of, include_hidden)
        return stats.facets(self._session, view)

    def stats(self) -> Stats:
        """Count thoughts and missing embeddings."""
        from thoughtline.recall import stats

        return stats.stats(self._session)

    def backfill(
        self,
        *,
        all_projects: bool = False,
        since: When | None = None,
        until: When | None = None,
        include_archived: bool = True,
        limit: int | None = None,
        batch_size: int = BATCH_SIZE,
        concurrency: int | None = None,
        prune: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Backfill:
        """Embed thoughts that lack vectors.

        Only vectors of the current embedding model count, so run this after changing the model.

        Args:
            all_projects: Cover the whole store.
            since: Only what was said at or after this time.
            until: Only what was said by this time.
            include_archived: Whether to embed archived thoughts too.
            limit: Embed at most this many thoughts, newest first.
            batch_size: How many passages go into one call of the model.
            concurrency: How many calls run at once. Default: the setting `threads`.
            prune: Afterwards, delete the vectors of other models.
            dry_run: Only count what is missing.
            progress: Called with the step's name, the count done and the total.

        Raises:
            Forbidden: A token asks for `all_projects` or `prune`.
        """
        from thoughtline.jobs import vectors

        return vectors.backfill(
            self._store if all_projects else self._session,
            all_projects=all_projects,
            since=since,
            until=until,
            include_archived=include_archived,
            limit=limit,
            batch_size=batch_size,
            concurrency=concurrency,
            prune=prune,
            dry_run=dry_run,
            progress=progress,
        )

    def maintain(self, *, progress: Progress | None = None) -> Maintenance:
        """Run all of the store's pending background work now, except consolidation.

        Args:
            progress: Called with the step's name, the count done and the total.

        Raises:
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.doctor.maintenance import maintain
        from thoughtline.transfer.folders.operations import sync_changed

        folders = sync_changed(self._store, progress, wait=True)
        return replace(maintain(self._store, progress), folders=folders)

    def warm_up(self) -> None:
        """Start a thread that loads the models and runs jobs until `close`. Meant for servers.

        Raises:
            Forbidden: The caller signed in with a token.
        """
        from thoughtline.jobs.worker import Worker

        if self._worker is None:
            self._worker = Worker(self._store)
            self._worker.start()

    def ping(self) -> None:
        """Check that the database answers.

        Raises:
            StoreError: It does not answer.
        """
        from thoughtline import doctor

        doctor.ping(self._store)

    def doctor(self, *, repair: bool = False) -> list[Check]:
        """Check the store, its journal and indexes, and the models.

        Args:
            repair: Rebuild the derived data that is found to be wrong.

        Raises:
            Forbidden: The caller signed in with a token.
        """
        from thoughtline import doctor

        return doctor.doctor(self._store, repair)


def session_of(memory: Memory) -> "Session":
    """The session behind a `Memory`, for Thoughtline's own interfaces and plugin layer."""
    return memory._session


def store_of(memory: Memory) -> "Session":
    """Like `session_of`, for work that needs no project, which strict mode therefore allows."""
    return memory._store
