// Package proxy stands between kdoctor and real brokers, on loopback, to record
// requests, delay them or swallow them.
package proxy

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdoctor/kdoctor/internal/lab"
)

// pipelined is more requests than a client has in flight on one connection.
const pipelined = 1024

// A Proxy has a port for each broker, which the broker advertises.
type Proxy struct {
	t testing.TB

	mu       sync.Mutex
	addrs    []string
	delay    time.Duration
	muted    map[int32]bool
	requests [][]byte
	answered int64
}

// New returns a proxy that serves until the test ends. Give its Listener to lab.Start.
func New(t testing.TB) *Proxy { return &Proxy{t: t, muted: map[int32]bool{}} }

// Listener is the brokers' listener that the proxy stands in front of.
func (p *Proxy) Listener() lab.Listener {
	return lab.Listener{Name: "PROXIED", Advertise: func(broker string) string {
		listener, err := net.Listen("tcp", lab.FreeAddr(p.t))
		lab.Must(p.t, err)
		p.t.Cleanup(func() { listener.Close() })
		p.addrs = append(p.addrs, listener.Addr().String())
		go p.serve(listener, broker, int32(len(p.addrs)))
		return listener.Addr().String()
	}}
}

// Addr is the bootstrap list that leads through the proxy.
func (p *Proxy) Addr() string { return strings.Join(p.addrs, ",") }

// Delay holds each request back, as a distant network would: requests that are
// sent together wait together.
func (p *Proxy) Delay(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = delay
}

// Mute makes a broker accept connections and never answer, or undoes that. To
// the rest of the cluster it stays healthy.
func (p *Proxy) Mute(broker int32, muted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted[broker] = muted
}

// Take returns the requests since the last call, and the size of their answers.
func (p *Proxy) Take(t testing.TB) (requests []kmsg.Request, answered int64) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, frame := range p.requests {
		r := &kbin.Reader{Src: frame[4:]}
		request := kmsg.RequestForKey(r.Int16())
		request.SetVersion(r.Int16())
		r.Int32()          // correlation id
		r.NullableString() // client id
		if request.IsFlexible() {
			kmsg.SkipTags(r)
		}
		lab.Must(t, request.ReadFrom(r.Src))
		requests = append(requests, request)
	}
	answered, p.requests, p.answered = p.answered, nil, 0
	return requests, answered
}

func (p *Proxy) serve(listener net.Listener, broker string, id int32) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.relay(client, broker, id)
	}
}

type heldRequest struct {
	frame []byte
	due   time.Time
}

func (p *Proxy) relay(client net.Conn, addr string, id int32) {
	defer client.Close()
	broker, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer broker.Close()
	go func() {
		defer client.Close()
		_, _ = io.Copy(counted{client, p}, broker) // until either side closes
	}()

	held := make(chan heldRequest, pipelined)
	defer close(held)
	go func() {
		for request := range held {
			time.Sleep(time.Until(request.due))
			_, _ = broker.Write(request.frame) // a failure also ends the copy above
		}
	}()
	for {
		frame, err := readFrame(client)
		if err != nil {
			return
		}
		p.mu.Lock()
		p.requests = append(p.requests, frame)
		due, muted := time.Now().Add(p.delay), p.muted[id]
		p.mu.Unlock()
		if !muted {
			held <- heldRequest{frame, due}
		}
	}
}

func readFrame(r io.Reader) ([]byte, error) {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	_, err := io.ReadFull(r, frame[4:])
	return frame, err
}

// counted adds what is written to the size of the proxy's answers.
type counted struct {
	to    io.Writer
	proxy *Proxy
}

func (c counted) Write(data []byte) (int, error) {
	c.proxy.mu.Lock()
	c.proxy.answered += int64(len(data))
	c.proxy.mu.Unlock()
	return c.to.Write(data)
}
