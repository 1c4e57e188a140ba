package trim

import (
	"bytes"
	"hash/maphash"
	"reflect"

	"github.com/node-optimizer/node-optimizer/cluster/internal/jsonscan"
)

// memory holds the pointers, slices or maps that were decoded at one place in an object.
type memory struct {
	// last is the latest value, read from lastText. Sibling pods come one after another.
	last     reflect.Value
	lastText []byte
	// lossy is true if something was dropped from lastText.
	lossy bool

	byText map[string]reflect.Value
	size   int

	// building is a slice in which the next one is put together.
	building reflect.Value
}

// memorySize bounds what one place remembers, since some values never come again.
const memorySize = 4 << 20

// decodeShared sets v to a value that was seen before if there is an equal one.
func (c *Codec) decodeShared(in *jsonscan.Scanner, s *shape, v reflect.Value) {
	seen, rest := &s.seen, in.Data[in.Pos:]
	if seen.repeats(rest) {
		in.Pos += len(seen.lastText)
		if seen.lossy {
			c.drops++
		}
		v.Set(seen.last)
		return
	}

	value, drops := reflect.Value{}, c.drops
	if !seen.lossy { // Otherwise the text is unlikely to be a key, and looking costs a pass over it.
		ahead := *in
		if value = seen.byText[string(ahead.Raw())]; value.IsValid() {
			*in = ahead
		}
	}
	fresh := !value.IsValid()
	if fresh {
		value = c.decodeFresh(in, s, v.Type())
	}
	if in.Err != nil {
		return
	}
	text := rest[:len(rest)-len(in.Data[in.Pos:])]
	seen.lastText, seen.lossy = append(seen.lastText[:0], text...), c.drops != drops
	if fresh {
		if seen.lossy {
			c.scratch = s.encode(c.scratch[:0], value)
			text = c.scratch
		}
		value = seen.intern(text, value)
	}
	seen.last = value
	v.Set(value)
}

func (m *memory) repeats(text []byte) bool {
	length := len(m.lastText)
	if length == 0 || length >= len(text) || !bytes.HasPrefix(text, m.lastText) {
		return false
	}
	// 30 is a prefix of 300.
	next := text[length]
	return next <= ' ' || next == ',' || next == '}'
}

func (m *memory) intern(text []byte, value reflect.Value) reflect.Value {
	const entrySize = 64
	if known, ok := m.byText[string(text)]; ok {
		return known
	}
	if m.byText == nil || m.size > memorySize {
		m.byText, m.size = map[string]reflect.Value{}, 0
	}
	m.byText[string(text)] = value
	m.size += len(text) + entrySize
	return value
}

// text returns the bytes as a string, and most often the same string for equal bytes.
func (c *Codec) text(b []byte) string {
	const slots = 1 << 12
	if c.recent == nil {
		c.recent = make([]string, slots)
	}
	slot := &c.recent[maphash.Bytes(c.seed, b)%slots]
	if *slot != string(b) {
		*slot = string(b)
	}
	return *slot
}
