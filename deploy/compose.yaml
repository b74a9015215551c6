# docs/deployment.md explains this file. Passwords come from .env: see .env.example.
name: hermes

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 3m

x-hermes: &hermes
  image: hermes-pipelines:0.1.0
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, stores]
  volumes: ["data:/data"]
  env_file:
    - path: .env
      required: false
  environment:
    HERMES_DATA_DIR: /data/hermes
    HERMES_EXECUTOR: celery
    HERMES_API_TOKEN: ${HERMES_API_TOKEN:?see .env.example}
    HERMES_API_READ_TOKEN: ${HERMES_API_READ_TOKEN:?see .env.example}
    DAGSTER_POSTGRES_URL: postgresql://dagster:${POSTGRES_PASSWORD:?see .env.example}@postgres:5432/dagster
    REDIS_URL: redis://:${REDIS_PASSWORD:?see .env.example}@redis:6379/0
    # Set either address to an empty value in .env to use the embedded store instead.
    NEO4J_URI: ${NEO4J_URI-bolt://neo4j:7687}
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?see .env.example}
    COUCHBASE_CONNECTION_STRING: ${COUCHBASE_CONNECTION_STRING-couchbase://couchbase}
    COUCHBASE_USERNAME: hermes
    COUCHBASE_PASSWORD: ${COUCHBASE_PASSWORD:?see .env.example}
  depends_on:
    code: {condition: service_healthy}

x-worker: &worker
  <<: *hermes
  stop_grace_period: 10m # to finish the steps in progress
  healthcheck:
    <<: *health
    test: CELERY_BROKER_URL=$$REDIS_URL celery inspect ping --timeout 5 | grep -q "@$$(uname -n):.*OK"

services:
  code:
    <<: *hermes
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    pull_policy: build
    command: dagster code-server start --host 0.0.0.0 --port 4000 --module-name hermes_pipelines.definitions
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      neo4j: {condition: service_healthy}
      couchbase-init: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: dagster api grpc-health-check --port 4000

  daemon:
    <<: *hermes
    command: dagster-daemon run --workspace /opt/hermes/workspace.yaml
    healthcheck:
      <<: *health
      test: /opt/hermes/entrypoint.sh dagster-daemon liveness-check

  webserver:
    <<: *hermes
    command: dagster-webserver --host 0.0.0.0 --port 3000 --workspace /opt/hermes/workspace.yaml
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *health
      test: python -c "import httpx; httpx.get('http://127.0.0.1:3000/server_info', trust_env=False).raise_for_status()"

  query:
    <<: *hermes
    command: hermes-pipelines serve --host 0.0.0.0 --port 8000
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *health
      test: python -c "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"

  worker:
    <<: *worker
    command: hermes-pipelines worker --queue dagster --concurrency 3

  maker:
    <<: *worker
    command: hermes-pipelines worker --queue maker

  checker:
    <<: *worker
    command: hermes-pipelines worker --queue checker

  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [stores]
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
    healthcheck:
      <<: *health
      test: pg_isready --host 127.0.0.1 --username dagster

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --port, "6379", --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?see .env.example}"]
    networks: [default, stores]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see .env.example}
    healthcheck:
      <<: *health
      test: redis-cli -p 6379 ping | grep -q PONG

  neo4j:
    image: neo4j:5.26-community
    restart: unless-stopped
    stop_grace_period: 2m
    networks: [stores]
    volumes: ["neo4j:/data"]
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?see .env.example}
      NEO4J_server_memory_heap_max__size: 2G
      NEO4J_server_memory_pagecache_size: 2G
    healthcheck:
      <<: *health
      test: cypher-shell --username neo4j --password "$${NEO4J_AUTH#neo4j/}" "RETURN 1"

  couchbase:
    image: &couchbase couchbase:community-7.6.2
    restart: unless-stopped
    stop_grace_period: 2m
    networks: [stores]
    volumes: ["couchbase:/opt/couchbase/var"]
    healthcheck:
      <<: *health
      test: curl --fail --silent --output /dev/null http://127.0.0.1:8091/ui/index.html

  couchbase-init:
    image: *couchbase
    entrypoint: [sh, /couchbase-init.sh]
    networks: [stores]
    volumes: ["./couchbase-init.sh:/couchbase-init.sh:ro"]
    environment:
      CB_REST_USERNAME: hermes
      CB_REST_PASSWORD: ${COUCHBASE_PASSWORD:?see .env.example}
    depends_on:
      couchbase: {condition: service_healthy}

networks:
  stores:
    internal: true # no egress, which blocks their telemetry

volumes:
  data:
  postgres:
  redis:
  neo4j:
  couchbase:
