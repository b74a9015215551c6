"""Analyst queries on the test portfolio, with rows computed in Python by Neo4j's manual."""

import statistics
from datetime import date

from hermes_pipelines_tests.query.graph.cases import (
    group_by,
    list_usd_values,
    make_ordered_case,
    make_single_row_case,
    make_unordered_case,
    sum_usd_values,
)
from hermes_pipelines_tests.query.graph.portfolio import (
    EDGES,
    FILINGS,
    FUNDS,
    HOLDS,
    ISSUERS,
    SECURITIES,
)

MATCH_HOLDINGS = "MATCH (f:Fund)-[:FILED]->(x:Filing)-[h:HOLDS]->(s:Security) "
MATCH_FILINGS = "MATCH (f:Fund)-[:FILED]->(x:Filing) "
LATEST_HOLDINGS = [h for h in HOLDS if h.filing.is_latest]
BONDS = [s for s in SECURITIES if s.coupon]
FILINGS_BY_SIZE = sorted(FILINGS, key=lambda x: -x.net_assets)
HOLDINGS_BY_FUND = dict(group_by(HOLDS, lambda h: h.filing.fund.id))
HOLDING_PAIRS = [(a, b) for a in HOLDS for b in HOLDS if a.security is b.security]


def list_filings(fund):
    return [filing for filing in FILINGS if filing.fund is fund]


def list_holdings(filing):
    return [holding for holding in HOLDS if holding.filing is filing]


FILTERS = {
    "count of funds": make_single_row_case("MATCH (f:Fund) RETURN count(f)", 6),
    "lookup by key": make_single_row_case(
        "MATCH (f:Fund {id: $id}) RETURN f.name", "Beta Bond Fund", id="F1"
    ),
    "keywords in a string": make_single_row_case(
        "MATCH (i:Issuer) WHERE i.name = 'Call Load Set Inc' RETURN i.id", "I0"
    ),
    "quote and backslash in a parameter": make_single_row_case(
        "MATCH (i:Issuer {name: $name}) RETURN i.id", "I5", name="O'Neil \\ Sons"
    ),
    "search in any case": make_unordered_case(
        "MATCH (i:Issuer) WHERE toLower(i.name) CONTAINS 'acme' RETURN i.id", ["I1", "I6"]
    ),
    "empty search box": make_single_row_case(
        "MATCH (i:Issuer) WHERE i.name CONTAINS $text RETURN count(*)", 7, text=""
    ),
    "regular expression": make_unordered_case(
        r"MATCH (i:Issuer) WHERE i.name =~ '(?i)acme\\s.*' OR i.name =~ '.*\\\\.*' RETURN i.id",
        ["I1", "I5", "I6"],
    ),
    "list parameter": make_unordered_case(
        "MATCH (f:Fund) WHERE f.id IN $ids RETURN f.id", ["F0", "F2"], ids=["F0", "F2", "F2", "no"]
    ),
    "empty list parameter": make_single_row_case(
        "MATCH (s:Security) WHERE NOT s.cusip IN $none RETURN count(*)", 16, none=[]
    ),
    "not in a list with a null": make_unordered_case(
        "MATCH (f:Fund) WHERE NOT f.id IN ['F0', null] RETURN f.id", []
    ),
    "filter that is left out": make_single_row_case(
        "MATCH (f:Fund) WHERE $id IS NULL OR f.id = $id RETURN count(*)", 6, id=None
    ),
    "negation skips nulls": make_single_row_case(
        "MATCH (s:Security) WHERE NOT s.coupon > 3 RETURN count(*)",
        sum(s.coupon <= 3 for s in BONDS),
    ),
    "between": make_unordered_case(
        "MATCH (s:Security) WHERE 1 < s.coupon <= 3.5 RETURN s.id",
        [s.id for s in BONDS if 1 < s.coupon <= 3.5],
    ),
    "small integer parameters do not overflow": make_single_row_case(
        "RETURN $a * $b", 12_000, a=100, b=120
    ),
    "list of maps as a parameter": make_unordered_case(
        "UNWIND $rows AS row MATCH (f:Fund {id: row.id}) RETURN f.name, row.weight * 2",
        [("Alpha Growth Fund", 2), ("Gamma Global", 0.5), ("Empty", None)],
        rows=[{"id": "F0", "weight": 1}, {"id": "F2", "weight": 0.25}, {"id": "F4"}],
    ),
    "names differ by case": make_single_row_case(
        "MATCH (f:Fund {id: 'F0'}), (F:Fund {id: 'F1'}) RETURN f.id AS a, F.id AS A", "F0", "F1"
    ),
    "name is reused": make_single_row_case(
        "MATCH (n:Fund) WITH count(n) AS funds MATCH (n:Issuer) RETURN funds, count(n)", 6, 7
    ),
    "keywords as names": make_single_row_case(
        "MATCH (order:Fund {id: 'F4'}) RETURN order.name AS table, 1 AS `two words`", "Empty", 1
    ),
}

TOTALS = {
    "value by asset type": make_unordered_case(
        MATCH_HOLDINGS + "WHERE x.is_latest RETURN h.asset_type, sum(h.value_usd), count(*)",
        [
            (k, sum_usd_values(g), len(g))
            for k, g in group_by(LATEST_HOLDINGS, lambda h: h.asset_type)
        ],
    ),
    "null is a group": make_unordered_case(
        MATCH_HOLDINGS + "RETURN h.country, count(DISTINCT f), count(h.value_usd)",
        [
            (k, len({h.filing.fund.id for h in g}), len(list_usd_values(g)))
            for k, g in group_by(HOLDS, lambda h: h.country)
        ],
    ),
    "aggregates of no rows": make_single_row_case(
        MATCH_HOLDINGS
        + "WHERE h.country = 'ZZ' RETURN sum(h.value_usd), count(*), avg(h.value_usd), "
        "max(s.id), collect(s.id), sum(1)",
        *(0, 0, None, None, [], 0),
    ),
    "no rows make no group": make_unordered_case(
        "MATCH (f:Fund {id: 'no'}) RETURN 'all' AS label, count(*)", []
    ),
    "sum for a fund that holds nothing": make_unordered_case(
        "MATCH (f:Fund) OPTIONAL MATCH (f)-[:FILED]->(:Filing)-[h:HOLDS]->() "
        "RETURN f.id, sum(h.value_usd), count(h)",
        [(f.id, sum_usd_values(g := HOLDINGS_BY_FUND.get(f.id, [])), len(g)) for f in FUNDS],
    ),
    "conditional sum keeps its cents": make_single_row_case(
        MATCH_HOLDINGS + "RETURN sum(CASE WHEN h.is_derivative THEN 0 ELSE h.value_usd END)",
        sum_usd_values(h for h in HOLDS if not h.is_derivative),
    ),
    "share of a total": make_unordered_case(
        "MATCH (:Filing)-[h:HOLDS]->() WITH sum(h.value_usd) AS everything "
        "MATCH (:Filing)-[h:HOLDS]->() WITH h.asset_type AS kind, everything, "
        "sum(h.value_usd) AS part RETURN kind, 100 * part / everything",
        [
            (k, 100 * sum_usd_values(g) / sum_usd_values(HOLDS))
            for k, g in group_by(HOLDS, lambda h: h.asset_type)
        ],
    ),
    "weighted average": make_single_row_case(
        MATCH_HOLDINGS
        + "WHERE s.coupon IS NOT NULL RETURN sum(s.coupon * h.balance) / sum(h.balance)",
        sum(h.security.coupon * h.balance for h in HOLDS if h.security.coupon)
        / sum(h.balance for h in HOLDS if h.security.coupon),
    ),
    "integer division of counts": make_single_row_case(
        MATCH_HOLDINGS
        + "RETURN count(*) / count(DISTINCT f), toFloat(count(*)) / count(DISTINCT f), "
        "sum(CASE WHEN x.is_latest THEN 1 ELSE 0 END) / 5",
        *(len(HOLDS) // 4, len(HOLDS) / 4, len(LATEST_HOLDINGS) // 5),
    ),
    "division that CASE protects": make_unordered_case(
        "MATCH (f:Fund) OPTIONAL MATCH (f)-[:FILED]->(x) WITH f, count(x) AS n "
        "RETURN f.id, CASE WHEN n = 0 THEN null ELSE 12 / n END",
        [(f.id, 12 // n if (n := len(list_filings(f))) else None) for f in FUNDS],
    ),
    "having": make_unordered_case(
        MATCH_FILINGS + "WITH f, count(x) AS n WHERE n < 3 RETURN f.id, n", [("F3", 2), ("F4", 1)]
    ),
    "aggregate of an aggregate": make_single_row_case(
        MATCH_FILINGS + "WITH f, count(*) AS n RETURN avg(n), max(n), sum(n), count(*)",
        2.4,
        3,
        12,
        5,
    ),
    "spread": make_single_row_case(
        MATCH_HOLDINGS + "RETURN stDev(h.value_usd), stDevP(h.value_usd), min(h.value_usd)",
        *(
            statistics.stdev(list_usd_values(HOLDS)),
            statistics.pstdev(list_usd_values(HOLDS)),
            min(list_usd_values(HOLDS)),
        ),
    ),
    "median by group": make_unordered_case(
        MATCH_HOLDINGS
        + "RETURN f.id, percentileCont(h.value_usd, 0.5), percentileDisc(h.value_usd, 0.5)",
        [
            (k, statistics.median(list_usd_values(g)), statistics.median_low(list_usd_values(g)))
            for k, g in HOLDINGS_BY_FUND.items()
        ],
    ),
    "a property counts once for each row": make_single_row_case(
        MATCH_HOLDINGS + "RETURN sum(x.net_assets), percentileCont(x.net_assets, 0.25)",
        sum(h.filing.net_assets for h in HOLDS),
        statistics.quantiles([h.filing.net_assets for h in HOLDS], method="inclusive")[0],
    ),
    "buckets": make_unordered_case(
        "MATCH (s:Security) RETURN CASE WHEN s.coupon < 2 THEN 'low' WHEN s.coupon >= 2 "
        "THEN 'high' ELSE 'none' END AS bucket, count(*)",
        [("low", 2), ("high", 6), ("none", 8)],
    ),
    "key beside an aggregate": make_unordered_case(
        MATCH_FILINGS + "RETURN f.id, f.id + ': ' + toString(count(*))",
        [(f.id, f"{f.id}: {len(list_filings(f))}") for f in FUNDS[:5]],
    ),
    "distinct pairs": make_single_row_case(
        MATCH_HOLDINGS + "WITH DISTINCT f, s RETURN count(*)",
        len({(h.filing.fund.id, h.security.id) for h in HOLDS}),
    ),
    "concentration": make_unordered_case(
        MATCH_HOLDINGS + "WITH f, collect(h.value_usd) AS amounts, sum(h.value_usd) AS whole "
        "RETURN f.id, reduce(t = 0.0, a IN amounts | t + (a / whole) ^ 2)",
        [
            (k, sum((a / sum_usd_values(g)) ** 2 for a in list_usd_values(g)))
            for k, g in HOLDINGS_BY_FUND.items()
        ],
    ),
    "union": make_unordered_case(
        "MATCH (f:Fund) RETURN f.cik AS v UNION MATCH (c:Currency) RETURN c.code AS v",
        ["0000000100", "0000000101", "0000000102", "USD", "JPY", "EUR"],
    ),
    "union all of unlike numbers": make_unordered_case(
        "MATCH (f:Fund) RETURN count(*) AS a, count(*) AS b UNION ALL "
        "MATCH (s:Security) RETURN max(s.coupon) AS a, min(s.coupon) AS b",
        [(6, 6), (7.5, 0.5)],
    ),
}

RANKINGS = {
    "top positions": make_ordered_case(
        MATCH_HOLDINGS
        + "WHERE h.value_usd IS NOT NULL RETURN h.value_usd ORDER BY h.value_usd DESC LIMIT $n",
        sorted(list_usd_values(HOLDS), reverse=True)[:5],
        n=5,
    ),
    "sum of the top three": make_single_row_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC LIMIT 3 RETURN sum(x.net_assets)",
        sum(x.net_assets for x in FILINGS_BY_SIZE[:3]),
    ),
    "sum of all but the top three": make_single_row_case(
        "MATCH (x:Filing) WITH x.net_assets AS n ORDER BY n DESC SKIP 3 RETURN sum(n)",
        sum(x.net_assets for x in FILINGS_BY_SIZE[3:]),
    ),
    "nulls come last": make_ordered_case(
        "MATCH (s:Security) RETURN s.coupon ORDER BY s.coupon SKIP 6 LIMIT 3", [6.5, 7.5, None]
    ),
    "nulls come first in descent": make_ordered_case(
        "MATCH (s:Security) RETURN s.coupon AS c ORDER BY c DESC SKIP 7 LIMIT 2", [None, 7.5]
    ),
    "capitals sort first": make_ordered_case(
        "MATCH (f:Fund) RETURN f.name ORDER BY f.name", sorted(f.name for f in FUNDS)
    ),
    "order by an aggregate": make_ordered_case(
        MATCH_HOLDINGS + "RETURN f.id, sum(h.value_usd) ORDER BY sum(h.value_usd) DESC",
        sorted(
            ((k, sum_usd_values(g)) for k, g in HOLDINGS_BY_FUND.items()), key=lambda row: -row[1]
        ),
    ),
    "order by what is not returned": make_ordered_case(
        "MATCH (x:Filing) RETURN x.id AS x2 ORDER BY x.net_assets DESC",
        [x.id for x in FILINGS_BY_SIZE],
    ),
    "order by a property of a group": make_ordered_case(
        MATCH_FILINGS + "WITH f, count(*) AS n ORDER BY n, f.name DESC RETURN f.id",
        ["F4", "F3", "F2", "F1", "F0"],
    ),
    "alias hides a variable": make_ordered_case(
        "MATCH (f:Fund) RETURN f.id AS f ORDER BY f DESC LIMIT 2", ["F5", "F4"]
    ),
    "collect in order": make_single_row_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC RETURN collect(x.id)",
        [x.id for x in FILINGS_BY_SIZE],
    ),
    "top three of each fund": make_unordered_case(
        MATCH_HOLDINGS
        + "WITH f, h ORDER BY h.value_usd DESC RETURN f.id, collect(h.value_usd)[..3]",
        [(k, sorted(list_usd_values(g), reverse=True)[:3]) for k, g in HOLDINGS_BY_FUND.items()],
    ),
    "collect distinct in order": make_single_row_case(
        MATCH_FILINGS + "WITH f, x ORDER BY x.net_assets DESC RETURN collect(DISTINCT f.id)",
        list(dict.fromkeys(x.fund.id for x in FILINGS_BY_SIZE)),
    ),
    "distinct after order": make_ordered_case(
        MATCH_FILINGS + "WITH f, x ORDER BY x.net_assets DESC RETURN DISTINCT f.id LIMIT 3",
        list(dict.fromkeys(x.fund.id for x in FILINGS_BY_SIZE))[:3],
    ),
    "filter after limit": make_ordered_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC LIMIT 4 WHERE x.is_latest RETURN x.id",
        [x.id for x in FILINGS_BY_SIZE[:4] if x.is_latest],
    ),
    "filter on what WITH drops": make_unordered_case(
        "MATCH (x:Filing) WITH x.id AS id WHERE x.net_assets > 5000 RETURN id",
        [x.id for x in FILINGS if x.net_assets > 5000],
    ),
    "expand the top": make_ordered_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC LIMIT 3 "
        "MATCH (x)-[h:HOLDS]->() RETURN x.id, sum(h.value_usd) ORDER BY x.id",
        sorted((x.id, sum_usd_values(list_holdings(x))) for x in FILINGS_BY_SIZE[:3]),
    ),
    "newest filing of each fund": make_unordered_case(
        MATCH_FILINGS
        + "WITH f, x ORDER BY x.period_end_date DESC WITH f, head(collect(x)) AS newest "
        "MATCH (newest)-[h:HOLDS]->() RETURN f.id, newest.quarter, sum(h.value_usd)",
        [
            (x.fund.id, x.quarter, sum_usd_values(g))
            for x in FILINGS
            if x.is_latest and (g := list_holdings(x))
        ],
    ),
    "rank numbers": make_ordered_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC WITH collect(x) AS xs "
        "UNWIND range(0, 2) AS i RETURN i + 1 AS rank, xs[i].id ORDER BY rank",
        [(i, x.id) for i, x in enumerate(FILINGS_BY_SIZE[:3], 1)],
    ),
    "top as maps": make_single_row_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC "
        "RETURN collect({id: x.id, Size: x.net_assets})[0..2]",
        [{"id": x.id, "Size": x.net_assets} for x in FILINGS_BY_SIZE[:2]],
    ),
    "order outlasts a grouping": make_ordered_case(
        "MATCH (x:Filing) WITH x ORDER BY x.net_assets DESC LIMIT 4 "
        "OPTIONAL MATCH (x)-[h:HOLDS]->() RETURN x.id, count(h)",
        [(x.id, len(list_holdings(x))) for x in FILINGS_BY_SIZE[:4]],
    ),
    "random sample": make_single_row_case(
        "MATCH (f:Fund) WITH f ORDER BY rand() LIMIT 4 RETURN count(DISTINCT f)", 4
    ),
}

PATTERNS = {
    "a position does not pair with itself": make_single_row_case(
        "MATCH (:Filing)-[:HOLDS]->(s)<-[:HOLDS]-(:Filing) RETURN count(*)",
        sum(a is not b for a, b in HOLDING_PAIRS),
    ),
    "nor across a comma": make_single_row_case(
        "MATCH (a:Filing)-[:HOLDS]->(s), (b:Filing)-[:HOLDS]->(s) RETURN count(*)",
        sum(a is not b for a, b in HOLDING_PAIRS),
    ),
    "but it does across two clauses": make_single_row_case(
        "MATCH (a:Filing)-[:HOLDS]->(s) MATCH (b:Filing)-[:HOLDS]->(s) RETURN count(*)",
        len(HOLDING_PAIRS),
    ),
    "a cycle": make_single_row_case(
        "MATCH (f:Fund)-[:FILED]->(:Filing)-[:HOLDS]->(s)<-[:HOLDS]-(:Filing)<-[:FILED]-(f) "
        "RETURN count(*)",
        sum(a.filing is not b.filing and a.filing.fund is b.filing.fund for a, b in HOLDING_PAIRS),
    ),
    "two positions in one filing": make_single_row_case(
        "MATCH (x:Filing)-[a:HOLDS]->(s)<-[b:HOLDS]-(x) RETURN count(*)",
        sum(a is not b and a.filing is b.filing for a, b in HOLDING_PAIRS),
    ),
    "a long named path": make_unordered_case(
        "MATCH p = (:Fund {id: 'F3'})-[:FILED]->()-[h:HOLDS]->()-[:ISSUED_BY|IN_COUNTRY*2]->() "
        "WHERE NOT h.is_derivative RETURN length(p), last(nodes(p)).code",
        [
            (4, i.country.code)
            for i in (h.security.issuer for h in HOLDINGS_BY_FUND["F3"] if not h.is_derivative)
            if i and i.country
        ],
    ),
    "optional match that tests an outer value": make_unordered_case(
        "MATCH (x:Filing) OPTIONAL MATCH (x)-[h:HOLDS]->(s)-[:ISSUED_BY]->(i) "
        "WHERE h.value_usd > x.net_assets / 5 RETURN x.id, count(i)",
        [
            (
                x.id,
                sum(
                    a > x.net_assets / 5 for a in list_usd_values(h for h in g if h.security.issuer)
                ),
            )
            for x in FILINGS
            for g in [list_holdings(x)]
        ],
    ),
    "overlap between funds": make_unordered_case(
        "MATCH (:Fund {id: 'F0'})-[:FILED]->(:Filing {is_latest: true})-[:HOLDS]->(s)"
        "<-[:HOLDS]-(:Filing {is_latest: true})<-[:FILED]-(g:Fund) RETURN g.id, count(DISTINCT s)",
        [
            (k, len({h.security.id for h in g}))
            for k, g in group_by(
                (b for a, b in HOLDING_PAIRS if a.filing is FILINGS[2] and b.filing.is_latest),
                lambda h: h.filing.fund.id,
            )
            if k != "F0"
        ],
    ),
    "exposure by sector": make_unordered_case(
        MATCH_HOLDINGS + "WHERE x.is_latest AND NOT h.is_derivative "
        "MATCH (s)-[:ISSUED_BY]->()-[:IN_SECTOR]->(k) RETURN k.name, sum(h.value_usd)",
        [
            (sector.name, sum_usd_values(g))
            for _, g in group_by(
                (h for h in LATEST_HOLDINGS if not h.is_derivative and h.security.issuer),
                lambda h: id(h.security.issuer.sector),
            )
            if (sector := g[0].security.issuer.sector)
        ],
    ),
    "bought since last quarter": make_unordered_case(
        "MATCH (:Filing {id: 'F0:2025-06-30'})-[:HOLDS]->(s), (old:Filing {id: 'F0:2025-03-31'}) "
        "WHERE NOT (old)-[:HOLDS]->(s) RETURN DISTINCT s.id",
        {h.security.id for h in list_holdings(FILINGS[2])}
        - {h.security.id for h in list_holdings(FILINGS[1])},
    ),
    "sold, by lists": make_unordered_case(
        "MATCH (:Filing {id: 'F0:2025-06-30'})-[:HOLDS]->(s) WITH collect(s) AS kept "
        "MATCH (:Filing {id: 'F0:2025-03-31'})-[:HOLDS]->(s) WHERE NOT s IN kept "
        "RETURN DISTINCT s.id",
        {h.security.id for h in list_holdings(FILINGS[1])}
        - {h.security.id for h in list_holdings(FILINGS[2])},
    ),
    "exists": make_unordered_case(
        "MATCH (f:Fund) WHERE EXISTS { MATCH (f)-[:FILED]->(x) WHERE x.net_assets > 7000 } "
        "RETURN f.id",
        {x.fund.id for x in FILINGS if x.net_assets > 7000},
    ),
    "count of a pattern": make_unordered_case(
        "MATCH (f:Fund) RETURN f.id, COUNT { (f)-[:FILED]->() }, size([(f)-[:FILED]->(x) | x])",
        [(f.id, len(list_filings(f)), len(list_filings(f))) for f in FUNDS],
    ),
    "optional match keeps its rows": make_unordered_case(
        "MATCH (f:Fund) OPTIONAL MATCH (f)-[:FILED]->(x:Filing) WHERE x.quarter = '2024Q4' "
        "RETURN f.id, x.quarter, labels(x)",
        [(f.id, "2024Q4", ["Filing"]) for f in FUNDS[:4]] + [(f.id, None, None) for f in FUNDS[4:]],
    ),
    "what has no match": make_unordered_case(
        "MATCH (i:Issuer) OPTIONAL MATCH (i)-[:IN_SECTOR]->(k) WITH i, k WHERE k IS NULL "
        "RETURN i.id",
        [i.id for i in ISSUERS if not i.sector],
    ),
    "a missing node matches nothing": make_single_row_case(
        "MATCH (f:Fund) OPTIONAL MATCH (f)-[:FILED]->(x) WITH x MATCH (x) RETURN count(*)", 12
    ),
    "a second label narrows": make_single_row_case(
        "MATCH (:Issuer)-->(n) WITH n MATCH (n:Sector) RETURN count(*)", len(EDGES["IN_SECTOR"])
    ),
    "either label": make_single_row_case(
        "MATCH (n:Fund|Issuer) RETURN count(n), count(n.lei)", 13, 4
    ),
    "test of a label": make_unordered_case(
        "MATCH (:Issuer {id: 'I0'})-->(n) WHERE n:Country RETURN n.name", ["United States"]
    ),
    "relationships by type": make_unordered_case(
        "MATCH ()-[r]->() RETURN type(r), count(*)", [(k, len(g)) for k, g in EDGES.items()]
    ),
    "either direction": make_single_row_case(
        "MATCH (:Issuer {id: 'I0'})--(n) RETURN count(*)",
        sum(s.issuer is ISSUERS[0] for s in SECURITIES) + 2,
    ),
    "variable length": make_unordered_case(
        "MATCH (:Fund {id: 'F3'})-[*]->(c:Country) RETURN c.code, count(*)",
        [
            (k, len(g))
            for k, g in group_by(
                (i for i in (h.security.issuer for h in HOLDINGS_BY_FUND["F3"]) if i and i.country),
                lambda i: i.country.code,
            )
        ],
    ),
    "variable length never turns back": make_single_row_case(
        "MATCH (:Filing {id: 'F0:2025-06-30'})-[:HOLDS*2]-(other) RETURN count(*)",
        sum(a.filing is FILINGS[2] and a is not b for a, b in HOLDING_PAIRS),
    ),
    "shortest path": make_single_row_case(
        "MATCH (a:Security {id: 'SEC00'}), (b:Country {code: 'US'}) "
        "MATCH p = shortestPath((a)-[*..6]-(b)) "
        "RETURN length(p), [r IN relationships(p) | type(r)], [n IN nodes(p) | labels(n)[0]]",
        *(2, ["ISSUED_BY", "IN_COUNTRY"], ["Security", "Issuer", "Country"]),
    ),
    "unwind nodes": make_unordered_case(
        "MATCH (f:Fund) WITH collect(f) AS funds UNWIND funds AS g "
        "MATCH (g)-[:FILED]->(x) RETURN g.id, count(x)",
        [(f.id, len(list_filings(f))) for f in FUNDS[:5]],
    ),
    "condition inside a node": make_single_row_case(
        "MATCH (f:Fund WHERE f.name ENDS WITH 'Fund')-[:FILED]->(x) RETURN count(x)", 6
    ),
    "map projection": make_single_row_case(
        "MATCH (s:Security {id: 'SEC00'}) RETURN s {.id, .coupon, kind: 'share'}",
        {"id": "SEC00", "coupon": None, "kind": "share"},
    ),
    "all properties": make_single_row_case(
        "MATCH (s:Security {id: 'SEC00'}) RETURN properties(s), s {.*}, size(keys(s))",
        *({"id": "SEC00", "title": "Share 0"}, {"id": "SEC00", "title": "Share 0"}, 2),
    ),
}

DATES = {
    "date from a text parameter": make_single_row_case(
        "MATCH (x:Filing) WHERE x.period_end_date = date($day) RETURN count(*)", 4, day="2025-03-31"
    ),
    "date parameter": make_single_row_case(
        "MATCH (x:Filing) WHERE x.period_end_date > $day RETURN count(*)", 8, day=date(2025, 1, 1)
    ),
    "newest period": make_single_row_case(
        "MATCH (x:Filing) WITH max(x.period_end_date) AS newest "
        "MATCH (x:Filing {period_end_date: newest}) RETURN newest, count(*)",
        *(date(2025, 6, 30), 4),
    ),
    "by year": make_unordered_case(
        "MATCH (x:Filing) RETURN x.period_end_date.year, count(*)", [(2024, 4), (2025, 8)]
    ),
    "parts of a date": make_unordered_case(
        "MATCH (s:Security) WITH s.maturity_date AS d WHERE d IS NOT NULL "
        "RETURN d.month, d.day, d.quarter, d.dayOfWeek, d.week",
        [
            (d.month, d.day, (d.month + 2) // 3, d.isoweekday(), d.isocalendar().week)
            for d in (s.maturity_date for s in BONDS)
        ],
    ),
    "maturing within five years": make_unordered_case(
        "MATCH (s:Security) WHERE s.maturity_date < date('2025-06-30') + duration({years: 5}) "
        "RETURN s.id",
        [s.id for s in BONDS if s.maturity_date < date(2030, 6, 30)],
    ),
    "days to maturity": make_unordered_case(
        "MATCH (s:Security) RETURN s.id, duration.inDays(date('2025-06-30'), s.maturity_date).days",
        [
            (s.id, s.maturity_date and (s.maturity_date - date(2025, 6, 30)).days)
            for s in SECURITIES
        ],
    ),
    "years to maturity": make_single_row_case(
        "MATCH (s:Security {id: 'SEC03'}) "
        "WITH duration.between(date('2025-06-30'), s.maturity_date) AS left "
        "RETURN left.years, left.months, left.days",
        *(3, 45, 26),  # to 25 April 2029
    ),
    "month ends": make_single_row_case(
        "RETURN date('2025-03-31') - duration('P1M'), date({year: 2024, month: 2, day: 29}) "
        "+ duration({years: 1, days: 1})",
        *(date(2025, 2, 28), date(2025, 3, 1)),
    ),
    "start of the quarter": make_unordered_case(
        "MATCH (x:Filing) RETURN DISTINCT date.truncate('quarter', x.period_end_date)",
        [date(2024, 10, 1), date(2025, 1, 1), date(2025, 4, 1)],
    ),
    "date as text": make_single_row_case(
        "MATCH (x:Filing {id: 'F4:2025-06-30'}) RETURN left(toString(x.period_end_date), 7), "
        "x.period_end_date < date()",
        *("2025-06", True),
    ),
}

VALUES = {
    "indexes start at zero": make_single_row_case(
        "WITH ['a', 'b', 'c'] AS l RETURN l[0], l[1], l[-1], l[3], l[1..], l[..-1], l[2..1]",
        *("a", "b", "c", None, ["b", "c"], ["a", "b"], []),
    ),
    "head, last and tail": make_single_row_case(
        "RETURN head([1, 2]), last([1, 2]), tail([1, 2]), head([]), reverse([1, 2]), [1] + 2",
        *(1, 2, [2], None, [2, 1], [1, 2]),
    ),
    "issuer prefix": make_unordered_case(
        "MATCH (s:Security) RETURN substring(s.cusip, 0, 6), substring(s.title, 6)",
        [(s.cusip and s.cusip[:6], s.title[6:]) for s in SECURITIES],
    ),
    "first word": make_unordered_case(
        "MATCH (i:Issuer) RETURN split(i.name, ' ')[0], size(i.name), toUpper(i.name)",
        [(i.name.split(" ")[0], len(i.name), i.name.upper()) for i in ISSUERS],
    ),
    "split keeps empty pieces": make_single_row_case(
        "RETURN split('a,,b,', ',')", ["a", "", "b", ""]
    ),
    "joining a null gives null": make_unordered_case(
        "MATCH (i:Issuer) RETURN i.id + '/' + i.lei, coalesce(i.lei, 'none')",
        [(i.lei and f"{i.id}/{i.lei}", i.lei or "none") for i in ISSUERS],
    ),
    "toInteger cuts": make_single_row_case(
        "RETURN toInteger(2.9), toInteger(-2.9), toInteger('2.9'), toInteger('n/a'), "
        "toFloat('1.5'), toFloat('')",
        *(2, -2, 2, None, 1.5, None),
    ),
    "number from padded text": make_single_row_case(
        "MATCH (f:Fund {id: 'F0'}) RETURN toInteger(f.cik)", 100
    ),
    "rounding": make_single_row_case(
        "RETURN round(2.5), round(3.141592, 3), round(-1.55, 1), round(1.005, 2), ceil(0.1)",
        *(3.0, 3.142, -1.6, 1.01, 1.0),
    ),
    "a tie below zero rounds up": make_single_row_case(
        "RETURN round(-1.5), round(-1.5, 0)", -1.0, -1.0
    ),
    "arithmetic": make_single_row_case(
        "RETURN 7 / 2, -7 / 2, 7 / 2.0, -7 % 2, 2 ^ 3, log(e()), log10(1000), sign(-0.5)",
        *(3, -3, 3.5, -1, 8.0, 1.0, 3.0, -1),
    ),
    "numbers as text": make_single_row_case(
        "RETURN toString(round(12.3456, 1)) + '%', toString(2.0), 'Q' + 4, toString(true)",
        *("12.3%", "2.0", "Q4", "true"),
    ),
    "mixed numbers keep their fractions": make_unordered_case(
        "UNWIND [1, 2.5] AS n RETURN n, CASE WHEN n = 1 THEN 1 ELSE 0.5 END", [(1, 1), (2.5, 0.5)]
    ),
    "simple case": make_unordered_case(
        "MATCH (c:Currency) RETURN CASE c.code WHEN 'USD' THEN 'home' ELSE c.code END",
        ["home", "JPY", "EUR"],
    ),
    "comprehension": make_unordered_case(
        MATCH_FILINGS + "WITH f, x ORDER BY x.id WITH f, collect(x) AS xs "
        "RETURN f.id, [x IN xs WHERE x.net_assets > 5000 | x.quarter]",
        [(f.id, [x.quarter for x in list_filings(f) if x.net_assets > 5000]) for f in FUNDS[:5]],
    ),
    "pattern comprehension": make_unordered_case(
        "MATCH (f:Fund) RETURN f.id, [(f)-[:FILED]->(x) WHERE x.is_latest | x.quarter]",
        [(f.id, [x.quarter for x in list_filings(f) if x.is_latest]) for f in FUNDS],
    ),
    "pattern comprehension keeps nulls and equal rows": make_unordered_case(
        MATCH_HOLDINGS + "WITH s RETURN s.id, [(s)-[:ISSUED_BY]->(i) | i.lei]",
        [(s.id, [s.issuer.lei] if s.issuer else []) for s in (h.security for h in HOLDS)],
    ),
    "pattern comprehension keeps the order": make_ordered_case(
        MATCH_FILINGS + "WITH f ORDER BY x.net_assets DESC LIMIT 8 "
        "RETURN head([(f)-[:FILED]->(y) WHERE y.is_latest | f.id])",
        [x.fund.id for x in FILINGS_BY_SIZE[:8]],
    ),
    "totals in a subquery": make_unordered_case(
        "MATCH (x:Filing) CALL { WITH x MATCH (x)-[h:HOLDS]->(s) "
        "RETURN count(*) AS n, 2 * sum(h.value_usd) AS twice } RETURN x.id, n, twice",
        [(x.id, len(list_holdings(x)), 2 * sum_usd_values(list_holdings(x))) for x in FILINGS],
    ),
    "the first of each in a subquery": make_ordered_case(
        "MATCH (f:Fund) WITH f ORDER BY f.id DESC CALL { WITH f MATCH (f)-[:FILED]->(x) "
        "RETURN x ORDER BY x.period_end_date DESC LIMIT 2 } RETURN x.id",
        [x.id for f in FUNDS[::-1] for x in list_filings(f)[::-1][:2]],
    ),
    "a subquery for each of two totals": make_single_row_case(
        "CALL { MATCH (f:Fund) RETURN count(f) AS funds } "
        "CALL { MATCH (x:Filing) RETURN count(x) AS filings } RETURN funds, filings",
        *(len(FUNDS), len(FILINGS)),
    ),
    "nodes collected under a condition": make_unordered_case(
        MATCH_HOLDINGS + "WITH f, collect(CASE WHEN h.country = 'JP' THEN s END) AS held "
        "UNWIND held AS s RETURN f.id, s.id",
        [(h.filing.fund.id, h.security.id) for h in HOLDS if h.country == "JP"],
    ),
    "distinct nodes and maps in order, with nulls inside": make_single_row_case(
        MATCH_HOLDINGS + "WITH s ORDER BY s.id DESC "
        "WITH collect(DISTINCT s) AS held, collect(DISTINCT {id: s.id, rate: s.coupon}) AS maps "
        "RETURN [s IN held | s.id], [m IN maps | m.id]",
        *[sorted({h.security.id for h in HOLDS}, reverse=True)] * 2,
    ),
    "any of several words": make_unordered_case(
        "MATCH (f:Fund) WHERE any(word IN $words WHERE f.name CONTAINS word) RETURN f.id",
        ["F1", "F2"],
        words=["Bond", "Global"],
    ),
    "quantifiers with nulls": make_single_row_case(
        "RETURN any(x IN [1, null] WHERE x > 1), all(x IN [] WHERE x > 1), "
        "none(x IN [1] WHERE x > 1), single(x IN [1, 2] WHERE x > 1), 2 IN [1, null]",
        *(None, True, True, True, None),
    ),
    "names in one line": make_single_row_case(
        "MATCH (c:Currency) WITH c ORDER BY c.code WITH collect(c.code) AS codes "
        "RETURN reduce(line = '', code IN codes | line + code + ';')",
        "EUR;JPY;USD;",
    ),
    "not a number is no amount": make_single_row_case(
        "MATCH (x:Filing) WHERE (x.net_assets - x.net_assets) / 0.0 < 1 RETURN count(*)", 0
    ),
}

QUERIES = FILTERS | TOTALS | RANKINGS | PATTERNS | DATES | VALUES
