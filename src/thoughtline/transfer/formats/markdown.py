"""Splits a Markdown note into self-contained thoughts, in bounded time and memory."""

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

from thoughtline.errors import InvalidInput
from thoughtline.records import Kind
from thoughtline.transfer.formats.boilerplate import is_contents, is_contents_title, without_drawing
from thoughtline.transfer.formats.decision_records import read_records
from thoughtline.transfer.formats.front_matter import split_front_matter, tag_topic
from thoughtline.transfer.formats.record_sections import Section
from thoughtline.transfer.reader import Item, Report

MAX_LINES = 500_000
MAX_BLOCKS = 200_000
MAX_NESTING = 40
MAX_LAZY = 50
"""After this many lines, a line without `>` ends a block quote. Avoids quadratic parsing."""
MAX_UNFOLDED = 50_000_000
"""The most characters in all of a note's thoughts, counting repeated headings and front matter."""
MAX_LEAD_IN = 200
"""A paragraph up to this length is prefixed to each bullet of the list that follows it."""
MAX_NESTED_ITEM = 600
"""A bullet with sub-bullets stays one thought up to this length, and is split beyond it."""

_LISTS = {"bullet_list", "ordered_list"}
_LISTINGS = {*_LISTS, "table", "paragraph"}
_ATTACHED = {"fence", "code_block", "table"}
_MARKER = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])(?:[ \t]{1,4}|$)")
_CHECKBOX = re.compile(r"\[[ xX/-]\]\s")
_OBSERVATION = re.compile(r"\[(?P<category>[^\W\d][\w -]{1,40})\] +(?![(\[])(?=\S)")
_RELATION = re.compile(
    r"(?P<relation>[a-z][a-z_-]{1,40}) \[\[(?P<target>[^\]|#\n]++)[^\]\n]*+\]\](?: \(.*\))?"
)
_TAG = re.compile(r"(?<!\S)#(?![0-9a-fA-F]{3,8}\b)([^\W\d][\w/-]*)")
_CODE_SPAN = re.compile(r"`[^`]*`")
_MARKUP_ONLY = re.compile(r"(?:\s++|<!--(?:(?!-->).)*+-->|</?[a-z]++>)*+", re.DOTALL)


def read_markdown(text: str, name: str, report: Report, path: str = "") -> list[Item]:
    """Split a note into items. `name` is its title, unless the note declares one.

    `path` is that of its file, whose name and folder help to recognise a decision record.
    """
    matter, body = split_front_matter(text)
    metadata = matter.fields.get("metadata", {})
    if "excalidraw-plugin" in metadata or name.lower().endswith(".excalidraw"):
        body = without_drawing(body, report)
    blocks = blocks_of(body)
    # Without a title, prefix the file's name: "Allergic to peanuts" needs it to say who is meant.
    has_title = any(node.tag == "h1" for block in blocks for node in block.walk())
    note = _Note(body, matter.fields)
    note.begin(0, 0, matter.title or ("" if has_title else name), is_content=bool(matter.title))
    if matter.description:
        note.add(0, matter.description)
    note.read(blocks, name, report)
    if matter.fields and not note.items:
        report.leave_out("notes with only front matter")
    items = read_records(note.sections, metadata, path, report)
    items = [item for item in items if not is_contents_title(item.text)]
    for warning in matter.warnings if items or not note.items else ():
        report.warn(":1", warning)
    for item in items:
        item.title = matter.title or name
    return items


def check_lines(text: str) -> str:
    if text.count("\n") > MAX_LINES:
        raise InvalidInput(f"It has over {MAX_LINES:,} lines, which is the limit. Split it.")
    return text


def blocks_of(text: str) -> list[Node]:
    """Parse the block structure only. A block's text is later sliced from the source unchanged."""
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table")
    parser.disable("reference")
    parser.block.ruler.before("paragraph", "lazy", _ends_quote, {"alt": ["blockquote"]})
    parser.block.parse(check_lines(text), parser, {}, tokens := _Tokens())
    if deep := next((t.map for t in tokens if t.level >= MAX_NESTING - 1 and t.map), None):
        raise InvalidInput(f"Line {deep[0] + 1} is nested too deeply. Flatten the list or quote.")
    return _with_whole_tables(Node(tokens).children)


def _with_whole_tables(blocks: Sequence[Node]) -> list[Node]:
    """`MAX_LAZY` ends a table too. Give it back its other rows, which need its headings."""
    whole: list[Node] = []
    for block in blocks:
        table = whole[-1].nester_tokens if whole and whole[-1].type == "table" else None
        lines = table.opening.map if table else None
        if lines and block.type == "paragraph" and block.map and block.map[0] == lines[1]:
            lines[1] = block.map[1]
        else:
            whole.append(block)
    return whole


class _Tokens(list[Token]):
    _blocks = 0

    def append(self, token: Token) -> None:
        self._blocks += token.nesting >= 0 and token.type != "inline"
        if self._blocks > MAX_BLOCKS:
            raise InvalidInput(
                f"It has over {MAX_BLOCKS:,} blocks, such as paragraphs, bullets and cells."
                " Split it."
            )
        super().append(token)


def _ends_quote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return silent and line - state.line >= MAX_LAZY


class _Note:
    def __init__(self, text: str, shared: dict[str, Any]) -> None:
        self.items: list[Item] = []
        self.sections = [Section(0, "")]
        self._lines = text.split("\n")
        self._shared, self._shared_size, self._size = shared, len(str(shared)), 0
        self._headings: dict[int, str] = {}
        self._empty_heading: tuple[int, int] | None = None
        """The level and line of the last heading, as long as its section is empty."""

    def read(self, blocks: Sequence[Node], name: str, report: Report) -> None:
        contents = {b for b in blocks if b.type in _LISTINGS and is_contents(self._text(b), name)}
        lead = ""
        index = 0
        while index < len(blocks):
            block = blocks[index]
            index += 1
            following = blocks[index] if index < len(blocks) else None
            following = None if following in contents else following
            if block in contents:
                report.leave_out("tables of contents")
                self._empty_heading = None
            elif block.type == "heading":
                self.begin(int(block.tag[1]), _line(block), block.children[0].content)
            elif block.type in _LISTS:
                self._list(block, [lead] if lead else [])
                lead = ""
            elif block.type != "hr" and not _MARKUP_ONLY.fullmatch(text := self._text(block)):
                if block.type == "paragraph" and following and _has_bullets(following):
                    lead = _lead_in(text)
                    if lead == text:
                        continue
                elif block.type == "paragraph" and following and _introduces(text, following):
                    text = f"{text}\n{self._text(following)}"
                    index += 1
                self.add(_line(block), text)
        self.begin(0, 0, "")

    def add(
        self, line: int, text: str, leads: Sequence[str] = (), step: str = "", **fields: Any
    ) -> Item:
        path = " > ".join(dict.fromkeys(self._headings.values()))
        frame = "\n".join(filter(None, [path, *leads]))
        content = f"{frame}\n{step}{text}".lstrip("\n")
        self._empty_heading, self._size = None, self._size + len(content) + self._shared_size
        if self._size > MAX_UNFOLDED:
            raise InvalidInput(
                f"With its headings and front matter on each, its thoughts have over"
                f" {MAX_UNFOLDED:,} characters. Split it."
            )
        topics = [*self._shared.get("topics", ()), *fields.pop("topics", ())]
        fields = self._shared | fields | {"content": content, "topics": topics}
        self.items.append(Item(f":{line + 1}", text, frame, fields, is_headed=True))
        self.sections[-1].items.append(self.items[-1])
        return self.items[-1]

    def begin(self, level: int, line: int, title: str, *, is_content: bool = True) -> None:
        """Start a section. If the previous one was empty, its heading becomes a thought."""
        if self._empty_heading and level <= self._empty_heading[0]:
            self.add(self._empty_heading[1], self._headings.pop(self._empty_heading[0]))
        self._headings = {depth: each for depth, each in self._headings.items() if depth < level}
        if level:
            self.sections.append(Section(level, title, len({*self._headings.values()} - {title})))
        if len(title := " ".join(title.split())) > MAX_LEAD_IN and is_content:
            self.add(line, title)
        elif title and is_content:
            self._empty_heading = level, line
        if title:
            self._headings[level] = _shortened(title)

    def _list(self, block: Node, leads: list[str]) -> None:
        for bullet in block.children:
            text = _strip_marker(self._text(bullet))
            first, *rest = bullet.children or [bullet]
            nested = rest and first.type == "paragraph" and all(n.type in _LISTS for n in rest)
            if nested and len(text) > MAX_NESTED_ITEM:
                own = _strip_marker(self._text(first))
                if len(own) > MAX_LEAD_IN or not any(map(_has_bullets, rest)):
                    self._bullet(_line(bullet), own, leads)
                inner_leads = [*leads, _shortened(" ".join(own.split()))]
                for inner in rest:
                    self._list(inner, inner_leads)
            elif text:
                step = f"{bullet.info}. " if block.type == "ordered_list" else ""
                self._bullet(_line(bullet), text, leads, step)

    def _bullet(self, line: int, text: str, leads: list[str], step: str = "") -> None:
        fields: dict[str, Any] = {}
        if _CHECKBOX.match(text):
            fields["kind"] = "task"
        elif observation := _OBSERVATION.match(text):
            category = observation["category"].lower()
            fields["metadata"] = self._shared.get("metadata", {}) | {"observation": category}
            if category in get_args(Kind):
                fields["kind"] = category
                text = text[observation.end() :]
        fields["topics"] = []
        for tag in _TAG.findall(_CODE_SPAN.sub("", text.partition("\n")[0])):
            with suppress(InvalidInput):  # An invalid tag just stays in the text.
                fields["topics"].append(tag_topic(tag))
        item = self.add(line, text, leads, step, **fields)
        self.sections[-1].bullets.add(item.place)
        if relation := _RELATION.fullmatch(text):
            item.relations.append((relation["relation"], relation["target"].strip()))

    def _text(self, block: Node) -> str:
        start, stop = block.map or (0, 0)
        text = "\n".join(line.rstrip() for line in self._lines[start:stop])
        return textwrap.dedent(text).strip("\n")


def _line(block: Node) -> int:
    return block.map[0] if block.map else 0


def _has_bullets(block: Node) -> bool:
    """True for a list with any text in it. Templates often have lists of empty bullets."""
    return block.type in _LISTS and any(
        node.content.strip() for node in block.walk() if not node.children
    )


def _shortened(line: str) -> str:
    if len(line) <= MAX_LEAD_IN:
        return line
    return f"{line[:MAX_LEAD_IN].rpartition(' ')[0] or line[: MAX_LEAD_IN - 1]}…"


def _introduces(paragraph: str, following: Node) -> bool:
    return following.type in _ATTACHED or (
        following.type == "blockquote" and paragraph.endswith(":")
    )


def _lead_in(paragraph: str) -> str:
    """The part of a paragraph to prefix to the bullets after it, such as "Never do this:"."""
    if len(paragraph) <= MAX_LEAD_IN:
        return paragraph
    if not paragraph.rstrip("*_ ").endswith((":", "：")):
        return ""
    return re.split(r"(?<=[.!?])\s+", paragraph)[-1][-MAX_LEAD_IN:]


def _strip_marker(text: str) -> str:
    marker = _MARKER.match(text)
    first, _, rest = text[marker.end() if marker else 0 :].partition("\n")
    return f"{first}\n{textwrap.dedent(rest)}".strip()
