"""Serve `AsyncClient` to applications and agents over HTTP, A2A and MCP."""
