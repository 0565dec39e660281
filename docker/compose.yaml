# Two web processes, two workers, PostgreSQL and a TLS proxy. See docs/deployment.md.
name: polypdesk

x-polypdesk: &polypdesk
  image: polypdesk:local
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    POLYPDESK_DATABASE_URL: postgresql://polypdesk@database:5432/polypdesk
    PGPASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD in docker/.env}
    POLYPDESK_PUBLIC_URL: ${PUBLIC_URL:?Set PUBLIC_URL in docker/.env}
    POLYPDESK_BEHIND_TLS_PROXY: "true"
    # Only the proxy is published, and it writes this header itself.
    FORWARDED_ALLOW_IPS: "*"
    POLYPDESK_OIDC_ISSUER: ${OIDC_ISSUER:-}
    POLYPDESK_OIDC_CLIENT_ID: ${OIDC_CLIENT_ID:-}
    POLYPDESK_OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:-}
    POLYPDESK_WEIGHTS: ${WEIGHTS:+/weights}
  volumes:
    - data:/data
    - backups:/backups
    - ${WEIGHTS:-weights}:/weights:ro
  depends_on:
    database:
      condition: service_healthy

x-web: &web
  <<: *polypdesk
  command: [serve, --host, 0.0.0.0, --no-worker]
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:8501/healthz")
    start_period: 60s

services:
  app: *web
  app-2: *web

  worker:
    <<: *polypdesk
    command: [worker, --skip-queue, training]

  trainer:
    <<: *polypdesk
    command: [worker, --queue, training]
    shm_size: 1gb

  database:
    image: postgres:17
    restart: unless-stopped
    # By default an error's log line quotes the row and the statement.
    command:
      - -cmax_connections=300
      - -clog_error_verbosity=terse
      - -clog_min_error_statement=panic
    environment:
      POSTGRES_USER: polypdesk
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Set DATABASE_PASSWORD in docker/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, polypdesk]
      interval: 5s
      start_period: 60s

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["443:443"]
    environment:
      TLS_CERT: /run/secrets/certificate
      TLS_KEY: /run/secrets/key
      UPSTREAMS: app:8501 app-2:8501
    secrets: [certificate, key]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    depends_on: [app, app-2]

secrets:
  certificate:
    file: ${TLS_CERT:?Set TLS_CERT in docker/.env}
  key:
    file: ${TLS_KEY:?Set TLS_KEY in docker/.env}

volumes:
  backups:
  data:
  database:
  weights:
