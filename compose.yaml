# The stack of `fairlog up`, in containers: docker compose up --wait
# Reach it with FAIRLOG_KAFKA=127.0.0.1:9092 and FAIRLOG_REDIS=redis://127.0.0.1:6379.
# The API and the dashboard are at http://127.0.0.1:8470.
name: fairlog

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    FAIRLOG_KAFKA: kafka:19092
    FAIRLOG_REDIS: redis://redis:6379
    FAIRLOG_ARCHIVE: /var/lib/fairlog/archive
  volumes: ["archive:/var/lib/fairlog/archive:ro"]
  depends_on:
    kafka:
      condition: service_healthy
    redis:
      condition: service_healthy
  healthcheck: &healthcheck
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9100/readyz', timeout=3)"]
    interval: 5s
    timeout: 5s
    retries: 6
    start_period: 60s
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,CONTROLLER://:9093,INSIDE://:19092
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 6
      start_period: 60s
    restart: unless-stopped
    stop_grace_period: 30s

  redis:
    image: redis:8
    user: redis
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      retries: 12
    restart: unless-stopped

  scheduler:
    <<: *service
    command: [scheduler, --http, "0.0.0.0:9100"]

  projector:
    <<: *service
    command: [projector, --http, "0.0.0.0:9100"]

  # To have it sign, mount a key and add --key.
  archiver:
    <<: *service
    command: [archiver, --http, "0.0.0.0:9100"]
    volumes: ["archive:/var/lib/fairlog/archive"]

  # Without --identity the API listens on loopback alone, so it has to share the host's.
  api:
    <<: *service
    command: [api, --port, "8470"]
    network_mode: host
    environment:
      FAIRLOG_KAFKA: 127.0.0.1:9092
      FAIRLOG_REDIS: redis://127.0.0.1:6379
      FAIRLOG_ARCHIVE: /var/lib/fairlog/archive
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8470/readyz', timeout=3)"]

volumes:
  archive:
  kafka:
  redis:
