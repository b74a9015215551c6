"""Compare random patterns, filters and aggregations with the equivalent SQL."""

import random
from collections import Counter

import duckdb
import pytest

from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores.graph import schema
from hermes_pipelines_tests.query.graph.helpers import publish_graph, query_rows

# Each table's row count and columns. `pick(i, salt, n)` is a deterministic hash in 0..n-1.
TABLES = {
    "Fund": (1500, "'F' || i AS id, 'name' || pick(i, 1, 5) AS name"),
    "Filing": (
        3000,
        "'X' || i AS id, i % 2 = 0 AS is_latest, nullif(pick(i, 2, 90), 0)::DOUBLE AS net_assets",
    ),
    "Security": (2500, "'S' || i AS id, nullif(pick(i, 3, 6), 0)::DOUBLE AS coupon"),
    "Issuer": (2200, "'I' || i AS id, 'name' || pick(i, 4, 5) AS name"),
    "FILED": (2900, "'F' || i // 2 AS source, 'X' || i AS target"),
    "HOLDS": (
        7000,
        "'X' || pick(i, 5, 2800) AS source, 'S' || pick(i, 6, 2400) AS target, "
        "nullif(pick(i, 7, 20), 0)::DOUBLE AS value_usd, pick(i, 8, 4) = 0 AS is_derivative",
    ),
    "ISSUED_BY": (2300, "'S' || i AS source, 'I' || pick(i, 9, 2000) AS target"),
}
PREDICATES = {
    "Fund": ["@.name = 'name1'", "@.id = 'F7'", "@.name IN ['name2', 'name3']"],
    "Filing": ["@.is_latest", "@.net_assets > 40", "@.net_assets IS NULL"],
    "Security": ["@.coupon < 4", "NOT @.coupon = 2", "coalesce(@.coupon, 0) < 3"],
    "Issuer": ["@.name <> 'name0'"],
    "HOLDS": ["NOT @.is_derivative", "@.value_usd >= 9", "@.value_usd IN [1, 2, 3, 4]"],
}
AMOUNT_PROPERTIES = {"Filing": "net_assets", "Security": "coupon", "HOLDS": "value_usd"}
EDGES = [schema.FILED, schema.HOLDS, schema.HOLDS, schema.ISSUED_BY]


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("CREATE MACRO pick(i, salt, n) AS (hash(i || '/' || salt) % n)::BIGINT")
        for name, (row_count, columns) in TABLES.items():
            connection.execute(
                f"CREATE TABLE {name} AS SELECT i, {columns} FROM range({row_count}) AS t(i)"
            )
        settings = load_settings({"HERMES_DATA_DIR": str(directory / "data")})
        publish_graph(connection, settings, directory, "random")
        reader = GraphReader(settings)
        yield reader, connection
        reader.close()


class RandomQuery:
    """A query generated in both Cypher and SQL. Its predicates are valid in both."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        label = self.random.choice(["Fund", "Filing", "Security", "Issuer"])
        self.label_by_variable = {"n0": label}
        pattern, tables, predicates, joins = self._generate_path(
            "n0", label, filtered_variables=["n0"]
        )
        self.cypher = f"MATCH {pattern} WHERE {' AND '.join(predicates)}"
        self.source, self.where = f"{label} AS n0 CROSS JOIN {tables}", predicates + joins
        if self.random.random() < 0.7:
            self._add_second_clause()
        self._add_return_clause()

    def _generate_path(self, node, label, filtered_variables=()):
        pattern, tables, joins, new_variables = f"({node}:{label})", [], [], []
        for _ in range(self.random.randint(1, 2 if len(self.label_by_variable) > 1 else 4)):
            edge = self.random.choice(
                [
                    candidate
                    for candidate in EDGES
                    if label in (candidate.source.name, candidate.target.name)
                ]
            )
            is_outgoing = edge.source.name == label
            near, far = ("source", "target") if is_outgoing else ("target", "source")
            label, edge_variable, node_variable = (
                getattr(edge, far).name,
                f"r{len(self.label_by_variable)}",
                f"n{len(self.label_by_variable)}",
            )
            left, right = ("-", "->") if is_outgoing else ("<-", "-")
            pattern += f"{left}[{edge_variable}:{edge.name}]{right}({node_variable}:{label})"
            tables += [f"{edge.name} AS {edge_variable}", f"{label} AS {node_variable}"]
            joins += [
                f"{edge_variable}.{near} = {node}.id",
                f"{edge_variable}.{far} = {node_variable}.id",
            ]
            joins += [
                f"{edge_variable}.i <> {other}.i"
                for other in new_variables
                if self.label_by_variable[other] == edge.name
            ]
            self.label_by_variable |= {edge_variable: edge.name, node_variable: label}
            node, new_variables = node_variable, [*new_variables, edge_variable, node_variable]
        predicates = [
            self.random.choice(PREDICATES[self.label_by_variable[name]]).replace("@", name)
            for name in (*filtered_variables, *new_variables)
            if self.label_by_variable[name] in PREDICATES and self.random.random() < 0.4
        ]
        if len(amounts := self._list_amount_properties()) > 1 and self.random.random() < 0.3:
            predicates.append(
                self.random.choice([" > ", " = "]).join(self.random.sample(amounts, 2))
            )
        if len(predicates) > 1 and self.random.random() < 0.2:
            predicates.append(f"({predicates.pop()} OR {predicates.pop()})")
        return pattern, " CROSS JOIN ".join(tables), predicates or ["true"], joins

    def _list_amount_properties(self):
        return [
            f"{name}.{AMOUNT_PROPERTIES[label]}"
            for name, label in self.label_by_variable.items()
            if label in AMOUNT_PROPERTIES
        ]

    def _add_second_clause(self):
        outer_labels = dict(self.label_by_variable)
        start = self.random.choice([name for name in outer_labels if name[0] == "n"])
        pattern, tables, predicates, joins = self._generate_path(start, outer_labels[start])
        clause, join_condition = (
            f"MATCH {pattern} WHERE {' AND '.join(predicates)}",
            " AND ".join(predicates + joins),
        )
        self.cypher += self.random.choice([" ", " WITH * "])
        match self.random.choice(["", "OPTIONAL", "EXISTS", "NOT EXISTS"]):
            case "":
                self.cypher += clause
                self.source += f" CROSS JOIN {tables}"
                self.where.append(join_condition)
            case "OPTIONAL":
                self.cypher += f"OPTIONAL {clause}"
                inner = " AND ".join(joins[1:])
                first, *others = tables.split(" CROSS JOIN ")
                joined = " CROSS JOIN ".join([first, *others[:-1]])
                self.source += (
                    f" LEFT JOIN ({joined} JOIN {others[-1]} ON {inner}) ON {join_condition}"
                )
            case exists:
                self.cypher += f"WITH * WHERE {exists} {{ {clause} }}"
                self.where.append(f"{exists} (FROM {tables} WHERE {join_condition})")
                self.label_by_variable = outer_labels

    def _add_return_clause(self):
        nodes = [name for name in self.label_by_variable if name[0] == "n"]
        key, other = (f"{self.random.choice(nodes)}.id" for _ in range(2))
        amount = self.random.choice(self._list_amount_properties())
        columns = self.random.choice(
            [
                "count(*)",
                f"{key}, count(*)",
                f"count(DISTINCT {key}), coalesce(sum({amount}), 0)",
                f"{key}, coalesce(sum({amount}), 0), count(DISTINCT {other})",
                f"{amount}, count({other}), max({key})",
                f"DISTINCT {key}, {amount}",
                f"{key}, {amount} * 2",
            ]
        )
        self.cypher += f" RETURN {columns}"
        group = "" if columns.startswith("DISTINCT") or "count" not in columns else " GROUP BY ALL"
        self.sql = f"SELECT {columns} FROM {self.source} WHERE {' AND '.join(self.where)}{group}"


@pytest.mark.parametrize(
    "seeds", [range(80), pytest.param(range(80, 800), marks=pytest.mark.extended)], ids=str
)
def test_reader_matches_sql_on_random_patterns(engines, seeds):
    reader, connection = engines
    mismatched_queries = []
    for query in map(RandomQuery, seeds):
        actual_rows = Counter(tuple(row.values()) for row in query_rows(reader, query.cypher))
        if actual_rows != Counter(connection.execute(query.sql).fetchall()):
            mismatched_queries.append(query.cypher)
    assert not mismatched_queries, "\n".join(sorted(mismatched_queries, key=len))
