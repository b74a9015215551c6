"""A pipeline harness that also builds the graph and queries its engine directly."""

import msgspec
from neo4j.time import Date

from hermes_pipelines.analytics.projections import graph
from hermes_pipelines.ingest import loader
from hermes_pipelines.query.graph.prepared import prepare_query
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines.stores.query_database import open_query_database
from hermes_pipelines_tests.pipeline_harness import (
    PipelineHarness,
    build_currency_xml,
    build_holding,
)

HOLDING_VALUES_QUERY = """
    MATCH (:Fund)-[:FILED]->(f:Filing)-[h:HOLDS]->(:Security)
    RETURN f.id AS filing, h.value_usd AS value
"""
_SECURITY_IDS = [
    ("037833100", "US0378331005"),
    ("594918104", "US5949181045"),
    ("023135106", "US0231351067"),
    ("88160R101", "US88160R1014"),
    ("30303M102", "US30303M1027"),
    ("67066G104", "US67066G1040"),
    ("N/A", "JP3633400001"),
]


class GraphHarness(PipelineHarness):
    def refresh_graph(self, **setting_overrides):
        return graph.refresh_graph(msgspec.structs.replace(self.settings, **setting_overrides))

    def run_query(self, cypher):
        """Return rows as tuples. On Neo4j, read a consistent snapshot, as the query agent does."""
        if server := neo4j.get_query_server(self.settings):
            with server.open_session("READ") as session:
                rows, _ = neo4j.read_consistent_snapshot(
                    session, lambda: session.run(cypher).values(), 0
                )
            return [
                tuple(value.to_native() if isinstance(value, Date) else value for value in row)
                for row in rows
            ]
        statement = prepare_query(cypher, {}).sql_statement
        with open_query_database(self.settings) as database:
            records = database.connection.execute(statement.sql, statement.parameters).fetchall()
        return [tuple(statement.decode_record(record)) for record in records]

    def get_holding_values(self):
        return sorted(value for _, value in self.run_query(HOLDING_VALUES_QUERY))

    def run_external_query(self, cypher):
        """Run `cypher` as another application would, ignoring the marker node."""
        with neo4j.get_query_server(self.settings).open_session("WRITE") as session:
            return session.run(cypher).values()


def query_database(settings, sql):
    with open_query_database(settings) as database:
        return database.connection.execute(sql).fetchall()


def dump_database(settings):
    """Return the rows of every view, without position ids and file names, which vary by build."""
    with open_query_database(settings) as database:
        execute = database.connection.execute
        views = execute(
            "SELECT schema_name, view_name FROM duckdb_views "
            "WHERE database_name = 'memory' AND view_name <> 'filing_tables'"
        ).fetchall()
        dump = {}
        for schema, name in views:
            columns = "* EXCLUDE (_id)" if name in ("HOLDS", "positions") else "*"
            dump[name] = sorted(
                execute(f'SELECT {columns} FROM {schema}."{name}"').fetchall(), key=str
            )
        return dump


def generate_changes(pipeline, rng, step_count):
    """Load, amend and unload filings that disagree on their securities. Yield after each step."""

    def build_random_holding():
        cusip, isin = rng.choice(_SECURITY_IDS)
        return build_holding(
            rng.randint(1, 99),
            rng.choice(["EC", "EC", "DBT", "DE"]),
            cusip=cusip,
            identifiers=f'<isin value="{isin}"/>' if rng.random() < 0.15 else "",
            lei=rng.choice(["549300G6KNDK44WUN559", "HWUPKR0MPOU8FGXBT394", "N/A", "N/A"]),
            name=f"Issuer {rng.choice('ABC')}",
            title=rng.choice(["N/A", "First", "Second"]),
            invCountry=rng.choice(["US", "JP", "FR"]),
            units=rng.choice(["PA", "NS"]),
            curCd=None,
        ).replace("<valUSD>", build_currency_xml("EUR", rng.uniform(0.8, 1)) + "<valUSD>")

    def write_random_filing(fund, step):
        return pipeline.write_filing(
            *(build_random_holding() for _ in range(rng.randint(0, 4))),
            fund=fund,
            on=rng.choice(["2025-03-31"] * 5 + ["2025-06-30"]),
            net_assets=rng.choice([1e9, 2e9, 3e9]),
            signed=f"2025-08-{step + 1:02}",
            seriesName=f"Name{step}",
            **({"form": "NPORT-P/A"} if step else {}),
        )

    companies_path = pipeline.directory / "companies.csv"
    companies_path.write_text(
        "name,sector,cusip\nIssuer A,Energy,037833100\nIssuer B,Utilities,594918104\n"
    )
    paths = [write_random_filing(fund, 0) for fund in range(1, 13)]
    pipeline.load_files(*paths)
    yield 0
    for step in range(1, step_count):
        if step == 1:
            pipeline.load_files(companies_path)
        if step % 3 == 0:
            loader.unload_sources(paths.pop(rng.randrange(len(paths))).name, pipeline.settings)
        else:
            paths.append(write_random_filing(rng.randint(1, 15), step))
            pipeline.load_files(paths[-1])
        yield step
