"""The members of the family."""

from msgspec import Struct

from thoughtline import Conflict, Memory
from thoughtline_lifestyle.calendar.anniversaries import Anniversary, birthday
from thoughtline_lifestyle.declaration import plugin
from thoughtline_lifestyle.entry import READERS, REFERENCES, parse_record
from thoughtline_lifestyle.search import NamedRecord, among


@plugin.table("family_members")
class Member(NamedRecord, frozen=True):
    noun, listed_by = "family member", "list_family_members"

    relationship: str | None = None
    birthday: str | None = None
    notes: str | None = None

    @property
    def detail(self) -> str | None:
        return self.relationship


REFERENCES["member"] = Member
READERS[Member, "birthday"] = birthday


class Members(Struct):
    members: list[Member]


@plugin.operation("adds", "POST /members", toolset="calendar")
def add_family_member(
    memory: Memory,
    name: str,
    relationship: str | None = None,
    birthday: Anniversary | None = None,
    notes: str | None = None,
) -> Member:
    """Record a member of the family. Their birthday then shows among the upcoming dates."""
    given = {"name": name, "relationship": relationship, "birthday": birthday, "notes": notes}
    with plugin.change(memory, "add_family_member") as rows:
        member = parse_record(rows, Member, given)
        if same := next((m for m in rows.all(Member) if among(name, [m.name])), None):
            raise Conflict(f"{same.name} is there already, as {same.id}. Update that record.")
        return rows.add(member)


@plugin.operation("reads", "GET /members", toolset="calendar")
def list_family_members(memory: Memory, relationship: str | None = None) -> Members:
    """The family."""
    with plugin.read(memory) as rows:
        return Members(
            [each for each in rows.all(Member) if among(relationship, [each.relationship or ""])]
        )
