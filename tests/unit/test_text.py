from datetime import date

import pytest
from dateutil.relativedelta import relativedelta
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import found

from thoughtline.text.passages import passages
from thoughtline.text.periods import periods
from thoughtline.text.terms import terms
from thoughtline.text.times import parse_day

pytestmark = pytest.mark.on("sqlite")

TEXT = st.text(
    st.characters(exclude_characters="\0", codec="utf-8") | st.sampled_from(" \"'*-_.:\n")
)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("in May 2023", "2023-05-01", "2023-05-31"),
        ("on the 8th of May, 2023", "2023-05-08", "2023-05-08"),
        ("Feb 29, 2024", "2024-02-29", "2024-02-29"),
        ("since 2023-11-05", "2023-11-05", "2023-11-05"),
        ("in December", "2023-12-01", "2023-12-31"),
        ("yesterday", "2024-06-11", "2024-06-11"),
        ("last week", "2024-06-03", "2024-06-09"),
        ("last Friday", "2024-06-07", "2024-06-07"),
        ("next month", "2024-07-01", "2024-07-31"),
        ("three days ago", "2024-06-09", "2024-06-09"),
        ("in the past 2 weeks", "2024-05-29", "2024-06-12"),
        ("last summer", "2023-06-01", "2023-08-31"),
    ],
)
def test_periods(text, first, last):
    assert periods(text, date(2024, 6, 12)) == [
        (date.fromisoformat(first), date.fromisoformat(last))
    ]


@pytest.mark.parametrize("text", ["May I ask?", "port 2048", "3 may be enough", "31 February 2023"])
def test_what_names_no_period(text):
    assert periods(text, date(2024, 6, 12)) == []


@given(TEXT, st.integers(1, 300))
def test_passages_cover_the_text_without_overlap(text, copies):
    text *= copies
    assert "".join(text[start:stop] for start, stop in passages(text)) == text


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXT.filter(terms))
def test_any_text_finds_itself_and_is_no_syntax(plain, text):
    view = plain.using(project=ascii(text)[:400])
    assert found(view, text, include_hidden=True) in ([], [view.capture(text).content])
    assert found(view, text, include_hidden=True) == [text]


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("in a month", {"months": 1}),
        ("3 months ago", {"months": -3}),
        ("a year ago", {"years": -1}),
        ("next month", {"months": 1, "day": 1}),
    ],
)
def test_a_count_of_months_keeps_the_day(text, offset):
    assert parse_day(text) == parse_day("today") + relativedelta(**offset)
