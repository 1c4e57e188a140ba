package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// The library would print each failed dial to stderr, beside the error that it returns.
func init() { logging.Disable() }

// Redis adds up the length of every list on every host.
type Redis struct {
	// Hosts holds "host:port" or redis:// and rediss:// URLs.
	Hosts       []string `yaml:"hosts"`
	Keys        []string `yaml:"list_keys"`
	Credentials string   `yaml:"credentials"`

	servers []redis.Options
}

// Kind implements Probe.
func (*Redis) Kind() string { return "redis" }

// Prepare implements Probe.
func (p *Redis) Prepare() error {
	if len(p.Hosts) == 0 || len(p.Keys) == 0 {
		return errors.New("hosts and list_keys must each have at least one item")
	}
	for i, host := range p.Hosts {
		if !strings.Contains(host, "://") {
			host = "redis://" + host
		}
		server, err := redis.ParseURL(host)
		if err != nil || host == "redis://" || server.Network != "tcp" {
			// The parser's error would quote the URL, and a password in it.
			return fmt.Errorf("host %d is neither host:port nor a URL such as rediss://host:6380/0", i+1)
		}
		p.servers = append(p.servers, *server)
	}
	return nil
}

func (p *Redis) read(ctx context.Context, reader *Reader, _ Target) (float64, error) {
	secret, err := reader.credentials(p.Credentials)
	if err != nil {
		return 0, err
	}
	return sum(ctx, p.servers, func(ctx context.Context, server redis.Options) (uint64, error) {
		server.Username = cmp.Or(secret.username, server.Username)
		server.Password = cmp.Or(secret.password, server.Password)
		if server.TLSConfig != nil {
			server.TLSConfig = secret.tls.Clone()
			server.TLSConfig.ServerName, _, _ = net.SplitHostPort(server.Addr)
		}
		length, err := p.length(ctx, &server)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", server.Addr, err)
		}
		return length, nil
	})
}

func (p *Redis) length(ctx context.Context, server *redis.Options) (uint64, error) {
	// One plain connection for one pipeline: no handshake beyond AUTH and SELECT.
	server.Protocol, server.DisableIdentity, server.PoolSize = 2, true, 1
	server.ReadBufferSize, server.WriteBufferSize = 4096, 4096
	server.DialerRetries, server.MaxRetries = 1, 1
	server.ContextTimeoutEnabled, server.ReadTimeout = true, -1
	client := redis.NewClient(server)
	defer func() { _ = client.Close() }()
	// The library honours a deadline, but not a cancellation, while it reads.
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()

	pipeline := client.Pipeline()
	lengths := make([]*redis.IntCmd, len(p.Keys))
	for i, key := range p.Keys {
		lengths[i] = pipeline.LLen(ctx, key)
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	var total uint64
	for _, length := range lengths {
		total += uint64(max(length.Val(), 0))
	}
	return total, nil
}
