package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/node-optimizer/node-optimizer/test/sandbox"
)

// manual has the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob(filepath.Join(sandbox.Root(), "docs", "*.md"))
	sandbox.Must(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(sandbox.Root(), "README.md")) {
		text, err := os.ReadFile(path)
		sandbox.Must(t, err)
		pages[path] = string(text)
	}
	return pages
}

var (
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
	ourCommand  = regexp.MustCompile(`(?m)^ *(node-optimizer [^#|\n]*)`)
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	// These need a server, a file or an end that the scene lacks, so only their flags are checked. Their own tests run the like.
	needsMore = regexp.MustCompile(`--etcd-|--every|--hook |\bscale\b`)
)

func TestTheCommandsOfTheManualWork(t *testing.T) {
	s := cloudless(t, "worker-1", "worker-2", "worker-3").withSpare()
	s.must(box.Apply(t.Context(), "deploy/chart/crds/*.yaml"))
	// The sandbox has no host to reboot.
	template, err := box.Command(t.Context(), []string{"NODEOPT_DRY_RUN=true"})
	s.must(err)
	folder, count := t.TempDir(), 0
	s.must(os.Symlink(template.Path, filepath.Join(folder, "node-optimizer")))
	for path, page := range manual(t) {
		for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
			for _, match := range ourCommand.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
				line := "./" + match[1]
				if needsMore.MatchString(line) {
					line += " --help"
				}
				cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
				cmd.Dir, cmd.Env = folder, template.Env
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("%s: %s: %v\n%s", filepath.Base(path), line, err, output)
				}
				count++
			}
		}
		s.exits(0, "resume")
	}
	if count < 15 {
		t.Errorf("only %d commands were found", count)
	}
}

func TestTheLinksOfTheManualLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			found := anchor == ""
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				found = found || anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			}
			if err != nil || !found {
				t.Errorf("%s: %s leads nowhere", filepath.Base(path), match[0])
			}
		}
	}
}
