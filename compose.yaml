# A server, a worker and PostgreSQL on one machine. See docs/how-to/deployment.md#docker.
name: thoughtline

x-environment: &environment
  THOUGHTLINE_DB: postgresql://thoughtline@postgres/thoughtline
  # Apart from the URL, the password needs no percent-encoding.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}

x-thoughtline: &thoughtline
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # A server takes up to 20 s to finish its requests.
  env_file: # Any other THOUGHTLINE_ settings, for the server and the worker alike.
    - path: .env
      required: false
  volumes:
    - models:/data
  depends_on:
    postgres:
      condition: service_healthy

services:
  server:
    <<: *thoughtline
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *environment
      THOUGHTLINE_RUN_JOBS: "false"
    ports:
      - 127.0.0.1:8765:8765 # It speaks plain HTTP, so only a proxy with TLS should reach it.
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen('http://127.0.0.1:8765/readyz', timeout=4)
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *thoughtline
    command: [worker]
    environment: *environment
    depends_on: # Docker cannot fill a new volume for two containers at once.
      server:
        condition: service_healthy

  postgres:
    image: pgvector/pgvector:0.8.4-pg17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: thoughtline
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which is closed while the image sets up a new database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, thoughtline]
      interval: 2s
      retries: 30

volumes:
  database:
  models:
