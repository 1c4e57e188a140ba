// Command node-optimizer keeps a Kubernetes cluster's nodes few, fresh and cheap.
package main

import (
	"os"
	"runtime/debug"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/node-optimizer/node-optimizer/internal/cli"
)

func main() {
	if os.Getenv("GOGC") == "" {
		// The picture of a large cluster lives for the whole run, and Go would let the heap grow to twice that.
		debug.SetGCPercent(30)
	}
	os.Exit(cli.Main(os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
