package outside

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var namePrefix = regexp.MustCompile(`^([\w.-]+)=`)

// New makes a hook from "[NAME=]URL" or "[NAME=]PATH". The timeout bounds each call.
// Of a URL, only the host ever shows in a name or an error.
func New(setting string, timeout time.Duration) (*Hook, error) {
	name, address := "", strings.TrimSpace(setting)
	if match := namePrefix.FindStringSubmatch(address); match != nil {
		name, address = match[1], address[len(match[0]):]
	}
	if strings.Contains(address, "://") {
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, errors.New("a URL must look like https://host/path, with special characters in a password percent-encoded")
		}
		return &Hook{name: cmp.Or(name, u.Host), exchange: post(u), timeout: timeout}, nil
	}
	path, err := exec.LookPath(address)
	if err != nil {
		// What was meant as a URL may hold a secret.
		shown := address
		if strings.ContainsAny(address, "@?") {
			shown = "it"
		}
		return nil, fmt.Errorf("cannot run %s (%w): give an executable's path, or a URL with http:// or https://", shown, cause(err))
	}
	return &Hook{name: cmp.Or(name, filepath.Base(path)), exchange: execute(path), timeout: timeout}, nil
}

// cause drops the wrappers, which repeat the address.
func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
