import time

import pytest

from hermes_pipelines.query.hot import statistics
from hermes_pipelines_tests.query.helpers import ECHO_QUERY, OLD_TOTAL, TOTAL_QUERY

POPULARITY_KEY, CYPHER_KEY = "stats:hot_queries", "stats:query_to_cypher"


def read_scores(redis):
    return {
        name.decode(): score for name, score in redis.zrange(POPULARITY_KEY, 0, -1, withscores=True)
    }


def decay_scores(redis, days):
    redis.set("hermes:hot_queries:faded_at", time.time() - days * 24 * 3600)
    statistics.update_statistics(redis, {})


def test_popularity_counts_hits_and_misses(client):
    for _ in range(3):
        client.query(TOTAL_QUERY, name="total")
    assert read_scores(client.redis) == {"total": 3}
    assert client.redis.hget(CYPHER_KEY, "total").decode() == TOTAL_QUERY


def test_popularity_of_unnamed_query_is_per_parameter_set(client):
    for n in (1, 2, 1):
        client.query(ECHO_QUERY, {"n": n})
    client.query("acme", source="couchbase")
    candidates = statistics.read_candidates(client.redis)
    assert [(candidate.popularity, candidate.build_task().params) for candidate in candidates] == [
        (2, {"n": 1}),
        (1, {"n": 2}),
    ]
    assert all(
        candidate.name.startswith("q_") and 0 < candidate.cost_secs < 10 for candidate in candidates
    )


@pytest.mark.parametrize("overrides", [{"query": TOTAL_QUERY}, {"params": {"n": 2}}, {"limit": 5}])
def test_query_name_cannot_be_rebound(client, overrides):
    task = {"query": ECHO_QUERY, "params": {"n": 1}, "name": "mine"}
    assert client.submit(task).result().note is None
    for _ in ("miss", "hit"):
        result = client.submit(
            task | overrides | ({"params": None} if "query" in overrides else {})
        ).result()
        assert result.ok
        assert "'mine' already refers to another query" in result.note
    [candidate] = statistics.read_candidates(client.redis, "mine")
    assert (candidate.popularity, candidate.build_task().query, candidate.build_task().params) == (
        1,
        ECHO_QUERY,
        {"n": 1},
    )
    assert sorted(read_scores(client.redis).values()) == [1, 2]


def test_external_query_name_is_shared_only_by_same_query(client):
    client.redis.hset(CYPHER_KEY, "theirs", f"\n  {TOTAL_QUERY}\n")
    assert client.query("RETURN 1 AS n", name="theirs").note
    assert not client.query(TOTAL_QUERY, name="theirs").note
    assert read_scores(client.redis)["theirs"] == 1


def test_popularity_halves_daily_until_deleted(client):
    for _ in range(8):
        client.query(TOTAL_QUERY, name="ours")
    client.redis.zincrby(POPULARITY_KEY, 4, "theirs")
    client.redis.hset(CYPHER_KEY, "theirs", TOTAL_QUERY)
    decay_scores(client.redis, days=1)
    client.redis.zincrby(POPULARITY_KEY, 1, "theirs")
    assert read_scores(client.redis) == pytest.approx({"ours": 4, "theirs": 3}, rel=1e-3)
    for _ in range(9):
        decay_scores(client.redis, days=1)
    assert client.redis.keys("stats:*") == [CYPHER_KEY.encode()]
    assert client.redis.hkeys(CYPHER_KEY) == [b"theirs"]


def test_statistics_are_bounded_and_retain_most_popular(client):
    for _ in range(2):
        client.query(TOTAL_QUERY, name="popular")
    for number in range(1100):
        client.query(TOTAL_QUERY, name=f"once {number}")
    assert client.redis.zcard(POPULARITY_KEY) == 1000
    for key in (CYPHER_KEY, "stats:query_arguments"):
        assert client.redis.hlen(key) == 1000
    assert read_scores(client.redis)["popular"] == 2
    client.redis.zadd(POPULARITY_KEY, {f"theirs {number}": 1 for number in range(500)})
    decay_scores(client.redis, days=0)
    assert client.redis.zcard(POPULARITY_KEY) == 1000


@pytest.mark.parametrize("key", [POPULARITY_KEY, CYPHER_KEY, "hermes:query:metrics"])
def test_query_succeeds_with_corrupt_statistics(client, key):
    client.redis.set(key, "not what it should be")
    assert [client.query(TOTAL_QUERY, name="total").data for _ in range(2)] == [OLD_TOTAL] * 2
