version: "2"
run:
  build-tags: [interop, browser]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - gocyclo
    - lll
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
    rules:
      # A kubebuilder marker must be on one line.
      - {linters: [lll], source: '^\s*// \+kubebuilder:'}
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 120
    gocyclo:
      min-complexity: 22
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
      dot-import-whitelist: [github.com/rollcall/rollcall/internal/rollout/scenario]
    # The layout in docs/architecture.md. Each rule lists the packages of Rollcall that a package may import.
    depguard:
      rules:
        api-conditions-and-decode:
          list-mode: lax
          files: ["**/api/**", "**/pkg/conditions/**", "**/internal/decode/**", "!$test"]
          allow:
            - github.com/rollcall/rollcall/api/v1alpha1
          deny: &the-rest-of-rollcall
            - {pkg: github.com/rollcall/rollcall, desc: the layout in docs/architecture.md does not allow this import}
        libraries:
          list-mode: lax
          files: ["**/pkg/dependency/**", "**/pkg/operatorstatus/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/pkg/conditions
        workload:
          list-mode: lax
          files: ["**/internal/workload/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
        analysis:
          list-mode: lax
          files: ["**/internal/analysis/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/workload
            - github.com/rollcall/rollcall/pkg/conditions
        autoscale:
          list-mode: lax
          files: ["**/internal/autoscale/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
        state:
          list-mode: lax
          files: ["**/internal/state/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/autoscale
            - github.com/rollcall/rollcall/internal/decode
            - github.com/rollcall/rollcall/internal/workload
        plan:
          list-mode: lax
          files: ["**/internal/plan/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
        decisions:
          list-mode: lax
          files: ["**/internal/rollout/*/*.go", "!**/internal/rollout/scenario/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/autoscale
            - github.com/rollcall/rollcall/internal/plan
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
        rollout:
          list-mode: lax
          files: ["**/internal/rollout/*.go", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/plan
            - github.com/rollcall/rollcall/internal/rollout/move
            - github.com/rollcall/rollcall/internal/rollout/restart
            - github.com/rollcall/rollcall/internal/rollout/retire
            - github.com/rollcall/rollcall/internal/rollout/scale
            - github.com/rollcall/rollcall/internal/rollout/steering
            - github.com/rollcall/rollcall/internal/rollout/traffic
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/plan
            - github.com/rollcall/rollcall/internal/rollout/steering
            - github.com/rollcall/rollcall/internal/rollout/traffic
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
            - github.com/rollcall/rollcall/pkg/conditions
        explain:
          list-mode: lax
          files: ["**/internal/explain/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/rollout/steering
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
        dashboard:
          list-mode: lax
          files: ["**/internal/dashboard/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/explain
            - github.com/rollcall/rollcall/internal/rollout/steering
            - github.com/rollcall/rollcall/internal/state
        notify:
          list-mode: lax
          files: ["**/internal/notify/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/explain
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/pkg/conditions
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/report
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
            - github.com/rollcall/rollcall/pkg/dependency
        credentials-and-outbound:
          list-mode: lax
          files: ["**/internal/credentials/**", "**/internal/outbound/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/kube
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
        temporal-and-revision:
          list-mode: lax
          files: ["**/internal/temporal/**", "**/internal/revision/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/credentials
            - github.com/rollcall/rollcall/internal/decode
            - github.com/rollcall/rollcall/internal/kube
            - github.com/rollcall/rollcall/internal/plan
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/workload
            - github.com/rollcall/rollcall/pkg/conditions
        signals:
          list-mode: lax
          files: ["**/internal/signals/**", "!**/internal/signals/checks/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/signals$
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/temporal
        checks:
          list-mode: lax
          files: ["**/internal/signals/checks/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/kube
            - github.com/rollcall/rollcall/internal/outbound
            - github.com/rollcall/rollcall/internal/signals$
        observe:
          list-mode: lax
          files: ["**/internal/observe/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/analysis
            - github.com/rollcall/rollcall/internal/autoscale
            - github.com/rollcall/rollcall/internal/credentials
            - github.com/rollcall/rollcall/internal/kube
            - github.com/rollcall/rollcall/internal/revision
            - github.com/rollcall/rollcall/internal/rollout/steering
            - github.com/rollcall/rollcall/internal/signals$
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/temporal
            - github.com/rollcall/rollcall/internal/workload
        reconcilers:
          list-mode: lax
          files: ["**/internal/controller/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/controller$
            - github.com/rollcall/rollcall/internal/explain
            - github.com/rollcall/rollcall/internal/kube
            - github.com/rollcall/rollcall/internal/manifest
            - github.com/rollcall/rollcall/internal/notify
            - github.com/rollcall/rollcall/internal/observe
            - github.com/rollcall/rollcall/internal/outbound
            - github.com/rollcall/rollcall/internal/plan
            - github.com/rollcall/rollcall/internal/release
            - github.com/rollcall/rollcall/internal/report
            - github.com/rollcall/rollcall/internal/revision
            - github.com/rollcall/rollcall/internal/rollout$
            - github.com/rollcall/rollcall/internal/rollout/steering
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/temporal
            - github.com/rollcall/rollcall/internal/workload
            - github.com/rollcall/rollcall/pkg/conditions
            - github.com/rollcall/rollcall/pkg/dependency
        takeover:
          list-mode: lax
          files: ["**/internal/takeover/**", "!$test"]
          deny: *the-rest-of-rollcall
          allow:
            - github.com/rollcall/rollcall/api
            - github.com/rollcall/rollcall/internal/controller$
            - github.com/rollcall/rollcall/internal/kube
            - github.com/rollcall/rollcall/internal/manifest
            - github.com/rollcall/rollcall/internal/report
            - github.com/rollcall/rollcall/internal/state
            - github.com/rollcall/rollcall/internal/takeover/incumbent
            - github.com/rollcall/rollcall/internal/workload
            - github.com/rollcall/rollcall/pkg
        commands:
          files: ["**/internal/cli/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/controller, desc: a command needs only a kubeconfig}
            - {pkg: github.com/rollcall/rollcall/internal/observe, desc: a command needs only a kubeconfig}
            - {pkg: github.com/rollcall/rollcall/internal/operator, desc: a command needs only a kubeconfig}
            - {pkg: github.com/rollcall/rollcall/internal/temporal, desc: a command needs only a kubeconfig}
        only-tests-use-scenarios:
          files: ["!$test"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/rollout/scenario, desc: this package is for tests}
        pure:
          files:
            - "**/internal/workload/**"
            - "**/internal/analysis/**"
            - "**/internal/state/**"
            - "**/internal/plan/**"
            - "**/internal/rollout/**"
            - "**/internal/report/**"
            - "**/internal/explain/**"
            - "**/internal/notify/**"
            - "**/internal/cli/view/**"
            - "!$test"
          deny:
            - {pkg: context, desc: this package is pure}
            - {pkg: k8s.io/client-go, desc: this package is pure}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package is pure}
        temporal-api:
          files:
            - "**/api/**"
            - "**/pkg/**"
            - "**/internal/**"
            - "**/cmd/rollcall/**"
            - "!**/internal/temporal/**"
            - "!**/internal/signals/**"
          deny:
            - {pkg: go.temporal.io, desc: only internal/temporal and the signals use Temporal's API}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rollcall/rollcall]
