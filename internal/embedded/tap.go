package embedded

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Every frame starts with its size; a reply goes on with its correlation id.
const (
	sizeBytes        = 4
	replyHeaderBytes = sizeBytes + 4
)

// tapped are the requests that the journal or an amendment looks at.
var tapped = map[kmsg.Key]bool{
	kmsg.JoinGroup: true, kmsg.SyncGroup: true, kmsg.LeaveGroup: true, kmsg.ConsumerGroupHeartbeat: true,
	kmsg.OffsetCommit: true, kmsg.OffsetFetch: true,
	kmsg.DescribeGroups: true, kmsg.ConsumerGroupDescribe: true, kmsg.ListGroups: true,
}

type tappedListener struct {
	net.Listener
	cluster *Cluster
}

func (l tappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tap{Conn: conn, cluster: l.cluster, waiting: map[int32]call{}}, nil
}

// tap is kfake's end of a connection. It pairs group requests with their
// replies, which kfake's own hooks cannot: they run before a request is
// handled, and see neither its outcome nor who sent it.
type tap struct {
	net.Conn
	cluster *Cluster
	unread  bytes.Buffer // the rest of the frame that kfake is reading

	mu      sync.Mutex
	waiting map[int32]call // by correlation id
}

// call is a request and its sender.
type call struct {
	request        kmsg.Request
	clientID, host string
}

// javaAddress prints as Kafka reports a member's host: "/127.0.0.1".
type javaAddress struct{ net.Addr }

func (a javaAddress) String() string {
	host, _, _ := net.SplitHostPort(a.Addr.String())
	return "/" + host
}

func (t *tap) RemoteAddr() net.Addr { return javaAddress{t.Conn.RemoteAddr()} }

func (t *tap) Read(p []byte) (int, error) {
	if t.unread.Len() == 0 {
		if _, err := io.CopyN(&t.unread, t.Conn, sizeBytes); err != nil {
			return 0, err
		}
		if _, err := io.CopyN(&t.unread, t.Conn, int64(binary.BigEndian.Uint32(t.unread.Bytes()))); err != nil {
			return 0, err
		}
		if err := t.note(t.unread.Bytes()[sizeBytes:]); err != nil {
			return 0, err
		}
	}
	return t.unread.Read(p)
}

// note remembers a tapped request until its reply is written.
func (t *tap) note(frame []byte) error {
	header := kbin.Reader{Src: frame}
	key, version, correlation, clientID := header.Int16(), header.Int16(), header.Int32(), header.NullableString()
	request := kmsg.RequestForKey(key)
	if request == nil || !header.Ok() {
		return kbin.ErrNotEnoughData // not Kafka's protocol; kfake would panic
	}
	journal := t.cluster.journal.Load()
	if !tapped[kmsg.Key(key)] || journal == nil {
		return nil
	}
	request.SetVersion(version)
	if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := request.ReadFrom(bytes.Clone(header.Src)); err != nil {
		return err
	}
	c := call{request: request, host: t.RemoteAddr().String()}
	if clientID != nil {
		c.clientID = *clientID
	}
	journal.whileOpen(func() { journal.asked(c) })

	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting[correlation] = c
	return nil
}

// Write takes one whole reply, as kfake writes them.
func (t *tap) Write(frame []byte) (int, error) {
	correlation := int32(binary.BigEndian.Uint32(frame[sizeBytes:]))
	t.mu.Lock()
	c, found := t.waiting[correlation]
	delete(t.waiting, correlation)
	t.mu.Unlock()
	journal := t.cluster.journal.Load()
	if !found || journal == nil {
		return t.Conn.Write(frame)
	}

	reply, bodyAt := c.request.ResponseKind(), replyHeaderBytes
	if reply.IsFlexible() {
		bodyAt++ // the header's empty list of tags
	}
	if err := reply.ReadFrom(bytes.Clone(frame[bodyAt:])); err != nil {
		return 0, err
	}
	journal.whileOpen(func() {
		journal.answered(c, reply)
		journal.amend(reply)
	})

	amended := reply.AppendTo(bytes.Clone(frame[:bodyAt]))
	binary.BigEndian.PutUint32(amended, uint32(len(amended)-sizeBytes))
	if _, err := t.Conn.Write(amended); err != nil {
		return 0, err
	}
	return len(frame), nil
}
