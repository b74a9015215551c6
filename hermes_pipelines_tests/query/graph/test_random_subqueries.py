"""Compare subqueries on unlabelled and multi-label nodes with a traversal in Python."""

import random
from collections import Counter, defaultdict

import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines_tests.query.graph import portfolio
from hermes_pipelines_tests.query.graph.helpers import query_rows

NODES = [(label, node) for label, nodes in portfolio.NODES.items() for node in nodes]
LABEL_BY_NODE = {id(node): label for label, node in NODES}
EDGES = [(name, *edge[:2]) for name, edges in portfolio.EDGES.items() for edge in edges]
NEIGHBOURS = defaultdict(list)
for _index, (_name, _source, _target) in enumerate(EDGES):
    NEIGHBOURS[id(_source)].append((_index, _name, "->", _target))
    NEIGHBOURS[id(_target)].append((_index, _name, "<-", _source))

KEY = "coalesce(n.id, n.code, n.name)"
TEMPLATES = {
    "WHERE PATTERN RETURN KEY, 1": lambda count: [1] * (count > 0),
    "WHERE NOT EXISTS { PATTERN } RETURN KEY, 0": lambda count: [0] * (count == 0),
    "RETURN KEY, COUNT { PATTERN }": lambda count: [count],
    "RETURN KEY, size([PATTERN | 1])": lambda count: [count],
    "OPTIONAL MATCH NAMED WITH n, count(m) AS c RETURN KEY, c": lambda count: [count],
    "CALL (n) { MATCH PATTERN RETURN count(*) AS c } RETURN KEY, c": lambda count: [count],
    "OPTIONAL CALL (n) { MATCH PATTERN RETURN 1 AS c LIMIT 2 } RETURN KEY, c": lambda count: (
        [1] * min(count, 2) or [None]
    ),
    "WITH collect(n) AS ns UNWIND ns AS n MATCH PATTERN RETURN KEY, 1": lambda count: [1] * count,
}


def get_key(node):
    return next(getattr(node, name) for name in ("id", "code", "name") if hasattr(node, name))


def iter_trails(node, types, arrow, max_length, used=()):
    """Yield the end node and the edge indexes of each trail from `node`."""
    yield node, used
    for index, name, direction, other in NEIGHBOURS[id(node)] if len(used) < max_length else ():
        if index not in used and name in (types or [name]) and arrow in ("-", direction):
            yield from iter_trails(other, types, arrow, max_length, (*used, index))


def format_names(names):
    return ":" + "|".join(names) if names else ""


def generate_case(seed):
    generator = random.Random(seed)
    outer, inner, far, types = (
        generator.sample(list(names), generator.choice([0, 0, size]))
        for names, size in [*[(portfolio.NODES, 4)] * 3, (portfolio.EDGES, 3)]
    )
    arrow = generator.choice(["->", "<-", "-"])
    low, high = generator.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 2)])
    edge = f"[{format_names(types)}{'' if low == high else f'*{low}..{high}'}]"
    edge = {"->": f"-{edge}->", "<-": f"<-{edge}-", "-": f"-{edge}-"}[arrow]
    template = list(TEMPLATES)[seed % len(TEMPLATES)]
    pattern, named = (f"(n{format_names(inner)}){edge}({m}{format_names(far)})" for m in ("", "m"))
    clauses = template.replace("PATTERN", pattern).replace("NAMED", named).replace("KEY", KEY)
    expected = Counter()
    for label, node in NODES:
        count = sum(
            len(trail) >= low and (not far or LABEL_BY_NODE[id(end)] in far)
            for end, trail in iter_trails(node, types, arrow, high)
            if not inner or label in inner
        )
        if not outer or label in outer:
            expected.update((get_key(node), value) for value in TEMPLATES[template](count))
    return f"MATCH (n{format_names(outer)}) {clauses}", expected


@pytest.mark.parametrize(
    "seeds", [range(16), pytest.param(range(16, 160), marks=pytest.mark.extended)], ids=str
)
def test_subquery_matches_python_traversal(embedded_reader, seeds):
    rejected_count = 0
    for cypher, expected in map(generate_case, seeds):
        try:
            rows = query_rows(embedded_reader, cypher)
        except InvalidDataError as error:  # the schema check: the labels contradict each other
            assert str(error).startswith(("The graph has no (", "Nothing can", *portfolio.NODES))
            rejected_count += 1
        else:
            assert Counter(tuple(row.values()) for row in rows) == expected, cypher
    assert rejected_count < len(seeds) / 3


@pytest.mark.parametrize("function", ["shortestPath", "allShortestPaths"])
def test_shortest_paths_match_python_traversal(embedded_reader, function):
    lengths = defaultdict(list)
    for end, trail in iter_trails(portfolio.FUNDS[3], [], "-", 4):
        if LABEL_BY_NODE[id(end)] in ("Issuer", "Filing"):
            lengths[end.id].append(len(trail))
    rows = query_rows(
        embedded_reader,
        f"MATCH p = {function}((:Fund {{id: 'F3'}})-[*..4]-(n:Issuer|Filing)) "
        "RETURN last(nodes(p)).id, length(p), count(DISTINCT p)",
    )
    assert {tuple(row.values()) for row in rows} == {
        (key, min(found), 1 if function == "shortestPath" else found.count(min(found)))
        for key, found in lengths.items()
    }


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH p = (:Fund {id: 'F3'})-[*2..4]-(:Issuer|Filing) RETURN nodes(p)[-1].id, length(p)",
        "MATCH p = (:Issuer|Filing)-[*2..4]-(:Fund {id: 'F3'}) WHERE nodes(p)[-1].id = 'F3' "
        "AND type(relationships(p)[-1]) = 'FILED' RETURN nodes(p)[0].id, length(p)",
    ],
    ids=["from the start", "from the end"],
)
def test_recursive_trails_match_python_traversal(embedded_reader, monkeypatch, cypher):
    monkeypatch.setattr("hermes_pipelines.query.cypher.compiler.paths.MAX_JOINS", 1)
    expected = Counter(
        (end.id, len(trail))
        for end, trail in iter_trails(portfolio.FUNDS[3], [], "-", 4)
        if len(trail) >= 2 and LABEL_BY_NODE[id(end)] in ("Issuer", "Filing")
    )
    assert Counter(tuple(row.values()) for row in query_rows(embedded_reader, cypher)) == expected
