"""Statements that are written in SQLAlchemy Core, compiled once, and run directly on the driver.

SQLAlchemy adds 0.1 to 0.5 ms to each execution, which would be half the time of a recall or a
capture.
"""

import json
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Dialect, Integer, Table, Text, bindparam, insert
from sqlalchemy import column as named_column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

_Convert = Callable[[Any], Any]


class _List(UserDefinedType[Sequence[Any]]):
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> _Convert:
        return json.dumps if dialect.name == "sqlite" else _array


def _array(values: Iterable[Any]) -> Any:
    """Format integer arrays ourselves: psycopg is slow for lists of hundreds of keys."""
    listed = [*values]
    return f"{{{','.join(map(str, listed))}}}" if listed and isinstance(listed[0], int) else listed


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among, "sqlite")
def _among_on_sqlite(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in among.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _among_on_postgresql(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in among.clauses)
    kind = "bigint" if isinstance(next(iter(among.clauses)).type, Integer) else "text"
    return f"{column} = ANY({values}::{kind}[])"


def among(
    column: ColumnElement[Any], name: str = "keys", values: Sequence[Any] = ()
) -> ColumnElement[bool]:
    """`column IN :name`, whose SQL does not depend on the length of the list."""
    return _Among(column, bindparam(name, values, _List()))


class _Texts(FunctionElement[str]):
    inherit_cache = True


@compiles(_Texts)
def _texts(texts: _Texts, compiler: SQLCompiler, **options: Any) -> str:
    values = compiler.process(texts.clauses, **options)
    if compiler.dialect.name == "sqlite":
        return f"json_each({values})"
    return f"(SELECT unnest({values}::text[]) AS value)"


def each_of(name: str) -> ColumnElement[str]:
    """A column with one row for each text in the list `:name`."""
    return _Texts(bindparam(name, (), _List())).table_valued(named_column("value", Text)).c.value


class ByDialect(FunctionElement[bool]):
    """A condition in two forms: the first is compiled for SQLite, the second for PostgreSQL."""

    inherit_cache = True


@compiles(ByDialect)
def _by_dialect(either: ByDialect, compiler: SQLCompiler, **options: Any) -> str:
    sqlite, postgresql = either.clauses
    return compiler.process(sqlite if compiler.dialect.name == "sqlite" else postgresql, **options)


def pinned(column: ColumnElement[Any], value: object) -> ColumnElement[bool]:
    """`column = value`, for a query that is ordered by this column and then by the key.

    On PostgreSQL it is a BETWEEN: with `=`, the planner may scan the whole primary key in order.
    """
    return ByDialect(column == value, column.between(value, value))


class Joined(FunctionElement[str]):
    """An aggregate that joins texts with commas. SQLAlchemy's own cannot be prepared."""

    inherit_cache = True


@compiles(Joined)
def _joined(joined: Joined, compiler: SQLCompiler, **options: Any) -> str:
    name = "group_concat" if compiler.dialect.name == "sqlite" else "string_agg"
    return f"{name}({compiler.process(joined.clauses, **options)}, ',')"


class Prepared:
    """A statement that is compiled once for each dialect.

    `columns` are those that an INSERT sets, and `or_skip` adds ON CONFLICT DO NOTHING. `replan`
    makes PostgreSQL plan each execution, for statements whose best plan depends on the parameters.
    """

    def __init__(
        self,
        statement: Any,
        columns: Sequence[str] | None = None,
        *,
        or_skip: bool = False,
        replan: bool = False,
    ) -> None:
        self._statement, self._columns = statement, columns
        self._replan = replan
        self._suffix = " ON CONFLICT DO NOTHING" if or_skip else ""
        self._compiled: dict[str, _Compiled] = {}

    def rows(self, connection: Connection, /, **values: Any) -> list[Any]:
        """Execute the statement, and return its rows as named tuples."""
        compiled = self._for(connection.dialect)
        cursor = connection.connection.cursor()
        cursor.execute(compiled.sql, compiled.bind(values), **compiled.options)
        return compiled.read(cursor)

    def run(self, connection: Connection, each: Iterable[Mapping[str, Any]]) -> int:
        """Execute the statement for each set of values, and return how many rows it changed."""
        compiled, cursor = self._for(connection.dialect), connection.connection.cursor()
        cursor.executemany(compiled.sql, [*map(compiled.bind, each)])
        return cursor.rowcount

    def _for(self, dialect: Dialect) -> "_Compiled":
        if dialect.name not in self._compiled:
            compiled = _Compiled(self._statement, self._columns, dialect)
            compiled.sql += self._suffix
            if dialect.name == "postgresql":
                compiled.options = {"binary": True, "prepare": False if self._replan else None}
            self._compiled[dialect.name] = compiled
        return self._compiled[dialect.name]


@cache
def inserting(table: Table, *, keyed: bool = False, returning: bool = False) -> Prepared:
    """An INSERT of all columns. With `keyed`, rows supply their key; `returning` returns it."""
    statement = insert(table).returning(table.c.key) if returning else insert(table).inline()
    return Prepared(statement, [name for name in table.c.keys() if keyed or name != "key"])  # noqa: SIM118


class _Compiled:
    def __init__(self, statement: Any, columns: Sequence[str] | None, dialect: Dialect) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=columns)
        self.sql = str(compiled)
        self.options: dict[str, Any] = {}
        self._positional = compiled.positional
        defaults = {
            name: None if bind.required else bind.value
            for bind, name in compiled.bind_names.items()
        }
        self._parameters: list[tuple[str, Any, _Convert | None]] = [
            (
                name,
                defaults[name],
                compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect),
            )
            for name in compiled.positiontup or defaults
        ]
        self._types = [c.type.dialect_impl(dialect) for c in statement.exported_columns]
        self._dialect = dialect
        self._reader: tuple[Any, list[tuple[int, _Convert]]] | None = None

    def bind(self, given: Mapping[str, Any]) -> Any:
        """A parameter that is not given is NULL."""
        values = [
            convert(given.get(name, default)) if convert else given.get(name, default)
            for name, default, convert in self._parameters
        ]
        if self._positional:
            return values
        return {name: value for (name, _, _), value in zip(self._parameters, values, strict=True)}

    def read(self, cursor: Any) -> list[Any]:
        rows = cursor.fetchall()
        if self._reader is None:
            names, codes = zip(*(column[:2] for column in cursor.description), strict=True)
            converters = (
                t.result_processor(self._dialect, c)
                for t, c in zip(self._types, codes, strict=True)
            )
            record = namedtuple("Row", names, rename=True)  # type: ignore[misc]
            self._reader = record._make, [(n, each) for n, each in enumerate(converters) if each]
        make, conversions = self._reader
        if not conversions or not rows:
            return [*map(make, rows)]
        columns: list[Iterable[Any]] = [*zip(*rows, strict=True)]
        for place, convert in conversions:
            columns[place] = map(convert, columns[place])
        return [*map(make, zip(*columns, strict=True))]
