"""The seven fixed categories, and the normalisation of category and topic names."""

import difflib
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import regex

from thoughtline.errors import InvalidInput, shown
from thoughtline.records import MAX_TOPIC_LEVELS
from thoughtline.text.values import check_name


class Category(NamedTuple):
    label: str
    aliases: tuple[str, ...]
    scope_note: str


CATEGORIES = {
    "preferences": Category(
        "Preferences",
        (),
        "What a person likes, dislikes or wants, and how they like to be worked with.",
    ),
    "rules-conventions": Category(
        "Rules and conventions",
        ("rules", "conventions"),
        "What must or should be done: standards, style, testing practice, procedures, policies.",
    ),
    "system-architecture": Category(
        "System architecture",
        ("architecture",),
        "How a system is built: components, layout, data flow, interfaces, design decisions.",
    ),
    "operations": Category(
        "Operations",
        ("ops",),
        "Running things: commands, set-up, configuration, deployment, monitoring, incidents.",
    ),
    "memory-system": Category(
        "Memory system",
        ("memory",),
        "An agent's own memory: how things are stored in it, recalled, merged and forgotten.",
    ),
    "projects": Category(
        "Projects", (), "What a project is, and its goals, plans, status and tasks."
    ),
    "people-relationships": Category(
        "People and relationships",
        ("people", "relationships"),
        "Who people are: their roles, teams, families, lives and contacts.",
    ),
}


MAX_TOPIC_LENGTH = 200
MAX_LEVEL_LENGTH = 60
"""The limit for one path level that is derived from a label or a heading."""
MAX_PATH_LENGTH = 400
"""The limit for a whole path of derived levels."""

CATEGORY_URI = "urn:thoughtline:category:"
CATEGORY_NAMES = {
    name: category for category, each in CATEGORIES.items() for name in (category, *each.aliases)
}
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+(?:\.[\p{L}\p{N}]+)*[+#]*")


def find_category(label: str) -> str | None:
    """Return the category id for a label (`memory` gives `memory-system`), or None."""
    words = re.findall(r"[^\W_]+", label.rpartition(":")[2].casefold())
    name = "-".join(word for word in words if word != "and")
    return CATEGORY_NAMES.get(name) or CATEGORY_NAMES.get(f"{name}s")


def category_id(label: object, aliases: Mapping[str, str] | None = None) -> str:
    """The id of the category with this label. `aliases` maps the slugs of further names to ids."""
    name, names = check_name(label, "category"), {**(aliases or {}), **CATEGORY_NAMES}
    if found := find_category(name) or names.get(slug(name)):
        return found
    close = difflib.get_close_matches(slug(name.rpartition(":")[2]), names)
    nearest = dict.fromkeys(names[each] for each in close)
    advice = (
        f"Did you mean {' or '.join(nearest)}?"
        if nearest
        else f"Choose from {', '.join(CATEGORIES)}."
    )
    raise InvalidInput(f"There is no category {shown(label)}. {advice}")


def topic_path(label: object, limit: int = MAX_TOPIC_LENGTH) -> str:
    """Normalise a label to a path: `Database: Query Plans` gives `database:query-plans`."""
    name = unicodedata.normalize("NFC", check_name(label, "topic", limit)).lower()
    levels = ["-".join(level.split()) for level in name.split(":")]
    if not all(levels) or len(levels) > MAX_TOPIC_LEVELS:
        raise InvalidInput(
            f"topic cannot be {shown(label)}. Write up to {MAX_TOPIC_LEVELS} levels with colons"
            " between them, like database:postgresql."
        )
    return ":".join(levels)


def tidy(path: str) -> str:
    """Normalise the separators in `a > b`, `a / b` and `a_b`. `ci/cd` stays one level."""
    levels = re.split(r":|：|-?[>›→]-?|-/-", re.sub(r"[-_–—]+", "-", path))
    levels = [level.lstrip("#-").rstrip("-") for level in levels]
    return ":".join(levels) if all(levels) and len(levels) <= MAX_TOPIC_LEVELS else path


@lru_cache(maxsize=20_000)
def slug(label: str) -> str:
    """Turn any text into one path level, without punctuation. The result may be empty."""
    words = _WORD.findall(unicodedata.normalize("NFKC", label[:MAX_PATH_LENGTH]).lower())
    return "-".join(words)[:MAX_LEVEL_LENGTH].rstrip("-")


def below(parent: str, level: str) -> str:
    """Append `level` to `parent`. At the maximum depth, it replaces the parent's last level."""
    return ":".join([*parent.split(":")[: MAX_TOPIC_LEVELS - 1], level]) if parent else level
