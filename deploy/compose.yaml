# A Dask cluster on one host, with mutual TLS and no published port.
#
#   ./make-certificates.sh tls
#   export MCDA_DATA=/srv/lidar MCDA_USER="$(id -u):$(id -g)"   # holds nightly.toml; owns tls/
#   docker compose up --detach --build
#   docker compose run --rm nightly
name: mcda

x-node: &node
  image: l1-mcda
  user: ${MCDA_USER:?set it to the uid:gid that owns the data and the certificates}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [ca.pem, cert.pem, key.pem]
  environment:
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /run/secrets/ca.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /run/secrets/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /run/secrets/key.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /run/secrets/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /run/secrets/key.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /run/secrets/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /run/secrets/key.pem
    # Tasks hold nothing that could be spilled, so a paused worker would never resume.
    DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE: "False"

x-data: &data
  - ${MCDA_DATA:?set it to the folder that holds nightly.toml}:/data

services:
  scheduler:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # Dask's HTTP pages have no authentication, so they stay inside each container.
    command: dask scheduler --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0
    restart: unless-stopped

  worker:
    <<: *node
    pull_policy: never
    command: >-
      dask worker tls://scheduler:8786 --nthreads 1 --memory-limit 2GB
      --no-dashboard --dashboard-address 127.0.0.1:0
    volumes: *data
    scale: ${MCDA_WORKERS:-4}
    depends_on: [scheduler]
    restart: unless-stopped

  nightly:
    <<: *node
    pull_policy: never
    command: mcda nightly /data/nightly.toml --scheduler tls://scheduler:8786
    volumes: *data
    depends_on: [worker]
    profiles: [nightly]

secrets:
  ca.pem: {file: tls/ca.pem}
  cert.pem: {file: tls/cert.pem}
  key.pem: {file: tls/key.pem}
