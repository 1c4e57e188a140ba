// Command systemctl stands for a host's. All it does is write its arguments to /called.
package main

import (
	"fmt"
	"os"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "fail" {
		fmt.Println("no bus")
		os.Exit(1)
	}
	if err := os.WriteFile("/called", fmt.Appendf(nil, "%q", os.Args[1:]), 0o600); err != nil {
		panic(err)
	}
}
