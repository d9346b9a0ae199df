# A trial lab: Mosquitto, a replaying service and the monitor. See docs/deployment.md.

x-ivt: &ivt
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  depends_on:
    broker:
      condition: service_healthy

x-login: &login
  IVT_BROKER: mqtt://broker:1883
  IVT_BROKER_PASSWORD: ${IVT_BROKER_PASSWORD:?choose a password}

x-checks: &checks
  interval: 10s
  timeout: 8s
  start_period: 60s

services:
  broker:
    image: eclipse-mosquitto:2.0
    user: "1883:1883"
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    working_dir: /tmp
    environment:
      <<: *login
      # A published port reaches only a listener on the container's own address.
      LISTEN: 0.0.0.0
      CONFIGS: /configs
    volumes:
      - ./configs:/configs:ro
    command:
      - sh
      - -ec
      - |
        umask 077
        for name in main experiment viewer; do printf '%s:%s\n' $$name "$$IVT_BROKER_PASSWORD"; done > passwords
        mosquitto_passwd -U passwords
        cat "$$CONFIGS/mosquitto.acl" > mosquitto.acl
        sed "s/127.0.0.1/$$LISTEN/" "$$CONFIGS/mosquitto.conf" > mosquitto.conf
        exec mosquitto -c mosquitto.conf
    ports:
      - 127.0.0.1:1883:1883
      - 127.0.0.1:9001:9001
    healthcheck:
      <<: *checks
      test: mosquitto_sub -h 127.0.0.1 -p 1883 -u viewer -P "$$IVT_BROKER_PASSWORD" -t ivt/+/status -E

  replay:
    <<: *ivt
    command: [replay, replay/viewing_120hz.tsv, --loop]
    environment:
      <<: *login
      IVT_BROKER_USERNAME: main
    healthcheck:
      <<: *checks
      test: >-
        python -c "from ivt_stream.client import BlockingClient as C;
        assert C().status.state == 'streaming'"

  monitor:
    <<: *ivt
    command: [monitor]
    environment:
      <<: *login
      IVT_BROKER_USERNAME: experiment
      IVT_MONITOR_HOST: 0.0.0.0
      IVT_MONITOR_TOKEN: ${IVT_MONITOR_TOKEN:?choose a token of 12 characters or more}
    ports:
      - 127.0.0.1:8765:8765
    healthcheck:
      <<: *checks
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/health')"
