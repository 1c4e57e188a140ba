.PHONY: bench-drain

bench-drain: ## Drain a node of 100 workloads, beside kubectl drain (ROUNDS=3)
	go run ./test/drain/bench -rounds $(or $(ROUNDS),3)
