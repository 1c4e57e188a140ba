package keep

import (
	"os"
	"strings"
	"testing"
)

// holdsFor words a kind's scope as docs/blockers.md does.
func holdsFor(kind Kind) string {
	if kind.Stages&Naming == 0 {
		return "no"
	}
	commands := "all"
	if kind.Effects != anyEffect {
		var names []string
		for i, name := range []string{"drain", "reboot, upgrade", "replace", "remove"} {
			if kind.Effects&(1<<i) != 0 {
				names = append(names, name)
			}
		}
		commands = strings.Join(names, ", ")
	}
	if kind.traits&sparesDead != 0 {
		commands += " †"
	}
	return commands
}

func TestBlockersPageMatchesTheCode(t *testing.T) {
	page, err := os.ReadFile("../../../docs/blockers.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := map[Code][]string{}
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(strings.Trim(line, "| \r\n"), " | "); strings.HasPrefix(line, "| `") && len(cells) == 5 {
			rows[Code(strings.Trim(cells[0], "`"))] = cells
		}
	}
	for _, kind := range Kinds {
		want := strings.Join([]string{kind.Fix, holdsFor(kind), map[bool]string{true: "yes", false: "no"}[kind.Code.Liftable()]}, " | ")
		if row := rows[kind.Code]; row == nil || strings.ReplaceAll(strings.Join(row[2:], " | "), "`", "") != strings.ReplaceAll(want, "`", "") {
			t.Errorf("the row of %s should end: %s", kind.Code, want)
		}
		delete(rows, kind.Code)
	}
	for code := range rows {
		t.Errorf("the page has the unknown code %s", code)
	}
}
