// Generate prints the snapshot of a made-up cluster.
package main

import (
	"flag"
	"log"
	"os"

	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

func main() {
	shape := flag.String("shape", "mixed", "plain, mixed or tight")
	nodes := flag.Int("nodes", 1000, "how many nodes")
	seed := flag.Uint64("seed", 1, "the same seed gives the same cluster")
	flag.Parse()
	log.SetFlags(0)
	generated, err := synthetic.Generate(*shape, *nodes, *seed)
	if err == nil {
		err = generated.Write(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
