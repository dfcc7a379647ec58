# docker compose up --detach --build --scale worker=3
#
# In its container the API does not listen on loopback, so every /v1 request needs a key:
# docker compose exec api foldwise keys create --project default
name: foldwise

x-foldwise: &foldwise
  build: .
  init: true
  environment:
    FOLDWISE_DATABASE_URL: postgresql://foldwise:${POSTGRES_PASSWORD:-foldwise}@postgres:5432/foldwise
    FOLDWISE_BROKER_URL: redis://redis:6379/0
    FOLDWISE_DATA_DIR: /data
    FOLDWISE_WEBHOOK_ALLOW: ${FOLDWISE_WEBHOOK_ALLOW:-}
  volumes:
    - files:/data

x-serving: &serving
  <<: *foldwise
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    # Each API process and each worker slot keeps its own connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: foldwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-foldwise}
      POSTGRES_DB: foldwise
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it first sets itself up, Postgres answers only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, foldwise]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # It carries only wake-ups, so there is nothing to keep.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 3s
      retries: 20

  migrate:
    <<: *foldwise
    command: [foldwise, migrate]
    restart: on-failure:3
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *serving
    command: [foldwise, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${FOLDWISE_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *serving
    command: [foldwise, worker, --concurrency, "${FOLDWISE_CONCURRENCY:-2}"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import os, psycopg, redis;
          psycopg.connect(os.environ['FOLDWISE_DATABASE_URL']).close();
          redis.from_url(os.environ['FOLDWISE_BROKER_URL']).ping()
      interval: 30s

volumes:
  database:
  files:
