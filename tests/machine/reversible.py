"""The same operations, each undone and redone at once, with recall compared every time."""

from dataclasses import asdict

from machine.model import State
from machine.rules import TIMES, Operations

QUERY = "What do we use for the red fox, and what is its timeout?"


def _as_stated(thought):
    """Without automatic filing, which the job `file` makes again after an undo."""
    fields = asdict(thought) | {"topics": [t for t in thought.topics if t.source == "user"]}
    filed = ("concept_ids", "taxonomy_version", "category_confidence", "category_source")
    filed += ("category_id",) * (thought.category_source != "user")
    return {name: value for name, value in fields.items() if name not in filed}


class Reversible(Operations):
    def do(self, call, *arguments, **options):
        before = self.answers()
        result = super().do(call, *arguments, **options)
        made = [change for change in self.made if change["action"] != "erase"]
        if made:
            after = self.answers()
            undos = [self.undo_now(change["id"], change["project"]) for change in reversed(made)]
            assert self.answers() == before
            for undo in reversed(undos):
                self.undo_now(undo.id, undo.project)
            assert self.answers() == after
            self.state = State(self.writer)
            self.tally["undone"] += 1
        return result

    def undo_now(self, id, project):
        return self.writer.using(project=project or None).undo(id)

    def answers(self):
        """All that an agent would read, through the `Memory` that did not write."""
        reader = self.reader.using(project=self.memory.project)
        recalled = [
            (_as_stated(hit.thought), hit.conflicts_with, round(hit.why.relevance, 6))
            for as_of in (None, TIMES[1])
            for hit in reader.recall(QUERY, as_of=as_of, limit=100).hits
        ]
        return recalled, reader.context().text, reader.reviews.list(status="open")
