"""Persistent job state: the user-editable STATE.md and the internal job status file."""
