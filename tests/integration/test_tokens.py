"""Rights are checked in the library, so they hold on every surface."""

import pytest
from support import NO_MODEL, found, run, store_bytes

from thoughtline import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized, UndoBlocked

GLOBAL_ITEM = {"content": "new", "scope": "global"}


@pytest.fixture
def holder(plain):
    def sign_in(rights="write", **options):
        name = f"agent-{len(plain.tokens.list())}"
        return plain.sign_in(plain.tokens.create(name, rights=rights, **options).secret)

    return sign_in


def refused(error, *calls):
    for call, *arguments in calls:
        with pytest.raises(error):
            call(*arguments)


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(plain, db):
    made = run("tokens", "create", "ci", "--projects", "a,b", "--rights", "read", *NO_MODEL)
    secret = made.stdout.strip()
    assert plain.sign_in(secret).project == "a"
    assert plain.capture(f"Remember {secret}").masked
    assert secret[5:].encode() not in store_bytes(db)
    listed = run("tokens").stdout
    assert "read in a, b" in listed and secret not in listed
    refused(Conflict, [plain.tokens.create, "ci"])
    assert "revoked" in run("tokens", "revoke", "ci").stdout
    refused(Unauthorized, [plain.sign_in, secret], [plain.sign_in, ""])
    refused(Conflict, [(own := plain.using(project="a")).undo, own.history()[0].id])
    assert plain.tokens.create("ci").secret != secret


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    "options",
    [
        {"rights": "root"},
        {"projects": []},
        {"projects": [""]},
        {"projects": ["a"], "all_projects": True},
        {"rights": "read", "write_global": True},
    ],
)
def test_an_unclear_token_is_not_made(plain, options):
    with pytest.raises(InvalidInput):
        plain.tokens.create("ci", **options)
    assert plain.tokens.list() == []


def test_each_level_allows_only_its_own(plain, holder, tmp_path):
    reader, writer, admin = holder("read"), holder("write"), holder("admin")
    a, b = (writer.capture(text).id for text in ("first note", "second note"))
    (change,) = reader.history(a)
    assert (change.actor, len(found(reader, "note"))) == ("agent-1", 2)
    before = plain.history()
    refused(
        Forbidden,
        [reader.capture, "first note"],
        [reader.capture_many, [{"content": "x"}]],
        [reader.archive, a],
        [reader.link, a, b],
        [reader.undo, change.id],
        [reader.backfill],
        [writer.erase, a],
        [writer.jobs.report],
        [lambda: writer.jobs.run("tidy", confirm=True)],
        [writer.tokens.create, "more"],
        [writer.tokens.revoke, "agent-0"],
        [writer.tokens.list],
        [lambda: admin.using(actor="somebody")],
        [lambda: admin.backfill(all_projects=True)],
        [admin.import_file, tmp_path],
        [admin.copy_to, tmp_path / "copy.db"],
        [admin.maintain],
        [admin.doctor],
    )
    assert plain.history() == before
    assert admin.erase(a).actor == "agent-2"


def test_another_project_cannot_be_reached_or_even_seen(plain, holder):
    other = plain.using(project="merger")
    shared = plain.capture("zebra known to all", scope="global")
    theirs = other.capture("zebra confidential", topics=["confidential"])
    other.link(theirs.id, shared.id, reason="confidential")
    other.revise(shared.id, confidence=0.5)
    admin = holder("admin", write_global=True)
    ours = admin.capture("zebra of ours")
    refused(Forbidden, [lambda: admin.using(project="merger")])
    refused(
        NotFound,
        [admin.get, theirs.id],
        [admin.related, theirs.id],
        [admin.history, theirs.id],
        [admin.archive, theirs.id],
        [admin.erase, theirs.id],
        [admin.link, ours.id, theirs.id],
        [admin.unlink, theirs.id, shared.id],
        [admin.undo, other.history(theirs.id)[0].id],
        [lambda: admin.capture("new", supersedes=theirs.id)],
        [lambda: admin.revise(ours.id, superseded_by=theirs.id)],
    )
    seen = [admin.recall("zebra", include_hidden=True), admin.related(shared.id), admin.stats()]
    seen += [admin.facets(), admin.context(), admin.summarize(), admin.history(shared.id)]
    assert theirs.id not in str(seen) and "merger" not in str(seen)
    assert "confidential" not in str(seen)


def test_a_change_that_would_reach_into_another_project_is_refused(plain, holder):
    other = plain.using(project="merger")
    old = other.capture("the old way")
    shared = other.capture("the new way", scope="global")
    (made,) = plain.history()
    other.revise(old.id, superseded_by=shared.id)
    admin = holder("admin", write_global=True)
    refused(Forbidden, [admin.erase, shared.id], [lambda: admin.revise(shared.id, at="2999-01-01")])
    with pytest.raises(UndoBlocked) as raised:
        admin.undo(made.id)
    assert (raised.value.blocked_by, other.get(old.id).superseded_by) == ("", shared.id)


def test_writing_to_the_global_scope_is_a_right_of_its_own(plain, holder):
    a, b = (plain.capture(text, scope="global").id for text in ("first rule", "second rule"))
    admin = holder("admin", all_projects=True)
    before = plain.history()
    refused(
        Forbidden,
        [lambda: admin.capture("new", scope="global")],
        [lambda: admin.capture("first rule", scope="global")],
        [admin.capture_many, [{"content": f"n{n}"} for n in range(1001)] + [GLOBAL_ITEM]],
        [admin.archive, a],
        [admin.pin, a],
        [admin.erase, a],
        [admin.link, a, b],
        [admin.undo, plain.history(b)[0].id],
    )
    assert plain.history() == before
    admin.link(admin.capture("ours").id, a)
    assert holder(write_global=True).archive(a).archived


@pytest.mark.parametrize(("name", "advice"), [("*", "all-projects"), ("(global)", "global scope")])
def test_a_token_is_for_real_projects(plain, name, advice):
    with pytest.raises(InvalidInput, match=advice):
        plain.tokens.create("ci", projects=[name])


def test_an_admin_manages_only_the_tokens_that_reach_no_further(plain):
    create = plain.tokens.create
    admin = plain.sign_in(create("ops", rights="admin", projects=["ana", "bob"]).secret).tokens
    create("everywhere", all_projects=True)
    create("elsewhere", projects=["bob", "cy"])
    create("global", projects=["bob"], write_global=True)
    for further in ({"all_projects": True}, {"projects": ["bob", "cy"]}, {"write_global": True}):
        with pytest.raises(Forbidden, match="Ask for less"):
            admin.create("new", **further)
    refused(NotFound, *([admin.revoke, name] for name in ("everywhere", "elsewhere", "global")))
    phone = admin.create("phone", projects=["bob"])
    assert plain.sign_in(phone.secret).capture("Bob sails.").project == "bob"
    assert [each.name for each in admin.list()] == ["ops", "phone"]
    admin.revoke("phone")
    refused(Unauthorized, [plain.sign_in, phone.secret])
    assert [c.edits[0].after for c in plain.using(project="ana").history()] == [{"name": "ops"}]
    assert len(plain.using(project="bob").history(actor="ops")) == 2
