"""Alerts, health checks, metrics, heartbeats and periodic maintenance."""
