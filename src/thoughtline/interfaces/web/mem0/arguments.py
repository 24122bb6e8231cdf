"""The arguments of each of mem0's calls. Any other argument is refused by name."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from thoughtline.errors import InvalidInput, shown

MAX_RESULTS = 1000

Json = dict[str, Any]
Count = Annotated[int, Meta(ge=1, le=MAX_RESULTS)]
Time = float | str
"""Seconds since 1970, or ISO 8601."""


def unsupported(what: str, advice: str = "") -> InvalidInput:
    return InvalidInput(f"Thoughtline does not support mem0's {what}. {advice}".strip())


class Arguments(Struct, kw_only=True):
    """What clients may add to any call. None of it changes the answer."""

    source: str | None = None
    output_format: Literal["v1.1"] = "v1.1"


class ById(Arguments):
    memory_id: str


class Delete(ById):
    delete_linked: bool = False
    """Has no effect, as deleting a memory never brings back one that it replaced."""


class Update(ById):
    text: str | None = None
    metadata: Json | None = None
    timestamp: Time | None = None
    expiration_date: date | UnsetType | None = UNSET


class Batch(Arguments):
    memories: Annotated[list[Json], Meta(max_length=MAX_RESULTS)]


class Entity(Arguments):
    type: str
    name: str


class Scoped(Arguments, kw_only=True):
    """The arguments that say whose memories are meant."""

    user_id: str | None = None
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    filters: Json | None = None
    metadata: Json | None = None


class Add(Scoped):
    messages: Annotated[list[Json], Meta(min_length=1)] | str
    infer: bool = True
    timestamp: Time | None = None
    expiration_date: date | None = None
    async_mode: bool = False
    """Has no effect: the memories are stored when the call returns."""


class Read(Scoped, kw_only=True):
    fields: list[str] | None = None
    show_expired: bool = False
    latest_only: bool = False
    """Has no effect, as a memory that was replaced is always left out."""


class Search(Read):
    query: str
    top_k: Count = 10
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.0
    rerank: bool = False
    keyword_search: bool = False
    """Has no effect: every search is also by keyword."""


class Page(Read):
    page: Annotated[int, Meta(ge=1)] = 1
    page_size: Count = 100
    start_date: str | None = None
    end_date: str | None = None


_Kind = TypeVar("_Kind", bound=Arguments)


def read_arguments(given: Mapping[str, Any], kind: type[_Kind]) -> _Kind:
    """Validate a call's arguments. An unknown one passes only if it asks for nothing."""
    known = kind.__struct_fields__
    for name, value in given.items():
        if name not in known and value not in (None, False, [], {}):
            taken = ", ".join(each for each in known if each not in Arguments.__struct_fields__)
            raise unsupported(f"option {shown(name)}", f"This call takes {taken or 'none'}.")
    # A null stands for the default, except that it clears an expiration date.
    stated = {n: value for n, value in given.items() if value is not None or n == "expiration_date"}
    try:
        return msgspec.convert(stated, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"An argument is invalid. {error}.") from None
