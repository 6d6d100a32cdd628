# The team's MLflow server: runs in PostgreSQL, files in S3. See docs/how-to/tracking-server.md.
name: bertoxic-mlflow

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: bertoxic
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 120s

services:
  postgres:
    image: postgres:15.18-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_DB: mlflow
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      # Over TCP: while it sets itself up, the image runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      # The master, the volumes and the filer ask for no key, so they stay inside the container.
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *s3-keys
    ports:
      - ${S3_LISTEN:-127.0.0.1:8333}:8333
    volumes:
      - s3:/data
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  mlflow:
    build: .
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_DEFAULT_REGION: us-east-1
      PGHOST: postgres
      PGUSER: mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      MLFLOW_HOST: 0.0.0.0
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?set it in .env}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?set it in .env}
      # Without a value, these are passed on only when .env has them.
      MLFLOW_SERVER_ALLOWED_HOSTS:
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS:
    ports:
      - ${MLFLOW_LISTEN:-127.0.0.1:5000}:5000
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

volumes:
  postgres:
  s3:
