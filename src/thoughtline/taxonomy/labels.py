"""Brings the labels of categories and topics into one spelling."""

import difflib
import re
import unicodedata

from thoughtline.errors import InvalidInput, shown
from thoughtline.text.values import check_name

TAXONOMY_VERSION = 1
CATEGORIES = (
    "preferences",
    "rules-conventions",
    "system-architecture",
    "operations",
    "memory-system",
    "projects",
    "people-relationships",
)
MAX_TOPIC_LEVELS = 5
MAX_TOPIC_LENGTH = 200

_ALIASES = {category: category for category in CATEGORIES} | {
    word: category for category in CATEGORIES for word in category.split("-") if word != "system"
}


def category_id(label: object) -> str:
    """`memory`, `Memory System` and `ns:memory-system` all give `memory-system`."""
    name = check_name(label, "category").rpartition(":")[2].casefold()
    slug = "-".join(word for word in re.findall(r"[^\W_]+", name) if word != "and")
    if found := _ALIASES.get(slug) or _ALIASES.get(f"{slug}s"):
        return found
    nearest = dict.fromkeys(_ALIASES[near] for near in difflib.get_close_matches(slug, _ALIASES))
    advice = (
        f"Did you mean {' or '.join(nearest)}?"
        if nearest
        else f"Choose from {', '.join(CATEGORIES)}."
    )
    raise InvalidInput(f"There is no category {shown(label)}. {advice}")


def topic_path(label: object) -> str:
    """`Database: Query Plans` gives `database:query-plans`."""
    name = unicodedata.normalize("NFC", check_name(label, "topic", MAX_TOPIC_LENGTH)).lower()
    levels = ["-".join(level.split()) for level in name.split(":")]
    if not all(levels) or len(levels) > MAX_TOPIC_LEVELS:
        raise InvalidInput(
            f"topic cannot be {shown(label)}. Write up to {MAX_TOPIC_LEVELS} levels with colons"
            " between them, like database:postgresql."
        )
    return ":".join(levels)
