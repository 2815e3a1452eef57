# Needs only Go and make. "make help" lists the targets.

export CGO_ENABLED := 0
export GOWORK := off

MODULES := . dev test dev/servers/temporal
GENERATED := api config/crd docs/api.md
# The path of a tool that dev/tools pins. Go builds it once, into its cache.
tool = $(shell go -C dev/tools tool -n $(1))

.PHONY: help demo dev build test test-fast test-e2e lint generate check-generated bin/localcluster

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

demo: bin/localcluster ## Show a rollout and a broken release on the local cluster.
	@bin/localcluster demo

dev: bin/localcluster ## Run the local cluster and the controller until Ctrl-C.
	@bin/localcluster up

build: ## Build bin/rollcall.
	go build -o bin/ ./cmd/rollcall

test: test-fast test-e2e ## Run all tests.

test-fast: ## Run the tests that need no server.
	go test ./...

# The tests mostly wait, so more of them run at once than there are cores.
test-e2e: bin/localcluster ## Run the end-to-end tests. RUN=Pattern picks some.
	@bin/localcluster build
	go -C test test -count=1 -parallel=14 -timeout=30m -run='$(RUN)' ./e2e

lint: ## Run go vet and golangci-lint on every module.
	@for module in $(MODULES); do echo "lint $$module"; \
	  (cd $$module && go vet ./... && $(call tool,golangci-lint) run --config $(CURDIR)/.golangci.yaml ./...) || exit 1; \
	done

generate: ## Write the CRDs, the deep copies and docs/api.md from the types.
	$(call tool,controller-gen) object crd:generateEmbeddedObjectMeta=true,allowDangerousTypes=true \
	  paths=./api/... output:crd:dir=config/crd
	go -C dev run ./cmd/crdtrim ../config/crd
	go -C dev run ./cmd/apidocs ../config/crd > docs/api.md

check-generated: ## Fail if "make generate" or "go mod tidy" would change anything.
	@before=$$(find $(GENERATED) -type f | sort | xargs cksum) && $(MAKE) --no-print-directory generate && \
	  if [ "$$before" != "$$(find $(GENERATED) -type f | sort | xargs cksum)" ]; then \
	    echo 'Generated files were stale. Commit what "make generate" wrote.' >&2; exit 1; \
	  fi
	for module in $(MODULES); do go -C $$module mod tidy -diff || exit 1; done

bin/localcluster:
	@go -C dev build -o ../bin/ ./cmd/localcluster
