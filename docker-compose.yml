# A trial stack for one machine. Its passwords are public and nothing uses TLS, so ports are published on loopback only.
name: acs-trail

services:
  # Runs once, as the owner, so that the worker's role never has the right to change evidence.
  migrate:
    build: .
    command: [migrate, --worker-role, acs_trail_worker, --reader-role, grafana]
    environment: &owner
      ACS_TRAIL_DATABASE_URL: postgres://acs_trail:acs_trail@postgres:5432/acs_trail
    depends_on:
      postgres:
        condition: service_healthy

  # Makes Prometheus's token and the console's. "docker compose run --rm tokens link" shows the console's link.
  tokens:
    build: .
    entrypoint: [sh, /etc/acs-trail/tokens.sh]
    environment: *owner
    volumes:
      - tokens:/data
      - ./deploy/tokens.sh:/etc/acs-trail/tokens.sh:ro
    depends_on:
      migrate:
        condition: service_completed_successfully

  worker:
    build: .
    command: [serve]
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    environment:
      ACS_TRAIL_DATABASE_URL: postgres://acs_trail_worker:acs_trail_worker@postgres:5432/acs_trail
      ACS_TRAIL_KAFKA_BROKERS: kafka:19092
      ACS_TRAIL_DATA_DIR: /data
      ACS_TRAIL_OCSF_FILE: /data/ocsf.jsonl
      ACS_TRAIL_HOST: 0.0.0.0
      ACS_TRAIL_PORT: 8780
      ACS_TRAIL_PUBLIC_URL: http://127.0.0.1:8780
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
      OTEL_EXPORTER_OTLP_PROTOCOL: grpc
    ports:
      - 127.0.0.1:8780:8780
    volumes:
      - worker:/data
    depends_on:
      kafka:
        condition: service_healthy
      migrate:
        condition: service_completed_successfully
      collector:
        condition: service_started

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 12
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  postgres:
    image: postgres:15.18-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: acs_trail
      POSTGRES_PASSWORD: acs_trail
      POSTGRES_DB: acs_trail
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/grafana-role.sql:/docker-entrypoint-initdb.d/grafana-role.sql:ro
      - ./deploy/worker-role.sql:/docker-entrypoint-initdb.d/worker-role.sql:ro
    healthcheck:
      # Over TCP, because the image's first, temporary server listens on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, acs_trail]
      interval: 2s
      retries: 30

  collector:
    image: otel/opentelemetry-collector:0.165.0
    restart: unless-stopped
    command: [--config, /etc/collector.yaml]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - ./deploy/collector.yaml:/etc/collector.yaml:ro
    depends_on: [jaeger]

  jaeger:
    image: jaegertracing/all-in-one:1.75.0
    restart: unless-stopped
    environment:
      COLLECTOR_OTLP_GRPC_HOST_PORT: 0.0.0.0:4317
      MEMORY_MAX_TRACES: 10000
    ports:
      - 127.0.0.1:16686:16686

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - prometheus:/prometheus
      - tokens:/tokens:ro
      - ./deploy/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./dashboards/prometheus/alerts.yml:/etc/acs-trail/alerts.yml:ro
    depends_on:
      tokens:
        condition: service_completed_successfully

  grafana:
    image: grafana/grafana:12.2.1
    restart: unless-stopped
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/acs-trail/dashboards/decisions.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/acs-trail.yaml:ro
      - ./deploy/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/acs-trail.yaml:ro
      - ./dashboards/grafana:/etc/acs-trail/dashboards:ro
    depends_on:
      jaeger:
        condition: service_started
      prometheus:
        condition: service_started
      migrate:
        condition: service_completed_successfully

volumes:
  worker:
  kafka:
  postgres:
  tokens:
  prometheus:
  grafana:
