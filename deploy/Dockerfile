# From the repository's root:
#   docker build -f deploy/Dockerfile --target coordinator -t thunderjar-coordinator .
#   docker build -f deploy/Dockerfile --target worker -t thunderjar-worker .

# Debian keeps one version of each package, so a pinned one would soon be gone.
# hadolint global ignore=DL3008

FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path cli --root /out

FROM debian:trixie-slim AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 thunderjar \
    && useradd --uid 10001 --gid 10001 --create-home thunderjar \
    && install -d /etc/thunderjar/git \
    && install -d -o 10001 -g 10001 -m 0700 \
        /etc/thunderjar/access /var/lib/thunderjar /var/lib/thunderjar-worker

FROM base AS coordinator
COPY --from=build /out/bin/thunderjar-coordinator /out/bin/thunderjar-ctl /usr/local/bin/
USER 10001:10001
EXPOSE 7420 7421
ENTRYPOINT ["tini", "--", "thunderjar-coordinator"]
CMD ["--help"]

FROM base AS worker
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/gitconfig /home/thunderjar/.gitconfig
COPY --from=build /out/bin/thunderjar-worker /usr/local/bin/
USER 10001:10001
# tini reaps orphans, and passes SIGTERM to the worker alone, which then drains.
ENTRYPOINT ["tini", "--", "thunderjar-worker"]
CMD ["--help"]
