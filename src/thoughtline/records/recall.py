"""The results of searching and summarising."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from thoughtline.records.thoughts import Thought

RetrievalMode = Literal["hybrid", "semantic", "text"]
"""How results were found: by `semantic` (vector) search, `text` (keyword) search, or both."""


@dataclass(frozen=True, slots=True)
class Why:
    """Explains a hit's score, which is `relevance * recency * confidence * outcome`."""

    relevance: float
    recency: float
    confidence: float
    outcome: float
    signals: dict[str, float]
    """The components of `relevance`, such as `meaning`, `words` and `thread`."""
    terms: tuple[str, ...]
    """The query's search terms that occur in the passage."""
    similarity: float | None
    """The cosine similarity of query and passage. None if either has no vector."""
    hidden: tuple[str, ...]
    """The reasons why default recall excludes this thought. Empty for a live thought."""

    def __str__(self) -> str:
        signals = ", ".join(f"{name} {value:+.2f}" for name, value in self.signals.items())
        text = (
            f"relevance {self.relevance:.2f} ({signals}) × recency {self.recency:.2f}"
            f" × confidence {self.confidence:.2f} × outcome {self.outcome:.2f}"
        )
        return f"{text}; hidden: {', '.join(self.hidden)}" if self.hidden else text


@dataclass(frozen=True, slots=True)
class Hit:
    thought: Thought
    score: float
    why: Why
    passage: str
    """The passage that matched. For a short thought, that is its whole content."""
    conflicts_with: tuple[str, ...]
    """The IDs of live thoughts that contradict this one."""
    status: str | None = None
    """Set if it comes from a decision record that does not hold, or holds only in part. For
    example "rejected", "superseded by 0002-timeouts.md" or "amended by 0007-retries.md"."""


@dataclass(frozen=True, slots=True)
class Recall:
    hits: list[Hit]
    retrieval_mode: RetrievalMode
    notice: str | None = None
    """Explains a fallback, such as to keyword search, or a problem with a filter."""
    category: str | None = None
    """The category ID that the `category` filter resolved to."""
    topic: str | None = None
    """The topic path that the `topic` filter resolved to."""


@dataclass(frozen=True, slots=True)
class Context:
    text: str
    """Ready to insert into a prompt. Empty if nothing relevant was found."""
    hits: list[Hit]
    tokens: int
    """The estimated size of `text`."""
    retrieval_mode: RetrievalMode
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class Document:
    """A section, some lines or all of an imported note, as the memory holds it."""

    source: str
    """The file, and the lines at which the first and the last paragraph start."""
    text: str
    at: datetime | None
    """The date of its latest paragraph."""
    status: str | None
    """Set if the note does not hold, as for `Hit.status`."""
    thought_ids: list[str]
    """The short IDs of its paragraphs, in their order."""
    rest: str | None
    """The place to read next, if the budget has cut the text short."""


@dataclass(frozen=True, slots=True)
class Quote:
    """The words of one turn from which a statement was drawn."""

    turn_id: str
    author: str | None
    at: datetime
    thread: str | None
    words: str


@dataclass(frozen=True, slots=True)
class BriefLine:
    """One line of the project's brief (its summary for a prompt), with why it is there."""

    thought: Thought
    section: str
    reason: str
    """Why it is in the brief, in a sentence or two."""
    quotes: list[Quote]
    """Where it came from. Empty for a thought that was captured or imported."""
    replaces: list[Thought]
    """The earlier statements whose place it has taken, latest first."""
    folded_under: str | None
    """The ID of a later line that may have updated this one."""


@dataclass(frozen=True, slots=True)
class Brief:
    text: str
    """The brief itself, as `context` returns it without a query."""
    lines: list[BriefLine]
    tokens: int


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    thought_ids: list[str]
    """The IDs of the thoughts that `text` cites."""
    considered: int
    """How many recall hits the summary was drawn from."""
    retrieval_mode: RetrievalMode
    notice: str | None = None


AnswerStatus = Literal["answered", "unknown", "evidence"]


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    status: AnswerStatus
    """`text` is an LLM's prose if `answered`, and says that the memory does not know if `unknown`.
    With `evidence`, no LLM has answered, and `text` is what the searches found."""
    thought_ids: list[str]
    """The IDs of the thoughts that `text` cites."""
    searches: list[str]
    """The question, and then the queries that the LLM asked for."""
    llm_calls: int
    notice: str | None = None
    """Why there is no prose, or what went wrong in a search."""


@dataclass(frozen=True, slots=True)
class Linked:
    thought: Thought
    relation: str
    direction: Literal["outgoing", "incoming"]


@dataclass(frozen=True, slots=True)
class Related:
    links: list[Linked]
    hits: list[Hit]
    """The most similar other thoughts."""
    retrieval_mode: RetrievalMode
    notice: str | None = None


@dataclass(frozen=True, slots=True)
class Spent:
    """Calls to the user's agent, failed ones included, and the tokens that it reported."""

    calls: int
    input_tokens: int
    output_tokens: int

    def __str__(self) -> str:
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{self.calls:,} call{'s' * (self.calls != 1)} ({tokens})"


@dataclass(frozen=True, slots=True)
class AgentUsage:
    """What the user's agent has spent as the LLM, for all of that user's stores on this machine."""

    agent: str
    daily_calls: int
    """The cap on calls in one local day."""
    today: Spent
    last_30_days: Spent
    problem: str | None = None
    """Why the count cannot be read. The figures are then zero, and no call is made."""

    def __str__(self) -> str:
        today = f"today {self.today} of at most {self.daily_calls:,}"
        return f"{self.agent}; {self.problem or f'{today}; in 30 days {self.last_30_days}'}"


@dataclass(frozen=True, slots=True)
class Stats:
    project: str
    total: int
    """All of the project's thoughts, including hidden ones."""
    live: int
    hidden: dict[str, int]
    """Hidden thoughts by reason. A thought can count under several reasons."""
    pinned: int
    kinds: dict[str, int]
    global_total: int
    projects: dict[str, int]
    """The number of thoughts in each project that the caller may access."""
    embedding_model: str | None
    missing_embeddings: int
    """Thoughts in the project and the global scope without vectors from the current model."""
    missing_embeddings_by_project: dict[str, int]
    """The same count for every project. The global scope is listed as `(global)`."""
    llm_agent: AgentUsage | None = None
    """None if no agent is the LLM, or if the caller may access only some projects."""


@dataclass(frozen=True, slots=True)
class Facets:
    """The number of thoughts per kind, category and topic, most frequent first."""

    total: int
    """How many thoughts match the filters."""
    kinds: dict[str, int]
    categories: dict[str, int]
    topics: dict[str, int]
    """At most 100 topics."""
    counted_by: Literal["database", "typesense"]
