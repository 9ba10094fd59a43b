package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

// The bus is HTTP/1.1: a call is a POST with a body of JSON, and so is its answer.
const (
	// busHost and the headers are more than a web page can make a browser send.
	busHost       = "cairn-bus-1"
	fromHeader    = "Cairn-From"
	toHeader      = "Cairn-To"
	clusterHeader = "Cairn-Cluster"
	addressHeader = "Cairn-Address" // The caller's own bus.
	seenHeader    = "Cairn-Seen"    // In an answer: the IP that the call came from.

	maxBodyBytes   = 48 << 20
	maxHeaderBytes = 8 << 10
	maxConnections = 8 * maxMembers
	headerTimeout  = 5 * time.Second
	callTimeout    = 30 * time.Second
	idleTimeout    = time.Minute
)

// Guard secures the bus. Its answers may change at any time.
type Guard interface {
	// Credentials are what this node shows to others. The password is "" if it has none.
	Credentials() (user, password string)
	// Admit returns why a caller may not use the bus, or nil.
	Admit(from net.IP, user, password string) error
	// ServingTLS and DialingTLS are nil if the bus is in the clear.
	ServingTLS() *tls.Config
	DialingTLS() (*tls.Config, error)
}

type bus struct {
	server   *http.Server
	client   *http.Transport
	handlers map[string]handler

	sent, received atomic.Int64
}

type handler struct {
	open bool
	run  func(ctx context.Context, body []byte) ([]byte, error)
}

// procedure is a kind of call, with the types of its question and its answer.
type procedure[Q, A any] struct {
	path string
	// open lets nodes of other clusters call.
	open bool
	// once keeps a call from being sent again when its connection turns out to be closed.
	once bool
}

// peer is whom a call is for. ID and Cluster are empty if they are not known yet.
type peer struct{ ID, Cluster, Bus string }

type nothing struct{}

func (p procedure[Q, A]) serve(n *Node, answer func(context.Context, Q) (A, error)) {
	n.bus.handlers[p.path] = handler{p.open, func(ctx context.Context, body []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(body, &question); err != nil {
			return nil, refusef("The call is malformed: %v", err)
		}
		result, err := answer(ctx, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}}
}

// call returns a Refusal for a final no. After any other error the call may or may not have had its effect.
func (p procedure[Q, A]) call(ctx context.Context, n *Node, to peer, question Q) (answer A, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	return p.callEncoded(ctx, n, to, body)
}

// callEncoded is call for a question that is already JSON.
func (p procedure[Q, A]) callEncoded(ctx context.Context, n *Node, to peer, body []byte) (answer A, err error) {
	if to.ID == n.View().Self.ID {
		body, err = n.bus.handlers[p.path].run(ctx, body)
	} else {
		body, err = n.post(ctx, to, p.path, p.once, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}

// errDenied ends a MEET. Elsewhere it may pass, as while a password is being changed.
var errDenied = errors.New("the other node denies this one access to its bus")

func (n *Node) post(ctx context.Context, to peer, path string, once bool, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+to.Bus+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	own := n.profile()
	request.Host = busHost
	request.Header = http.Header{fromHeader: {n.View().Self.ID}, toHeader: {to.ID}, clusterHeader: {to.Cluster}, "User-Agent": nil}
	if !once {
		request.Header["Idempotency-Key"] = nil // This is how the library is told. It is not sent.
	}
	if own.IP != "" {
		request.Header.Set(addressHeader, own.bus())
	}
	if user, password := n.options.Guard.Credentials(); password != "" {
		request.SetBasicAuth(user, password)
	}
	n.bus.sent.Add(1)
	response, err := n.bus.client.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // It has been read, or the call has failed.
	if body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxBodyBytes)); err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusOK:
		n.learnIP(response.Header.Get(seenHeader))
		n.noteLink(to.ID, true)
		return body, nil
	case http.StatusConflict:
		return nil, refusef("%.500s", bytes.TrimSpace(body))
	case http.StatusForbidden:
		return nil, fmt.Errorf("%w: %.200s", errDenied, bytes.TrimSpace(body))
	}
	return nil, fmt.Errorf("%s answered %d %.200q", to.Bus, response.StatusCode, bytes.TrimSpace(body))
}

func (n *Node) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: headerTimeout}
	if config, err := n.options.Guard.DialingTLS(); err != nil {
		return nil, err
	} else if config != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
	}
	return dialer.DialContext(ctx, network, address)
}

// guardedListener follows tls-cluster as it changes.
type guardedListener struct {
	net.Listener
	guard Guard
}

func (l guardedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if config := l.guard.ServingTLS(); err == nil && config != nil {
		return tls.Server(conn, config), nil
	}
	return conn, err
}

func (n *Node) prepareBus() {
	n.bus.handlers = map[string]handler{}
	n.bus.client = &http.Transport{
		DialContext: n.dial, DisableCompression: true, MaxIdleConnsPerHost: 4, IdleConnTimeout: idleTimeout / 2, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	n.bus.server = &http.Server{
		Handler: http.HandlerFunc(n.answerCall), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: callTimeout, WriteTimeout: callTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return n.ctx },
		ErrorLog:    slog.NewLogLogger(n.log.Handler(), slog.LevelDebug), // Anyone can cause these.
	}
}

func (n *Node) listen() {
	for _, listener := range n.options.Listeners {
		guarded := guardedListener{netutil.LimitListener(listener, maxConnections), n.options.Guard}
		n.tasks.Go(func() { _ = n.bus.server.Serve(guarded) }) // It ends with Close.
	}
}

func (n *Node) answerCall(w http.ResponseWriter, r *http.Request) {
	body, status, err := n.runCall(w, r)
	if err != nil {
		if status < http.StatusConflict {
			w.Header().Set("Connection", "close") // A stranger keeps no connection.
		}
		http.Error(w, err.Error(), status)
		return
	}
	_, _ = w.Write(body) // The caller sees for itself that it got no answer.
}

func (n *Node) runCall(w http.ResponseWriter, r *http.Request) (answer []byte, status int, err error) {
	handler, known := n.bus.handlers[r.URL.Path]
	from := r.Header.Get(fromHeader)
	if r.Method != http.MethodPost || r.Host != busHost || !known || !isID(from) {
		return nil, http.StatusNotFound, errors.New("this port is for the nodes of a cairn cluster")
	}
	ip, _, _ := net.SplitHostPort(r.RemoteAddr)
	user, password, _ := r.BasicAuth()
	if err := n.options.Guard.Admit(net.ParseIP(ip), user, password); err != nil {
		return nil, http.StatusForbidden, err
	}
	if !n.answering.TryRLock() {
		return nil, http.StatusServiceUnavailable, errors.New("the node is stopping")
	}
	defer n.answering.RUnlock()
	view := n.View()
	if !handler.open && (r.Header.Get(toHeader) != view.Self.ID || r.Header.Get(clusterHeader) != view.Cluster) {
		return nil, http.StatusMisdirectedRequest, errors.New("another node has this address now")
	}
	n.bus.received.Add(1)
	if !handler.open {
		n.noteAddress(from, r.Header.Get(addressHeader))
		n.noteLink(from, false)
	}
	w.Header().Set(seenHeader, ip)
	question, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	if answer, err = handler.run(r.Context(), question); isRefusal(err) {
		return nil, http.StatusConflict, err
	}
	return answer, http.StatusServiceUnavailable, err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused
}
