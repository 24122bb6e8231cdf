import io
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from forked import run
from rdflib import Graph
from support import ROOT

from thoughtline import Memory
from thoughtline.registry import derived_data
from thoughtline.settings import Settings

pytestmark = pytest.mark.on("sqlite")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("README.md", "] We deploy on Heroku"),
        ("docs/reference/library.md", "Fly.io"),
        ("docs/how-it-works/conversations.md", "] Never deploy on Fridays."),
        ("docs/how-to/filters.md", "window seat"),
        ("docs/how-to/erase.md", "locker code"),
        ("docs/how-it-works/taxonomy.md", "db:postgresql"),
        ("docs/how-it-works/intents.md", "running deploy.production"),
    ],
)
def test_the_python_examples_run(page, shown, capsys):
    exec("".join(blocks(page, "python")), {})
    assert shown in capsys.readouterr().out


def test_the_readmes_talk_gives_the_readmes_brief(memory):
    talk, brief = blocks("README.md", "text")
    for day, lines in re.findall(r"^(\S+)(.*\n(?: .*\n)*)", talk, re.M):
        turns = [line.split(maxsplit=1) for line in lines.splitlines()]
        memory.observe([{"role": r, "content": c, "at": f"{day}T12:00"} for r, c in turns])
    ids = re.compile(r" [0-9a-f]{8}\]")
    assert ids.sub("]", memory.context().text) == ids.sub("]", brief.strip())


def test_the_example_app_keeps_its_users_apart_and_forgets_one(capsys, monkeypatch):
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    exec("".join(blocks("docs/how-to/apps.md", "python")), {})
    shown = capsys.readouterr().out
    assert "window seat" in shown and "nuts" not in shown and "aisle" not in shown
    assert shown.endswith("True\n['user-42']\n")
    assert b"user-17" not in Path("app.db").read_bytes()


def test_the_sparql_query_reads_an_exported_file(plain):
    for text in ["Ship it!"] * 3 + ["send it"]:
        plain.using(actor="ana").intents.record(text, "deploy", state="filled")
    (query,) = blocks("docs/how-it-works/intents.md", "sparql")
    rows = Graph().parse(plain.intents.export_rdf("memory.rdf").path).query(query)
    assert [[*map(str, row)] for row in rows] == [["ship it", "deploy", "3", "ana"]]


def test_the_example_router_stops_asking_until_it_is_corrected(monkeypatch, capsys):
    typed = ["ship it", "2", "ship it", "1", "ship it", "1", "ship it", "no", "ship it", "1", ""]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed)))
    runpy.run_path(ROOT / "examples/router.py", run_name="__main__")
    turns = capsys.readouterr().out.split("> ")[1:-1]
    assert ["Which one?" in turn for turn in turns] == [True, True, True, False, False, True]
    assert "to staging" in turns[3] and "to production" in turns[5]


def commands(page):
    text = "".join(blocks(page, "sh"))
    found = re.findall(r"(?:^|&& )thoughtline (.+?)(?= &&|$)", text, re.M)
    return [shlex.split(line, comments=True) for line in found]


def printed(lines):
    results = [run(*line, stdin="y\n") for line in lines]
    assert [(each.args, each.stderr) for each in results if each.returncode] == []
    assert all(each.stdout for each in results)
    return [each.stdout for each in results]


@pytest.fixture
def some_docs():
    Path("docs").mkdir()
    for page in ("journal.md", "thoughts.md"):
        shutil.copy(ROOT / "docs/how-it-works" / page, "docs")


def test_the_readmes_commands_run(some_docs):
    shown = printed(commands("README.md"))
    assert len(shown) == 9 and "Fly.io" in shown[1] and "masked:" in shown[5]


def test_the_quickstart_goes_as_it_says():
    shown = printed(commands("docs/quickstart.md"))
    _, _, first, _, _, now, then, history, context, brief, _ = shown
    assert first.index("Heroku") < first.index("Friday")
    assert "Fly.io" in now and "We deploy on Heroku" not in now
    assert "We deploy on Heroku" in then and "Fly.io" not in then
    assert "consolidate" in history and "Never deploy on a Friday" in context
    assert brief.index("Friday") < brief.index("Fly.io") < brief.index("We deploy on Heroku")


def test_the_commands_on_topics_run(some_docs, memory):
    *reading, revising = commands("docs/how-it-works/topics.md")
    assert "Secrets" in printed(reading)[2]
    id = memory.browse(limit=1)[0].id
    printed([[id if word == "ID" else word for word in revising]])
    assert memory.get(id).topics[0].path == "journal:undo"


def test_the_commands_on_imports_run(monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    Path("CLAUDE.md").write_text("- Never deploy on a Friday.")
    (downloads := Path.home() / "Downloads").mkdir(parents=True)
    with zipfile.ZipFile(downloads / "chatgpt-export.zip", "w") as archive:
        archive.writestr("chat.json", '[{"role": "user", "content": "We deploy on Fly.io"}]')
    shown = printed(commands("docs/how-to/import.md"))
    assert "Added: 1" in shown[0] and "Would add: 1" in shown[1]


def test_the_commands_on_folders_run(some_docs, monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_EMBEDDING_MODEL", "none")
    preview, added, listed, _, synced, removed = printed(commands("docs/how-to/folders.md"))
    assert "journal.md" in preview and "dry run" in preview and "undo change" in added
    assert str(Path("docs").resolve()) in listed
    assert "nothing to change" in synced and "thoughts stay" in removed


@pytest.mark.parametrize("page", ["how-to/jobs", "how-to/connect", "how-it-works/faults"])
def test_the_commands_that_need_no_files_run(page, memory):
    assert len(printed(commands(f"docs/{page}.md"))) >= 2


def test_the_shell_examples_of_http_and_hooks_run():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    (http,), (*_, hook) = (
        blocks(f"docs/{page}.md", "sh") for page in ("reference/http", "how-to/hooks")
    )
    ready = f"curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:{port}/readyz"
    script = http.partition("claude mcp")[0].replace("8765", port)
    script = script.replace("serve &", f"serve --port {port} & trap 'kill $!; wait' EXIT; {ready}")
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    shown = subprocess.check_output(
        ["bash", "-ec", script + hook], env=os.environ | variables, text=True
    )
    assert re.search(r'"hits".*Fly\.io.*"additionalContext".*Fly\.io', shown, re.DOTALL)


def test_the_generated_references_are_current():
    pages = runpy.run_path(ROOT / "scripts/reference")["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text("utf-8") != text] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings", Settings.__struct_fields__),
        ("library", {name for name in vars(Memory) if name[0] != "_"} - {"open", "project"}),
    ],
)
def test_the_written_references_name_everything(page, names):
    text = (ROOT / f"docs/reference/{page}.md").read_text("utf-8")
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


def test_the_architecture_lists_all_derived_data():
    text = (ROOT / "docs/how-it-works/architecture.md").read_text("utf-8")
    table = text.partition("\n## Derived data")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.M)) == {each.name for each in derived_data()}


def test_the_readme_leads_to_every_page():
    text = (ROOT / "README.md").read_text("utf-8")
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"({page})" not in text] == []


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/*/*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
