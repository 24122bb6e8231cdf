"""Reduces a short piece of Markdown to its words."""

import re

LINK = re.compile(r"!?\[(?P<label>[^\[\]]*)\]\((?P<target>[^()\s]*)[^()]*\)")

_DELETED = re.compile(r"<!--.*?-->|~~+[^~]*~~+|<(s|del|strike)>.*?</\1>", re.DOTALL)
_EMPHASIS = re.compile(
    r"\*\*|(?<![\w*])[*_]{1,2}(?=[\w\[])|(?<=[\w.:)\]])[*_]{1,2}(?![\w*])"
    r"|</?(?:b|i|em|strong|span|br|sub|sup|small)\b[^<>]*>"
)
_CODE = re.compile(r"(`[^`\n]*`)")


def without_emphasis(text: str) -> str:
    """Remove bold and italic marks, comments, and text that is struck out. Code stays as it is."""
    parts = _CODE.split(_DELETED.sub("", text))
    return "".join(part if n % 2 else _EMPHASIS.sub("", part) for n, part in enumerate(parts))


def plain_line(text: str) -> str:
    """The text on one line, without emphasis, and with each link reduced to its label."""
    return " ".join(LINK.sub(r"\g<label>", without_emphasis(text)).split())
