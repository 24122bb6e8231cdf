"""Paging by cursor, while others write."""

import pytest

from thoughtline import InvalidInput


def notes(memory, count):
    """Three share each day, so that a page can end between equal times."""
    items = ({"content": f"Note {n}", "at": f"2025-03-{1 + n // 3:02}"} for n in range(count))
    return memory.capture_many(items)


def pages(read, **options):
    page = read(**options)
    yield page
    while page.next_cursor:
        yield (page := read(**options, cursor=page.next_cursor))


def test_no_thought_is_repeated_or_missed_under_writes(plain):
    stored, listed = notes(plain, 24), []
    for number, page in enumerate(pages(plain.browse, limit=5)):
        listed += [thought.id for thought in page]
        plain.capture(f"Newer {number}")
        if number == 0:
            plain.erase(page[-1].id)
            plain.revise(page[0].id, at="2020-01-01")  # It would come again.
            plain.revise(stored[4].id, at="2025-12-01")  # It would never come.
        elif number == 1:
            plain.archive(page[0].id)
            plain.capture(page[1].content, at="2019-01-01")  # An earlier sighting moves it too.
            plain.revise(stored[4].id, at="2018-01-01")
    assert listed == [thought.id for thought in reversed(stored)]


def test_a_cursor_keeps_to_the_filter_and_ends_on_a_full_page(plain):
    notes(plain, 12)
    found = [*pages(plain.browse, limit=3, since="2025-03-02")]
    assert [len(page) for page in found] == [3, 3, 3]
    assert [each for page in found for each in page] == plain.browse(since="2025-03-02")
    assert plain.browse(limit=3, offset=3, since="2025-03-02") == found[1]
    assert plain.browse(limit=None).next_cursor is None


@pytest.mark.parametrize("of_one_thought", [False, True])
def test_no_change_is_repeated_or_missed_under_writes(plain, of_one_thought):
    thought = plain.capture("Version 0")
    for number in range(1, 7):
        plain.revise(thought.id, content=f"Version {number}")
    expected, listed = [change.id for change in plain.history()], []
    for page in pages(plain.history, id=thought.id if of_one_thought else None, limit=3):
        listed += [change.id for change in page]
        plain.revise(thought.id, content=f"After {len(listed)}")
    assert listed == expected


@pytest.mark.on("sqlite")
def test_a_wrong_cursor_is_refused(plain):
    for number in range(3):
        plain.capture(f"Note {number}")
    good = plain.browse(limit=1).next_cursor
    for cursor in ("", "é", 7, good[:-2], f"{good}!", plain.history(limit=1).next_cursor):
        with pytest.raises(InvalidInput, match="no cursor for a list of thoughts"):
            plain.browse(cursor=cursor)
    with pytest.raises(InvalidInput, match="not both"):
        plain.browse(cursor=good, offset=1)
