package main

import (
	"os"
	"testing"
)

func TestPictureIsCurrent(t *testing.T) {
	picture, err := draw()
	if err != nil {
		t.Fatal(err)
	}
	if saved, err := os.ReadFile("../plan.svg"); err != nil || string(saved) != picture {
		t.Error("the picture is out of date; run: go run ./docs/images/draw > docs/images/plan.svg")
	}
}
