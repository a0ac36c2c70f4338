# `make build` and `make test` need only Go. The other targets install pinned tools into .tools/.

BUF_VERSION            := 1.66.0
GOLANGCI_LINT_VERSION  := 2.12.2
CONTROLLER_GEN_VERSION := 0.22.0
KUBERNETES_VERSION     := 1.34.3
ETCD_VERSION           := 3.4.16
HELM_VERSION           := 4.2.0
MOTO_VERSION           := 5.1.22

TOOLS          := $(CURDIR)/.tools
BUF            := .tools/buf-$(BUF_VERSION)/bin/buf
GOLANGCI_LINT  := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
CONTROLLER_GEN := .tools/controller-gen-$(CONTROLLER_GEN_VERSION)/bin/controller-gen
CONTROL_PLANE  := .tools/kubernetes-$(KUBERNETES_VERSION)-etcd-$(ETCD_VERSION)
HELM           := .tools/helm-$(HELM_VERSION)/bin/helm
MOTO           := .tools/moto-$(MOTO_VERSION)

# Extra flags for `go test`, as in: make e2e TESTFLAGS='-v -run Failover'
TESTFLAGS ?=

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build karp, karp-replay and its other name kubectl-karp into bin/
	go build -o bin/ ./cmd/...
	ln -sf karp-replay bin/kubectl-karp

.PHONY: test
test: ## Run the tests that need only Go
	go test $(TESTFLAGS) ./...
	go test -C bench $(TESTFLAGS) ./internal/...

SEEDS ?= 10000

.PHONY: faults
faults: ## Run SEEDS random clusters with faults, without, and as mangled logs
	go test -count 1 -timeout 0 $(TESTFLAGS) ./internal/test/faults -seeds $(SEEDS)

# The packages that have a goroutine, a channel or a lock.
CONCURRENT = $(sort $(dir $(shell grep -rlE --include='*.go' --exclude='*_test.go' --exclude-dir=testdata \
	'^[[:space:]]*go [a-z]|\<chan |sync\.(Mutex|RWMutex|WaitGroup)|errgroup\.' ./cloud ./eventlog ./internal ./replay)))

# Its other tests run the same goroutines, over simulations that would take minutes under the detector.
ADVISE := ./replay/internal/advise/

.PHONY: race
race: ## Run the concurrent packages' tests under the race detector
	go test -race $(TESTFLAGS) $(filter-out $(ADVISE),$(CONCURRENT))
	go test -race -run 'AnyNumberOfCores|Interrupt' $(TESTFLAGS) $(ADVISE)

# A folder that holds etcd, kube-apiserver, kube-scheduler and kube-controller-manager.
ifndef KARP_E2E_BIN
KARP_E2E_BIN := $(CURDIR)/$(CONTROL_PLANE)/bin
e2e rollback bench-size bench-latency bench-binding bench-live parity: $(CONTROL_PLANE)/bin/kube-apiserver
endif

# Some packages keep such tests beside their own code.
E2E = $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build e2e' ./cloud ./cmd ./e2e ./eventlog ./internal ./replay)))

# A Python environment that holds moto, flask and flask-cors.
ifndef KARP_E2E_MOTO
KARP_E2E_MOTO := $(CURDIR)/$(MOTO)
e2e rollback bench-size bench-live parity: $(MOTO)/bin/moto_server
endif

# The program helm.
ifndef KARP_E2E_HELM
KARP_E2E_HELM := $(CURDIR)/$(HELM)
e2e rollback bench-size bench-latency bench-binding bench-live parity release: $(HELM)
endif

E2E_ENV = KARP_E2E_BIN='$(KARP_E2E_BIN)' KARP_E2E_MOTO='$(KARP_E2E_MOTO)' KARP_E2E_HELM='$(KARP_E2E_HELM)'

.PHONY: e2e
e2e: ## Test the real programs against a real control plane on loopback
	$(E2E_ENV) go test -tags e2e -count 1 -p 1 -parallel 3 -timeout 40m $(TESTFLAGS) $(E2E)

FIRST_RELEASE := 956542a

.tools/karp-$(FIRST_RELEASE)/bin/karp:
	rm -rf .tools/karp-$(FIRST_RELEASE)
	git clone --quiet --no-checkout . .tools/karp-$(FIRST_RELEASE)
	cd .tools/karp-$(FIRST_RELEASE) && git checkout --quiet $(FIRST_RELEASE) && go build -o bin/ ./cmd/...

.PHONY: rollback
rollback: .tools/karp-$(FIRST_RELEASE)/bin/karp ## Upgrade from the first release and roll back to it, each in mid scale-up
	$(E2E_ENV) KARP_FIRST_RELEASE='$(CURDIR)/$<' go test -tags e2e,rollback -count 1 -v -run 'TestAnUpgrade|OfTheFirstRelease' $(TESTFLAGS) ./e2e

# A cache shared with another checkout would report that one's files.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Run golangci-lint and go vet on all code, tests too
	$(GOLANGCI_LINT) run --allow-parallel-runners
	go vet -tags e2e,parity,rollback ./...
	cd deploy/image && ../../$(GOLANGCI_LINT) run --allow-parallel-runners && go vet .
	cd bench && ../$(GOLANGCI_LINT) run --allow-parallel-runners && go vet ./...

# Where `generate` writes.
OUT := $(CURDIR)

# controller-gen gives a package one API group and version. $(call move-crd,PLURAL,GROUP,VERSION) gives a kind its own.
move-crd = cd '$(OUT)/deploy/crds' && mv karpenter.sh_$(1).yaml $(1).tmp && \
	sed -E -e 's/^(  (group: |name: $(1)\.))karpenter\.sh$$/\1$(2)/' -e 's/^(    name: )v1$$/\1$(3)/' $(1).tmp > $(2)_$(1).yaml && \
	rm $(1).tmp

.PHONY: generate
generate: $(BUF) $(CONTROLLER_GEN) ## Rebuild the protobuf code, the DeepCopy methods and the CRDs
	cd proto && ../$(BUF) generate --output '$(OUT)/proto'
	$(CONTROLLER_GEN) object crd paths=./internal/api \
		'output:object:dir="$(OUT)/internal/api"' 'output:crd:dir="$(OUT)/deploy/crds"'
	$(call move-crd,ec2nodeclasses,karpenter.k8s.aws,v1)
	$(call move-crd,nodeoverlays,karpenter.sh,v1alpha1)
	$(call move-crd,capacitybuffers,autoscaling.x-k8s.io,v1beta1)

.PHONY: check-generated
check-generated: ## Fail if go.mod or a generated file is out of date
	go mod tidy -diff
	rm -rf .tools/generated
	$(MAKE) generate OUT='$(TOOLS)/generated'
	cd .tools/generated && for file in $$(find . -type f); do \
		diff -u "../../$$file" "$$file" || { echo "$$file is out of date: run make generate" >&2; exit 1; }; \
	done

# $(call conda,FOLDER,PACKAGES) installs from conda-forge. $(call go-install,PACKAGE) builds the target.
conda      = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix '$(CURDIR)/$(1)' $(2)
go-install = GOBIN='$(CURDIR)/$(@D)' go install $(1)
MICROMAMBA := $(shell command -v micromamba)

# $(call tool,CONDA PACKAGE,GO PACKAGE) prefers the download, since building takes minutes.
tool = $(if $(MICROMAMBA),$(call conda,$(@D:/bin=),$(1)),$(call go-install,$(2)))

$(BUF):
	$(call tool,buf=$(BUF_VERSION),github.com/bufbuild/buf/cmd/buf@v$(BUF_VERSION))

$(GOLANGCI_LINT):
	$(call tool,golangci-lint=$(GOLANGCI_LINT_VERSION),github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION))

$(CONTROLLER_GEN):
	$(call go-install,sigs.k8s.io/controller-tools/cmd/controller-gen@v$(CONTROLLER_GEN_VERSION))

$(CONTROL_PLANE)/bin/kube-apiserver:
	$(if $(MICROMAMBA),,$(error micromamba is missing: install it (https://mamba.readthedocs.io), or set \
		KARP_E2E_BIN to a folder that holds etcd, kube-apiserver, kube-scheduler and kube-controller-manager))
	$(call conda,$(CONTROL_PLANE),kubernetes-server=$(KUBERNETES_VERSION) etcd=$(ETCD_VERSION))

# Files or folders, as in: make bench WORKLOADS=bin/workloads/services-10k.json BENCHFLAGS='-timeout 1m'
WORKLOADS  ?= bin/workloads
BENCHFLAGS ?=

.PHONY: bench-programs
bench-programs: build
	go build -C bench -o ../bin/bench/ ./cmd/...
	bin/bench/workloads bin/workloads

BENCH_PROGRAMS = -karp bin/karp -karpenter bin/bench/karpenter-plan -plans bin/plans
SETTLE         = bin/bench/settle $(BENCH_PROGRAMS) -scenarios bin/scenarios

.PHONY: bench
bench: bench-programs ## Compare karp with Karpenter's scheduler (slow: up to ten minutes a workload)
	bin/bench/compare $(BENCH_PROGRAMS) $(BENCHFLAGS) $(WORKLOADS)

.PHONY: bench-settle
bench-settle: bench-programs ## Compare the cost once pods are bound, in the simulator
	$(SETTLE) -seeds 3 $(patsubst %,bin/workloads/%.json,services-500 services-1k)
	$(SETTLE) $(patsubst %,bin/workloads/%.json,batch-5k distinct-5k services-10k)

.PHONY: bench-binding
bench-binding: bench-programs ## Compare the cost once 500 pods are bound by the real kube-scheduler
	$(SETTLE) bin/workloads/services-500.json
	$(E2E_ENV) KARP_BINDING_MANIFESTS='$(CURDIR)/bin/scenarios/services-500' \
		go test -tags e2e -run '^$$' -bench Binding -benchtime 1x -timeout 1h $(TESTFLAGS) ./e2e

.PHONY: bench-shrink
bench-shrink: bench-programs ## Measure consolidation after 10,000 pods are scaled down to 40%
	$(SETTLE) -shrink 40 bin/workloads/services-10k.json

# As in: make bench-living LIVINGFLAGS='--workload web,builds --seed 2 --hours 6'
LIVINGFLAGS ?=

.PHONY: bench-living test-living
bench-living: build ## Measure bill, evictions, launches and waits over simulated days
	go build -C bench -o ../bin/bench/ ./cmd/living
	bin/bench/living --karp bin/karp $(LIVINGFLAGS)

# The test builds karp from the other module, whose changes go test's cache does not see.
test: test-living
test-living: ## Hold a few simulated hours to their bounds on bill and churn
	go test -C bench -count 1 $(TESTFLAGS) ./cmd/living

.PHONY: test-examples
test: test-examples
test-examples: ## Lint the example manifests of the Karpenter that bench/ depends on
	go test -C bench -count 1 $(TESTFLAGS) ./examples

$(MOTO)/bin/moto_server:
	$(if $(MICROMAMBA),,$(error micromamba is missing: install it (https://mamba.readthedocs.io), or set \
		KARP_E2E_MOTO to a Python environment that holds moto, flask and flask-cors))
	$(call conda,$(MOTO),moto=$(MOTO_VERSION) flask flask-cors)

$(HELM):
	$(call tool,kubernetes-helm=$(HELM_VERSION),helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION))

.PHONY: bench-size
bench-size: ## Measure memory and CPU at 15,000 and 150,000 pods (Linux), and over two simulated weeks
	$(E2E_ENV) go test -tags e2e -run '^$$' -bench Size -benchtime 1x -timeout 1h $(TESTFLAGS) ./e2e
	go test -run '^$$' -bench TwoWeeks -benchtime 1x -timeout 1h $(TESTFLAGS) ./internal/sim

.PHONY: bench-latency
bench-latency: ## Time an unschedulable pod's NodeClaim on a real control plane with 5,000 pods
	$(E2E_ENV) go test -tags e2e -run '^$$' -bench Latency -benchtime 1x -timeout 1h $(TESTFLAGS) ./e2e

# As in: make bench-live LIVE_DEMANDS=smoke. docs/live.md explains each.
LIVE_DEMANDS  ?= wave steady
LIVE_SEED     ?= 1
LIVE_LENGTH   ?= 0
LIVE_TOGETHER ?= false
LIVE_KARP     ?= bin/karp

bin/bench/karpenter: FORCE
	go build -C bench -o ../bin/bench/ ./cmd/karpenter

KARPENTER_PROVIDER = "$$(go list -C bench -m -f '{{.Dir}}' github.com/aws/karpenter-provider-aws)"

.PHONY: bench-live
bench-live: build bin/bench/karpenter ## Compare karp with a running Karpenter under the same demand (Linux; an hour)
	rm -rf bin/live && mkdir bin/live
	$(E2E_ENV) go test -tags e2e -run '^$$' -bench '^BenchmarkLive$$' -benchtime 1x -timeout 2h -v $(TESTFLAGS) ./e2e \
		-live.demands '$(LIVE_DEMANDS)' -live.seed $(LIVE_SEED) -live.length $(LIVE_LENGTH) -live.together=$(LIVE_TOGETHER) \
		-live.karp '$(abspath $(LIVE_KARP))' -live.karpenter '$(CURDIR)/bin/bench/karpenter' -live.out '$(CURDIR)/bin/live' \
		-live.provider $(KARPENTER_PROVIDER)

# As in: make parity PARITY_TESTS=Launches PARITY_ROWS=bottlerocket PARITY_LAUNCH=karp. docs/parity.md explains each.
PARITY_TESTS  ?= Launches|Handover|Shadow
PARITY_ROWS   ?=
PARITY_LAUNCH ?= karpenter karp

.PHONY: parity
parity: bin/bench/karpenter ## Compare karp's launches with a running Karpenter's, hand a cluster over and back, and shadow it
	$(E2E_ENV) go test -tags e2e,parity -count 1 -timeout 1h -v -run '^Test($(PARITY_TESTS))' $(TESTFLAGS) ./e2e/parity \
		-parity.rows '$(PARITY_ROWS)' -parity.launch '$(PARITY_LAUNCH)' -parity.out '$(CURDIR)/bin/parity' \
		-parity.karpenter '$(CURDIR)/$<' -parity.provider $(KARPENTER_PROVIDER)

# As in: make release VERSION=v1.2.3
VERSION := $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-g$$(git describe --always --dirty 2>/dev/null))
DIST    := dist/$(VERSION)

# Where the archives will be downloaded from, for the krew manifest.
RELEASE_URL ?= https://github.com/karp-sh/karp/releases/download/$(VERSION)

# karp is built for Linux, and karp-replay for all of these. kubectl-karp is a copy, since krew unpacks no links.
IMAGE_PLATFORMS   ?= linux_amd64 linux_arm64
RELEASE_PLATFORMS ?= $(IMAGE_PLATFORMS) darwin_amd64 darwin_arm64 windows_amd64

$(DIST)/%/: FORCE
	CGO_ENABLED=0 GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) go build -trimpath \
		-ldflags '-s -w -X github.com/karp-sh/karp/internal/cli.version=$(VERSION)' -o '$@' \
		./cmd/karp-replay $(if $(filter linux_%,$*),./cmd/karp)
	cp '$@/karp-replay$(if $(filter windows_%,$*),.exe)' '$@/kubectl-karp$(if $(filter windows_%,$*),.exe)'

.PHONY: FORCE
FORCE:

.PHONY: image
image: $(IMAGE_PLATFORMS:%=$(DIST)/%/) ## Build karp's image for amd64 and arm64, as an OCI layout in dist/
	rm -rf '$(DIST)/image'
	go run -C deploy/image . '$(CURDIR)/$(DIST)/image' '$(VERSION)' $(IMAGE_PLATFORMS:%='$(CURDIR)/$(DIST)/%/karp')

.PHONY: release
release: image $(RELEASE_PLATFORMS:%=$(DIST)/%/) ## Build the programs' archives, their krew manifest, the image and the chart in dist/
	for platform in $(RELEASE_PLATFORMS); do \
		tar -czf "$(DIST)/karp_$(VERSION)_$$platform.tar.gz" -C "$(DIST)/$$platform" $$(ls "$(DIST)/$$platform") || exit; \
	done
	deploy/krew/manifest.sh '$(VERSION)' '$(RELEASE_URL)' '$(DIST)' $(RELEASE_PLATFORMS) > '$(DIST)/karp.yaml'
	tar -cf '$(DIST)/karp_$(VERSION)_image.tar' -C '$(DIST)/image' blobs index.json oci-layout
	'$(KARP_E2E_HELM)' package deploy/chart --version '$(VERSION:v%=%)' --app-version '$(VERSION)' --destination '$(DIST)'
	cat deploy/crds/*.yaml > '$(DIST)/karp_$(VERSION)_crds.yaml'
	cp deploy/aws/karp.cloudformation.yaml '$(DIST)/'
	cd '$(DIST)' && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) karp* > SHA256SUMS

.PHONY: verify-arm64
verify-arm64: build $(DIST)/linux_arm64/ ## Verify this machine's logs of the examples on arm64, under qemu-aarch64
	rm -rf bin/arm64-logs
	for scenario in examples/*.yaml examples/incidents/*.yaml; do \
		log=bin/arm64-logs/$$(basename $$scenario .yaml); \
		bin/karp simulate $$scenario --log $$log > /dev/null && qemu-aarch64 '$(DIST)/linux_arm64/karp-replay' verify $$log || exit; \
	done

.PHONY: pin
pin: ## Write the pinned decisions and answers again; read git's diff afterwards
	go test ./internal/test/cases ./cmd/karp-replay -run 'AsPinned|KeepAnswering' -update

GOLDEN_SCENARIOS := examples/quickstart.yaml examples/incidents/t3a-churn.yaml replay/testdata/private-capacity.yaml \
	$(addprefix internal/test/cases/testdata/,lifecycle/merge.yaml lifecycle/drift-under-budget.yaml lifecycle/volume.yaml)
version-in = $(shell sed -n 's/^const Version = //p' $(1))
GOLDEN     = replay/testdata/golden/reducer$(call version-in,reducer/reducer.go)-policy$(call version-in,scheduler/scheduler.go)

.PHONY: golden
golden: build ## Record the golden logs of a new reducer or policy version
	mkdir -p '$(dir $(GOLDEN))' && mkdir '$(GOLDEN)'
	for scenario in $(GOLDEN_SCENARIOS); do \
		log='$(GOLDEN)'/$$(basename $$scenario .yaml); \
		bin/karp simulate $$scenario --log $$log > /dev/null && rm $$log/writer.lock && bin/karp-replay verify $$log -o json > $$log.json || exit; \
	done
