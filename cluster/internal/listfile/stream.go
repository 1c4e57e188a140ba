package listfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/node-optimizer/node-optimizer/cluster/internal/jsonscan"
)

// stream is a window on JSON text that moves forward in steps.
type stream struct {
	// source is nil once all the text is in the window.
	source io.Reader
	in     jsonscan.Scanner
	// lines counts the line breaks that have left the window.
	lines int
}

func streamOf(text []byte) *stream { return &stream{in: jsonscan.Scanner{Data: text}} }

// step runs scan, again and with a wider window for as long as it runs out of text.
func (s *stream) step(scan func(in *jsonscan.Scanner)) {
	for s.in.Err == nil {
		before := s.in
		scan(&s.in)
		if s.in.Err != io.ErrUnexpectedEOF || s.source == nil { //nolint:errorlint // The scanner never wraps it.
			return
		}
		s.in = before
		s.widen()
	}
}

func (s *stream) widen() {
	const leastRead = 256 << 10
	rest := bytes.TrimLeft(s.in.Data[s.in.Pos:], " \t\r\n")
	if len(rest) >= maxObjectSize {
		s.in.Fail(errObjectSize)
		return
	}
	s.lines += bytes.Count(s.in.Data[:len(s.in.Data)-len(rest)], []byte("\n"))
	wanted := min(max(leastRead, len(rest)), maxObjectSize-len(rest))
	window := slices.Grow(append(s.in.Data[:0], rest...), wanted)
	n, err := io.ReadFull(s.source, window[len(rest):len(rest)+wanted])
	s.in.Data, s.in.Pos = window[:len(rest)+n], 0
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		s.source = nil
	} else if err != nil {
		s.in.Fail(err)
	}
}

// peek returns the next byte that is not white space.
func (s *stream) peek() (next byte) {
	s.step(func(in *jsonscan.Scanner) { next = in.Peek() })
	return next
}

// members calls visit at each member of the object or array that comes next.
func (s *stream) members(bracket byte, visit func()) {
	var more bool
	next := func(in *jsonscan.Scanner) { more = in.Next(bracket) }
	for s.step(func(in *jsonscan.Scanner) { more = in.Open(bracket) }); more && s.in.Err == nil; s.step(next) {
		visit()
	}
}

// failure says where the scanner failed.
func (s *stream) failure() error {
	line := 1 + s.lines + bytes.Count(s.in.Data[:s.in.Pos], []byte("\n"))
	if errors.Is(s.in.Err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w in line %d; save it again", errCutOff, line)
	}
	return fmt.Errorf("line %d: %w", line, s.in.Err)
}
