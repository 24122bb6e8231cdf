"""The `Backend` for a team server. Files are read and masked here, and only their text is sent.

Nothing records what was delivered. The server knows each turn that it has, so a transcript that
has grown, or whose answer was lost, is simply sent again.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from thoughtline.errors import InvalidInput
from thoughtline.interfaces.agents.team_server import TeamServer, TooLarge
from thoughtline.projects import folder_projects
from thoughtline.records import EarlierProject, Import, Observation, Step, Thought
from thoughtline.records.agents import Known, SessionContext, Turn
from thoughtline.settings import Settings

HOOK_SHARE = 0.4
"""The share of `hook_timeout` that one call may take. A session's start makes two."""
BATCH_TURNS, BATCH_CHARACTERS = 200, 500_000


class TeamBackend:
    def __init__(self, settings: Settings, for_hook: bool) -> None:
        self._server = TeamServer(settings, settings.hook_timeout * (HOOK_SHARE if for_hook else 1))

    def project(self) -> str:
        return self._server.access()["project"]

    def earlier_project_notice(self, folder: Path) -> str:
        body, result = {"names": folder_projects(folder)}, dict[str, EarlierProject | None]
        earlier = self._server.call("/v1/hooks/earlier-project", body, result).get("earlier")
        return f"{earlier.notice} (on the team server)" if earlier else ""

    def context(self, query: str | None, budget: int, known: Known) -> SessionContext:
        body = {"query": query, "budget": budget, "known": known}
        return self._server.call("/v1/hooks/context", body, SessionContext)

    def get(self, id: str) -> Thought:
        return self._server.call(f"/v1/thoughts/{id}", None, Thought)

    def observe(self, transcript: Path, actor: str | None = None) -> Observation:
        # Imported late, because the readers are slow to load and a hook needs none.
        from thoughtline.transfer.reader import Report
        from thoughtline.transfer.transcripts import read_turns

        self._server.access()  # A server that hangs then costs seconds, and not minutes.
        turns = read_turns(transcript, report := Report(), self._server.mask)
        mask = self._server.mask
        taken_back = {mask(thread): mask([*own]) for thread, own in report.taken_back.items()}
        # This goes first, so that the new turns are not compared with those that were taken back.
        parts = [self._post([], taken_back)] if taken_back else []
        parts += [part for batch in _batches(turns) for part in self._send(batch)]
        return Observation(
            steps=[Step("observe", sum(part.steps[0].count for part in parts), None)],
            thoughts=[thought for part in parts for thought in part.thoughts],
            reviews=[review for part in parts for review in part.reviews],
            threads=[*dict.fromkeys(turn.thread for turn in turns)],
            skipped=report.skipped.listed() + [each for part in parts for each in part.skipped],
            left_out=dict(report.left_out),
            llm_calls=sum(part.llm_calls for part in parts),
            notice=next((part.notice for part in parts if part.notice), None),
        )

    def _send(self, turns: Sequence[Turn]) -> list[Observation]:
        try:
            return [self._post(turns, {})]
        except TooLarge:
            if len(turns) == 1:
                raise
        half = len(turns) // 2
        return [*self._send(turns[:half]), *self._send(turns[half:])]

    def _post(self, turns: Sequence[Turn], taken_back: dict[str, list[str]]) -> Observation:
        body = {"turns": turns, "taken_back": taken_back}
        return self._server.call("/v1/hooks/turns", body, Observation, slow=True)

    def import_note(self, note: Path) -> Import:
        try:
            text, at = note.read_text("utf-8-sig"), note.stat().st_mtime
        except (OSError, UnicodeError) as error:
            raise InvalidInput(f"Cannot read it: {error}.") from None
        body = {"name": str(note), "text": text, "at": datetime.fromtimestamp(at, UTC).isoformat()}
        return self._server.call("/v1/hooks/notes", self._server.mask(body), Import, slow=True)

    def embed(self, concurrency: int | None = None) -> None:
        """The server's jobs do that."""

    def close(self) -> None:
        self._server.close()


def _batches(turns: Sequence[Turn]) -> Iterator[list[Turn]]:
    batch: list[Turn] = []
    size = 0
    for turn in turns:
        if batch and (len(batch) == BATCH_TURNS or size + len(turn.content) > BATCH_CHARACTERS):
            yield batch
            batch, size = [], 0
        batch.append(turn)
        size += len(turn.content)
    if batch:
        yield batch
