BIN ?= bin
PREFIX ?= /usr/local
GO ?= go
export CGO_ENABLED = 0

.PHONY: build run install test test-slurm lint clean

build:
	$(GO) build -trimpath -o $(BIN)/pbsgate ./cmd/pbsgate
	$(BIN)/pbsgate shims install $(BIN)

run: build
	$(BIN)/pbsgate run examples/hello.pbs

root = $(DESTDIR)$(PREFIX)
install: build
	install -d $(root)/bin $(root)/share/man/man1 $(root)/share/pbsgate
	install -m 755 $(BIN)/pbsgate $(root)/bin/pbsgate
	$(root)/bin/pbsgate shims install $(root)/bin
	$(BIN)/pbsgate manual $(root)/share/man/man1
	for shell in bash zsh fish; do $(BIN)/pbsgate completion $$shell >$(root)/share/pbsgate/completion.$$shell || exit; done

test:
	$(GO) test ./...

# Needs root and Debian's Slurm packages; .ci/run lists them.
test-slurm:
	PBSGATE_TEST_SLURM=1 $(GO) test -count=1 -timeout 18m -run Slurm ./...

lint:
	golangci-lint run ./...
	$(GO) vet ./...

clean:
	rm -rf $(BIN)
