.PHONY: week

week: ## Simulate a week of runs, beside doing nothing and gke-node-optimizer's rule
	go run ./test/week
