# From the repository's root: docker build -f deploy/Dockerfile -t vacancy .
# `make dist` makes the same image with no engine, and `make image` compares the two.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/vacancy ./services/vacancy && \
    mkdir /out/empty

# The binary is static, and has its own root certificates.
FROM scratch
COPY --from=build /out/vacancy /usr/local/bin/vacancy
COPY --from=build --chown=65532:65532 /out/empty /data
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
ENV PATH=/usr/local/bin VACANCY_LISTEN=0.0.0.0:8080
EXPOSE 8080 8081
HEALTHCHECK CMD ["vacancy", "health"]
ENTRYPOINT ["vacancy"]
CMD ["serve"]
