package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

const (
	// QuietLimit is how long the leader may send nothing before the other servers are asked whether it still leads.
	QuietLimit = 2 * time.Second
	// askPause lies between two rounds of such questions, and askTimeout bounds the wait for a server's answer.
	askPause   = time.Second
	askTimeout = 3 * time.Second
	// maxAnswerBytes is far more than the addresses of any group take.
	maxAnswerBytes = 64 << 10
)

// Finder knows which of several servers leads, and closes the connections to one that no longer does. A frozen server
// closes nothing by itself. With a single server it asks nobody anything. It is safe for concurrent use.
type Finder struct {
	// Changed, if set before the first use, is called after each change of leader or servers. It must not block.
	Changed func()

	// hints, if set, returns more addresses that may be servers'.
	hints func() []string
	asker *http.Client
	// heard is when the leader last sent anything, as the time since began.
	began time.Time
	heard atomic.Int64

	// mu guards all below.
	mu sync.Mutex
	// known has no leader while that is in doubt.
	known api.Leadership
	// answering is the last server that has answered. It can say why there is no leader.
	answering string
	conns     map[*leaderConn]bool
	watching  bool
}

// NewFinder returns a finder that begins its search at the remote's addresses.
func NewFinder(remote api.Remote) *Finder {
	f := &Finder{began: time.Now(), conns: map[*leaderConn]bool{}}
	f.asker = &http.Client{Transport: &http.Transport{
		TLSClientConfig: trustOnly(remote.Fingerprint), IdleConnTimeout: 2 * askPause, TLSHandshakeTimeout: askTimeout,
	}}
	if remote.Address != "" {
		f.known.Addresses = remote.Addresses()
	}
	if !f.known.Several() {
		f.known.Leader = remote.Address
	}
	return f
}

// Known returns what has been learnt so far.
func (f *Finder) Known() api.Leadership {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.known
}

// Learn takes in what one of several servers says, unless that is older than what is known.
func (f *Finder) Learn(news api.Leadership) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(news.Addresses) > 0 && news.Term >= f.known.Term {
		f.adopt(news)
	}
}

// adopt needs the lock.
func (f *Finder) adopt(news api.Leadership) {
	old := f.known
	if news.Leader == "" {
		// Such a server may be cut off, so it can only add to what is known.
		news = api.Leadership{Term: old.Term, Leader: old.Leader, Addresses: union(old.Addresses, news.Addresses)}
	}
	f.known = news
	for conn := range f.conns {
		switch {
		case conn.address == news.Leader:
			conn.term = max(conn.term, news.Term)
		case news.Leader != "" && news.Term > conn.term:
			conn.end()
		}
	}
	f.watch()
	isNews := news.Term != old.Term || news.Leader != old.Leader || !slices.Equal(news.Addresses, old.Addresses)
	if isNews && f.Changed != nil {
		f.Changed()
	}
}

func (f *Finder) takeHints() {
	if f.hints == nil {
		return
	}
	hints := f.hints()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.adopt(api.Leadership{Addresses: hints})
}

func union(known, more []string) []string {
	all := slices.Clone(known)
	for _, address := range more {
		if !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	return all
}

// doubt has the next connection wait for a search, if the address was taken for the leader's. The term goes too, since
// a restored cluster may have a lower one.
func (f *Finder) doubt(address string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known.Leader == address {
		f.known.Term, f.known.Leader = 0, ""
	}
}

// search asks the servers at once who leads. It returns when one names another leader than the known, or at the last
// answer.
func (f *Finder) search(ctx context.Context, addresses []string) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	before := f.Known().Leader
	answered := make(chan struct{}, len(addresses))
	for _, address := range addresses {
		go func() {
			f.ask(ctx, address)
			answered <- struct{}{}
		}()
	}
	for range addresses {
		<-answered
		if f.Known().Leader != before {
			return
		}
	}
}

func (f *Finder) ask(ctx context.Context, address string) {
	question, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+api.LeaderPath, nil)
	if err != nil {
		return
	}
	reply, err := f.asker.Do(question)
	if err != nil {
		return
	}
	defer reply.Body.Close()
	var news api.Leadership
	err = json.NewDecoder(io.LimitReader(reply.Body, maxAnswerBytes)).Decode(&news)
	if err != nil || reply.StatusCode != http.StatusOK {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answering = address
	if len(news.Addresses) == 0 {
		// The group has given way to a single server.
		news = api.Leadership{Leader: address, Addresses: []string{address}}
	}
	if news.Term >= f.known.Term {
		f.adopt(news)
	}
}

func (f *Finder) dial(ctx context.Context, config *tls.Config) (net.Conn, error) {
	f.takeHints()
	if known := f.Known(); known.Leader == "" {
		f.search(ctx, known.Addresses)
	}
	conn, ended := f.add()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(ended, cancel)()
	secure, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", conn.address)
	if err != nil {
		f.remove(conn)
		if f.Known().Several() {
			f.doubt(conn.address)
		}
		return nil, err
	}
	conn.Conn = secure.(*tls.Conn)
	// A close by TLS would first wait for a frozen peer to take its farewell.
	conn.spare = context.AfterFunc(ended, func() { _ = conn.NetConn().Close() })
	return conn, nil
}

// add returns a connection that is yet to be dialled, and a context that ends when its server is replaced.
func (f *Finder) add() (*leaderConn, context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ended, end := context.WithCancel(context.Background())
	conn := &leaderConn{finder: f, address: f.known.Leader, term: f.known.Term, end: end}
	switch {
	case conn.address != "":
	case slices.Contains(f.known.Addresses, f.answering):
		conn.address = f.answering
	case len(f.known.Addresses) > 0:
		conn.address = f.known.Addresses[0]
	}
	if len(f.conns) == 0 {
		f.noteHeard()
	}
	f.conns[conn] = true
	f.watch()
	return conn, ended
}

func (f *Finder) remove(conn *leaderConn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.conns, conn)
}

func (f *Finder) noteHeard() { f.heard.Store(int64(time.Since(f.began))) }

// watch arranges for a look at the leader, if there is a connection to lose. It needs the lock.
func (f *Finder) watch() {
	if !f.watching && len(f.conns) > 0 && (f.known.Several() || f.hints != nil) {
		f.watching = true
		time.AfterFunc(askPause, f.look)
	}
}

func (f *Finder) look() {
	if time.Since(f.began)-time.Duration(f.heard.Load()) >= QuietLimit {
		f.takeHints()
		f.search(context.Background(), others(f.Known()))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watching = false
	f.watch()
}

// others returns the addresses of the servers that do not lead.
func others(l api.Leadership) []string {
	return slices.DeleteFunc(slices.Clone(l.Addresses), func(address string) bool { return address == l.Leader })
}

// leaderConn is a connection to the server that was taken for the leader.
type leaderConn struct {
	*tls.Conn
	finder  *Finder
	address string
	// term is the latest in which that server is known to have led. The finder's lock guards it.
	term uint64
	// end closes the connection from outside, unless spare has been called.
	end   context.CancelFunc
	spare func() bool
}

func (c *leaderConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.finder.noteHeard()
	}
	return n, err
}

func (c *leaderConn) Close() error {
	c.finder.remove(c)
	defer c.spare()
	return c.Conn.Close()
}
