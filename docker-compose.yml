# The production stack. docs/deploying.md says what to put in .env.
name: agentops

x-agentops: &agentops
  build:
    context: .
    dockerfile: ${AGENTOPS_DOCKERFILE:-Dockerfile}
  env_file: .env
  environment:
    AGENTOPS_HOME: /data
    AGENTOPS_PUBLIC_URL: ${AGENTOPS_PUBLIC_URL:-http://127.0.0.1:${AGENTOPS_PORT:-8000}}
    AGENTOPS_SECRET_KEY: ${AGENTOPS_SECRET_KEY:?put it in .env; see docs/deploying.md}
    AGENTOPS_SIGNING_KEY: ${AGENTOPS_SIGNING_KEY:?put it in .env; see docs/deploying.md}
    DATABASE_URL: postgresql://agentops:${POSTGRES_PASSWORD:?put it in .env; see docs/deploying.md}@postgres:5432/agentops
    REDIS_URL: redis://:${REDIS_PASSWORD:?put it in .env; see docs/deploying.md}@redis:6379/0
  volumes:
    - home:/data
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  # Reaps the processes that tools leave behind.
  init: true
  restart: unless-stopped
  # A worker gives calls in flight 20 seconds.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-pulse: &pulse
  test: [CMD, agentops, probe, /tmp/pulse]
  interval: 15s
  timeout: 10s
  retries: 3
  # Time for migrations.
  start_period: 5m

services:
  web:
    <<: *agentops
    command: [serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - ${AGENTOPS_BIND:-127.0.0.1}:${AGENTOPS_PORT:-8000}:8000
    healthcheck:
      <<: *pulse
      test: [CMD, agentops, probe, "http://127.0.0.1:8000/readyz"]

  worker:
    <<: *agentops
    command: [worker, --threads, "${AGENTOPS_THREADS:-16}", --no-upkeep, --pulse, /tmp/pulse]
    deploy:
      replicas: ${AGENTOPS_WORKERS:-2}
    healthcheck: *pulse

  scheduler:
    <<: *agentops
    command: [scheduler, --pulse, /tmp/pulse]
    healthcheck: *pulse

  postgres:
    image: postgres:15-bookworm
    # Each AgentOps process takes up to 17.
    command: [postgres, -c, "max_connections=${POSTGRES_CONNECTIONS:-200}"]
    environment:
      POSTGRES_USER: agentops
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env; see docs/deploying.md}
      POSTGRES_DB: agentops
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    restart: unless-stopped
    stop_grace_period: 1m
    healthcheck:
      # By TCP, as the server that the image starts to set itself up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, agentops]
      interval: 5s
      timeout: 5s
      retries: 3
      start_period: 5m

  redis:
    image: redis:7.2-bookworm
    # It holds wake-ups and rate counts, none of which need outlive it.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?put it in .env; see docs/deploying.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put it in .env; see docs/deploying.md}
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      timeout: 5s
      retries: 6

volumes:
  home:
  postgres:
