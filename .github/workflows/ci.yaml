name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          # The module that needs the newest Go.
          go-version-file: dev/servers/temporal/go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/rollcall
          key: servers-${{ runner.os }}-${{ hashFiles('dev/servers/**') }}
      - run: .ci/run
