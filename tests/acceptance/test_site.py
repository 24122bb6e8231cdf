"""The admin site over plain HTTP: its guards, its rights and its forms."""

import re
import sys
import time

import httpx2 as httpx
import pytest
from hosting import hosting
from support import eventually, fill, found, running, sql

from thoughtline import Memory, Unauthorized
from thoughtline.access import open_ticket
from thoughtline.interfaces.web.site.advice import for_the_site
from thoughtline.interfaces.web.site.diff import differences
from thoughtline.interfaces.web.site.request_context import PAGES
from thoughtline.jobs.errors import sanitised
from thoughtline.jobs.health import NO_WORKER
from thoughtline.memory import session_of

NEEDED = {"/intents/correct": "?text=ship&capability=deploy"}
LISTS = [p + NEEDED.get(p, "") for p, own in PAGES.items() if "GET" in own and "{" not in p]
on_sqlite = pytest.mark.on("sqlite")


@pytest.fixture
def site(plain):
    with hosting(plain) as hosted:
        yield hosted


@pytest.fixture
def admin(site, plain):
    return site.client(plain.tokens.create("admin", rights="admin"))


@pytest.fixture
def review(plain):
    plain.pin(plain.capture("The API timeout is 30 seconds", topics=["api", "ops:limits"]).id)
    plain.capture("The API timeout is 60 seconds", topics=["api", "ops:limits"])
    plain.consolidate()
    return plain.reviews.list()[0]


def test_every_page_shows_when_empty_and_after_every_kind_of_change(admin, plain, tmp_path):
    assert {path: admin.get(path).status_code for path in LISTS} == dict.fromkeys(LISTS, 200)
    a, b, c, *_ = fill(plain, topics=["ops:hosting", "ci"])
    plain.link(a.id, b.id, "contradicts")
    plain.capture(a.content)
    plain.capture("We deploy on Render", supersedes=a.id, valid_until="2001-01-01", at="2000-01-01")
    plain.taxonomy.define("ci", alt_labels=["builds"])
    plain.taxonomy.rename("ops:hosting", "servers")
    plain.taxonomy.new_version()
    plain.intents.register(["deploy"])
    plain.intents.record("ship it", "deploy", state="filled")
    plain.intents.prune("ship it")
    plain.intents.unregister(["deploy"])
    plain.jobs.run("tidy", confirm=True)
    plain.undo(plain.history(plain.capture("Taken back").id)[0].id)
    plain.erase(c.id)
    plain.maintain()
    paths = [*LISTS, "/topics?topic=ops", "/recall?q=deploy&as_of=2026-01-01", "/intents?try=ship"]
    paths += [f"/journal/{change.id}" for change in plain.history()]
    paths += [f"/thoughts/{each.id}" for each in plain.browse(include_hidden=True)]
    assert [path for path in paths if admin.get(path).status_code != 200] == []


@on_sqlite
def test_a_wrong_value_in_the_url_is_named(admin):
    for path, status, cause in [
        ("/thoughts?confidence=sure", 400, "Choose from high"),
        ("/thoughts?superseded=maybe", 400, "true or false"),
        ("/thoughts?page=0", 400, "no page"),
        ("/thoughts?q=%00", 400, "NUL"),
        ("/recall?q=x&as_of=someday", 400, "not a date"),
        ("/jobs?since=someday", 400, "not a date"),
        ("/jobs?page=x", 400, "no page"),
        ("/topics?topic=nowhere", 404, "nowhere"),
        ("/thoughts/ffff", 404, "no thought"),
        ("/nowhere", 404, "no such page"),
    ]:
        answer = admin.get(path)
        assert (answer.status_code, cause in answer.text) == (status, True), path


@on_sqlite
def test_a_stranger_gets_no_page_and_changes_nothing(site, plain, review):
    stranger, before = site.client(), plain.history()
    for path, methods in PAGES.items():
        for method in methods:
            assert stranger.request(method, path.format(id=review.a)).url.path == "/ui/sign-in"
    assert plain.history() == before
    policy = stranger.get("/sign-in").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert stranger.get("/sign-in", headers={"Host": "example.org"}).status_code == 421


@on_sqlite
def test_a_form_must_come_from_the_site_and_lead_back_into_it(admin, site, plain):
    path = f"/thoughts/{plain.capture('We deploy on Fly.io').id}/mark"
    form = {"mark": "pin", "csrf": admin.csrf}
    for data, headers in [
        (form | {"csrf": "é"}, {}),
        (form, {"Origin": "http://127.0.0.1:1"}),
        (form, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert admin.post(path, data=data, headers=headers).status_code == 403
    assert plain.browse(pinned=True) == []
    sent = admin.post(path, data=form | {"back": "//example.org/ui"}, follow_redirects=False)
    assert sent.headers["location"].startswith("/ui/thoughts/") and plain.browse(pinned=True)

    origin = {"Origin": site.url.removesuffix("/ui").replace("http:", "https:")}
    token = {"token": plain.tokens.create("far").secret}
    entered = admin.post(
        "/sign-in?next=//example.org", data=token, headers=origin, follow_redirects=False
    )
    assert (entered.headers["location"], "Secure" in entered.headers["set-cookie"]) == ("/ui", True)


@on_sqlite
def test_pages_obey_the_tokens_rights(site, plain, review):
    secret = plain.using(project="other").capture("Another project's plan")
    reader = site.client(plain.tokens.create("reader", rights="read"))
    writer = site.client(plain.tokens.create("writer"))
    elsewhere = site.client(plain.tokens.create("keeper", rights="admin", projects=["other"]))
    before = plain.history()
    for path in ("/reviews", "/journal", f"/thoughts/{review.a}", "/topics?topic=api"):
        assert re.findall(r'method="post" action="/ui([^?]*)', reader.get(path).text) == [
            "/sign-out"
        ]
    refused = [
        reader.submit(f"/thoughts/{review.a}/edit", content="Changed"),
        reader.submit(f"/reviews/{review.id}", verdict="merge"),
        reader.submit(f"/journal/{before[0].id}/undo"),
        reader.submit("/intents/prune"),
        reader.submit("/intents/correct?text=ship&capability=deploy", meant="test"),
        writer.submit(f"/thoughts/{review.a}/erase"),
        writer.submit("/topics/change", action="promote", topic="api"),
        writer.get("/jobs"),
        writer.get("/thoughts?project=other"),
    ]
    assert ({each.status_code for each in refused}, plain.history()) == ({403}, before)
    assert writer.get(f"/thoughts/{secret.id}").status_code == 404
    assert "other" not in writer.get("/projects").text.partition('class="tiles"')[2]
    assert elsewhere.get("/jobs").status_code == 200


def test_signing_in_ends_the_earlier_ticket_on_every_server(site, plain):
    browser = site.client(plain.tokens.create("first"))
    (ticket,) = browser.cookies.values()
    browser.post("/sign-in", data={"token": "thln_mistyped"})
    with Memory.open(embedding_model="none") as other_server:
        assert other_server.sign_in(ticket).actor == "first"
        browser.post("/sign-in", data={"token": plain.tokens.create("second").secret})
        with pytest.raises(Unauthorized):
            other_server.sign_in(ticket)
    for _ in ("a tab of the first sign-in", "a tab after signing out"):
        answer = browser.submit("/sign-out")
        assert (answer.status_code, answer.url.path) == (200, "/ui/sign-in")
        assert not browser.cookies


@on_sqlite
def test_signing_in_from_a_closed_page_leads_to_the_overview(site, plain):
    thought = plain.capture("We deploy on Fly.io")
    form = {"token": plain.tokens.create("reader", rights="read").secret}
    for asked in ("/thoughts?project=other", "/jobs?", f"/thoughts/{thought.id}/edit?project=shop"):
        answer = site.client().post("/sign-in", params={"next": f"/ui{asked}"}, data=form)
        assert (answer.url.path, "not open to this token" in answer.text) == ("/ui", True)


@on_sqlite
def test_a_form_is_shown_only_to_those_who_may_send_it(site, plain):
    own, shared = plain.capture("Ours"), plain.capture("Everyone's", scope="global")
    forms = [f"/thoughts/{t.id}/{verb}" for t in (own, shared) for verb in ("edit", "erase")]
    forms += ["/intents/prune", "/intents/correct?text=ship&capability=deploy"]
    for rights, allowed in [("read", []), ("write", [0, 4, 5]), ("admin", [0, 1, 4, 5])]:
        client = site.client(plain.tokens.create(rights, rights=rights))
        expected = [200 if n in allowed else 403 for n in range(len(forms))]
        assert [client.get(path).status_code for path in forms] == expected


def test_a_member_of_all_projects_lands_in_one_that_has_thoughts(site, plain):
    def landing(client):
        return re.search(r"Project</small><span>(\w+)", client.get("").text)[1]

    everywhere = site.client(plain.tokens.create("root", all_projects=True))
    limited = site.client(plain.tokens.create("member", projects=["shop", "blog"]))
    assert landing(everywhere) == "shop"
    for project in ("blog", "wiki"):
        plain.using(project=project).capture("Something to show")
    assert (landing(everywhere), landing(limited)) == ("wiki", "blog")
    plain.capture("The server's own")
    assert landing(everywhere) == "shop"


@on_sqlite
def test_a_day_means_the_same_instant_as_in_the_library(admin, plain, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Los_Angeles")
        time.tzset()
        old = plain.capture("We deploy on Heroku", at="2026-01-01")
        plain.capture("We deploy on Fly.io", at="2026-06-15T14:00", supersedes=old.id)
        for given, instant in [("2026-06-15", "00:00:00"), ("2026-06-15T21:00Z", "14:00:00")]:
            page = admin.get("/recall", params={"q": "deploy", "as_of": given}).text
            then = page.split(f"As of 15 Jun 2026, {instant} PDT")[1]
            assert re.findall(r"We deploy on [\w.]+", then) == found(plain, "deploy", as_of=given)


@on_sqlite
def test_a_member_is_sent_to_pages_and_not_to_commands(site, plain):
    member = site.client(plain.tokens.create("member"))
    missing = ["/thoughts/ffff", "/journal/ffff", "/reviews/ffff", "/topics?topic=nowhere"]
    pages = [member.get(path) for path in (*LISTS, *missing, "/sign-in")]
    pages.append(member.post("/sign-in", data={"token": "thln_mistyped"}))
    commands = r"<code>(thoughtline|browse|history|review|topics)"
    assert [page.url for page in pages if re.search(commands, page.text)] == []
    assert "The Thoughts page lists them." in member.get(missing[0]).text
    assert for_the_site(NO_WORKER).endswith("runs this server: start `thoughtline worker`.")


def test_a_ticket_ends_with_its_token_or_its_time(plain, db):
    token = plain.tokens.create("editor")
    first = open_ticket(session_of(plain), token.secret)
    assert plain.sign_in(first).actor == "editor"
    with pytest.raises(Unauthorized):
        open_ticket(session_of(plain), first)
    sql(db, "UPDATE tickets SET expires_at = 1")
    second = open_ticket(session_of(plain), token.secret)
    assert sql(db, "SELECT count(*) FROM tickets") == [(1,)]
    plain.tokens.revoke("editor")
    for ticket in (first, second):
        with pytest.raises(Unauthorized):
            plain.sign_in(ticket)


@on_sqlite
def test_the_forms_change_the_store_through_the_journal(admin, plain, review):
    plain.intents.record("ship it", "deploy", state="filled")
    admin.submit(f"/reviews/{review.id}", verdict="merge", content="The API timeout is 45 seconds")
    admin.submit(f"/reviews/{review.id}/undo")
    admin.submit("/topics/change", action="promote", topic="api")
    admin.submit("/topics/change", action="rename", topic="ops:limits", to="quotas")
    admin.submit("/topics/change", action="move", topic="ops:quotas", to="")
    merged = admin.submit("/topics/change", action="merge", topic="quotas", to="api")
    assert "<strong>api</strong>" in merged.text and "merge topics" in merged.text
    assert "Drop 1 link?" in admin.get("/intents/prune?capability=deploy").text
    admin.submit("/intents/prune?capability=deploy")
    assert " ".join(change.action for change in plain.history(actor="admin")[::-1]) == (
        "resolve_review undo promote_topic rename_topic move_topic merge_topics prune_intents"
    )
    blocked = admin.submit(f"/journal/{plain.history(action='rename_topic')[0].id}/undo")
    assert (blocked.status_code, "Go to the later change" in blocked.text) == (409, True)
    refused = admin.submit(f"/thoughts/{review.b}/edit", content="Typed with care", confidence="9")
    assert (refused.status_code, "Typed with care" in refused.text) == (400, True)
    assert "Undo…" not in admin.submit(f"/thoughts/{review.b}/erase").text
    assert [each.id for each in plain.browse()] == [review.a]


@on_sqlite
def test_no_other_page_reads_the_runs(admin, db):
    sql(db, "ALTER TABLE job_runs RENAME TO gone")
    assert [path for path in LISTS if admin.get(path).status_code != 200] == ["/jobs"]


@on_sqlite
def test_ui_opens_a_browser_with_a_link_that_works_once(plain, tmp_path):
    fill(plain)
    noted = tmp_path / "opened"
    browser = f"{sys.executable} -c \"import sys; open('opened', 'w').write(sys.argv[1])\" %s"
    with running("ui", BROWSER=browser, THOUGHTLINE_EMBEDDING_MODEL="none") as ui:
        printed = re.search(r"http\S+", ui.greeting)[0]
        opened = eventually(lambda: noted.exists() and noted.read_text())
        pages = [httpx.get(link, follow_redirects=True) for link in [opened] * 2 + [printed] * 2]
        assert ["Needs attention" in page.text for page in pages] == [True, False, True, True]
        assert httpx.get(printed.partition("/ui")[0] + "/v1/thoughts").status_code == 404


@on_sqlite
@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ('ERROR:  relation "quux" does not exist', "ERROR: relation … does not exist"),
        ("Cannot use postgresql://a:b@db/x: it is down.", "Cannot use …: it is down."),
        ("failed: host=db password='a b' refused", "failed: … refused"),
        ("near select name from staff", "near …"),
        ("Cannot use /srv/team/memory.db: it's full.", "Cannot use …: it's full."),
        ("Run `thoughtline maintain`.", "Run `thoughtline maintain`."),
    ],
)
def test_a_jobs_message_is_sanitised(message, shown):
    assert re.sub("…( …)+", "…", sanitised(message)) == shown


@on_sqlite
@pytest.mark.parametrize(
    ("a", "b", "marked"),
    [
        ("Use tabs, not spaces", "Use spaces", [["tabs, not"], []]),
        ("我住在北京", "我住在上海", [["北京"], ["上海"]]),
        ("a  b\nc", "a b c", [[], []]),
        ("x " + "go on " * 200, "y " + "go on " * 200, [["x"], ["y"]]),
    ],
)
def test_only_the_differing_words_are_marked(a, b, marked):
    sides = differences(a, b)
    assert ["".join(piece.text for piece in side) for side in sides] == [a, b]
    assert [[piece.text for piece in side if piece.differs] for side in sides] == marked


@on_sqlite
def test_a_change_can_be_read_whole_and_offers_its_undo_only_to_those_who_may(admin, site, plain):
    plain.capture_many({"content": f"Note {n}.", "topics": ["db"]} for n in range(60))
    plain.taxonomy.define("storage")
    path = f"/journal/{plain.taxonomy.merge('db', 'storage').change_id}"
    pages = [re.sub(r"(<[^>]+>|\s)+", " ", admin.get(f"{path}?page={n}").text) for n in (1, 2)]
    assert "Changed topic db merged into storage" in pages[0] and "Undo the change" in pages[0]
    assert all(f"Note {n}. topic db → storage" in "".join(pages) for n in range(60))
    writer = site.client(plain.tokens.create("writer"))
    assert "Undo the change" not in writer.get(path).text
    assert writer.submit(f"{path}/undo").status_code == 403


@on_sqlite
def test_text_from_an_earlier_sign_in_is_given_back_to_be_sent_again(admin, plain):
    id = plain.capture("Old").id
    answer = admin.submit(f"/thoughts/{id}/edit", content="Typed <b>", csrf="earlier")
    assert (answer.status_code, plain.get(id).content) == (403, "Old")
    assert "Typed &lt;b&gt;" in answer.text and "Save as admin" in answer.text


def test_a_topic_named_like_a_category_opens_and_can_be_changed_in_every_project(site, plain):
    admin = site.client(plain.tokens.create("admin", rights="admin", write_global=True))
    for name in ("ops", "people", "projects", "memory"):
        shared = plain.capture(f"About {name}", topics=[name], scope="global")
        assert "In every project" in admin.get(f"/topics?topic={name}").text
    admin.submit("/topics/change", action="rename", topic="memory", to="ram", everywhere="on")
    assert plain.get(shared.id).topics[0].path == "ram"
