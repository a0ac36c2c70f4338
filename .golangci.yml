version: "2"

run:
  build-tags: [e2e, parity, rollback]

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errcheck
    - errorlint
    - funlen
    - gocritic
    - ineffassign
    - intrange
    - misspell
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unused
    - usestdlibvars
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        # Text for a terminal has nowhere better to report its own failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    funlen:
      lines: 70
      statements: -1
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allow-types-before: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: unused-parameter
  exclusions:
    rules:
      # Tables of cases make tests long.
      - path: _test\.go
        linters: [funlen]
      # A deferred Close follows reading. Code that writes closes by itself and checks.
      - source: '^\s*defer .*\.Close\(\)$'
        linters: [errcheck]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/karp-sh/karp]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
