"""Implement A2A 1.0 over JSON-RPC: the agent card, message parsing and task execution."""

import os

# The SDK reads this at import. Its tracing wraps every call, even with no exporter configured.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
