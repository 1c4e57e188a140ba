package prices

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/node-optimizer/node-optimizer/cluster"
)

func readText(t testing.TB, name, text string) ([]cluster.Price, []string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "machine type,capacity,hourly\nm5.8xlarge,on-demand,1.536\nm5.large,spot,0.04\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, text, currency string }{
		{"clean.csv", clean, "USD"},
		{"windows.CSV", "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "USD"},
		{"mac.csv", strings.ReplaceAll(clean, "\n", "\r"), "USD"},
		{"unicode.txt", utf16, "USD"},
		{"typed", "# ours\n Instance_Type , Lifecycle, PRICE\n\n M5.8xlarge, \"On Demand\", $1.536 \nm5.large, SPOT, .04", "USD"},
		{"german.csv", "sep=;\nPreise \"2026\";;\n;;\nMachine Type;Capacity;Price per hour\nm5.8xlarge;;1,536\u00a0€\nm5.large;Spot;0,04 €\n;;\n", "EUR"},
		{"quoted.csv", "type,capacity,Price (GBP/h)\nm5.8xlarge,,\"1,536\"\nm5.large,spot,\"4,00E-02\"\n", "GBP"},
		{"monthly.csv", "type,capacity,monthly,currency\nm5.8xlarge,,\"$1,121.28\",cad\nm5.large,spot,$29.20,CAD\n", "CAD"},
		{"swiss.csv", "type;capacity;Cost per month\nm5.8xlarge;;CHF 1’121.28\nm5.large;spot;CHF 29.20\n", "CHF"},
		{"wide.csv", ",Instance type,On-Demand,Spot price\n,m5.8xlarge,1.536,n/a\n,m5.large,,0.04\n,m5.large,,0.040\nTotal:,,1.536,0.08\n", "USD"},
		{"list.yaml", "---\n- {machineType: m5.8xlarge, hourly: 1.536}\n---\n- machine_type: m5.large\r\n  capacity: Spot\r\n  hourly: '0.04'\r\n---\n", "USD"},
		{"named.yml", "version: 1\ncurrency: eur\nprices:\n- &a {machineType: m5.8xlarge, hourly: 1.536}\n- {<<: *a, machineType: m5.large, capacity: spot, hourly: 0.04}\n", "EUR"},
		{"list.json", "\ufeff" + `[{"machineType": "m5.8xlarge", "hourly": 1.536}, {"machineType": "m5.large", "capacity": "spot", "hourly": 4e-2}]`, "USD"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, warnings, err := readText(t, c.name, c.text)
			if err != nil || len(warnings) > 0 {
				t.Fatal(err, warnings)
			}
			want := []cluster.Price{
				{MachineType: "m5.8xlarge", Capacity: cluster.OnDemand, Hourly: 1.536, Currency: c.currency, Source: c.name},
				{MachineType: "m5.large", Capacity: cluster.Spot, Hourly: 0.04, Currency: c.currency, Source: c.name},
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWhatIsLeftOutIsWarnedOf(t *testing.T) {
	got, warnings, err := readText(t, "p.csv", "type,region,zone,pool,hourly,notes\na,us-east-1,us-east-1b,Web,1,x\nb,,,,,ask\n")
	if err != nil || len(got) != 1 || got[0].Location != "us-east-1b" || got[0].Pool != "Web" {
		t.Fatal(got, err)
	}
	if len(warnings) != 2 || !strings.Contains(warnings[0], `"notes"`) || !strings.Contains(warnings[1], "line 3") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ name, text, mention string }{
		{"empty.csv", "", "no header"},
		{"header.csv", "type,hourly\n", "no prices"},
		{"yearly.csv", "type,price per year\na,1\n", "no header"},
		{"period.csv", "type,hourly price per month\na,1\n", "no header"},
		{"both.csv", "type,hourly,monthly\na,1,730\n", `both "hourly" and "monthly"`},
		{"thousands.csv", "type,hourly\na,\"1,536\"\n", "could mean 1536"},
		{"point.csv", "type;monthly\na;1.536\n", "could mean 1536"},
		{"slip.csv", "type;hourly\na;0,5\nb;1.536\n", "line 3"},
		{"marks.csv", "type;hourly\na;0,5\nb;0.5\n", "decimal mark"},
		{"unquoted.csv", "type,hourly\na,1,536\n", "3 cells"},
		{"cut.csv", "type,hourly\na,\"1.5", "line 2"},
		{"negative.csv", "type,hourly\na,-1\n", "positive"},
		{"brackets.csv", "type,hourly\na,(1.50)\n", "positive"},
		{"zero.csv", "type,hourly\na,0.00\n", "positive"},
		{"nan.csv", "type,hourly\na,NaN\n", "positive"},
		{"huge.csv", "type,hourly\na,1e308\n", "positive"},
		{"date.csv", "type,hourly\na,1.2.2026\n", "positive"},
		{"currencies.csv", "type,hourly\na,$1\nb,€1\n", "both $ and EUR"},
		{"ansi.csv", "type;hourly\na;1 \x80\n", "UTF-8"},
		{"ansi-header.csv", "type;hourly (\x80)\na;1\n", "CSV UTF-8"},
		{"twice.csv", "type,hourly\na,1\nA,2\n", "lines 2 and 3"},
		{"merged.csv", "type,hourly\na,1\n,2\n", "no machine type"},
		{"reserved.csv", "type,capacity,hourly\na,reserved,1\n", `"reserved"`},
		{"column.csv", "type,capacity,spot\na,on-demand,1\n", "column for spot"},
		{"place.csv", "type,location,hourly\na,US East (Ohio),1\n", "us-east-1"},
		{"book.xlsx", "PK\x03\x04\x00\x00", "not text"},
		{"large.csv", strings.Repeat("a", maxFileBytes+1), "larger than"},
		{"empty.yaml", "# none\n", "no prices"},
		{"newer.yaml", "version: 2\nrates: []\n", "upgrade"},
		{"key.yaml", "- {machineType: a, hourly: 1, capcity: spot}\n", `"capcity"`},
		{"comma.yaml", "- {machineType: a, hourly: 1,5}\n", `"5"`},
		{"top.yaml", "m5.large: 1\n", `"m5.large"`},
		{"priceless.yaml", "- machineType: a\n", "no price"},
		{"twice.yaml", "- {machineType: a, hourly: 1, hourly: 2}\n", "each key once"},
		{"text.yaml", "type,hourly\na,1\n", "expected a list"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, _, err := readText(t, c.name, c.text)
			if err == nil || !strings.Contains(err.Error(), c.mention) || !strings.Contains(err.Error(), c.name) {
				t.Errorf("got %v and %v, want an error that mentions %q", got, err, c.mention)
			}
		})
	}
}

func FuzzReadFile(f *testing.F) {
	f.Add("type;capacity;hourly\na;spot;1.234,5 €\n", false)
	f.Add("prices:\n- {type: a, monthly: 12}\n", true)
	f.Fuzz(func(t *testing.T, text string, isYAML bool) {
		read := readCSV
		if isYAML {
			read = readYAML
		}
		table, err := read([]byte(text))
		if err != nil {
			return
		}
		got, _ := table.prices("fuzz")
		for _, price := range got {
			if !(price.Hourly > 0 && price.Hourly < maxAmount) || price.MachineType == "" || price.Currency == "" {
				t.Errorf("read %+v", price)
			}
		}
	})
}

func TestTheManualsExamplesAreRead(t *testing.T) {
	manual, err := os.ReadFile("../../docs/prices.md")
	if err != nil {
		t.Fatal(err)
	}
	for format, want := range map[string]int{"csv": 3, "yaml": 2} {
		_, example, _ := strings.Cut(string(manual), "```"+format+"\n")
		example, _, _ = strings.Cut(example, "```")
		if got, warnings, err := readText(t, "example."+format, example); len(got) != want || len(warnings) > 0 || err != nil {
			t.Errorf("%s: got %+v, %q and %v", format, got, warnings, err)
		}
	}
}
