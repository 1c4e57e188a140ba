// Command hook is an outside hook that keeps nodes while a team says that they
// are busy. Label a node example.com/busy=soon to make node-optimizer wait, or
// with any other value to make it leave the node alone.
//
//	go build -o busy-hook ./examples/hook
//	node-optimizer plan --hook ./busy-hook
package main

import (
	"encoding/json"
	"log"
	"os"
)

type request struct {
	Version int    `json:"version"`
	Step    string `json:"step"`
	Node    struct {
		Labels map[string]string `json:"labels"`
	} `json:"node"`
}

type reply struct {
	Version int    `json:"version"`
	Answer  string `json:"answer"`
	Reason  string `json:"reason,omitempty"`
}

func main() {
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		log.Fatal(err)
	}
	if req.Version != 1 {
		log.Fatalf("unknown request version %d", req.Version)
	}
	answer, reason := decide(req)
	if err := json.NewEncoder(os.Stdout).Encode(reply{1, answer, reason}); err != nil {
		log.Fatal(err)
	}
}

func decide(req request) (answer, reason string) {
	busy, labelled := req.Node.Labels["example.com/busy"]
	switch {
	case req.Step != "may-drain" || !labelled:
		return "go", ""
	case busy == "soon":
		return "wait", "the node's work ends soon"
	}
	return "refuse", "the node is busy: " + busy
}
