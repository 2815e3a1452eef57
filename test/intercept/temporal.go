package intercept

import (
	"context"
	"crypto/tls"
	"net"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	_ "go.temporal.io/api/workflowservice/v1" // Registers the messages.
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip" // The SDK may compress.
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Call is one call to Temporal.
type Call struct {
	Context context.Context
	Method  string
	Request proto.Message
	Header  metadata.MD
	// FromController is false for a worker's call.
	FromController bool
}

// Forward passes a call on, and returns its reply.
type Forward func() (proto.Message, error)

// TemporalInterceptor handles a call. It may forward the call, or answer the call itself.
type TemporalInterceptor func(Call, Forward) (proto.Message, error)

// Temporal is a gRPC proxy on loopback.
type Temporal struct {
	chain[TemporalInterceptor]
	Address string
	// Connections counts the open client connections.
	Connections atomic.Int32

	server  *grpc.Server
	backend atomic.Pointer[grpc.ClientConn]
}

// NewTemporal starts a proxy for a server. If security is not nil, the proxy serves its clients over TLS.
func NewTemporal(backend string, security *tls.Config) (*Temporal, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Temporal{Address: listener.Addr().String()}
	options := []grpc.ServerOption{
		grpc.UnknownServiceHandler(p.handle), grpc.StatsHandler(connectionCounter{&p.Connections}),
		grpc.WaitForHandlers(true),
	}
	if security != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(security)))
	}
	p.server = grpc.NewServer(options...)
	go func() { _ = p.server.Serve(listener) }() // Serve returns when Close stops the server.
	return p, p.Redirect(backend)
}

// Redirect sends all further calls to another server.
func (p *Temporal) Redirect(backend string) error {
	conn, err := grpc.NewClient(backend, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	if old := p.backend.Swap(conn); old != nil {
		return old.Close()
	}
	return nil
}

// Close ends all calls.
func (p *Temporal) Close() {
	p.server.Stop()
	_ = p.backend.Load().Close() // Closing fails only for a connection that is already closed.
}

func (p *Temporal) handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	request, reply, err := messagesOf(method)
	if err != nil {
		return status.Error(codes.Unimplemented, err.Error())
	}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	ctx := stream.Context()
	header, _ := metadata.FromIncomingContext(ctx)
	fromController := strings.HasPrefix(strings.Join(header.Get("user-agent"), ""), "rollcall")
	call := Call{ctx, path.Base(method), request, header, fromController}

	forward := func() (proto.Message, error) {
		if err := p.backend.Load().Invoke(metadata.NewOutgoingContext(ctx, header), method, request, reply); err != nil {
			return nil, err
		}
		return reply, nil
	}
	for _, interceptor := range slices.Backward(p.snapshot()) {
		inner := forward
		forward = func() (proto.Message, error) { return (*interceptor)(call, inner) }
	}
	answer, err := forward()
	if err != nil {
		return err
	}
	return stream.SendMsg(answer)
}

func messagesOf(method string) (request, reply proto.Message, err error) {
	name := protoreflect.FullName(strings.ReplaceAll(method[1:], "/", "."))
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	if err != nil {
		return nil, nil, err
	}
	descriptor := found.(protoreflect.MethodDescriptor)
	in, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName())
	if err != nil {
		return nil, nil, err
	}
	out, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.Output().FullName())
	if err != nil {
		return nil, nil, err
	}
	return in.New().Interface(), out.New().Interface(), nil
}
