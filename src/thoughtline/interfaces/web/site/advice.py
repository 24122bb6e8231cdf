"""Rewrites the library's advice for a reader who has a browser, and perhaps no shell.

The library's messages put the way out in a sentence of its own, with the command in backticks.
"""

import re

_BY_JOBS = "The background jobs catch up on this. An admin can start them on the Jobs page."
_ON_THE_SITE = {
    "`browse` lists": "The Thoughts page lists them.",
    "`history` lists": "The Journal lists them.",
    "`history` tells": "The Journal tells.",
    "`review` lists": "The Reviews page lists them.",
    "`topics` lists": "The Topics page lists them.",
    "`revise`": "Undo that first.",
    "`thoughtline tokens create`": "Ask whoever runs this server for a new one.",
    "`thoughtline topics concepts": "Promote or merge them on the Topics page, under Candidates.",
    "`thoughtline backfill`.": _BY_JOBS,
    "Run `thoughtline maintain`.": _BY_JOBS,
}
_COMMAND = re.compile(r"`thoughtline [^`]+`")
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`])")


def for_the_site(message: str) -> str:
    """Name the page that does what a command would. If there is none, say whom it is for."""
    return " ".join(map(_rewritten, _SENTENCE_END.split(message)))


def _rewritten(sentence: str) -> str:
    for command, instead in _ON_THE_SITE.items():
        if command in sentence:
            return instead
    if _COMMAND.search(sentence):
        return f"For whoever runs this server: {sentence[0].lower()}{sentence[1:]}"
    return sentence
