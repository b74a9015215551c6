# From the repository's root: docker build --file deploy/Dockerfile --tag hermes-pipelines:0.1.0 .
FROM python:3.11-slim-bookworm AS build
# pygixml has no wheel for Linux on arm64, so it is compiled there.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
WORKDIR /src
ENV VIRTUAL_ENV=/opt/hermes/venv UV_CONSTRAINT=constraints.txt UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY pyproject.toml constraints.txt ./
RUN pip install --constraint constraints.txt uv \
    && uv venv "$VIRTUAL_ENV" \
    && uv pip install --requirement pyproject.toml --extra web --extra anthropic
COPY README.md ./
COPY hermes_pipelines hermes_pipelines
RUN uv pip install --no-deps .

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home hermes \
    && install --directory --owner hermes --group hermes /data
COPY --from=build /opt/hermes/venv /opt/hermes/venv
COPY --chmod=755 deploy/entrypoint.sh deploy/workspace.yaml /opt/hermes/
# The data directory is below the mount point, so that it is private whoever owns the volume.
ENV PATH=/opt/hermes/venv/bin:$PATH \
    HERMES_DATA_DIR=/data/hermes \
    DAGSTER_DISABLE_TELEMETRY=1 \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/hermes
ENTRYPOINT ["tini", "--", "/opt/hermes/entrypoint.sh"]
CMD ["hermes-pipelines", "--help"]
