# Playcall on one machine. docs/guides/production.md says how to start it, back it up and grow it.
name: playcall

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]

x-probe: &probe
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 2m

x-playcall: &playcall
  <<: *service
  build: .
  init: true
  stop_grace_period: 45s
  depends_on:
    migrate: {condition: service_completed_successfully}
    temporal-namespace: {condition: service_completed_successfully}

x-settings: &settings
  PLAYCALL_DATABASE: postgresql://playcall@postgres:5432/playcall
  PGPASSWORD: ${PLAYCALL_DB_PASSWORD:?Run sh deploy/secrets.sh}
  PLAYCALL_ENCRYPTION_KEYS: ${PLAYCALL_ENCRYPTION_KEYS:?Run sh deploy/secrets.sh}
  PLAYCALL_TEMPORAL: temporal:7233
  PLAYCALL_SIGNING_KEY: /var/lib/playcall/signing.key
  PLAYCALL_ANCHORS: /var/lib/playcall/anchors.jsonl
  PLAYCALL_MONITOR_PORT: "9464"

services:
  postgres:
    <<: *service
    image: postgres:16
    user: postgres
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Run sh deploy/secrets.sh}
      PLAYCALL_DB_PASSWORD: ${PLAYCALL_DB_PASSWORD:?Run sh deploy/secrets.sh}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?Run sh deploy/secrets.sh}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *probe
      # Over TCP, which stays closed until the databases have been made.
      test: [CMD, pg_isready, --host, 127.0.0.1]

  temporal-schema:
    <<: *service
    image: temporalio/admin-tools:1.31.2
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?Run sh deploy/secrets.sh}
    entrypoint: [sh, -ec]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    <<: *service
    image: temporalio/server:1.31.2
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?Run sh deploy/secrets.sh}
      BIND_ON_IP: 0.0.0.0
      NUM_HISTORY_SHARDS: "128"  # It cannot be changed later.
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/playcall.yaml
    volumes:
      - ./deploy/temporal.yaml:/etc/temporal/config/dynamicconfig/playcall.yaml:ro
    healthcheck:
      <<: *probe
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    <<: *service
    image: temporalio/admin-tools:1.31.2
    restart: "no"
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -ec]
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention 72h || sleep 2
        done
        exit 1

  temporal-ui:
    <<: *service
    image: temporalio/ui:2.52.1
    user: temporal
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"  # It asks for no credential.
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      <<: *probe
      test: [CMD, nc, -z, 127.0.0.1, "8080"]

  migrate:
    <<: *playcall
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    environment: *settings

  worker:
    <<: *playcall
    command: [worker]
    # The model, its key, and the variables that the agent's tools name.
    env_file: [deploy/worker.env]
    environment: *settings
    volumes:
      - keys:/var/lib/playcall
      - cache:/home/playcall/.cache
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]

  gateway:
    <<: *playcall
    command: [serve]
    env_file: [{path: deploy/gateway.env, required: false}]
    environment:
      <<: *settings
      PLAYCALL_HOST: 0.0.0.0
      PLAYCALL_ALLOWED_HOSTS: ${PLAYCALL_ALLOWED_HOSTS:-localhost}
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - keys:/var/lib/playcall
    healthcheck:
      <<: *probe
      # Not /healthz, which fails until an agent has been deployed.
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/livez')"]

volumes:
  postgres:
  keys:
  cache:
