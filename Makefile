VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/node-optimizer/node-optimizer/internal/cli.version=$(VERSION)

# One way of compiling for tests, demo, image and archives, so that they share a build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)

.DEFAULT_GOAL := help
.PHONY: help build test lint docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/node-optimizer
	go build -ldflags '$(LDFLAGS)' -o bin/node-optimizer ./cmd/node-optimizer

test: ## Run the unit and end-to-end tests
	go test -count=1 -p 2 -timeout 30m ./...

lint: ## Run golangci-lint and go vet
	golangci-lint run ./...
	go vet ./...

docs: ## Write the settings page and the picture from the code
	go test ./internal/cli -run TestSettingsPage -update
	go run ./docs/images/draw >docs/images/plan.svg

include $(wildcard make/*.mk)
