# A fleet to try on one machine: docker compose up --build -d
# Its passwords are no secret, so every port is published on loopback only.
# VACANCY_CHECKER chooses memory, redis, redisbloom or postgres.
name: vacancy

x-database: &database
  VACANCY_DATABASE_URL: postgres://vacancy:vacancy@postgres:5432/vacancy?sslmode=disable

x-settings: &settings
  <<: *database
  VACANCY_CHECKER: ${VACANCY_CHECKER:-memory}
  VACANCY_NATS_URL: nats://nats:4222
  VACANCY_REDIS_URL: redis://redis:6379
  VACANCY_LISTEN: 0.0.0.0:8080
  VACANCY_RATE_LIMIT: ${VACANCY_RATE_LIMIT:-20}
  VACANCY_ADMIN_LISTEN: 0.0.0.0:8081
  VACANCY_ADMIN_TOKEN: &admin-token ${VACANCY_ADMIN_TOKEN:-vacancy}

x-poll: &poll
  interval: 5s
  timeout: 3s
  retries: 24

x-vacancy: &vacancy
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *vacancy
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 20s # requests drain for up to 15
  depends_on:
    seed: {condition: service_completed_successfully}
    nats: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    <<: *poll
    test: [CMD, vacancy, health]

services:
  postgres:
    image: postgres:18-alpine
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=4GB]
    environment:
      POSTGRES_USER: vacancy
      POSTGRES_PASSWORD: vacancy
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped
    healthcheck:
      <<: *poll
      # Over TCP, since the server that the image initialises with has only a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, vacancy]

  nats:
    image: nats:2-alpine
    command: [--jetstream, --store_dir, /data, --http_port, "8222"]
    volumes: ["nats:/data"]
    restart: unless-stopped
    healthcheck:
      <<: *poll
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  redis:
    image: redis:8-alpine # includes RedisBloom
    command: [redis-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      <<: *poll
      test: [CMD, redis-cli, ping]

  migrate:
    <<: *vacancy
    command: [migrate]
    environment: *database
    depends_on:
      postgres: {condition: service_healthy}

  seed:
    <<: *vacancy
    command: [seed, --users, "${VACANCY_USERS:-100000}"]
    environment: *database
    depends_on:
      migrate: {condition: service_completed_successfully}

  worker:
    <<: *server
    # node writes the filter in Redis. api, unpublished,
    # leaves the process a job under the postgres checker.
    command: [serve, --id, worker, --roles, "worker,node,api"]
    ports: ["127.0.0.1:8081:8081"]

  api-1:
    <<: *server
    command: [serve, --id, api-1, --roles, api]
    ports: ["127.0.0.1:8080:8080"]

  api-2:
    <<: *server
    command: [serve, --id, api-2, --roles, api]
    ports: ["127.0.0.1:8082:8080"]

  prometheus:
    image: prom/prometheus:v3.5.0
    configs:
      - {source: admin-token, target: /etc/prometheus/admin-token}
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
    healthcheck:
      <<: *poll
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/vacancy.json
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *poll
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

configs:
  admin-token:
    content: *admin-token

volumes:
  postgres:
  nats:
  prometheus:
