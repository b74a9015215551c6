"""Build one SELECT statement."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hermes_pipelines.query.cypher.compiler.values import SqlValue, check_sql_length, generate_name


class OrderKey(NamedTuple):
    value: SqlValue
    descending: bool = False


def format_order(keys: Sequence[OrderKey]) -> str:
    terms = (f"{value} {'DESC NULLS FIRST' if desc else 'ASC NULLS LAST'}" for value, desc in keys)
    return f" ORDER BY {', '.join(terms)}" if keys else ""


class SelectBuilder:
    """A SELECT that accepts joins until it is rendered, so that nodes are joined on demand."""

    def __init__(self) -> None:
        self.alias = generate_name("query")
        self.prefix = ""
        """A WITH clause."""
        self.conditions: list[str] = []
        self._joins: list[tuple[str, str | SelectBuilder, str]] = []
        self._column_names: dict[str, str] = {}

    @property
    def has_sources(self) -> bool:
        return bool(self._joins)

    def add_join(self, source: "str | SelectBuilder", join: str = "CROSS", on: str = "") -> None:
        self._joins.append((join, source, on and f" ON {on}"))

    def add_column(self, value: SqlValue) -> SqlValue:
        """Select `value`, and return its column as the enclosing query refers to it."""
        sql = str(value)
        key = generate_name(sql) if "random()" in sql else sql
        name = self._column_names.setdefault(key, f"{sql} AS c{len(self._column_names)}")
        return SqlValue(f"{self.alias}.{name.rpartition(' ')[2]}", value.type)

    def format_conditions(self) -> str:
        return " AND ".join(self.conditions) or "true"

    def format_sources(self) -> str:
        joins = self._joins
        if not joins or joins[0][0] != "CROSS":
            joins = [("CROSS", f"(SELECT 1) AS {generate_name('unit')}", ""), *joins]
        sql = " ".join(
            f"{join} JOIN {source if isinstance(source, str) else source.format_sources()}{on}"
            for join, source, on in joins
        ).removeprefix("CROSS JOIN ")
        return f"({sql})" if len(joins) > 1 else sql

    def format_columns(self, columns: Iterable[object]) -> str:
        selected = ", ".join(map(str, columns)) or "1"  # first, since it can add joins
        where = f" WHERE {self.format_conditions()}" if self.conditions else ""
        sql = f"{self.prefix}SELECT {selected} FROM {self.format_sources()}{where}"
        check_sql_length(sql)
        return sql

    def format_select(self, suffix: str = "") -> str:
        return self.format_columns(self._column_names.values()) + suffix
