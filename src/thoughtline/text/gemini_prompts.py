"""Separates a user's words from what Gemini CLI adds to a prompt."""

import re

_ADDED = re.compile(
    r"<(hook_context|session_context)>.*?(?:</\1>|\Z)|--- Content from referenced files ---.*",
    re.DOTALL,
)


def typed_part(prompt: str) -> str:
    """The prompt without the output of hooks, the session's context and files named with `@`."""
    return _ADDED.sub("", prompt).strip()
