"""Resolves a text to a capability, and lists the links and events behind an answer.

An explicit choice comes first, then the phrase's own history, then similar phrases.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import compress
from typing import get_args

from thoughtline.errors import ModelError
from thoughtline.intents.classifier import Match, PhraseIndex
from thoughtline.intents.graph import FADED, Graph, Rules, graph_of
from thoughtline.intents.phrases import (
    MAX_PHRASE,
    are_opposed,
    check_capabilities,
    check_capability,
    check_phrase,
    named_sibling,
    normalize,
    replaces_name,
    report_problems,
    words_of,
)
from thoughtline.intents.similarity import Vectors, WordVectors, vectors_of
from thoughtline.records import (
    Decision,
    Evidence,
    Intent,
    IntentAnswer,
    IntentEvent,
    IntentExplanation,
    IntentStatus,
    Thresholds,
    When,
)
from thoughtline.session import Session
from thoughtline.store.rows import check_page
from thoughtline.text.terms import plain
from thoughtline.text.times import now, parse_time, to_datetime
from thoughtline.text.values import check_choice, check_text

CLEAR_LEAD = 0.3
"""The lead in share that a suggestion needs. Two successes against one are enough."""
SHOWN = 3, 1, 1
"""How many phrases the evidence lists for each of the nearest capabilities."""

_Outcome = tuple[Decision, str | None, str]


def resolve(
    session: Session, text: str, explicit: object, candidates: object, as_of: When | None
) -> IntentAnswer:
    return Resolver(session, text, candidates, as_of).answer(explicit)


class Resolver:
    """Resolves one text, and collects the evidence for the answer."""

    def __init__(self, session: Session, text: str, candidates: object, as_of: When | None) -> None:
        self._session, self._text = session, text
        self._phrase, self._normalized = check_phrase(session, text)
        self._candidates = None
        if candidates is not None:
            self._candidates = check_capabilities(session, candidates, "candidates")
        self._moment = now() if as_of is None else parse_time(as_of, "as_of")
        self._current = graph_of(session)
        self.graph = self._current if as_of is None else self._current.as_of(self._moment)
        self._own = self.graph.intents_of(self._normalized, self._moment)
        self._corrected = [each.capability for each in self._own if each.status == "corrected"]
        self._vectors = vectors_of(session)
        self._near: list[Match] = []
        self._notice: str | None = None

    def answer(self, explicit: object) -> IntentAnswer:
        if explicit is None:
            decision, capability, reason = self._by_phrase() or self._by_similar_phrases()
            if decision == "ask" and self._corrected:
                reason = f"A user has said that it does not mean {self._corrected[0]}. {reason}"
        else:
            capability = check_capability(self._session, explicit, "explicit")
            decision, reason = "explicit", "The caller named it."
            self._notice = unavailable(self.graph, capability)
        meant = (each.capability for each in self._own if each.status in ("shortcut", "learning"))
        others = filter(self.graph.offers, meant if self._candidates is None else self._candidates)
        similarities = {each.capability: each.similarity for each in self._near}
        scores = {each.capability: each.score for each in self._near}
        phrases = [*self._own, *self._similar_phrases()]
        limits = thresholds(self._session, self._vectors)
        return IntentAnswer(
            text=self._text,
            decision=decision,
            capability=capability,
            candidates=[*dict.fromkeys(filter(None, [capability, *others]))],
            evidence=Evidence(reason, self._normalized, phrases, similarities, limits, scores),
            notice=self._notice,
        )

    def _by_phrase(self) -> _Outcome | None:
        live = {each.capability: each for each in self._own if each.count and each.weight >= FADED}
        if not live:
            return None
        best, objection = self._best({name: each.share for name, each in live.items()}, CLEAR_LEAD)
        if objection:
            return "ask", None, objection
        intent = live[best]
        record = f"This phrase has meant it {_times(intent.count)}, a share of {intent.share:.0%}."
        if intent.status == "shortcut":
            return "shortcut", best, record
        return "suggest", best, f"{record} {self._why_no_shortcut(intent)}"

    def _why_no_shortcut(self, intent: Intent) -> str:
        rules = self.graph.rules
        if intent.count < rules.count or intent.share < rules.share:
            return f"A shortcut takes {rules.count} and {rules.share:.0%}."
        return (
            f"Its weight has decayed to {intent.weight:.2f}, and a shortcut takes {rules.weight}."
        )

    def _by_similar_phrases(self) -> _Outcome:
        if not self._session.settings.similar_intents:
            return "ask", None, "The phrase has no meaning now, and similar_intents is off."
        if len(self._phrase) > MAX_PHRASE:
            return "ask", None, f"A text of over {MAX_PHRASE} characters is no phrase."
        if self.graph.changed:
            try:
                self._near = self._nearest(self._vectors)
            except ModelError as error:
                self._notice, self._vectors = f"Compared by words alone. {error}", WordVectors()
                self._near = self._nearest(self._vectors)
        floor, margin = _scale(self._session, self._vectors)
        near = {each.capability: each for each in self._near}
        scores = {each.capability: each.score for each in self._near}
        if not near or self._near[0].similarity < floor:
            return "ask", None, "No phrase that has worked is similar enough."
        best, objection = self._best(scores, margin)
        if objection:
            return "ask", None, objection
        match = near[best]
        if match.similarity < floor:
            return "ask", None, "No phrase for one of the candidates is similar enough."
        if doubt := self._doubt(match):
            return "ask", None, doubt
        if match.score < margin:
            return "ask", None, f"It is only a little like the phrases for {best}."
        return "suggest", best, f'It is like the phrases for it, such as "{match.phrases[0][0]}".'

    def _doubt(self, match: Match) -> str | None:
        """Why the text may not mean this capability, although it is like its phrases."""
        best, (nearest, closest), new = match.capability, match.phrases[0], match.new_words
        if best in self._corrected:
            return f"Similar phrases speak only for {best}."
        least = closest - self._vectors.scale.margin
        close = [phrase for phrase, cosine in match.phrases if cosine > least]
        problems = report_problems(phrase for phrase, _ in match.phrases)
        if all(are_opposed(self._normalized, each, about_problems=problems) for each in close):
            return f'It may be the opposite of "{nearest}", which means {best}.'
        words = words_of(self._normalized)
        if sibling := named_sibling(best, self.graph.known, words, new):
            return f'It is like "{nearest}", which means {best}, but its words point to {sibling}.'
        if all(replaces_name(best, phrase, words, new) for phrase in close):
            return f'It is like "{nearest}", but has other words where that names {best}.'
        return None

    def _best(self, scores: Mapping[str, float], margin: float) -> tuple[str, str | None]:
        """The top capability that may be proposed, and the reason not to propose it, if any.

        One that is not among the host's candidates blocks it only by leading by at least `margin`.
        """
        among = {*(scores if self._candidates is None else self._candidates)}
        offers, is_candidate = self.graph.offers, among.__contains__
        ranked = sorted(scores, key=lambda name: (-scores[name], name))
        best = next((name for name in ranked if offers(name) and is_candidate(name)), ranked[0])
        for rival in ranked:
            lead = round(scores[best] - scores[rival], 4)
            if not offers(rival) and lead < margin:
                return best, f"It may mean {rival}, which the host does not offer."
            if not is_candidate(rival) and (rival == best or lead <= -margin):
                return best, f"It seems to mean {rival}, which is not among the candidates."
            if is_candidate(rival) and rival != best and lead < margin:
                return best, f"It could mean {best} or {rival}."
        return best, None

    def _nearest(self, vectors: Vectors) -> list[Match]:
        def make() -> PhraseIndex:
            return PhraseIndex(self.graph, vectors)

        name = "phrases", self._session.project, vectors.name
        if self.graph is not self._current:
            return make().nearest(self._normalized, self._moment)
        with self._session.cache.growing(name, self.graph, make) as index:
            return index.nearest(self._normalized, self._moment)

    def _similar_phrases(self) -> list[Intent]:
        return [
            replace(intent, similarity=cosine)
            for each, count in zip(self._near, SHOWN, strict=False)
            for phrase, cosine in each.phrases[:count]
            for intent in self.graph.intents_of(phrase, self._moment)
            if intent.capability == each.capability
        ]


def thresholds(session: Session, vectors: Vectors) -> Thresholds:
    rules, settings = Rules.of(session.settings), session.settings
    floor, margin = _scale(session, vectors) if settings.similar_intents else (None, None)
    return Thresholds(rules.count, rules.share, rules.weight, floor, margin, rules.half_life_days)


def _scale(session: Session, vectors: Vectors) -> tuple[float, float]:
    """Return the minimum similarity and margin. Settings do not apply to the fallback vectors."""
    settings, scale = session.settings, vectors.scale
    if vectors.name != vectors_of(session).name:
        return scale.similarity, scale.margin
    return settings.intent_similarity or scale.similarity, settings.intent_margin or scale.margin


def unavailable(graph: Graph, capability: str) -> str | None:
    if graph.offers(capability):
        return None
    return f"{capability} is not among the registered capabilities, so it is never proposed."


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


MAX_EVENTS = 50


def listed(
    session: Session,
    text: str | None,
    search: str | None,
    capability: str | None,
    status: str | None,
    limit: int | None,
    offset: int,
) -> list[Intent]:
    check_page(limit, offset)
    found = matching(session, graph_of(session), text, capability, status)
    if search is not None:
        words = plain(normalize(check_text(search, "search", MAX_PHRASE))).split()
        texts = (plain(f"{each.normalized} {normalize(each.capability)}") for each in found)
        found = [*compress(found, (all(word in each for word in words) for each in texts))]
    return found[offset:][:limit]


def matching(
    session: Session, graph: Graph, text: str | None, capability: str | None, status: str | None
) -> list[Intent]:
    """The links that pass these filters, heaviest first."""
    if text is None:
        found = graph.intents(now())
    else:
        found = graph.intents_of(check_phrase(session, text)[1], now())
    if capability is not None:
        capability = check_capability(session, capability)
    if status is not None:
        status = check_choice(status, "status", get_args(IntentStatus))
    return [i for i in found if capability in (None, i.capability) and status in (None, i.status)]


def explain(
    session: Session, text: str, candidates: object, as_of: When | None
) -> IntentExplanation:
    resolver = Resolver(session, text, candidates, as_of)
    answer = resolver.answer(None)
    links = (resolver.graph.links_of(i.normalized)[i.capability] for i in answer.evidence.phrases)
    every = sorted((event for link in links for event in link.events), reverse=True)
    # Drop `followed` events first, so that the successes behind a shortcut stay visible.
    kept = sorted(every, key=lambda event: event.kind == "followed")[:MAX_EVENTS]
    events = tuple(
        IntentEvent(e.id, e.kind, e.phrase, e.capability, to_datetime(e.at), e.actor, e.run_id)
        for e in sorted(kept, reverse=True)
    )
    said = {each.name: getattr(answer, each.name) for each in fields(answer)}
    return IntentExplanation(**said, events=events)
