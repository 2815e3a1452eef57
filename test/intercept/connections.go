package intercept

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/stats"
)

// connectionCounter is a stats.Handler that counts open connections.
type connectionCounter struct{ open *atomic.Int32 }

func (c connectionCounter) HandleConn(_ context.Context, event stats.ConnStats) {
	switch event.(type) {
	case *stats.ConnBegin:
		c.open.Add(1)
	case *stats.ConnEnd:
		c.open.Add(-1)
	}
}

func (connectionCounter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return ctx
}

func (connectionCounter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context {
	return ctx
}

func (connectionCounter) HandleRPC(context.Context, stats.RPCStats) {}
