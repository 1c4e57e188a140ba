package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/node-optimizer/node-optimizer/optimizer"
)

// number writes 12345 as 12,345.
func number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

var currencySigns = map[string]string{"USD": "$", "EUR": "€", "GBP": "£"}

// money shows cents only where they matter: every amount is an estimate.
func money(amount float64, currency string) string {
	if amount < 0 {
		return "-" + money(-amount, currency)
	}
	digits := number(int(math.Round(amount)))
	if amount > 0 && amount < 10 {
		digits = fmt.Sprintf("%.2f", amount)
	}
	if sign, known := currencySigns[currency]; known {
		return sign + digits
	}
	return digits + " " + currency
}

func monthly(m *optimizer.Money) string { return money(m.Monthly, m.Currency) + " a month" }

func cores(milliCPU int64) string { return counted(int((milliCPU+500)/1000), "core") }

func elapsed(d time.Duration) string { return duration.HumanDuration(max(d, 0).Round(time.Second)) }

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// joined leaves out the empty parts.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// listed writes "a, b and c".
func listed(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

// sentence starts our own words with a capital letter.
func sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] }

func change(before, after string) string {
	if before == after {
		return before
	}
	return before + " → " + after
}
