// Bench times whole runs of "node-optimizer plan" on snapshot files, beside a
// yardstick, and prints a table of the figures.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/node-optimizer/node-optimizer/test/bench/synthetic"
)

var (
	binary = flag.String("binary", "bin/node-optimizer", "the program to time")
	runs   = flag.Int("runs", 3, "how many runs each median is taken from")
	now    = flag.String("now", synthetic.Now.Format(time.RFC3339), "the time to plan at")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 || *runs < 1 {
		log.Fatal("usage: bench [-binary FILE] [-runs N] [-now TIME] SNAPSHOT...")
	}
	if err := report(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func report(files []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Println("| Snapshot | Pods | Nodes removed | CPU freed | Moves | Wall | CPU time | Yardstick | Wall / yardstick | Peak memory |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, file := range files {
		row, err := measure(ctx, file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		fmt.Printf("| %s | %s |\n", filepath.Base(file), row)
	}
	return nil
}

// measure takes turns between the yardstick and the plan, so that both meet the same load.
func measure(ctx context.Context, file string) (string, error) {
	_, noPython := exec.LookPath("python3")
	var walls, cpus, yardsticks []float64
	var peak int64
	var output bytes.Buffer
	for range *runs {
		if noPython == nil {
			wall, _, err := timed(ctx, io.Discard, "python3", "-c", "import json,sys; json.load(open(sys.argv[1]))", file)
			if err != nil {
				return "", err
			}
			yardsticks = append(yardsticks, wall)
		}
		output.Reset()
		wall, ended, err := timed(ctx, &output, *binary, "plan", "--snapshot", file, "-o", "json", "--now", *now,
			"--utilization-threshold", "1", "--headroom", "0", "--max-nodes", "100%")
		if err != nil {
			return "", err
		}
		walls, cpus = append(walls, wall), append(cpus, (ended.UserTime()+ended.SystemTime()).Seconds())
		peak = max(peak, peakMemory(ended))
	}
	quality, err := summarize(output.Bytes())
	if err != nil {
		return "", err
	}
	comparison := "no python3 | -"
	if noPython == nil {
		comparison = fmt.Sprintf("%.2f s | %.2f", median(yardsticks), median(walls)/median(yardsticks))
	}
	return fmt.Sprintf("%s | %.2f s | %.2f s | %s | %d MiB", quality, median(walls), median(cpus), comparison, peak>>20), nil
}

func timed(ctx context.Context, stdout io.Writer, program string, args ...string) (seconds float64, ended *os.ProcessState, err error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, nil, fmt.Errorf("%s: %w: %s", program, err, stderr.Bytes())
	}
	return time.Since(start).Seconds(), cmd.ProcessState, nil
}

func summarize(output []byte) (string, error) {
	var plan struct {
		Actions []struct {
			Node, Action string
			Moves        []struct{}
		}
		Nodes []struct {
			Name                string
			Allocatable, Before struct{ MilliCPU, Pods int64 }
		}
	}
	if err := json.Unmarshal(output, &plan); err != nil {
		return "", fmt.Errorf("read the plan: %w", err)
	}
	removed, moves := map[string]bool{}, 0
	for _, action := range plan.Actions {
		moves += len(action.Moves)
		if action.Action == "remove" {
			removed[action.Node] = true
		}
	}
	var all, freed, pods int64
	for _, node := range plan.Nodes {
		all, pods = all+node.Allocatable.MilliCPU, pods+node.Before.Pods
		if removed[node.Name] {
			freed += node.Allocatable.MilliCPU
		}
	}
	return fmt.Sprintf("%d | %d of %d | %.1f%% | %d", pods, len(removed), len(plan.Nodes), 100*float64(freed)/float64(max(1, all)), moves), nil
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
