"""Random runs of every operation, against a model of undo, as_of, projects and erase.

TEST_PROPERTY_RUNS sets the number of runs on each database, and TEST_PROPERTY_SEED picks others.
"""

import os
import shutil
from collections import Counter
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import run_state_machine_as_test
from machine import rules
from machine.reversible import Reversible
from machine.rules import COVERED, Operations

from thoughtline import Memory
from thoughtline.plugin.rows import Rows

RUNS = {"sqlite": 3, "postgresql": 1}
STEPS = 50

FACADES = "reviews", "taxonomy", "intents", "tokens", "jobs", "index", "projects", "folders"
WITHOUT_A_RULE = {
    "reads": """
        open using sign_in close project actor settings recall context summarize browse may_replace
        with_suggestions brief ask unsettled get_change observation read_document preview_erase
        facets stats ping reviews.get reviews.list Rows.all Rows.get Rows.thought Rows.change_id
        taxonomy.resolve taxonomy.get taxonomy.nearest taxonomy.list taxonomy.tree taxonomy.refine
        taxonomy.candidates taxonomy.relationships taxonomy.discover taxonomy.suggest
        taxonomy.summaries taxonomy.health taxonomy.snapshots
        intents.resolve intents.capabilities intents.thresholds intents.list intents.explain
        folders.list projects.list projects.earlier projects.export
        tokens.list jobs.report jobs.runs jobs.get
    """,
    "writes outside the store": """
        export_file backup copy_to taxonomy.export_skos intents.export_rdf
        index.reconcile index.rebuild
    """,
    "changes only tokens or the queue, which no undo or erase concerns": """
        tokens.create tokens.revoke
        jobs.run jobs.retry jobs.schedule_with
    """,
    "spans two projects, and test_project_admin.py undoes it": "projects.rename projects.merge",
    "leaves no journal, and test_project_erasure.py scans for what is left": "projects.erase",
    "keeps state outside the store, and test_folders.py undoes it": """
        folders.add folders.sync folders.remove
    """,
    "runs the work of maintain and consolidate": "warm_up jobs.drain",
}


@pytest.mark.on("sqlite")
def test_every_operation_that_changes_a_store_has_a_rule(plain):
    owners = {"": Memory, "Rows.": Rows} | {f"{n}.": type(getattr(plain, n)) for n in FACADES}
    public = {at + name for at, kind in owners.items() for name in dir(kind) if name[0] != "_"}
    excused = {*" ".join(WITHOUT_A_RULE.values()).split(), *FACADES}
    assert public - excused == COVERED


@pytest.fixture
def lend(backend, new_store, request):
    def copied():
        (path := new_store()).parent.mkdir(mode=0o700)
        return nullcontext(shutil.copy(request.getfixturevalue("migrated_file"), path))

    return copied if backend == "sqlite" else request.getfixturevalue("reused_schema").lent


def test_after_the_undo_of_any_operation_recall_answers_as_before(backend, lend):
    """Each run takes every operation once, in a random order and with random arguments."""
    steps = [st.tuples(st.just(step), st.fixed_dictionaries(drawn)) for step, drawn in rules.STEPS]
    Operations.tally = tally = Counter()
    runs = []

    @seed(f"{backend} {os.environ.get('TEST_PROPERTY_SEED')}")
    @settings(
        max_examples=int(os.environ.get("TEST_PROPERTY_RUNS", 1)) + 1,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.tuples(*steps).flatmap(st.permutations))
    def draw(run):
        runs.append(run)

    draw()
    for run in runs[1:]:  # The first example is always the simplest.
        with (machine := Reversible(lend)).stack:
            machine.begin()
            for step, arguments in run:
                step(machine, **arguments)
    assert tally["undone"] > len(steps) / 2


def test_any_run_of_operations_agrees_with_the_model(backend, lend):
    effort = settings(
        max_examples=int(os.environ.get("TEST_PROPERTY_RUNS", RUNS[backend])),
        stateful_step_count=STEPS,
        phases=[Phase.generate],  # Ids and times differ from run to run, which defeats shrinking.
        suppress_health_check=list(HealthCheck),
    )
    Operations.tally = tally = Counter()
    machine = seed(f"{backend} {os.environ.get('TEST_PROPERTY_SEED')}")(lambda: Operations(lend))
    run_state_machine_as_test(machine, settings=effort)
    print(backend, dict(sorted(tally.items())))
