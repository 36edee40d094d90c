package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
)

// maxConnections bounds the worker's descriptors that one port can tie up.
const maxConnections = 256

func forwardTo(address string) (Forward, error) {
	_, digits, _ := net.SplitHostPort(address)
	port, err := strconv.Atoi(digits)
	if err != nil {
		return Forward{}, fmt.Errorf("sandbox.services: %q is not host:port; write it like localhost:5432", address)
	}
	return Forward{Port: port, Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}, nil
}

// forwarder carries connections from a command's loopback to the outside.
type forwarder struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
}

func newForwarder(ctx context.Context) *forwarder {
	ctx, cancel := context.WithCancel(ctx)
	return &forwarder{ctx: ctx, cancel: cancel}
}

// close ends every listener and connection, and waits for them.
func (f *forwarder) close() {
	f.cancel()
	f.group.Wait()
}

// serveOnHost is for a command that shares the host's loopback.
func (f *forwarder) serveOnHost(forwards []Forward) error {
	for _, forward := range forwards {
		listener, err := new(net.ListenConfig).Listen(f.ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(forward.Port)))
		if err != nil {
			return fmt.Errorf("forward port %d on the host's network: %w", forward.Port, err)
		}
		f.serve(listener, forward)
	}
	return nil
}

func (f *forwarder) serve(listener net.Listener, forward Forward) {
	context.AfterFunc(f.ctx, func() { _ = listener.Close() })
	slots := make(chan struct{}, maxConnections)
	f.group.Go(func() {
		defer func() { _ = listener.Close() }()
		for {
			slots <- struct{}{}
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			f.group.Go(func() {
				f.relay(inside, forward)
				<-slots
			})
		}
	})
}

func (f *forwarder) relay(inside net.Conn, forward Forward) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = inside.Close() })
	outside, err := forward.Dial(ctx)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = outside.Close() })

	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else {
			cancel()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pour(outside, inside) })
	pour(inside, outside)
	both.Wait()
}
