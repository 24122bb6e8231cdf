"""The family, its activities and its dates."""

from collections.abc import Mapping
from typing import Any

from thoughtline.plugin import Record, Rows
from thoughtline_lifestyle.calendar import ics  # noqa: F401 (registers tools)
from thoughtline_lifestyle.calendar.activities import Activity, remove_member, update_activity
from thoughtline_lifestyle.calendar.dates import ImportantDate
from thoughtline_lifestyle.calendar.family import Member
from thoughtline_lifestyle.entry import add_edit_tools, update_record


def _update(rows: Rows, record: Record, changes: Mapping[str, Any]) -> Record:
    if isinstance(record, Activity):
        return update_activity(rows, record, changes)
    return update_record(rows, record, changes)


def _remove(rows: Rows, record: Record) -> list[str]:
    return remove_member(rows, record) if isinstance(record, Member) else rows.remove(record)


add_edit_tools(
    "calendar",
    (Member, Activity, ImportantDate),
    "a family member, an activity or an important date",
    _update,
    _remove,
)
