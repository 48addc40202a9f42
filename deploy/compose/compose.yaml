# A coordinator and a worker on one machine. docs/deploy.md lists the settings.
name: thunderjar

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-coordinator-build: &coordinator-build
  context: ../..
  dockerfile: deploy/Dockerfile
  target: coordinator

services:
  coordinator:
    <<: *confined
    build: *coordinator-build
    command:
      - --data=/var/lib/thunderjar
      - --listen=0.0.0.0:7420
      - --metrics-listen=0.0.0.0:7421
      - --name=${THUNDERJAR_HOST:-localhost}
      - --name=coordinator
    ports:
      - ${THUNDERJAR_BIND:-127.0.0.1}:7420:7420
    volumes:
      - coordinator:/var/lib/thunderjar
    tmpfs:
      - /tmp:mode=1777
    healthcheck:
      test:
        - CMD-SHELL
        - test -s /var/lib/thunderjar/worker.access && curl -fsS --noproxy '*' http://127.0.0.1:7421/readyz
      interval: 5s
      start_period: 5m
    restart: unless-stopped

  # Gives workers worker.access, with the address that they use, and nothing else of that folder.
  publish-access:
    <<: *confined
    build: *coordinator-build
    entrypoint:
      - sh
      - -ec
      - |
        umask 077
        sed 's|^address = .*|address = "https://coordinator:7420"|' \
          /var/lib/thunderjar/worker.access > /etc/thunderjar/access/worker.access
    network_mode: none
    volumes:
      - coordinator:/var/lib/thunderjar:ro
      - worker-access:/etc/thunderjar/access
    depends_on:
      coordinator:
        condition: service_healthy

  # A data folder serves one worker, so raise THUNDERJAR_SLOTS rather than --scale.
  worker:
    <<: *confined
    build:
      <<: *coordinator-build
      target: worker
    command:
      - --access=/etc/thunderjar/access/worker.access
      - --data=/var/lib/thunderjar-worker
      - --name=${THUNDERJAR_WORKER_NAME:-compose}
      - --slots=${THUNDERJAR_SLOTS:-2}
      - --allow-path
    env_file:
      - path: worker.env
        required: false
    volumes:
      - worker:/var/lib/thunderjar-worker
      - worker-access:/etc/thunderjar/access:ro
      - ./git:/etc/thunderjar/git:ro
    tmpfs:
      - /tmp:mode=1777
    depends_on:
      publish-access:
        condition: service_completed_successfully
    # SIGTERM drains. This must cover a whole run.
    stop_grace_period: ${THUNDERJAR_DRAIN:-90m}
    restart: unless-stopped

volumes:
  coordinator:
  worker:
  worker-access:
