# Temporal on PostgreSQL, with crashcart workers. docs/operations.md says how to use it.
name: crashcart

x-database: &database
  DB: postgres12
  DB_PORT: 5432
  POSTGRES_SEEDS: postgres
  POSTGRES_USER: temporal
  POSTGRES_PWD: &password ${TEMPORAL_DB_PASSWORD:?set a password for the database}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes: [histories:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, temporal]
      interval: 3s
      retries: 40

  schema:
    image: &tools temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    entrypoint: [sh, -euc]
    command:
      - |
        for store in temporal:temporal temporal_visibility:visibility; do
          sql="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $${store%:*}"
          $$sql create
          $$sql setup-schema -v 0.0
          $$sql update-schema -d "/etc/temporal/schema/postgresql/v12/$${store#*:}/versioned"
        done

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      <<: *database
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: config/dynamicconfig/crashcart.yaml
    configs:
      - { source: temporal-settings, target: /etc/temporal/config/dynamicconfig/crashcart.yaml }
    # It has no authentication, so only this machine may reach it.
    ports: ["127.0.0.1:7233:7233"]

  namespace:
    image: *tools
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -euc]
    command:
      - |
        until temporal operator namespace describe --namespace default; do
          temporal operator namespace create --namespace default --retention 30d || true
          sleep 2
        done

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]

  worker:
    build: { context: .., dockerfile: infra/Dockerfile }
    restart: unless-stopped
    init: true
    depends_on:
      namespace: { condition: service_completed_successfully }
    # The workspace is readable by its owner alone, so workers run as that user.
    user: ${AUDITS_USER:?set the uid:gid that owns the audits directory}
    command: [worker, --jobs, "${JOBS:-1}"]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes: ["${AUDITS_FOLDER:?set the directory that holds studies, data and the workspace}:/audits"]
    stop_grace_period: 1m
    deploy:
      replicas: ${WORKERS:-2}

configs:
  temporal-settings:
    content: |
      frontend.enableServerVersionCheck:
        - value: false

volumes:
  histories:
