version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    gocyclo:
      min-complexity: 22
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
      dot-import-whitelist: [github.com/rollcall/rollcall/internal/rollout]
    # The directions in docs/architecture.md.
    depguard:
      rules:
        api-and-conditions:
          files: ["**/api/**", "**/pkg/conditions/**", "**/internal/decode/**", "!$test"]
          deny: &nothing-of-ours
            - {pkg: github.com/rollcall/rollcall, desc: this layer may not import that part of Rollcall}
        libraries:
          list-mode: lax
          files: ["**/pkg/dependency/**", "**/pkg/operatorstatus/**", "!$test"]
          allow: [github.com/rollcall/rollcall/pkg/conditions]
          deny: *nothing-of-ours
        workload:
          list-mode: lax
          files: ["**/internal/workload/**", "**/internal/analysis/**", "!$test"]
          allow: [github.com/rollcall/rollcall/api]
          deny: *nothing-of-ours
        rollout:
          list-mode: lax
          files: ["**/internal/rollout/**", "!$test"]
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/decode
            - github.com/rollcall/rollcall/internal/workload
          deny: *nothing-of-ours
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/rollout
            - github.com/rollcall/rollcall/pkg/conditions
          deny: *nothing-of-ours
        temporal:
          list-mode: lax
          files: ["**/internal/temporal/**", "!$test"]
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/rollout
          deny: *nothing-of-ours
        commands:
          files: ["**/internal/cli/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/controller, desc: a command needs only a kubeconfig}
            - {pkg: github.com/rollcall/rollcall/internal/temporal, desc: a command needs only a kubeconfig}
        pure:
          files: ["**/internal/workload/**", "**/internal/rollout/**", "**/internal/report/**", "**/internal/analysis/**", "**/internal/cli/view/**", "!$test"]
          deny:
            - {pkg: context, desc: this package is pure}
            - {pkg: k8s.io/client-go, desc: this package is pure}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package is pure}
        only-one-talks-to-temporal:
          files: ["**/api/**", "**/pkg/**", "**/internal/**", "**/cmd/rollcall/**", "!**/internal/temporal/**"]
          deny:
            - {pkg: go.temporal.io, desc: only internal/temporal talks to Temporal}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rollcall/rollcall]
