"""A small graph as plain objects, from which tests compute each query's expected rows.

It covers edge cases: nulls, duplicate positions, an empty filing, and a fund with no filing.
"""

import random
from datetime import date
from types import SimpleNamespace as Thing

import duckdb
import pyarrow as pa

from hermes_pipelines.stores.graph import neo4j, schema
from hermes_pipelines_tests.query.graph.helpers import publish_graph

VERSION = "portfolio"
_random = random.Random(7)

COUNTRIES = US, JP, DE, CI = [
    Thing(code=code, name=name)
    for code, name in {
        "US": "United States",
        "JP": "Japan",
        "DE": "Germany",
        "CI": "Côte d'Ivoire",
    }.items()
]
CURRENCIES = [Thing(code=code) for code in ("USD", "JPY", "EUR")]
SECTORS = BANKS, TECH, ENERGY = [Thing(name=n) for n in ("Financials", "Technology", "Energy")]
ISSUERS = [
    Thing(id=f"I{i}", name=name, lei=f"LEI{i}" if i % 3 else None, country=country, sector=sector)
    for i, (name, country, sector) in enumerate(
        [
            ("Call Load Set Inc", US, TECH),
            ("Acme Corp", US, BANKS),
            ("Nippon Steel Works", JP, None),
            ("Tokyo Bank", JP, BANKS),
            ("Müller AG", DE, TECH),
            ("O'Neil \\ Sons", None, None),
            ("acme holdings", US, BANKS),
        ]
    )
]
SECURITIES = [
    Thing(
        id=f"SEC{i:02}",
        title=f"Bond {i} due {2026 + i}" if i % 2 else f"Share {i}",
        cusip=f"{i:02}7833100" if i % 5 else None,
        coupon=i * 0.5 if i % 2 else None,
        maturity_date=date(2026 + i, 1 + i % 12, 28 - i) if i % 2 else None,
        issuer=ISSUERS[i % 7] if i != 12 else None,
        currency=CURRENCIES[i % 3],
    )
    for i in range(16)
]
FUNDS = [
    Thing(id=f"F{i}", name=name, cik=f"{100 + i // 2:010}")
    for i, name in enumerate(
        ["Alpha Growth Fund", "Beta Bond Fund", "Gamma Global", "delta income", "Empty", "Unfiled"]
    )
]
_PERIODS = date(2024, 12, 31), date(2025, 3, 31), date(2025, 6, 30)
FILINGS = [
    Thing(
        id=f"{fund.id}:{day}",
        fund=fund,
        period_end_date=day,
        quarter=f"{day.year}Q{day.month // 3}",
        net_assets=_random.randrange(4_000, 40_000) / 4,
        is_latest=day == days[-1],
        is_current=day == _PERIODS[-1],  # the fourth fund has stopped filing
    )
    for fund, days in zip(FUNDS, [_PERIODS] * 3 + [_PERIODS[:2], _PERIODS[2:]], strict=False)
    for day in days
]
HOLDS = [
    Thing(
        filing=filing,
        security=security,
        # Multiples of 0.25, so that a sum is exact in any order.
        value_usd=_random.randrange(-800, 8_000) / 4 if _random.random() > 0.1 else None,
        balance=float(_random.randrange(1, 100)),
        asset_type="DFE" if derivative else "DBT" if security.coupon else "EC",
        country=_random.choice(["US", "US", "JP", "JP", "DE", None]),
        is_derivative=derivative,
    )
    for filing in FILINGS[:-1]
    for security in _random.choices(SECURITIES[:-1], k=9)
    for derivative in [_random.random() < 0.2]
]

NODES = {
    "Fund": FUNDS,
    "Filing": FILINGS,
    "Security": SECURITIES,
    "Issuer": ISSUERS,
    "Country": COUNTRIES,
    "Currency": CURRENCIES,
    "Sector": SECTORS,
}
EDGES = {
    "FILED": [(filing.fund, filing, None) for filing in FILINGS],
    "HOLDS": [(holding.filing, holding.security, holding) for holding in HOLDS],
    "ISSUED_BY": [(s, s.issuer, None) for s in SECURITIES if s.issuer],
    "DENOMINATED_IN": [(s, s.currency, None) for s in SECURITIES],
    "IN_COUNTRY": [(i, i.country, None) for i in ISSUERS if i.country],
    "IN_SECTOR": [(i, i.sector, None) for i in ISSUERS if i.sector],
}


def get_properties(entity, table):
    values = {column.name: getattr(entity, column.name, None) for column in table.properties}
    return {name: value for name, value in values.items() if value is not None}


def _build_rows(table):
    if table in schema.NODES:
        return [get_properties(node, table) for node in NODES.get(table.name, [])]
    return [
        {"source": getattr(source, table.source.key), "target": getattr(target, table.target.key)}
        | get_properties(edge, table)
        for source, target, edge in EDGES.get(table.name, [])
    ]


def write_embedded_graph(settings, directory):
    with duckdb.connect() as connection:
        for table in schema.ELEMENTS:
            if rows := _build_rows(table):
                names = {name for row in rows for name in row}
                columns = {name: [row.get(name) for row in rows] for name in names}
                connection.from_arrow(pa.table(columns)).create(table.name)
        publish_graph(connection, settings, directory, VERSION)


def write_to_server(settings):
    with neo4j.get_query_server(settings).open_session("WRITE") as session:
        for node in schema.NODES:
            create_query = f"UNWIND $rows AS row CREATE (n:{node.name}) SET n = row"
            session.run(create_query, rows=_build_rows(node)).consume()
        for edge in schema.RELATIONSHIPS:
            rows = [[row.pop("source"), row.pop("target"), row] for row in _build_rows(edge)]
            session.run(
                f"UNWIND $rows AS row MATCH (a:{edge.source.name} {{{edge.source.key}: row[0]}}), "
                f"(b:{edge.target.name} {{{edge.target.key}: row[1]}}) "
                f"CREATE (a)-[r:{edge.name}]->(b) SET r = row[2]",
                rows=rows,
            ).consume()
        marker_query = (
            f"CREATE (:{neo4j.MARKER_LABEL} {{version: $version, writer: 'test', format: 1}})"
        )
        session.run(marker_query, version=VERSION).consume()
