"""Compute checked aggregates from SEC N-PORT filings and market data, and publish to Redis."""
