// Package proxy stands between kdoctor or a consumer and real brokers, on loopback, to record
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
	treat    func(Request) Treatment
}

// Request is what the proxy knows of a request that it passes on.
type Request struct {
	ClientID string
	Broker   int32
	Key      kmsg.Key
}

// Treatment is what happens to a request. The zero value passes it on at once.
type Treatment struct {
	Delay time.Duration
	// Swallow never answers, and HangUp closes the connection.
	Swallow, HangUp bool
	// From is the loopback address that the broker sees, if this is the connection's first request.
	From string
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

// Treat has a function decide on each request, in the place of Delay and Mute. Requests are then not recorded.
func (p *Proxy) Treat(treat func(Request) Treatment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.treat = treat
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
	frame, err := readFrame(client)
	if err != nil {
		return
	}
	treatment := p.receive(frame, id)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(treatment.From)}}
	broker, err := dialer.Dial("tcp", addr)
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
	for !treatment.HangUp {
		if !treatment.Swallow {
			held <- heldRequest{frame, time.Now().Add(treatment.Delay)}
		}
		if frame, err = readFrame(client); err != nil {
			return
		}
		treatment = p.receive(frame, id)
	}
}

func (p *Proxy) receive(frame []byte, broker int32) Treatment {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.treat == nil {
		p.requests = append(p.requests, frame)
		return Treatment{Delay: p.delay, Swallow: p.muted[broker]}
	}
	r := &kbin.Reader{Src: frame[4:]}
	request := Request{Broker: broker, Key: kmsg.Key(r.Int16())}
	r.Int16() // version
	r.Int32() // correlation id
	if id := r.NullableString(); id != nil {
		request.ClientID = *id
	}
	return p.treat(request)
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
