"""The admin site in a real Chromium."""

import os
import re
import shutil
import signal
import threading

import pytest
from hosting import hosting
from playwright.sync_api import expect, sync_playwright
from support import eventually, fill, inspected, replace_task, running

from thoughtline import InvalidInput

pytestmark = pytest.mark.on("sqlite")

QUIET = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
MARKUP = """<img src=x onerror="document.title='run'"><script>document.title='run'</script>"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def blank(browser):
    """No page may break its own policy, or fail in a script."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 850}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


@pytest.fixture
def site(plain):
    with hosting(plain) as hosted:
        yield hosted


@pytest.fixture
def page(blank, site, plain):
    blank.goto(site.url)
    sign_in(blank, plain.tokens.create("editor", rights="admin").secret)
    expect(blank.get_by_role("heading", level=1)).to_have_text("Overview")
    return blank


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    page.keyboard.press("Enter")


def go(page, section):
    page.get_by_label("Sections").get_by_role("link", name=section).click()


def test_an_erase_shows_what_else_holds_the_words_and_names_what_is_back(page, site, plain):
    old = plain.capture("We deploy on Heroku")
    new = plain.capture("We deploy on Fly.io", supersedes=old.id)
    page.goto(f"{site.url}/thoughts/{new.id}/erase")
    expect(page.get_by_role("button", name="Erase all 2 for good")).to_be_visible()
    page.get_by_role("button", name="Erase only 1 for good").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Erased 1 thought")
    expect(page.locator("section", has_text="Live again")).to_contain_text("We deploy on Heroku")

    page.goto(f"{site.url}/thoughts?q=deploy")
    page.get_by_role("link", name="Erase many…").click()
    expect(button := page.get_by_role("button", name="Erase for good")).to_be_visible()
    plain.capture("We deploy on Fridays")
    button.click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was erased")
    page.get_by_role("button", name="Erase 2 for good").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Thoughts")
    assert plain.stats().total == 0


def test_a_tried_phrase_is_corrected_and_pruned_where_it_is_shown(page, plain):
    for text, capability in {"ship it": "deploy", "run the tests": "test"}.items():
        plain.intents.record(text, capability, state="filled")
    go(page, "Intents")
    page.get_by_label("Try a phrase").fill("ship it now")
    page.keyboard.press("Enter")
    expect(answer := page.locator(".statement")).to_have_text("suggest deploy")
    page.get_by_role("link", name="Correct…").first.click()
    page.get_by_label("It means instead").select_option("test")
    page.get_by_role("button", name="Correct").click()
    expect(answer).to_have_text("suggest test")
    page.get_by_role("link", name="Prune…").first.click()
    page.get_by_role("button", name="Prune").click()
    expect(answer).to_have_text("ask")

    page.get_by_label("Search phrases").fill("tests")
    page.keyboard.press("Enter")
    expect(page.locator("tbody .main")).to_have_text(["run the tests"])


def test_signing_in_leads_to_the_page_that_was_asked_for(blank, site, plain):
    token = plain.tokens.create("reader", rights="read")
    blank.goto(f"{site.url}/thoughts?kind=rule")
    sign_in(blank, "thln_wrong")
    expect(blank.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(blank, token.secret)
    expect(blank.get_by_label("Kind")).to_have_value("rule")
    (cookie,) = blank.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert token.secret not in cookie["value"] + blank.content()
    expect(blank.get_by_role("link", name="Jobs")).to_have_count(0)

    blank.get_by_role("button", name="Sign out").click()
    expect(blank.get_by_label("Token")).to_be_visible()
    blank.context.add_cookies([cookie])
    blank.goto(site.url)
    expect(blank.get_by_label("Token")).to_be_visible()


def test_a_search_and_its_filters_stay_in_the_url(page, plain):
    fill(plain)
    plain.capture("Deploys are frozen in December", confidence=0.9)
    go(page, "Thoughts")
    page.get_by_label("Search").fill("deploying")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Confidence").select_option("high")
    page.get_by_role("button", name="Apply").click()
    expect(page).to_have_url(re.compile(r"\?project=shop&q=deploying&confidence=high$"))
    page.reload()
    page.get_by_role("link", name="frozen in December").click()
    expect(page.get_by_text("Default recall includes it")).to_be_visible()


def test_unscored_is_no_number_and_sorts_last_both_ways(page, plain):
    plain.capture_many({"content": f"note {c}", "confidence": c} for c in (0, None, 1))
    go(page, "Thoughts")
    for order in (["1.00 high", "0.00 low"], ["0.00 low", "1.00 high"]):
        page.locator("thead").get_by_role("link", name="Confidence").click()
        expect(page.locator(".band")).to_have_text([*order, "unscored"])
    expect(page.locator(".confidence").first).to_contain_text("from user")
    expect(page.locator(".band.unscored")).to_have_css("border-top-style", "dashed")
    expect(page.locator(".band.low")).to_have_css("border-top-style", "none")


def test_a_verdict_by_its_key_and_its_undo(page, plain):
    old = plain.capture("The API timeout is 30 seconds")
    plain.pin(old.id)
    new = plain.capture("The API timeout is 60 seconds")
    plain.consolidate()
    go(page, "Reviews")
    expect(page.locator("mark")).to_have_text(["30", "60"])
    expect(page.locator(".opinion")).to_contain_text("The local judge")
    expect(page.locator("[data-review]")).to_be_focused()
    page.keyboard.press("r")
    expect(page.get_by_text("Nothing waits for a verdict")).to_be_visible()
    assert plain.get(old.id).superseded_by == new.id

    page.wait_for_load_state()
    page.keyboard.press("u")
    page.get_by_label("Reason").fill("too hasty")
    assert plain.get(old.id).superseded_by == new.id
    page.get_by_role("button", name="Undo the change").click()
    expect(page.get_by_role("status")).to_contain_text("undo")
    assert plain.get(old.id).superseded_by is None
    assert [(c.actor, c.reason) for c in plain.history(action="undo")] == [("editor", "too hasty")]


def test_review_keys_act_on_what_is_seen_and_keep_the_place(page, site, plain):
    def expect_mark_on(review):
        marked = page.locator("[data-review]:focus")
        expect(marked).to_contain_text(review.a_text)
        expect(marked).to_be_in_viewport(ratio=0.9)

    def press_and_load(key):
        with page.expect_navigation():
            page.keyboard.press(key)

    things = "pool cache batch page queue buffer disk heap stack chunk block"
    for thing in things.split():
        plain.capture_many({"content": f"The {thing} size is {value}"} for value in (30, 60))
    plain.consolidate()
    waiting = plain.reviews.list(status="open")
    assert len(waiting) == 11
    page.goto(f"{site.url}/reviews")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("a")
    expect_mark_on(waiting[0])
    assert plain.reviews.list(status="open") == waiting

    page.keyboard.type("n" * 9)
    press_and_load("n")
    expect_mark_on(waiting[10])
    press_and_load("p")
    expect_mark_on(waiting[9])
    press_and_load("n")
    press_and_load("a")  # That empties the second page.
    expect_mark_on(waiting[9])
    note = page.get_by_role("status")
    expect(note).to_contain_text(f"Keep A, for A “{waiting[10].a_text}”")
    expect(note).to_be_in_viewport()

    page.keyboard.type("pppu")  # The mark has moved on, so this undoes nothing.
    press_and_load("b")
    expect_mark_on(waiting[7])
    press_and_load("u")
    press_and_load("Enter")
    expect_mark_on(waiting[6])
    assert [each.id for each in plain.reviews.list(status="replaced")] == [waiting[10].id]

    page.goto(f"{site.url}/reviews?status=all&mark=10")
    press_and_load("k")
    press_and_load("n")
    press_and_load("u")
    press_and_load("Enter")
    expect_mark_on(waiting[10])
    statuses = [plain.reviews.get(each.id).status for each in waiting[9:]]
    assert statuses == ["kept", "open"]


def test_an_undone_change_is_readable_in_both_themes(page, plain):
    plain.undo(plain.history(plain.capture("Taken back").id)[0].id)
    go(page, "Journal")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        text, opacity, card = page.locator(".change.undone ul").evaluate(
            """it => [getComputedStyle(it).color, getComputedStyle(it).opacity,
                      getComputedStyle(it.closest('.card')).backgroundColor]"""
        )
        dark, light = sorted(map(luminance, (text, card)))
        assert opacity == "1" and (light + 0.05) / (dark + 0.05) >= 4.5


def luminance(colour):
    parts = (int(each) / 255 for each in re.findall(r"\d+", colour))
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return sum(c * weight for c, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))


def test_ticked_reviews_and_then_all_are_settled_at_once(page, plain):
    for thing in ("API timeout", "pool size", "retry limit", "batch size"):
        plain.capture_many({"content": f"The {thing} is {value}"} for value in (30, 60))
    plain.consolidate()
    go(page, "Reviews")
    page.get_by_role("button", name="Settle the ticked").click()
    expect(page.get_by_role("alert")).to_contain_text("Tick the reviews")
    page.get_by_label("Tick this review").first.check()
    page.keyboard.press("n")
    page.keyboard.press("x")
    page.get_by_label("One verdict for many").select_option("replace")
    page.get_by_role("button", name="Settle the ticked").click()
    expect(page.locator("[data-review]")).to_have_count(2)
    page.get_by_role("button", name="Settle all").click()
    expect(page.get_by_text("Nothing waits for a verdict")).to_be_visible()
    assert sorted(each.status for each in plain.reviews.list()) == ["kept"] * 2 + ["replaced"] * 2
    assert len(plain.history(action="resolve_reviews")) == 2


def test_an_edit_writes_only_what_changed_and_shows_its_difference(page, site, plain):
    thought = plain.capture("\nWe deploy on Heroku\nfrom main", valid_until="2099-01-01T10:00:30Z")
    page.goto(f"{site.url}/thoughts/{thought.id}/edit")
    page.get_by_label("Confidence").fill("0,75")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".band")).to_have_text("0.75 medium")
    assert {*plain.history()[0].edits[0].after} == {"confidence", "confidence_source"}

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Text").fill("We deploy on Fly\nfrom main")
    plain.revise(thought.id, content="We deploy on Render\nfrom main")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".diff").first.locator("del, ins")).to_have_text(["Render", "Fly"])
    assert plain.get(thought.id).content == "We deploy on Fly\nfrom main"


def test_a_line_of_the_brief_is_traced_corrected_dropped_and_brought_back(page, plain):
    said = {"role": "user", "content": "Is <b>this</b> slow? Remember that we deploy on Fly."}
    plain.observe([said], thread="monday")
    go(page, "Brief")
    page.get_by_role("link", name="Is <b>this</b> slow?").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Turn")

    go(page, "Brief")
    page.get_by_text("Correct…").click()
    page.get_by_label("What the line should say").fill(f"Never deploy {MARKUP}")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", level=3)).to_have_text(f"Never deploy {MARKUP}")
    expect(page.get_by_text("A user corrected it.")).to_be_visible()

    page.get_by_role("button", name="Drop").click()
    expect(page.get_by_text("The brief is empty")).to_be_visible()
    page.get_by_role("link", name="Undo…").click()
    page.get_by_role("button", name="Undo the change").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Brief")
    expect(page.get_by_role("heading", level=3)).to_have_text(f"Never deploy {MARKUP}")


def test_markup_shows_as_text_on_every_page(page, site, plain):
    writer = plain.using(actor=MARKUP)
    fields = {"author": MARKUP, "source": MARKUP, "topics": ["<b>x</b>", "y"], "reason": MARKUP}
    old, _ = (writer.capture(f"{MARKUP} limit is {n}", **fields) for n in (30, 60))
    writer.revise(old.id, pinned=True, metadata={MARKUP: MARKUP})
    writer.intents.record(MARKUP, "deploy", state="filled")
    plain.consolidate()
    plain.maintain()
    one = f"thoughts/{old.id}"
    paths = ["thoughts", one, f"{one}/edit", f"{one}/erase", "recall?q=limit", "journal", "intents"]
    paths += ["reviews?status=all", "topics?topic=y", "topics/together", "topics/summaries"]
    paths += ["brief"]
    for path in paths:
        page.goto(f"{site.url}/{path}")
        assert re.search("<img src=x|<b>x", page.locator("main").text_content()), path
        assert (page.locator("main img, main script").count(), page.title() == "run") == (0, False)


def test_running_and_failed_jobs_are_apart_and_say_nothing_private(page, plain, monkeypatch):
    def fail():
        raise InvalidInput("Cannot use postgresql://ops:hunter2@db.internal/x: SELECT 1 FROM t")

    replace_task(monkeypatch, fail, "survey")
    replace_task(monkeypatch, lambda: go_on.wait(60) and None, "tidy")
    go_on = threading.Event()
    for name in ("survey", "tidy"):
        plain.jobs.run(name, confirm=True)
    (worker := threading.Thread(target=plain.jobs.drain)).start()
    eventually(lambda: [run for run in inspected(plain).board().running if run.name == "tidy"])
    go(page, "Jobs")
    expect(page.locator("#running li")).to_contain_text(["tidy"])
    expect(page.locator("#finished tbody tr").first).to_contain_text(
        re.compile("survey.*failed", re.S)
    )
    expect(page.locator("#finished")).not_to_contain_text("tidy")
    assert "Cannot use" in page.content()
    assert not re.search("hunter2|db.internal|SELECT 1", page.content())

    go_on.set()
    worker.join()
    page.get_by_label("Status").select_option("succeeded")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#finished tbody tr")).to_contain_text(["tidy"])
    expect(page.locator("#running")).to_contain_text("Nothing is running")


def test_a_backlog_that_grows_or_stalls_is_a_warning(page, site, plain, monkeypatch):
    def warning_after(*backlogs):
        replace_task(monkeypatch, iter(backlogs).__next__, "tidy")
        for _ in backlogs:
            plain.jobs.run("tidy", confirm=True)
            plain.jobs.drain()
        page.goto(f"{site.url}/jobs")
        return " ".join(page.locator("#board .note").all_text_contents())

    assert "tidy is growing although its runs succeed" in warning_after(40, 90, 200)
    assert "tidy has stalled" in warning_after(200, 200)
    assert warning_after(150) == ""


def test_a_failed_job_is_retried_from_its_page_and_then_is_not_red(page, plain, monkeypatch):
    monkeypatch.setattr("thoughtline.jobs.queue.MAX_ATTEMPTS", 1)
    outcomes = iter([0, 1])
    replace_task(monkeypatch, lambda: 1 // next(outcomes))
    plain.jobs.run("tidy", confirm=True)
    plain.jobs.drain()
    go(page, "Jobs")
    expect(page.get_by_label("Run now: consolidate")).to_have_count(0)
    page.get_by_label("Retry: tidy").click()
    expect(page.get_by_text("will be tried again")).to_be_visible()
    plain.jobs.drain()
    page.reload()
    expect(page.locator("#finished")).to_contain_text("failed, since mended")
    expect(page.locator("main .bad, main .failed")).to_have_count(0)


def test_the_jobs_page_says_when_it_does_not_refresh(page, site, plain):
    page.clock.install()
    page.goto(f"{site.url}/jobs")
    status, counts = page.locator("#polling"), page.locator("#queue")
    counts.evaluate("it => getSelection().selectAllChildren(it)")
    plain.jobs.run("tidy", confirm=True)
    page.clock.run_for(5000)
    expect(status).to_contain_text("paused while text is selected")
    expect(counts).not_to_contain_text("tidy")

    page.evaluate("getSelection().removeAllRanges()")
    page.get_by_label("Run now: survey").focus()
    page.clock.run_for(5000)
    expect(counts).to_contain_text("tidy")
    expect(status).to_contain_text("It refreshes")
    expect(page.get_by_label("Run now: survey")).to_be_focused()

    page.route("**/jobs", lambda _: None)  # The request is never answered.
    page.clock.run_for(9000)
    expect(status).to_contain_text("does not answer")


def test_only_the_jobs_page_polls_and_only_while_it_is_visible(page, plain):
    def become(state):
        """A headless browser never hides a tab by itself."""
        page.evaluate("state => window.visibility = state", state)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def polls_in_a_minute():
        count = "const real = fetch; window.polls = 0; fetch = (url) => (polls++, real(url))"
        page.evaluate(f"() => {{ {count} }}")
        page.clock.run_for(60_000)
        return page.evaluate("polls")

    shown = "{get: () => window.visibility ?? 'visible'}"
    page.add_init_script(f"Object.defineProperty(document, 'visibilityState', {shown})")
    page.clock.install()
    page.reload()
    assert polls_in_a_minute() == 0
    go(page, "Jobs")
    page.wait_for_load_state()
    plain.jobs.run("tidy", confirm=True)
    assert polls_in_a_minute() > 0
    expect(page.locator("#queue")).to_contain_text("tidy")
    become("hidden")
    plain.jobs.drain()
    assert polls_in_a_minute() == 0
    become("visible")
    expect(page.locator("#finished")).to_contain_text("succeeded")


def test_the_demo_opens_signed_in_and_every_page_fits_a_phone(blank, db):
    with running("demo", "--no-browser", THOUGHTLINE_EMBEDDING_MODEL="none") as demo:
        link = re.search(r"http\S+", demo.stderr.readline())[0]
        blank.set_viewport_size({"width": 360, "height": 700})
        blank.goto(link)
        expect(blank.get_by_text("Needs attention")).to_be_visible()
        blank.get_by_role("button", name="Light or dark").click()
        for section in (
            "Brief",
            "Thoughts",
            "Recall lab",
            "Reviews",
            "Journal",
            "Topics",
            "Intents",
            "Jobs",
        ):
            go(blank, section)
            expect(blank.get_by_role("heading", level=1)).to_have_text(section)
            assert blank.evaluate("document.documentElement.scrollWidth") <= 360, section
        expect(blank.locator("html")).to_have_css("color-scheme", "dark")
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert not db.exists()


def edit(page, site, thought, text):
    page.goto(f"{site.url}/thoughts/{thought.id}/edit")
    page.get_by_label("Text").fill(text)


def test_going_back_to_a_saved_edit_does_not_undo_a_colleagues(page, site, plain):
    thought = plain.capture("We deploy on Heroku")
    edit(page, site, thought, "We deploy on Render")
    page.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Done")
    plain.using(actor="ben").revise(thought.id, content="We deploy on Fly.io")
    page.go_back()
    page.get_by_label("Confidence").fill("0.9")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Done")
    saved = plain.get(thought.id)
    assert (saved.content, saved.confidence) == ("We deploy on Fly.io", 0.9)


def test_typed_text_outlasts_a_sign_out_a_conflict_and_an_erase(page, site, plain):
    thought, typed = plain.capture("We deploy on Heroku"), f"\nWe deploy on Render {MARKUP}"
    edit(page, site, thought, typed)
    plain.tokens.revoke("editor")
    plain.using(actor="ben").revise(thought.id, content="We deploy on Fly.io")
    page.get_by_role("button", name="Save").click()
    sign_in(page, "thln_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, plain.tokens.create("editor").secret)
    expect(page.get_by_label("Conflict")).to_contain_text(re.compile("ben changed.*Fly", re.DOTALL))
    page.get_by_role("button", name="Save mine instead").click()
    expect(page.get_by_role("status")).to_contain_text("Done")
    assert plain.get(thought.id).content == typed

    edit(page, site, thought, "We deploy by hand")
    plain.erase(thought.id)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("erased")
    expect(page.get_by_label("Your text")).to_have_value("We deploy by hand")


def test_a_topic_is_filed_moved_and_renamed_and_an_undo_returns_to_it(page, site, plain):
    thought = plain.capture("Assets are cached", topics=["ops"])
    plain.capture("Purge after a release", topics=["ops"], scope="global")
    plain.capture("Pages are static", topics=["platform"])
    page.goto(f"{site.url}/thoughts/{thought.id}/edit")
    offered = "field => [...field.list.options].map(option => option.value)"
    assert page.get_by_label("Add an existing one").evaluate(offered) == ["ops", "platform"]
    page.get_by_label("Topics, one on each line").fill("ops:cdn,web:cache")
    page.get_by_label("Add an existing one").fill("platform")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("revise")
    assert [t.path for t in plain.get(thought.id).topics] == ["ops:cdn", "web:cache", "platform"]

    page.goto(f"{site.url}/topics?topic=ops")
    trail = page.get_by_label("Path")
    page.get_by_label("Move under").fill("platfrom")
    page.get_by_role("button", name="Move").click()
    expect(page.get_by_role("alert")).to_contain_text("Did you mean platform?")
    expect(page.get_by_label("Move under")).to_have_value("platfrom")
    page.get_by_label("It is a new topic").check()
    page.get_by_role("button", name="Move").click()
    expect(trail).to_contain_text("All topics › platfrom › ops")
    expect(page.get_by_text("1 global thought keeps the path ops")).to_be_visible()

    def undo():
        page.get_by_role("link", name="Undo…").click()
        page.get_by_role("button", name="Undo the change").click()
        expect(trail).to_contain_text("All topics › ops")

    undo()
    page.get_by_label("New name").fill("running")
    page.get_by_role("button", name="Rename").click()
    expect(trail).to_contain_text("All topics › running")
    undo()
