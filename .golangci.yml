version: "2"

run:
  build-tags: [browser]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, exhaustive, gocognit, gocritic, lll, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 120
    gocognit:
      min-complexity: 30
    # Each wing imports only what its list allows; see docs/architecture.md.
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: &others [{pkg: github.com/pbsgate/pbsgate, desc: this wing may not import that one}]
          allow:
            - github.com/pbsgate/pbsgate/internal/base
        words:
          files: ["**/pbsscript/**", "**/translate/**", "**/backends/*.go", "**/backends/internal/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
        policy:
          files: ["**/internal/policy/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
        model:
          files: ["**/internal/model/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
            - github.com/pbsgate/pbsgate/internal/model
        client:
          files: ["**/internal/client/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/client
        job:
          files: ["**/internal/job/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/client
            - github.com/pbsgate/pbsgate/internal/job
        shims:
          files: ["**/shims/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/client
            - github.com/pbsgate/pbsgate/internal/job
            - github.com/pbsgate/pbsgate/shims
        # simnodes is part of the benchmarks.
        native:
          files: ["**/backends/native/**", "!**/simnodes/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/job
            - github.com/pbsgate/pbsgate/backends/native
            - github.com/pbsgate/pbsgate/backends/internal
        slurm:
          files: ["**/backends/slurm/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/job
            - github.com/pbsgate/pbsgate/backends/slurm
            - github.com/pbsgate/pbsgate/backends/internal
        # Only the wiring, which is internal/server itself, imports a backend.
        server:
          files: ["**/internal/server/*/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/client
            - github.com/pbsgate/pbsgate/internal/job
            - github.com/pbsgate/pbsgate/internal/server
        wiring:
          files: ["**/internal/server/*.go", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/client
            - github.com/pbsgate/pbsgate/internal/job
            - github.com/pbsgate/pbsgate/internal/server
            - github.com/pbsgate/pbsgate/backends/native
            - github.com/pbsgate/pbsgate/backends/slurm
        tools:
          files: ["**/internal/tools/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/internal/policy
            - github.com/pbsgate/pbsgate/internal/model
            - github.com/pbsgate/pbsgate/internal/client
            - github.com/pbsgate/pbsgate/internal/job
            - github.com/pbsgate/pbsgate/internal/server
            - github.com/pbsgate/pbsgate/backends/native
            - github.com/pbsgate/pbsgate/backends/slurm
            - github.com/pbsgate/pbsgate/internal/tools
        conformance:
          files: ["**/conformance/**", "!$test"]
          list-mode: lax
          deny: *others
          allow:
            - github.com/pbsgate/pbsgate/internal/base
            - github.com/pbsgate/pbsgate/pbsscript
            - github.com/pbsgate/pbsgate/translate
            - github.com/pbsgate/pbsgate/backends$
            - github.com/pbsgate/pbsgate/conformance
  exclusions:
    rules:
      # Where a failed Close loses data, the code checks it.
      - {linters: [errcheck], text: "Error return value of `.*\\.Close` is not checked", source: "^\\s*defer "}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
