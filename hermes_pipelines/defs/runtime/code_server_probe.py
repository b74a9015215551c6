"""Liveness probe for `dagster code-server start`, run as a module with the socket's path.

Dagster's own health check reaches only the proxy. A ping is forwarded to the subprocess that has
loaded the definitions.
"""

import sys

from dagster._grpc.client import DagsterGrpcClient

if __name__ == "__main__":
    DagsterGrpcClient(socket=sys.argv[1]).ping("probe")
