# From the repository's root: docker build -f deploy/Dockerfile -t vacancy .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOWORK=off
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/vacancy ./services/vacancy

# The binary is static. Alpine supplies root certificates, and wget for health checks.
FROM alpine:3.22
RUN install -d -o 65532 -g 65532 /data
COPY --from=build /out/vacancy /usr/local/bin/vacancy
USER 65532:65532
ENV VACANCY_LISTEN=0.0.0.0:8080
EXPOSE 8080 8081
ENTRYPOINT ["vacancy"]
CMD ["serve"]
