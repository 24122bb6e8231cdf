"""Compares texts sentence by sentence, whatever their formatting."""

import hashlib
import re
from collections.abc import Iterable


def sentences(text: str) -> set[str]:
    """The text's sentences and lines, without case, list markers, emphasis and final stops."""
    plain = re.sub(r"(?m)^\s*(?:[-*+>]|#+|\d+[.)])\s+|[*`]", "", text).casefold()
    return {" ".join(each.split()) for each in re.split(r"[.!](?:\s|\Z)|\n", plain)} - {""}


def digests(texts: Iterable[str]) -> set[str]:
    """A short hash of each text, by which a server can recognise one that it was not sent."""
    return {hashlib.sha256(each.encode(errors="replace")).hexdigest()[:12] for each in texts}
