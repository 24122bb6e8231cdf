"""Imports a Markdown note that another machine has sent, without looking at any file here."""

import io
from functools import cached_property, partial
from pathlib import Path

from thoughtline.records import Import, When
from thoughtline.session import Session
from thoughtline.text.times import now, parse_time, to_datetime
from thoughtline.text.values import check_text
from thoughtline.transfer.importer import Options, Run
from thoughtline.transfer.intake import Resumable
from thoughtline.transfer.locations import Root
from thoughtline.transfer.sources import Source, printable

MAX_NAME = 500


class _Elsewhere(Root):
    """A note that is in no repository here, and beside which no other file is known."""

    @cached_property
    def _top(self) -> None:
        return None

    def is_gone(self, document: str) -> bool:
        return False

    def is_near(self, document: str) -> bool:
        return False


def import_note(session: Session, name: str, text: str, at: When | None) -> Import:
    # With the actor in front, two people's notes of one name stay apart.
    path = Path(f"{session.actor}:{check_text(name, 'name', MAX_NAME)}".replace("\\", "/"))
    data, written = text.encode(errors="replace"), parse_time(at, "at") if at else now()
    source = Source(
        printable(path.name), path, len(data), to_datetime(written), partial(io.BytesIO, data)
    )
    options = Options(format="markdown", embed=False)
    run = Run(session, Resumable(session, "import", path), options, _Elsewhere(path), None)
    run.read_sources([source])
    run.flush()
    run.finish()
    run.embed_and_classify()
    return run.result()
