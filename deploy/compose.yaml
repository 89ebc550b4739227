# The example agent service with the sweeper, Prometheus and Grafana:  docker compose -f deploy/compose.yaml up
# The passwords are for trying it out, and every port is on loopback.
name: sweeper-example

x-environment: &environment
  DATABASE_URL: postgresql://agent:example@postgres/agent
  RESUME_SECRET: example-resume-secret

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  init: true

services:
  postgres:
    image: postgres:17.6
    environment: {POSTGRES_USER: agent, POSTGRES_PASSWORD: example}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, agent]
      interval: 2s
      retries: 30

  agent:
    <<: *locked-down
    build: {context: .., args: {EXTRA_PACKAGES: fastapi}}
    entrypoint: [uvicorn, "graphs.service:app", --host, 0.0.0.0]
    environment: {<<: *environment, MANAGER_TOKEN: manager, FINANCE_TOKEN: finance}
    volumes: ["../graphs:/app/graphs:ro"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: {disable: true}
    depends_on: {postgres: {condition: service_healthy}}

  sweeper:
    <<: *locked-down
    build: ..
    environment: {<<: *environment, PAGE_TOKEN: example}
    volumes: ["./sweeper.yaml:/etc/sweeper/sweeper.yaml:ro"]
    ports: ["127.0.0.1:9464:9464"]
    stop_grace_period: 90s

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/sweeper.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/sweeper.yaml:ro
      - ./grafana/dashboard.json:/etc/dashboards/sweeper.json:ro
    ports: ["127.0.0.1:3000:3000"]
