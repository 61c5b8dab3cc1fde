version: "2"

run:
  timeout: 30m
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules: [creater] # An interface of k8s.io/apiserver.
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    generated: strict
    # Errors from Close, Flush, Remove and printing may go unchecked.
    presets: [std-error-handling]
    rules:
      # Only io.EOF itself ends a stream cleanly. A wrapped one is a broken
      # connection, and errors.Is would take that for a whole file.
      - linters: [errorlint]
        source: '[=!]= io\.EOF'

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/decant-project/decant]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
