import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from forked import run
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from thoughtline import Memory, ThoughtlineError
from thoughtline.clients import connect, disconnect
from thoughtline.interfaces.agents import clients
from thoughtline.interfaces.agents import config_files as files
from thoughtline.interfaces.agents import json_editor as json_text
from thoughtline.settings import load_settings

pytestmark = pytest.mark.on("sqlite")

FILES = {
    "claude-code": ".claude.json",
    "claude-desktop": ".config/Claude/claude_desktop_config.json",
    "cursor": ".cursor/mcp.json",
    "vscode": ".config/Code/User/mcp.json",
    "codex": ".codex/config.toml",
    "gemini-cli": ".gemini/settings.json",
}
HOOKS = ".claude/settings.json"
COPILOT = ".copilot/hooks/thoughtline.json"
EVENTS = ["SessionStart", "UserPromptSubmit", "PreCompact", "SessionEnd"]

JSONC = """\
// mine
{
\t"servers": {
\t\t/* "thoughtline": {}, */
\t\t"café": {"url": "https://example.com//a,}", "key": "hunter2",}, // the last
\t},
\t"inputs": [1.50, "\\u00e9"]
}
"""
TOML = """\
model = 'o3'  # mine

[mcp_servers.other]
env = { KEY = "hunter2" }

# about the profile
[profiles.fast]
model = "mini"
"""


@pytest.fixture(autouse=True)
def home(isolated, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("XDG_", "CLAUDE_", "CODEX_", "GEMINI_")) or name.endswith("APPDATA"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("THOUGHTLINE_PROJECT")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    if sys.platform != "linux":
        pytest.skip("The paths here are those of Linux.")
    return tmp_path / "home"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def entry(path):
    data = (tomllib.loads if path.suffix == ".toml" else json_text.load)(
        path.read_text("utf-8-sig")
    )
    return (data.get("mcpServers") or data.get("servers") or data["mcp_servers"])["thoughtline"]


def commands(home, event):
    groups = json.loads((home / HOOKS).read_text())["hooks"][event]
    hooks = [hook for group in groups for hook in group["hooks"]]
    return [[h["command"], *h["args"]] if "args" in h else h["command"] for h in hooks]


@pytest.mark.parametrize("client", FILES)
def test_a_client_is_connected_once_and_disconnected(client, home, db):
    assert disconnect(client).edits == () and connect(client, dry_run=True).edits
    assert not home.exists()
    connect(client)
    written = entry(home / FILES[client])
    assert Path(written["command"]).is_absolute() and written["args"][0] == "mcp"
    assert connect(client).edits == ()
    assert disconnect(client).edits and "thoughtline" not in (home / FILES[client]).read_text()
    assert not db.exists()


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("vscode", JSONC),
        ("vscode", "\ufeff" + JSONC.replace("\n", "\r\n")),
        ("vscode", '{\n    "servers": {\n        // none yet\n    }\n}'),
        ("cursor", '{"mcpServers":{"other":{"env":{"KEY":"hunter2"}}},"z":1}'),
        ("claude-desktop", '{\n  "mcpServers": {}\n}\n'),
        ("codex", TOML),
        ("codex", "\ufeff" + TOML.replace("\n", "\r\n")),
        ("codex", 'mcp_servers.other.command = "hunter2"\n'),
    ],
)
def test_all_else_stays_byte_for_byte_and_is_not_shown(client, text, home, tmp_path):
    real = put(tmp_path / "dotfiles/file", text)
    real.chmod(0o640)
    link = home / FILES[client]
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    results = [connect(client), connect(client, {"project": "café"})]
    assert entry(link)["args"] == ["mcp", "--project", "café"]
    assert real.read_bytes().count(b"\r") == ("\r" in text) * real.read_bytes().count(b"\n")
    results.append(disconnect(client))
    assert real.read_bytes() == text.encode() and "hunter2" not in str(results)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert list(real.parent.iterdir()) == [real]


@settings(max_examples=60)
@given(st.data())
def test_json_is_edited_wherever_its_comments_stand(data):
    gaps = st.sampled_from(["", " ", "\n  ", " // c,}\n", '/* c," */'])
    comma = data.draw(st.sampled_from(["", ","]))
    words = f'{{ "a" : [ {{}} , {{"b":1}} {comma} ] , "x" : {{ }} , "y" : 2 {comma} }}'.split()
    text = "".join(word + data.draw(gaps) for word in words)
    old = json_text.load(text)
    for a in ([{}], [{"b": 1}], [{}, {"b": 2}, {"n": []}]):
        new = {"a": a, "x": {"k": {}}, "y": 2, "z": 3}
        edited = json_text.rewrite(text, old, new)
        assert json_text.load(edited) == new
        assert json_text.load(json_text.rewrite(edited, new, {"x": {}})) == {"x": {}}
        assert edited.count(" c,") == text.count(" c,")


@pytest.mark.parametrize(
    "text",
    [
        '[mcp_servers.thoughtline]\ncommand = "/old/thoughtline"\nargs = [\n  "mcp",\n]\n'
        'tool_timeout_sec = 5\n\n[mcp_servers.thoughtline.env]\nKEY = "hunter2"\n\n# mine\n[z]\n',
        '# mine\n[mcp_servers]\nthoughtline = {command = "thoughtline", args = ["mcp"],'
        ' tool_timeout_sec = 5, env = {KEY = "hunter2"}}\n',
    ],
)
def test_an_entry_keeps_what_the_user_added(text, home):
    path = put(home / FILES["codex"], text)
    results = [connect("codex")]
    written = entry(path)
    assert [written["command"]] == clients.program()
    assert (written["tool_timeout_sec"], written["env"]["KEY"]) == (5, "hunter2")
    results.append(disconnect("codex"))
    assert "hunter2" not in str(results) + path.read_text() and "# mine" in path.read_text()


def test_an_inline_table_of_servers_takes_one_more(home):
    path = put(home / FILES["codex"], 'mcp_servers = { other = { command = "x" } }\n')
    connect("codex")
    assert entry(path)["args"] == ["mcp"]
    disconnect("codex")
    assert tomllib.loads(path.read_text()) == {"mcp_servers": {"other": {"command": "x"}}}


def test_hooks_follow_the_command_and_leave_the_users_own(home, monkeypatch):
    own = ["say 'hi", "thoughtline hook | tee log", "thoughtline stats"]
    groups = [{"hooks": [{"type": "command", "command": command} for command in own]}]
    before = json.dumps({"hooks": {"SessionStart": groups}, "model": "opus"}, indent=4)
    path = put(home / HOOKS, before)
    connect("claude-code", {"project": "a;b"})
    moved = put(home / "it's a $dir/thoughtline", '#!/bin/sh\nprintf "%s\\n" "$@"')
    moved.chmod(0o755)
    monkeypatch.setattr(clients, "program", lambda: [str(moved)])
    connect("claude-code", {"project": "a `b` & c"})
    (ours,) = commands(home, "SessionEnd")
    assert [commands(home, event) for event in EVENTS] == [[*own, ours]] + [[ours]] * 3
    assert path.read_text().count('"timeout": 10') == 4
    printed = subprocess.check_output(ours, text=True)
    assert printed.splitlines() == ["hook", "--project", "a `b` & c"]
    connect("claude-code", hooks=False, allow=False)
    assert path.read_text() == before
    connect("claude-code")
    disconnect("claude-code")
    assert path.read_text() == before


def test_without_a_script_the_module_is_run(home, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    connect("claude-code")
    assert connect("claude-code").edits == ()
    (command,) = commands(home, "PreCompact")
    assert command == [sys.executable, "-P", "-m", "thoughtline", "hook"]


@pytest.mark.parametrize(
    ("client", "file", "text"),
    [
        ("claude-code", HOOKS, '{"hooks": '),
        ("claude-code", HOOKS, '{"hooks": {"SessionEnd": 3}}'),
        ("cursor", FILES["cursor"], "[]"),
        ("cursor", FILES["cursor"], '{"mcpServers": {}, "mcpServers": {}}'),
        ("cursor", FILES["cursor"], '{"mcpServers": {"thoughtline": {"url": "http://a/mcp"}}}'),
        ("codex", FILES["codex"], "model = "),
    ],
)
def test_a_file_that_cannot_be_edited_stops_everything(client, file, text, home):
    path = put(home / file, text)
    with pytest.raises(ThoughtlineError, match=r"Nothing was changed.*Mend that, or .*command"):
        connect(client)
    assert [found for found in home.rglob("*") if found.is_file()] == [path]
    assert path.read_text() == text


def test_another_server_of_the_same_name_is_not_removed(home):
    put(home / FILES["cursor"], {"mcpServers": {"thoughtline": {"url": "http://a/mcp"}}})
    assert disconnect("cursor").edits == ()


def test_what_the_client_wrote_meanwhile_is_not_lost(home, monkeypatch):
    path, write = home / FILES["claude-code"], files.write
    monkeypatch.setattr(files, "write", lambda plans: (put(path, '{"a": 1}'), write(plans)))
    with pytest.raises(ThoughtlineError, match="changed meanwhile"):
        connect("claude-code")
    assert [found.read_text() for found in home.rglob("*") if found.is_file()] == ['{"a": 1}']


@pytest.mark.parametrize(
    "wrong",
    [
        {"db": "postgresql://ana:hunter2@db/memory"},
        {"db": "postgresql://db/memory?password=hunter2"},
        {"llm_api_key": "hunter2"},
        {"threads": "many"},
        {"colour": "red"},
        {"project": ""},
    ],
)
def test_credentials_and_wrong_settings_are_refused(wrong, home):
    with pytest.raises(ThoughtlineError) as error:
        connect("cursor", wrong)
    assert "hunter2" not in str(error.value) and not home.exists()


def test_a_credential_in_an_earlier_entry_is_not_shown(home):
    args = ["mcp", "--db", "postgresql://a:hunter2@db/m", "--set", "llm_api_key=hunter2"]
    old = {"command": "thoughtline", "args": args}
    put(home / FILES["cursor"], {"mcpServers": {"thoughtline": old}})
    assert "hunter2" not in str(connect("cursor"))


def test_variables_are_copied_for_a_client_that_would_lack_them(home, tmp_path, monkeypatch):
    for name, value in {"DB": "my.db", "LLM_API_KEY": "hunter2", "PROJECT": "shop"}.items():
        monkeypatch.setenv(f"THOUGHTLINE_{name}", value)
    notes = " ".join(connect("claude-desktop").notes)
    path = home / FILES["claude-desktop"]
    assert entry(path)["env"]["THOUGHTLINE_DB"] == str(tmp_path / "my.db")
    assert "hunter2" not in path.read_text() + notes and "shop" not in path.read_text()
    assert "THOUGHTLINE_LLM_API_KEY" in notes and "--project NAME" in notes
    connect("claude-code")
    assert "env" not in entry(home / FILES["claude-code"])


def test_here_connects_one_repository(home, tmp_path, monkeypatch):
    subprocess.run("git init -q; git remote add origin git@host:ana/shop", shell=True, check=True)
    monkeypatch.chdir(put(tmp_path / "src/file", "").parent)
    connect("vscode", here=True)
    assert entry(tmp_path / ".vscode/mcp.json")["args"] == ["mcp", "--project", "host/ana/shop"]
    assert disconnect("vscode", here=True).edits and not [*home.rglob("*.json")]
    with pytest.raises(ThoughtlineError, match="Leave it out"):
        connect("codex", here=True)


@pytest.mark.parametrize(
    ("platform", "variable", "client", "paths"),
    [
        ("linux", "CLAUDE_CONFIG_DIR", "Claude Code", ["x/.claude.json", "x/settings.json"]),
        ("linux", "CODEX_HOME", "CODEX", ["x/config.toml", "x/hooks.json"]),
        ("linux", "XDG_CONFIG_HOME", "vs-code", ["x/Code/User/mcp.json", COPILOT]),
        (
            "darwin",
            "APPDATA",
            "VS Code",
            ["Library/Application Support/Code/User/mcp.json", COPILOT],
        ),
        ("win32", "APPDATA", "claude_desktop", ["x/Claude/claude_desktop_config.json"]),
        (
            "win32",
            "LOCALAPPDATA",
            "claude-desktop",
            ["x/Packages/Claude_1/LocalCache/Roaming/Claude/claude_desktop_config.json"],
        ),
    ],
)
def test_files_are_found_on_each_system(platform, variable, client, paths, home, monkeypatch):
    (home / "x/Packages/Claude_1/LocalCache/Roaming/Claude").mkdir(parents=True)
    monkeypatch.setenv(variable, str(home / "x"))
    monkeypatch.setattr(
        "thoughtline.interfaces.agents.clients.sys", type("sys", (), {"platform": platform})
    )
    assert [Path(edit.path) for edit in connect(client).edits] == [home / path for path in paths]


def test_the_verbs_show_what_they_do(home, db):
    assert "claude-code, claude-desktop, cursor, vscode, codex" in run("connect", "vim").stderr
    tried = run("connect", "claude-code", "--dry-run").stdout
    assert '+    "thoughtline": {' in tried and "SessionEnd" in tried and not home.exists()
    done = json.loads(run("connect", "claude-code", "--no-hooks", "--no-allow", "--json").stdout)
    assert [edit["path"] for edit in done["edits"]] == [str(home / FILES["claude-code"])]
    assert "Claude Code is disconnected" in run("disconnect", "claude-code").stdout
    assert not db.exists()


@pytest.mark.anyio
async def test_the_written_entry_starts_a_server_from_any_folder(home, tmp_path):
    flags = ["--db", "my.db", "--project", "shop", "--set", "embedding_model=none"]
    assert run("connect", "claude-desktop", *flags, "--set", "run_jobs=off").returncode == 0
    written = entry(home / FILES["claude-desktop"])
    async with Client(StdioServerParameters(**written, cwd=home)) as client:
        await client.call_tool("capture_thought", {"content": "We deploy on Fly.io"})
    with Memory.open(tmp_path / "my.db", project="shop", embedding_model="none") as memory:
        assert memory.stats().total == 1


def test_connecting_again_upgrades_an_earlier_entry_and_keeps_the_users_rules(home):
    old = {"type": "command", "command": "/old/thoughtline hook --project a", "timeout": 30}
    rules = ["Bash(ls)", "mcp__thoughtline__archive_thought"]
    own = {"permissions": {"allow": rules}}
    hooks = {"hooks": {event: [{"hooks": [old]}] for event in EVENTS}}
    path = put(home / HOOKS, json.dumps(own | hooks, indent=2))
    server = {"type": "stdio", "command": "/old/thoughtline", "args": ["mcp"]}
    put(home / FILES["claude-code"], {"mcpServers": {"thoughtline": server}})
    assert "Bash" not in str(connect("claude-code"))
    assert entry(home / FILES["claude-code"])["alwaysLoad"] is True
    assert [commands(home, event) for event in EVENTS] == [[[*clients.program(), "hook"]]] * 4
    added = json.loads(path.read_text())["permissions"]["allow"][2:]
    assert "mcp__thoughtline__capture_thought" in added
    assert not [rule for rule in added if rule.endswith(("update_thought", "resolve_review"))]
    disconnect("claude-code")
    assert path.read_text() == json.dumps(own, indent=2)


@pytest.mark.parametrize(
    ("client", "file", "event"),
    [("cursor", ".cursor/hooks.json", "sessionStart"), ("vscode", COPILOT, "SessionStart")],
)
def test_an_editor_gets_the_project_of_its_window(client, file, event, home, tmp_path, db):
    script = "git init -q shop; git -C shop remote add origin git@host:ana/shop"
    subprocess.run(script, shell=True, check=True)
    own = {"command": "./mine.sh"}
    path = put(home / file, {"version": 1, "hooks": {event: [own]}})
    connect(client)
    name, _, value = entry(home / FILES[client])["args"][-1].partition("=")
    folder = value.replace("${workspaceFolder}", str(tmp_path / "shop"))
    with Memory.open(db, embedding_model="none", **{name: folder}) as memory:
        assert memory.capture("We deploy on Fly.io").project == "host/ana/shop"
    connect(client, here=True)
    disconnect(client, here=True)
    mine, ours = json.loads(path.read_text())["hooks"][event]
    assert mine == own and f"--db {db}" in ours["command"]
    disconnect(client)
    assert json.loads(path.read_text()) == {"version": 1, "hooks": {event: [own]}}


def test_on_windows_a_hook_is_quoted_for_powershell(home, monkeypatch):
    monkeypatch.setattr(clients, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(clients, "program", lambda: [r"C:\Ana Lee\thoughtline.exe"])
    connect("gemini-cli", {"project": "it's $x"})
    assert connect("gemini-cli", {"project": "it's $x"}).edits == ()
    (group,) = json.loads((home / FILES["gemini-cli"]).read_text())["hooks"]["BeforeAgent"]
    expected = "& 'C:/Ana Lee/thoughtline.exe' 'hook' '--project' 'it''s $x'"
    assert group["hooks"] == [{"type": "command", "command": expected, "timeout": 10_000}]


OPENCODE = """
const { Thoughtline } = await import("./plugin.mjs");
const session = { get: async ({ path }) => ({ data: { parentID: path.id === "ses_child" } }) };
const hooks = await Thoughtline({ directory: ".", client: { session } });
for (const sessionID of ["ses_a", "ses_child"]) {
  const parts = [{ type: "text", text: "Where do we deploy?" }];
  await hooks["chat.message"]({ sessionID }, { message: {}, parts });
  console.log(JSON.stringify(parts));
}
"""


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js runs the plugin.")
def test_opencode_gets_a_server_and_a_plugin(home, db):
    with Memory.open(db, project="shop", embedding_model="none") as memory:
        memory.capture("We deploy on Fly.io")
    config = put(home / ".config/opencode/opencode.jsonc", '{"mcp": {}} // mine')
    given = {"project": "shop", "embedding_model": "none", "hook_timeout": 9}
    assert connect("opencode", given).edits and not connect("opencode", given).edits
    assert json_text.load(config.read_text())["mcp"]["thoughtline"]["command"][1] == "mcp"
    plugin = config.parent / "plugins/thoughtline.js"
    shutil.copy(plugin, "plugin.mjs")
    command = ["node", "--input-type=module", "-e", OPENCODE]
    for_user, for_subagent = subprocess.check_output(command, text=True).splitlines()
    assert for_user.count("Fly.io") == 1 and "Fly.io" not in for_subagent
    disconnect("opencode")
    assert not plugin.exists() and config.read_text() == '{"mcp": {}} // mine'
    plugin.write_text("// mine")
    with pytest.raises(ThoughtlineError, match="your own"):
        connect("opencode")


def test_gemini_cli_gets_a_policy_for_the_tools_that_read_or_add(home):
    policy = home / ".gemini/policies/thoughtline.toml"
    assert connect("gemini-cli").edits and not connect("gemini-cli").edits
    (rule,) = tomllib.loads(policy.read_text())["rule"]
    assert "capture_thought" in rule["toolName"] and "archive_thought" not in rule["toolName"]
    connect("gemini-cli", allow=False)
    assert not policy.exists()
    policy.write_text("# mine")
    with pytest.raises(ThoughtlineError, match="your own"):
        connect("gemini-cli")
    disconnect("gemini-cli")
    assert policy.read_text() == "# mine"


def test_a_new_store_on_windows_is_outside_appdata_and_an_old_one_is_found(home, monkeypatch):
    monkeypatch.delenv("THOUGHTLINE_DB")
    monkeypatch.setattr("thoughtline.settings.sys", SimpleNamespace(platform="win32"))
    assert load_settings({}).db == str(home / ".thoughtline/memory.db")
    private = "AppData/Local/Packages/Claude_1/LocalCache/Local/thoughtline/thoughtline"
    for folder in (private, ".local/share/thoughtline", ".thoughtline"):
        store = put(home / folder / "memory.db", "")
        assert load_settings({}).db == str(store)
    assert "Quit Claude Desktop first" in connect("claude-desktop").notes[-1]
