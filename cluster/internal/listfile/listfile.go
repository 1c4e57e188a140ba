// Package listfile finds the Kubernetes objects in a file of JSON or YAML,
// holding little of the file in memory at a time.
package listfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-optimizer/node-optimizer/cluster/internal/jsonscan"
)

// The limits. kubectl prints a few GiB for 5,000 nodes, and etcd stores no object over 1.5 MiB.
const (
	maxFileSize   = 8 << 30
	maxObjectSize = 16 << 20
)

var (
	errFileSize   = fmt.Errorf("the file is larger than the limit of %d GiB", maxFileSize>>30)
	errObjectSize = fmt.Errorf("one object is larger than the limit of %d MiB", maxObjectSize>>20)
	errEmpty      = errors.New("the file is empty")
	errCutOff     = errors.New("the file is cut off")

	tableStart = regexp.MustCompile(`^\s*(NAMESPACE|NAME) {2,}[A-Z]`)
	jsonStart  = regexp.MustCompile(`^[\s\[]*(\{\s*["}]|\]|\[\[)`)
)

// Visitor is told what a file holds.
type Visitor interface {
	// Object consumes the scanner's next value, and leaves a failure in the
	// scanner. After io.ErrUnexpectedEOF it may be given the same object again.
	Object(kind metav1.TypeMeta, in *jsonscan.Scanner)
	// List is told of a typed list, such as a NodeList, by the kind of its items.
	List(kind metav1.TypeMeta)
}

// Read visits each object of the file. It reports whether the file's format
// marks its end; if not, the last object may be cut short.
func Read(r io.Reader, visitor Visitor) (closed bool, err error) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxFileSize {
			return false, errFileSize
		}
	}
	const bufferSize = 64 << 10
	text := bufio.NewReaderSize(transform.NewReader(
		bufio.NewReaderSize(&limitedReader{r, maxFileSize}, bufferSize), unicode.BOMOverride(transform.Nop)), bufferSize)
	start, err := text.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}

	w := &walker{visitor: visitor}
	switch {
	case tableStart.Match(start):
		return false, errors.New("this is kubectl's table output; add -o json to the kubectl command")
	case jsonStart.Match(start):
		closed, err = true, w.readJSON(&stream{source: text})
	default:
		err = w.readYAML(text)
		closed = w.closed
	}
	if err == nil && w.documents == 0 {
		err = errEmpty
	}
	return closed, err
}

type limitedReader struct {
	io.Reader
	left int64
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return n, errFileSize
	}
	return n, err
}
