version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, exhaustive, gocognit, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    depguard:
      rules:
        leaves:
          files: ["**/pbsscript/*.go", "**/translate/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/pbsgate/pbsgate/internal/base/getopt
            - github.com/pbsgate/pbsgate/internal/base/hostrange
            - github.com/pbsgate/pbsgate/internal/base/text
          deny:
            - {pkg: github.com/pbsgate/pbsgate, desc: pbsscript and translate know nothing of the rest}
        backends:
          files: ["**/backends/**", "!$test"]
          deny:
            - {pkg: github.com/pbsgate/pbsgate/internal/server/gateway, desc: a backend does not know the gateway}
            - {pkg: github.com/pbsgate/pbsgate/internal/server/store, desc: a backend keeps no store}
        native:
          files: ["**/backends/native/**", "!$test"]
          deny:
            - {pkg: github.com/pbsgate/pbsgate/backends/slurm, desc: a backend does not know the other one}
        slurm:
          files: ["**/backends/slurm/**", "!$test"]
          deny:
            - {pkg: github.com/pbsgate/pbsgate/backends/native, desc: a backend does not know the other one}
        clients:
          files: ["**/shims/**", "**/internal/client/submit/**", "!$test"]
          deny:
            - {pkg: github.com/pbsgate/pbsgate/internal/server/gateway, desc: commands reach the server only through the API client}
            - {pkg: github.com/pbsgate/pbsgate/internal/server/store, desc: commands reach the server only through the API client}
            - {pkg: github.com/pbsgate/pbsgate/backends, desc: commands reach the server only through the API client}
  exclusions:
    rules:
      # Where a failed Close loses data, the code checks it.
      - {linters: [errcheck], text: "Error return value of `.*\\.Close` is not checked", source: "^\\s*defer "}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
