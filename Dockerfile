# The same image as "make image" builds with no daemon: one static program, which holds its own CA roots.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/rollcall/rollcall/internal/release.version=$VERSION" -o /rollcall ./cmd/rollcall

FROM scratch
COPY --from=build /rollcall /rollcall
USER 65532:65532
ENTRYPOINT ["/rollcall"]
CMD ["controller"]
