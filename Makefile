BIN ?= bin
PREFIX ?= /usr/local
GO ?= go
export CGO_ENABLED = 0

.PHONY: build run demo install package test test-slurm test-shells test-upgrade test-web test-clients test-guest chaos bench fuzz lint clean

build:
	$(GO) build -trimpath -o $(BIN)/ ./cmd/...
	$(BIN)/pbsgate shims install $(BIN)

run: build
	$(BIN)/pbsgate run examples/hello.pbs

demo: build
	examples/demo/run $(BIN)

root = $(DESTDIR)$(PREFIX)
install: build
	install -d $(root)/bin $(root)/share/man/man1 $(root)/share/pbsgate
	install -m 755 $(BIN)/pbsgate $(BIN)/pbsgate-commands $(root)/bin
	$(root)/bin/pbsgate shims install $(root)/bin
	$(BIN)/pbsgate manual $(root)/share/man/man1
	for shell in bash zsh fish; do $(BIN)/pbsgate completion $$shell >$(root)/share/pbsgate/completion.$$shell || exit; done

# For this machine's architecture, since the program writes its own man pages.
NFPM ?= $(GO) run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null || echo 0.0.0)
MAINTAINER ?= The pbsgate project
package:
	rm -rf dist/stage
	umask 022 && $(MAKE) install DESTDIR=dist/stage PREFIX=/usr/lib/pbsgate
	for format in deb rpm; do \
		PACKAGE_VERSION='$(VERSION)' PACKAGE_MAINTAINER='$(MAINTAINER)' PACKAGE_ARCH=$$($(GO) env GOARCH) \
		$(NFPM) package --config packaging/nfpm.yaml --packager $$format --target dist || exit; \
	done

# Go's cache of results cannot see the binary that the tests build. The tests often wait, so four packages run at once.
test:
	$(GO) test -count=1 -p 4 ./...

# Needs root and Debian's Slurm packages; .ci/run lists them.
test-slurm:
	PBSGATE_TEST_SLURM=1 $(GO) test -count=1 -timeout 18m -run Slurm ./...

# Needs Chromium on PATH. As root it also tests several users, and with PBSGATE_TEST_SLURM=1 a real Slurm.
test-web:
	$(GO) test -count=1 -tags browser -run Browser ./e2e/web

# Needs what test-slurm needs, and gawk, mawk and busybox.
test-shells:
	GO='$(GO)' .ci/shells

# Needs what test-slurm needs, and the git history.
LAST_RELEASE = fecde37
test-upgrade:
	release=$$(mktemp -d) && trap 'rm -rf "$$release"' EXIT && \
	git archive $(LAST_RELEASE) | tar -x -C "$$release" && $(GO) build -C "$$release" -trimpath -o bin/ ./cmd/... && \
	PBSGATE_TEST_RELEASE=$$release/bin PBSGATE_TEST_SLURM=1 $(GO) test -count=1 ./e2e/upgrade

# Needs what test-slurm needs, and Debian's snakemake. The tests' own users must be able to read the environment.
PBSGATE_TEST_CLIENTS ?= $(CURDIR)/.clients
test-clients: | $(PBSGATE_TEST_CLIENTS)
	PBSGATE_TEST_CLIENTS=$(abspath $(PBSGATE_TEST_CLIENTS)) PBSGATE_TEST_SLURM=1 $(GO) test -count=1 -run RealClients ./e2e/clients

$(CURDIR)/.clients:
	micromamba create -y -p $@ --override-channels -c conda-forge dask-jobqueue parsl r-batchtools toil || { rm -rf $@; exit 1; }

# Needs root, and Debian's mmdebstrap and qemu-system-x86 on amd64. GUEST_CGROUP=1 boots with cgroups v1.
GUEST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pbsgate-guest
test-guest: package
	e2e/guest/root '$(GUEST_CACHE)'
	GO='$(GO)' e2e/guest/boot '$(GUEST_CACHE)' "$$(ls -t dist/*.deb | head -n 1)"

# docs/performance.md lists the parts, and the sizes that BENCHFLAGS can set.
PARTS ?= Commands|API|Failover|Scale|LargeArray|FanIn|Nodes|History|Web|Gateway|Pass|Audit
bench:
	$(GO) test -tags browser -run '^$$' -bench '$(PARTS)' -benchtime 1x -timeout 1h ./bench $(BENCHFLAGS)
	$(GO) test -run '^$$' -bench '$(PARTS)' -skip PassAfterOneEnd -benchtime 5x ./internal/policy/sched
	$(GO) test -run '^$$' -bench '$(PARTS)' -skip FullPass -benchtime 200x ./internal/policy/sched
	$(GO) test -run '^$$' -bench '$(PARTS)' ./internal/tools/audit

# Needs what test-slurm needs. See docs/reliability.md.
SEED ?= $(shell date +%s)
SERVERS ?= 1
KILLS ?= 1000
CHANGES ?= 100
FAULTS ?= all
override KEEP := $(abspath $(KEEP))
chaos:
	PBSGATE_TEST_SLURM=1 $(foreach name,SEED SERVERS KILLS CHANGES FAULTS KEEP,PBSGATE_CHAOS_$(name)='$($(name))') \
		$(GO) test -count=1 -v -timeout $$((600 + $(KILLS) + 30 * $(CHANGES)))s -run LongRound ./e2e/chaos

# Go fuzzes one target at a time. It keeps what it finds in the package's testdata/fuzz, which make test runs.
FUZZTIME ?= 30s
fuzz:
	grep -ro --include='*_test.go' '^func Fuzz[[:alnum:]]*' [a-z]* | while IFS=': ' read -r file _ target; do \
		$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $(FUZZFLAGS) ./$${file%/*} || exit; \
	done

lint:
	golangci-lint run ./...
	$(GO) vet ./...

clean:
	rm -rf $(BIN) dist
