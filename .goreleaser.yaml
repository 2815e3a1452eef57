version: 2
project_name: rollcall
builds:
  - main: ./cmd/rollcall
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/rollcall/rollcall/internal/release.version=v{{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - files: [LICENSE, README.md]
    format_overrides:
      - {goos: windows, formats: [zip]}
release:
  extra_files:
    - glob: install.yaml
# The plugin's manifest is written to dist/krew, for a pull request to an index.
krews:
  - name: rollcall
    skip_upload: true
    repository: {owner: rollcall, name: krew-index}
    homepage: https://github.com/rollcall/rollcall
    short_description: Show and steer rollouts of Temporal workers
    description: |
      Shows the rollout of a WorkerDeployment, says why it is stuck, and pauses,
      promotes, aborts or rolls it back. It needs no Temporal credentials.
