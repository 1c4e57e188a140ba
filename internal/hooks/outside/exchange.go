package outside

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"time"
)

func post(address *url.URL) exchange {
	// A redirect would turn the POST into a GET, or carry the request to another host.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, body []byte) ([]byte, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
		if err != nil {
			return nil, cause(err)
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", address.Host, cause(err))
		}
		defer func() { _ = resp.Body.Close() }()
		if resp.StatusCode/100 != 2 {
			return nil, fmt.Errorf("%s: HTTP status %d", address.Host, resp.StatusCode)
		}
		return io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	}
}

func execute(path string) exchange {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var stdout, stderr head
		cmd := exec.CommandContext(ctx, path)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(body), &stdout, &stderr
		// A child that outlives the hook would hold its pipes open for ever.
		cmd.WaitDelay = 2 * time.Second
		endWithChildren(cmd)
		err := cmd.Run()
		if err != nil && len(stderr) > 0 {
			err = fmt.Errorf("%w: %s", err, excerpt(string(stderr)))
		}
		return stdout, err
	}
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxReply+1-len(*h))]...)
	return len(p), nil
}
