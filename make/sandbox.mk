PROVIDER ?= gke
SEEDS ?= 0-104
LANES ?= 6
SCENARIOS ?= .
RESULTS ?= bin/chaos/results.jsonl

.PHONY: demo sandbox chaos chaos-mutants bin/demo

bin/demo:
	@go build -ldflags '-s -w' -o $@ ./test/demo

demo: bin/demo ## Shrink a sandbox cluster (PROVIDER=gke or eks)
	@exec bin/demo -provider '$(PROVIDER)'

sandbox: bin/demo ## Keep the demo's cluster up, for kubectl and node-optimizer
	@exec bin/demo -provider '$(PROVIDER)' -keep

chaos: ## Run the fault test, or resume it (SEEDS=0-104, SCENARIOS=regexp, LANES=6)
	go test ./test/chaos -v -count=1 -timeout 0 -run TestFaults -seeds '$(SEEDS)' -scenarios '$(SCENARIOS)' -lanes '$(LANES)' -results '$(abspath $(RESULTS))'

chaos-mutants: ## Break each safeguard in turn, and expect the fault test to notice
	go test ./test/chaos -v -count=1 -timeout 0 -run TestBrokenSafeguards -mutants
