# Banyan as one process, on one Postgres. docs/deployment.md says how to make the secrets.
name: banyan

x-banyan: &banyan
  build:
    context: ../../..
    dockerfile: deploy/Dockerfile
  environment:
    DATABASE_URL: postgres://banyan:${POSTGRES_PASSWORD:?}@postgres/shop
    BANYAN__AUTH__ADMIN_KEY: ${ADMIN_KEY:?}
    BANYAN__AUTH__JWT_SECRET: ${JWT_SECRET:?}
    BANYAN__AUTH__SERVICE_TOKEN: ${SERVICE_TOKEN:?}
  volumes:
    # The folder: a mounted file goes stale when an editor replaces it.
    - ./config:/etc/banyan:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than server.drain_seconds.
  stop_grace_period: 15s

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical] # For `banyan data move`.
    environment:
      POSTGRES_USER: banyan
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      POSTGRES_DB: shop
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that initialises the data listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=banyan, --dbname=shop]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *banyan
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  banyan:
    <<: *banyan
    command: [serve]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      migrate: { condition: service_completed_successfully }
    restart: unless-stopped

volumes:
  postgres:
