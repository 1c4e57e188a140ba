version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, unconvert, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    # The import rules of docs/architecture.md. Tests may import anything.
    depguard:
      rules:
        cluster:
          list-mode: lax
          files: ["${base-path}/cluster/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/cluster
        providers:
          list-mode: lax
          files: ["${base-path}/providers/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/providers
            - github.com/node-optimizer/node-optimizer/cluster
        optimizer:
          list-mode: lax
          files: ["${base-path}/optimizer/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/optimizer
            - github.com/node-optimizer/node-optimizer/cluster
        drain:
          list-mode: lax
          files: ["${base-path}/drain/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/drain
            - github.com/node-optimizer/node-optimizer/cluster
        state:
          list-mode: lax
          files: ["${base-path}/internal/state/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/state
            - github.com/node-optimizer/node-optimizer/cluster
        prices:
          list-mode: lax
          files: ["${base-path}/internal/prices/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/prices
            - github.com/node-optimizer/node-optimizer/cluster
            - github.com/node-optimizer/node-optimizer/providers
        run:
          list-mode: lax
          files: ["${base-path}/internal/run/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/run
            - github.com/node-optimizer/node-optimizer/cluster
            - github.com/node-optimizer/node-optimizer/providers$
            - github.com/node-optimizer/node-optimizer/internal/host
            - github.com/node-optimizer/node-optimizer/optimizer
            - github.com/node-optimizer/node-optimizer/drain
            - github.com/node-optimizer/node-optimizer/internal/state
        hooks:
          list-mode: lax
          files: ["${base-path}/internal/hooks/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/hooks
            - github.com/node-optimizer/node-optimizer/cluster
            - github.com/node-optimizer/node-optimizer/drain
        host:
          list-mode: lax
          files: ["${base-path}/internal/host/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/host
            - github.com/node-optimizer/node-optimizer/internal/hooks$
            - github.com/node-optimizer/node-optimizer/cluster
            - github.com/node-optimizer/node-optimizer/drain
        scale:
          list-mode: lax
          files: ["${base-path}/internal/scale/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/scale
            - github.com/node-optimizer/node-optimizer/cluster
            - github.com/node-optimizer/node-optimizer/internal/state
        report:
          list-mode: lax
          files: ["${base-path}/internal/report/**", "!$test"]
          deny: [{pkg: github.com/node-optimizer/node-optimizer, desc: see docs/architecture.md}]
          allow:
            - github.com/node-optimizer/node-optimizer/internal/report
            - github.com/node-optimizer/node-optimizer/cluster
            - github.com/node-optimizer/node-optimizer/optimizer
            - github.com/node-optimizer/node-optimizer/internal/run
            - github.com/node-optimizer/node-optimizer/internal/scale
        pure-optimizer:
          files: ["${base-path}/optimizer/**", "!$test"]
          deny:
            - {pkg: os, desc: the optimizer does no I/O}
            - {pkg: net/http, desc: the optimizer does no I/O}
            - {pkg: k8s.io/client-go, desc: the optimizer does no I/O}
        installable:
          deny: [{pkg: k8s.io/kubernetes, desc: it needs replace directives and those break go install}]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
