# docker compose --profile demo up                          simulated vehicles on a generated map
# WHICHROAD_MAP=/maps/region.osm.pbf docker compose up      your fleet, with the map in deploy/maps/
# docs/operations.md says more.

x-settings: &settings
  # A shell's WHICHROAD_KAFKA=localhost:9092 is wrong inside a container, so addresses have names of their own.
  WHICHROAD_KAFKA: ${WHICHROAD_COMPOSE_KAFKA:-kafka:19092}
  WHICHROAD_REDIS: ${WHICHROAD_COMPOSE_REDIS:-redis://redis:6379}
  WHICHROAD_HOST: 0.0.0.0
  WHICHROAD_METRICS_HOST: 0.0.0.0
  WHICHROAD_METRICS_PORT: "9100"
  WHICHROAD_MAP: ${WHICHROAD_MAP:-/opt/demo/map.osm}
  WHICHROAD_PRECOMPILED: ${WHICHROAD_PRECOMPILED-/opt/precompiled}
  # One with no value is passed on from your shell or .env, if it is set there.
  WHICHROAD_TOKEN:
  WHICHROAD_SIGNING_KEY:
  WHICHROAD_MODEL:
  WHICHROAD_WEIGHTS:
  WHICHROAD_QUIET:
  WHICHROAD_MAX_FAILING:
  WHICHROAD_GATEWAY_URL:
  WHICHROAD_TILES:
  WHICHROAD_TRIP_DAYS:
  WHICHROAD_DESCRIPTOR_DAYS:
  WHICHROAD_VEHICLE_CLASS:
  WHICHROAD_FLEET:
  WHICHROAD_REGIONS:
  WHICHROAD_SPEEDING_TOLERANCE:
  WHICHROAD_SPEEDING_SECONDS:
  WHICHROAD_TOPIC_PREFIX:
  WHICHROAD_KAFKA_PARTITIONS:
  WHICHROAD_KAFKA_REPLICATION:
  WHICHROAD_KAFKA_SESSION_S:
  WHICHROAD_KAFKA_PROTOCOL:
  WHICHROAD_KAFKA_SASL_MECHANISM:
  WHICHROAD_KAFKA_USERNAME:
  WHICHROAD_KAFKA_PASSWORD:
  WHICHROAD_KAFKA_CA_FILE:
  WHICHROAD_KAFKA_CERT_FILE:
  WHICHROAD_KAFKA_KEY_FILE:

x-whichroad: &whichroad
  image: whichroad
  pull_policy: never  # a registry's image of this name would be a stranger's
  environment: *settings
  volumes: ["data:/data", "cache:/cache", "./deploy/maps:/maps:ro", "./deploy/files:/files:ro"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_started}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9100/readyz')"]
    start_period: 3m

services:
  extractor: {<<: *whichroad, command: [service, extractor]}
  encoder: {<<: *whichroad, command: [service, encoder]}
  classifier: {<<: *whichroad, command: [service, classifier]}
  reconciler: {<<: *whichroad, command: [service, reconciler]}
  gateway:
    <<: *whichroad
    # The one service that builds the image, since several that build one tag at once can collide.
    build:
      context: .
      dockerfile: deploy/Dockerfile
    pull_policy: build
    command: [service, gateway]
    ports: ["127.0.0.1:5055:5055"]
  archive:
    <<: *whichroad
    command: [service, archive]
    environment:
      <<: *settings
      WHICHROAD_DATABASE: ${WHICHROAD_COMPOSE_DATABASE:-postgresql://whichroad@postgres/whichroad}
      PGPASSWORD: ${POSTGRES_PASSWORD:-whichroad}  # apart from the URL, where @ or / would need escaping
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
  source:
    <<: *whichroad
    profiles: [source]
    command: [service, source]
    environment:
      <<: *settings
      WHICHROAD_SOURCE_TOPIC:
      WHICHROAD_SOURCE_FIELDS:
      WHICHROAD_SOURCE_TIME_FORMAT:
      WHICHROAD_SOURCE_TIMEZONE:
      WHICHROAD_SOURCE_KAFKA:
      WHICHROAD_SOURCE_KAFKA_SESSION_S:
      WHICHROAD_SOURCE_KAFKA_PROTOCOL:
      WHICHROAD_SOURCE_KAFKA_SASL_MECHANISM:
      WHICHROAD_SOURCE_KAFKA_USERNAME:
      WHICHROAD_SOURCE_KAFKA_PASSWORD:
      WHICHROAD_SOURCE_KAFKA_CA_FILE:
      WHICHROAD_SOURCE_KAFKA_CERT_FILE:
      WHICHROAD_SOURCE_KAFKA_KEY_FILE:
  vehicles:
    <<: *whichroad
    profiles: [demo]
    command: [simulate, --live]
    environment:
      <<: *settings
      WHICHROAD_VEHICLES: ${WHICHROAD_VEHICLES:-200}
      WHICHROAD_SEED:
      WHICHROAD_INTERVAL:
      WHICHROAD_GPS_ERROR:
      WHICHROAD_NO_CAMERA:
      WHICHROAD_DURATION:
    restart: on-failure
    healthcheck: {disable: true}

  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 15s
      start_period: 1m
  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes"]
    volumes: ["redis:/data"]
    ports: ["127.0.0.1:6379:6379"]
    restart: unless-stopped
  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: whichroad
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-whichroad}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, whichroad]
      interval: 5s
      start_period: 1m
  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/whichroad.json
    volumes: ["./deploy/grafana/provisioning:/etc/grafana/provisioning:ro"]
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes: {data: {}, cache: {}, kafka: {}, redis: {}, postgres: {}, prometheus: {}}
