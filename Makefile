# Needs only Go and make. "make help" lists the targets.

export CGO_ENABLED := 0
export GOWORK := off

MODULES := . dev test dev/servers/kubernetes dev/servers/temporal
GENERATED := api config/crd charts/rollcall/generated install.yaml docs/api.md docs/commands.md
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
ARCH ?= $(shell go env GOARCH)
# The path of a tool that dev/tools pins. Go builds it once, into its cache.
tool = $(shell go -C dev/tools tool -n $(1))
# Finds or builds the programs of the local cluster. For the demo, it is compiled like them: without optimization.
prepare = go -C dev run ./cmd/prepare
prepare-demo = GOGC=400 go -C dev run -gcflags='all=-N -l -dwarf=false' ./cmd/prepare

.PHONY: help demo dev picture build image push test test-fast test-e2e test-interop test-browser screenshot \
  test-race simulate soak bench fuzz lint generate check-generated check-monitoring keep-release \
  bin/linux/rollcall

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

demo: ## Show a rollout and two bad releases on the local cluster.
	@echo "Preparing the demo..."
	@$(prepare-demo) demo
	@bin/demo/localcluster demo

dev: ## Run the local cluster and the controller until Ctrl-C.
	@echo "Preparing the local cluster..."
	@$(prepare-demo) dev
	@bin/demo/localcluster up

picture: ## Run the demo, and draw docs/rollout.svg from it.
	@$(prepare-demo) demo
	@bin/demo/localcluster picture

build: ## Build bin/rollcall, and the symbolic links that make it a kubectl plugin.
	go build -o bin/ ./cmd/rollcall
	ln -sf rollcall bin/kubectl-rollcall
	ln -sf rollcall bin/kubectl_complete-rollcall

image: bin/linux/rollcall ## Build bin/rollcall.tar, an OCI archive. VERSION and ARCH may be set.
	go -C dev run ./cmd/image -arch $(ARCH) -tag $(VERSION) -archive ../bin/rollcall.tar ../$<

push: bin/linux/rollcall ## Build the image, and push it as IMAGE:VERSION.
	go -C dev run ./cmd/image -arch $(ARCH) -tag $(VERSION) -push '$(IMAGE)' ../$<

test: test-fast test-e2e ## Run all tests.

test-fast: ## Run the tests that need no server.
	go test ./...
	go -C dev test ./programs
	go -C test test ./accuracy ./autoscaling ./simulation ./surface

# One test builds an image. Compile the image tool first, so that the other tests do not wait for the compiler.
test-e2e: ## Run the end-to-end tests. RUN=Pattern selects tests.
	@$(prepare) tests
	@go -C dev build -o /dev/null ./cmd/image
	go -C test test -count=1 -timeout=60m -run='$(RUN)' ./e2e

test-interop: ## Test with other SDKs, servers, databases, Helm 3, Flux and KEDA. RUN=Pattern selects tests.
	@$(prepare) tests
	go -C test test -tags=interop -count=1 -timeout=90m -run='^TestInterop$(RUN)' ./e2e -crowd=6

test-browser: ## Test the dashboard in Chromium, and put screenshots into bin/screenshots. Needs npm.
	@$(prepare) tests
	cd test/browser && npm ci --ignore-scripts --no-audit --prefer-offline
	go -C test test -tags=browser -count=1 -timeout=30m -run='^TestBrowser$(RUN)' ./e2e -crowd=2

screenshot: ## Take docs/dashboard.png.
	@$(MAKE) --no-print-directory test-browser RUN=Follows
	cp bin/screenshots/approval.png docs/dashboard.png

test-race: ## Run all tests and the controller with the race detector. Needs a C compiler.
	@$(prepare) tests
	CGO_ENABLED=1 go test -race ./...
	CGO_ENABLED=1 go -C test test -race ./simulation -seeds=100
	CGO_ENABLED=1 ROLLCALL_RACE=1 go -C test test -race -count=1 -timeout=90m -run='$(RUN)' ./e2e

simulate: ## Run the simulation with SEEDS seeds (default 250,000), starting at FROM.
	go -C test test -count=1 -timeout=0 -v -run=TestSimulation ./simulation -from=$(or $(FROM),1) -seeds=$(or $(SEEDS),250000)

fuzz: ## Run each fuzz target for 5 minutes, or LENGTH.
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' api internal pkg | while IFS=': ' read -r file _ target; do \
	  go test -run='^$$' -fuzz="^$$target$$" -fuzztime=$(or $(LENGTH),5m) -fuzzminimizetime=2s "./$$(dirname $$file)" || exit 1; \
	done

soak: ## Run rollouts, kills and outages on the real servers, for 20 minutes or LENGTH.
	go -C test run ./cmd/bench -length=$(or $(LENGTH),20m) soak

bench: ## Measure reaction time, cost and scale. ONLY=name selects benchmarks.
	go -C test run ./cmd/bench $(ONLY)

check-monitoring: ## Test the alerts and the dashboard. It needs promtool and prometheus.
	promtool test rules test/monitoring/alerts_test.yaml
	@$(prepare-demo) demo
	@bin/demo/localcluster monitor

lint: ## Run go vet and golangci-lint on every module.
	@for module in $(MODULES); do echo "lint $$module"; \
	  (cd $$module && go vet -tags=interop,browser ./... && $(call tool,golangci-lint) run --config $(CURDIR)/.golangci.yaml ./...) || exit 1; \
	done

generate: ## Write the CRDs, deep copies, references and install.yaml, and the chart's copy of config.
	$(call tool,controller-gen) object crd:generateEmbeddedObjectMeta=true,allowDangerousTypes=true \
	  paths=./api/... output:crd:dir=config/crd
	go -C dev run ./cmd/crdtrim ../config/crd
	go -C dev run ./cmd/apidocs ../config/crd > docs/api.md
	go test -count=1 -run=CommandReference ./cmd/rollcall -update
	rm -rf charts/rollcall/generated && mkdir charts/rollcall/generated
	cp -R config/crd config/rbac config/policy charts/rollcall/generated
	helm=$$($(prepare) helm) && { cat dev/install-head.yaml && \
	  $$helm template rollcall charts/rollcall --namespace=rollcall-system --kube-version=1.30.0 \
	    --set=rbac.createEndUserRoles=false; } > install.yaml

check-generated: ## Fail if "make generate" or "go mod tidy" would change anything.
	@before=$$(find $(GENERATED) -type f | sort | xargs cksum) && $(MAKE) --no-print-directory generate && \
	  if [ "$$before" != "$$(find $(GENERATED) -type f | sort | xargs cksum)" ]; then \
	    echo 'Generated files were stale. Commit what "make generate" wrote.' >&2; exit 1; \
	  fi
	for module in $(MODULES); do go -C $$module mod tidy -diff || exit 1; done

keep-release: ## Store the source of the release COMMIT in test/releases, for the upgrade and surface tests.
	git archive --output=test/releases/$(COMMIT).tar.gz $(COMMIT) go.mod go.sum api cmd config internal pkg \
	  charts/rollcall/values.yaml charts/rollcall/values.schema.json ':!*_test.go' ':!*/testdata/*'

bin/linux/rollcall:
	GOOS=linux GOARCH=$(ARCH) go build -trimpath -o $@ \
	  -ldflags '-s -w -X github.com/rollcall/rollcall/internal/release.version=$(VERSION)' ./cmd/rollcall
