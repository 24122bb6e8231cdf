import shlex
import subprocess

import pytest
from support import AWS_KEY, COMMAND, NO_MODEL, fill, run, run_json


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")


@pytest.mark.on("sqlite")
def test_capture_then_recall(tmp_path):
    where = ["--db", tmp_path / "other.db", "--project", "p"]
    thought = run_json("capture", "--topic", "ops", *where, stdin="We deploy on Fly.io\n")
    assert (thought["content"], thought["topics"][0]["path"]) == ("We deploy on Fly.io", "ops")
    recall = run_json("recall", "where is the app hosted?", *where)
    assert (recall["retrieval_mode"], recall["hits"][0]["thought"]) == ("hybrid", thought)
    table = run("recall", "hosting", "--why", *where).stdout
    assert thought["id"][:8] in table and "× recency" in table


def test_every_verb_prints_its_result(plain, no_model, tmp_path):
    a, b, *_ = (thought.id[:8] for thought in fill(plain))
    (tmp_path / "note.md").write_text("Imported fact")
    for arguments, expected in [
        (["capture", f"key {AWS_KEY}"], "masked: aws-access-key"),
        (["import", "note.md"], "Added: 1."),
        (["revise", a, "--content", "We deploy on Render", "--reason", "moved"], "Render"),
        (["set-outcome", a, "confirmed"], "is confirmed"),
        (["pin", a], "Pinned"),
        (["context"], "confirmed] We deploy on Render"),
        (["unpin", a], "Unpinned"),
        (["link", a, b, "depends on"], "depends_on"),
        (["related", a], "this depends_on"),
        (["unlink", a, b, "depends_on"], "Removed"),
        (["archive", b], "Archived"),
        (["browse", "--include-hidden"], "[archived]"),
        (["unarchive", b], "Unarchived"),
        (["get", b], "tabs over spaces"),
        (["summarize", "deploy"], f"[{a}]"),
        (["history"], "We deploy on Fly.io → We deploy on Render"),
        (["stats"], "12"),
        (["backfill"], "nothing to embed"),
        (["maintain"], "nothing to embed"),
        (["facets"], "note: 12"),
        (["doctor"], "by words alone"),
    ]:
        done = run(*arguments)
        assert done.returncode == 0 and expected in done.stdout, (arguments, done)
    assert "undoes" in run("undo", plain.history()[0].id[:8]).stdout
    assert plain.get(b).archived


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["capture", ""], "content is empty"),
        (["capture", "x", "--confidence", "7"], "from 0 to 1"),
        (["capture", "x", "--confidence", "high"], "high"),
        (["capture", "x", "--at", "someday"], "not a date"),
        (["capture", "x", "--metadata", "{"], "not valid JSON"),
        (["capture", "x", "--set", "thread=2"], "Did you mean threads"),
        (["capture", "x", "--project", ""], "project is empty"),
        (["capture"], "too long"),
        (["get", "ffffffff"], "no thought"),
        (["undo", "nonsense"], "no change"),
        (["recal", "x"], "recall"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_is_one_line_and_changes_nothing(plain, arguments, cause):
    done = run(*arguments, stdin="x" * 1_000_001)
    assert done.returncode in (1, 2) and done.stdout == ""
    assert cause in done.stderr and done.stderr.count("\n") == 1
    assert plain.history() == []


@pytest.mark.on("sqlite")
def test_erase_asks_first(plain, no_model):
    first, second = fill(plain, ["first note", "second note"])
    for answer in ("", "n\n"):
        done = run("erase", first.id[:8], stdin=answer)
        assert done.returncode == 1 and "first note" in done.stderr
    assert plain.stats().total == 2
    assert run("erase", first.id, stdin="y\n").returncode == 0
    assert run_json("erase", second.id, "--yes")["action"] == "erase"
    assert plain.stats().total == 0


@pytest.mark.on("sqlite")
def test_stored_text_is_neither_markup_nor_an_escape_sequence(plain, no_model):
    thought = plain.capture("alert [/bold] :smile: \x1b[2J\x1b]0;title\x07")
    for arguments in (
        ["recall", "alert"],
        ["get", thought.id],
        ["history"],
        ["context"],
        ["browse"],
    ):
        output = run(*arguments).stdout
        assert "[/bold] :smile:" in output and "\x1b" not in output


@pytest.mark.on("sqlite")
def test_a_closed_pipe_is_no_error(plain):
    fill(plain, [f"note {n} " * 50 for n in range(500)])
    command = [*COMMAND, "browse", "-n", "500", *NO_MODEL]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_consolidate_review_resolve_and_undo(plain):
    for text in ("The pool size is 10.", "The pool size is \x1b[2J 20.", "Use tabs", "use tabs."):
        plain.capture(text)
    rules = *NO_MODEL, "--set", "inference_model=none"
    assert "nothing has changed" in run("consolidate", "--dry-run", *rules).stdout
    assert "Merged: 1. Replaced: 0. Left open: 1." in run("consolidate", *rules).stdout
    listed = run("review").stdout
    assert "[newer]" in listed and "tabs" not in listed and "\x1b" not in listed
    (review,) = run_json("review")
    assert run_json("review", "resolve", review["id"][:8], "keep-a")["status"] == "replaced"
    assert "open" in run("review", "undo", review["id"]).stdout
    assert "review of" in run("history").stdout
    assert len(run_json("review", "--status", "all")) == 2
    assert "Settled: 1." in run("review", "resolve-many", "keep-both", review["id"][:8]).stdout
    assert "Settled: 0." in run("review", "resolve-many", "replace", "--every", "open").stdout


def test_the_verbs_of_the_taxonomy(plain, no_model):
    a, _ = fill(plain, ["Previews expire", "Builds are cached"], topics=["ci:jobs", "cd"])
    plain.capture("Previews are public", topics=["web"])
    plain.maintain()
    for line, expected in [
        ("topics", "2    jobs"),
        ("topics related", "cd, ci:jobs"),
        ("topics refine", "web"),
        (f"discover {a.id}", "are public"),
        ("summaries", "Week of"),
        ("topics snapshots", "100%"),
        ("topics define tools --alt-label kit", "tools is canonical"),
        ("topics promote jobs", "ci:jobs is canonical"),
        ("history -n 1", "ci:jobs status: candidate → canonical"),
        ("topics merge cd ci", "migrated: 2"),
        ("topics move ci kit", "tools:ci is a candidate"),
        ("topics rename ci builds", "tools:builds"),
        ("topics new-version --change tools=tooling", "version 2"),
        ("recall previews --topic cd", "Previews expire"),
        ("topics show cd", "tooling:builds:jobs"),
        ("topics export out.rdf", "Wrote"),
        ("topics import out.rdf --project other", "added: 5"),
        ("topics concepts --status canonical --project other", "tooling:builds:jobs"),
        ("refile all", "Thoughts filed"),
        ("topics health", "drift"),
        ("history", "merge_topics"),
    ]:
        done = run(*line.split())
        assert done.returncode == 0 and expected in done.stdout, (line, done)


def test_the_verbs_of_intents(no_model):
    for line, expected in [
        ("intents register deploy logs", "registered  logs"),
        *[("intents record 'Ship it!' deploy", "100%")] * 3,
        ("intents record 'ship it' deploy --followed", "[followed: 1]"),
        ("intents resolve 'ship it'", "shortcut deploy"),
        ("intents explain 'ship it now' --candidate deploy", "similarity: 0.9"),
        ("intents export", "Events: 4"),
        ("intents import --project other", "added: 4"),
        ("intents correct 'ship it' deploy", "corrected"),
        ("intents --status corrected", "ship it"),
        ("intents prune 'ship it' --dry-run", "Would be dropped: 1"),
        ("intents prune --capability deploy", "Dropped: 1"),
        ("intents unregister logs", "undo change"),
        ("intents capabilities", "removed     logs"),
        ("intents reset --yes --project other", "Dropped: 1"),
        ("history", '+ correction "ship it" → deploy'),
    ]:
        done = run(*shlex.split(line))
        assert done.returncode == 0 and expected in done.stdout, (line, done)


def test_topics_can_be_listed_with_commas(no_model):
    thought = run_json("capture", "A note", "--topics", "ops, ci", "--topic", "docs")
    assert [topic["path"] for topic in thought["topics"]] == ["ops", "ci", "docs"]


def test_erase_names_what_comes_back(plain, no_model):
    old = plain.capture("We deploy on Heroku")
    new = plain.capture("We deploy on Fly.io", supersedes=old.id)
    assert f"{old.id} is live again" in run("erase", new.id, "--yes").stdout


@pytest.mark.on("sqlite")
def test_the_verbs_of_an_app_in_strict_mode(plain, no_model, monkeypatch):
    plain.using(project="ana").capture("Ana rows.")
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    monkeypatch.setenv("THOUGHTLINE_STRICT_PROJECTS", "on")
    assert "--project NAME" in run("capture", "Whose?").stderr
    assert "after 30 days" in run("projects", "keep-turns", "ana", "30").stdout
    assert "keeps turns for 30 days" in run("projects").stdout
    assert "for good" in run("projects", "keep-turns", "ana").stdout
    assert "Ana rows." in run("projects", "export", "ana").stdout
    assert run("projects", "erase", "ana", stdin="n\n").returncode == 1
    assert "Thoughts: 1." in run("projects", "erase", "ana", "--yes").stdout
    assert run_json("projects") == []
    assert [run(verb).returncode for verb in ("doctor", "maintain", "jobs", "tokens")] == [0] * 4


@pytest.mark.on("sqlite")
def test_erase_previews_a_thread_and_offers_what_else_holds_its_words(plain, no_model):
    old = plain.capture("We deploy on Heroku")
    plain.capture("We deploy on Fly.io", supersedes=old.id, thread="monday")
    assert run_json("erase-many", "--thread", "monday", "--dry-run")["revived"][0]["id"] == old.id
    done = run("erase-many", "--thread", "monday", stdin="a\n")
    assert "Heroku [earlier version]" in done.stderr and "[y/a/N]" in done.stderr
    assert (done.returncode, plain.stats().total) == (0, 0)
