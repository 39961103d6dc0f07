# Everything in containers, on one machine:
#   export SAIDWHEN_API_KEY=$(openssl rand -hex 16)
#   docker compose -f gpu-images/compose.yaml up --build
# To transcribe on a GPU, add -f gpu-images/compose.gpu.yaml.
name: saidwhen

x-ours: &ours
  build: {context: .., dockerfile: gpu-images/Dockerfile, target: cpu}
  environment:
    SAIDWHEN_KAFKA__BOOTSTRAP_SERVERS: kafka:9092
    SAIDWHEN_KAFKA__PARTITIONS: "4"
    SAIDWHEN_OPENSEARCH__URL: http://opensearch:9200
    SAIDWHEN_OPENSEARCH__SHARDS: "1"
    SAIDWHEN_STORE__URL: /objects
    SAIDWHEN_API__HOST: 0.0.0.0
    SAIDWHEN_API__ADMIN_KEYS: ${SAIDWHEN_API_KEY:?Set SAIDWHEN_API_KEY to at least 16 random characters.}
  volumes: [objects:/objects]
  restart: unless-stopped
  stop_grace_period: 35s
  depends_on:
    setup: {condition: service_completed_successfully}

volumes: {kafka: {}, opensearch: {}, objects: {}}

services:
  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_RETENTION_MINUTES: "5256000"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    restart: unless-stopped
  opensearch:
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
    volumes: [opensearch:/usr/share/opensearch/data]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      retries: 60
    restart: unless-stopped
  setup:
    <<: *ours
    command: [setup]
    restart: on-failure
    depends_on:
      kafka: {condition: service_started}
      opensearch: {condition: service_healthy}
  api: {<<: *ours, command: [run, api], ports: ["127.0.0.1:8000:8000"]}
  # Generated from app/topology.py by `make models`.
  discover: {<<: *ours, command: [run, discover]}
  fetch: {<<: *ours, command: [run, fetch]}
  detect-language: {<<: *ours, command: [run, detect-language]}
  transcribe: {<<: *ours, command: [run, transcribe]}
  enrich: {<<: *ours, command: [run, enrich]}
  index: {<<: *ours, command: [run, index]}
  alert: {<<: *ours, command: [run, alert]}
  speakers: {<<: *ours, command: [run, speakers]}
  screen: {<<: *ours, command: [run, screen]}
  meaning: {<<: *ours, command: [run, meaning]}
  entities: {<<: *ours, command: [run, entities]}
  operate: {<<: *ours, command: [run, operate]}
