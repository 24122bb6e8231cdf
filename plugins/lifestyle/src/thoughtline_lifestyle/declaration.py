"""The plugin object, and the argument types that its tools share."""

from typing import Annotated, Any, get_args

from msgspec import Meta

from thoughtline.plugin import Plugin

plugin = Plugin("lifestyle", "Calendar, meals, household and contacts.")

Day = Annotated[str, Meta(description="A date, such as 2027-03-01, 5 March or friday.")]
Week = Annotated[str, Meta(description="Any date in the week, which starts on Monday.")]
Named = Annotated[str, Meta(description="A name or an id.")]
Days = Annotated[int, Meta(ge=0, le=3660)]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Changes = Annotated[
    dict[str, Any],
    Meta(
        description="Fields with new values; null empties one. An object keeps its other keys."
        ' For a list, give all of it, or {"add": [], "remove": []}.'
    ),
]


def one_of(literal: Any) -> Meta:
    """Show the choices in the schema without enforcing them, so `entry` can accept any case."""
    return Meta(extra_json_schema={"enum": [*get_args(literal)]})
