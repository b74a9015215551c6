"""The query agent: task and result types, cache, workers, transport and hot queries."""
