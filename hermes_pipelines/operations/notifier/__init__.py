"""Deliver notifications. Callers decide what to notify about.

Each message is persisted in the outbox before it is dispatched to its channels.
"""
