"""A store's life: it is migrated under fire, and then has several rounds of three writers."""

import os
import random
import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.kills import admin_scenarios, agent_scenarios, old_stores, scenarios
from benchmarks.kills.scenarios import Scenario, state
from benchmarks.kills.writers import Writer, kill_each
from thoughtline import Memory, ThoughtlineError

WRITERS = 3
PASSES = 2
"""How often a store meets each scenario."""
NO_MODEL = {"embedding_model": "none", "inference_model": "none", "actor": "writer"}
BY_WORDS = "consolidation", "observation", "settlement"
"""A model would change what these find, and so what is to be expected of them."""
OLD_PROJECTS = "shop", "reviewed", "filed", "observed"
MOST_SPARED = {"capture": 12, "undo": 4, "sync": 2, "rename": 2, "search": 2, "migration": 0}
"""Operations that a writer may finish (default 1). Its kill falls within one's usual time."""


class _Timed(Exception):
    """Ends a scenario's loop."""


def _time_once(scenario: Scenario, memory: Memory) -> float:
    """The seconds that its first operation takes."""
    seconds = []

    def do(operation: Callable[..., Any], *arguments: Any) -> None:
        started = time.monotonic()
        operation(*arguments)
        seconds.append(time.monotonic() - started)
        raise _Timed

    with suppress(_Timed):
        scenario.write(memory, do)
    return seconds[0]


class Harness:
    """This process never loads a model or starts a thread, so it is safe to fork."""

    def __init__(self, postgres: str | None, seed: int, model_share: float, work: Path) -> None:
        self._postgres, self._model_share, self._work = postgres, model_share, work
        self._chance = random.Random(seed)
        self._numbers = count()
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.violations: list[str] = []
        scenarios.shrink_batches()
        os.environ["XDG_STATE_HOME"] = str(self._folder())  # for the list of synced folders
        # It also warms every cache that the writers inherit.
        with (
            old_stores.old_store(None, self._folder(), postgres) as url,
            Memory.open(url, project="a", **NO_MODEL) as memory,
        ):
            self._scenarios: dict[str, Scenario] = {
                "capture": scenarios.Capture(),
                "import": scenarios.Import(self._folder() / "notes", memory),
                "consolidation": scenarios.Consolidation(memory.using(project="b")),
                "undo": scenarios.Undo(),
                "observation": agent_scenarios.Observation(memory.using(project="c")),
                "settlement": agent_scenarios.Settlement(),
                "sync": agent_scenarios.Sync(self._folder()),
                "search": agent_scenarios.Search(),
                "erasure": admin_scenarios.Erasure(),
                "project erasure": admin_scenarios.ProjectErasure(),
                "rename": admin_scenarios.Rename(),
            }
            started = time.monotonic()
            Memory.open(old_stores.sample("0008", self._folder() / "db"), **NO_MODEL).close()
            self._durations = {"migration": deque([time.monotonic() - started], maxlen=20)}
            for number, (kind, scenario) in enumerate(self._scenarios.items()):
                seconds = _time_once(scenario, memory.using(project=f"timed{number}"))
                self._durations[kind] = deque([seconds], maxlen=20)

    @property
    def landed(self) -> int:
        return sum(counts["inside"] for counts in self.counts.values())

    def run(self, kills: int) -> Iterator[int]:
        """Until as many have landed inside an operation. Yields that number now and then."""
        while self.landed < kills:
            version = self._chance.choice(old_stores.versions(self._postgres))
            with old_stores.old_store(version, self._folder(), self._postgres) as url:
                try:
                    self._life(url, version, kills)
                except ThoughtlineError as error:
                    self.violations.append(f"The store cannot be used: {error}")
            yield self.landed

    def _life(self, url: str, version: str | None, kills: int) -> None:
        kept = self._migrate(url, version, min(WRITERS, kills - self.landed))
        every = [*self._scenarios]
        kinds = [kind for _ in range(PASSES) for kind in self._chance.sample(every, len(every))]
        while size := min(WRITERS, kills - self.landed, len(kinds)):
            kept |= self._round(url, [kinds.pop() for _ in range(size)])
        with Memory.open(url, **NO_MODEL) as memory:
            for name, was in kept.items():
                if state(memory.using(project=name)) != was:
                    self.violations.append(f"A later round has changed the project {name}.")

    def _migrate(self, url: str, version: str | None, size: int) -> dict[str, Any]:
        def start(writer: Writer) -> None:
            writer.do(lambda: Memory.open(url, **NO_MODEL).close())

        self._kill(["migration"] * size, [start] * size)
        started = time.monotonic()
        with Memory.open(url, **NO_MODEL) as memory:
            self._durations["migration"].append(time.monotonic() - started)
            self._examine(memory)
            found = {name: state(memory.using(project=name)) for name in OLD_PROJECTS}
        with Memory.open(old_stores.sample(version, self._folder() / "db"), **NO_MODEL) as twin:
            if any(state(twin.using(project=name)) != found[name] for name in OLD_PROJECTS):
                self.violations.append(f"migration: {version} differs from an undisturbed one")
        return found

    def _round(self, url: str, kinds: list[str]) -> dict[str, Any]:
        def write(kind: str, project: str, has_model: bool, writer: Writer) -> None:
            settings = {"actor": "writer", "threads": 1} if has_model else NO_MODEL
            memory = Memory.open(url, project=project, **settings)
            if has_model:
                memory.using(project=f"{project}-first").capture("This loads the model")
            self._scenarios[kind].write(memory, writer.do)

        projects = [f"writer{next(self._numbers)}" for _ in kinds]
        models = [self._chance.random() < self._model_share and k not in BY_WORDS for k in kinds]
        works = [partial(write, *each) for each in zip(kinds, projects, models, strict=True)]
        writers = self._kill(kinds, works)
        with Memory.open(url, **NO_MODEL) as memory:
            self._examine(memory)
            for kind, project, has_model, each in zip(
                kinds, projects, models, writers, strict=True
            ):
                self.counts[kind]["with a model"] += has_model and each.was_inside
                wrong = self._scenarios[kind].verify(
                    memory.using(project=project), each.acknowledged
                )
                self.violations += [f"{kind} by {project}: {problem}" for problem in wrong]
            names = (name for project in projects for name in (project, f"{project}-0"))
            return {name: state(memory.using(project=name)) for name in names}

    def _kill(self, kinds: list[str], works: list[Callable[[Writer], None]]) -> list[Writer]:
        def moment(kind: str) -> tuple[int, float]:
            spared = self._chance.randint(0, MOST_SPARED.get(kind, 1))
            return spared, self._chance.uniform(0, 1.2 * median(self._durations[kind]))

        writers = [Writer(work, *moment(kind)) for kind, work in zip(kinds, works, strict=True)]
        kill_each(writers)
        for kind, writer in zip(kinds, writers, strict=True):
            if writer.has_failed:
                raise SystemExit(f"A writer failed by itself, in {kind}.")
            self._durations[kind] += writer.durations
            counts = self.counts[kind]
            counts["kills"] += 1
            counts["inside"] += writer.was_inside
            counts["in a transaction"] += writer.was_writing
            counts["acknowledged"] += len(writer.acknowledged)
        return writers

    def _examine(self, memory: Memory) -> None:
        self.violations += [f"{c.name}: {c.detail}" for c in memory.doctor() if c.status == "error"]

    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._work))
