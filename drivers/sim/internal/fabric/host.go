package fabric

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
	"github.com/accelkit/accelkit/internal/shm"
)

// NewID returns the id of a new communicator, whose ranks will meet at this node.
func (n *Node) NewID() ([]byte, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errNodeClosed()
	}
	if n.host == nil {
		h, err := newHost(n.name)
		if err != nil {
			return nil, status.Errorf(status.System, "cannot listen for a communicator's ranks: %w", err)
		}
		n.host = h
	}
	id := here()
	id.Socket, id.Serial = n.host.listener.Addr().String(), n.host.newMeeting()
	return json.Marshal(id)
}

// here returns the parts of an id that describe this process.
func here() commID {
	name, _ := os.Hostname() // only for telling hosts apart
	return commID{Version: version, Host: name, Machine: machineID(), User: os.Geteuid()}
}

// host introduces ranks to each other.
type host struct {
	listener *net.UnixListener
	remove   func()
	cancel   context.CancelFunc
	serving  sync.WaitGroup

	mu       sync.Mutex
	serial   uint64
	meetings map[uint64]*meeting // those that have not succeeded
}

// meeting is a communicator in the making.
type meeting struct {
	guests  []*guest // by rank; nil until the first comes
	present int
	// file holds the board, once the meeting has begun.
	file  *os.File
	board board
	err   *status.Error
}

// guest is a rank at a meeting.
type guest struct {
	hello
	conn  *net.UnixConn
	files nodeFiles
}

func newHost(name string) (*host, error) {
	l, remove, err := listen(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	h := &host{listener: l, remove: remove, cancel: cancel, meetings: map[uint64]*meeting{}}
	h.serving.Go(func() {
		for {
			conn, err := l.AcceptUnix()
			switch {
			case err == nil:
				h.serving.Go(func() { h.serve(ctx, conn) })
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(10 * time.Millisecond) // out of descriptors, for now
			}
		}
	})
	return h, nil
}

func (h *host) close() {
	h.cancel()
	_ = h.listener.Close()
	h.serving.Wait()
	h.remove()
}

func (h *host) newMeeting() uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.serial++
	h.meetings[h.serial] = &meeting{}
	return h.serial
}

func (h *host) serve(ctx context.Context, conn *net.UnixConn) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	g := &guest{conn: conn}
	if !sameUser(conn) || receive(conn, &g.hello) != nil {
		return
	}
	var err error
	if g.files, err = receiveNodeFiles(conn); err != nil {
		_ = send(conn, welcome{Err: status.Errorf(status.System, "the device that made the id failed: %w", err)})
		return
	}
	m, refusal := h.admit(g)
	if refusal != nil {
		g.files.close()
		_ = send(conn, welcome{Err: refusal})
		return
	}
	for {
		var r request
		if err := receive(conn, &r); err != nil || r.GiveUp || !h.introduce(m, g, r.Rank) {
			h.dismiss(m, g, r.GiveUp)
			return
		}
	}
}

// admit seats a guest, and welcomes them all if it is the last.
func (h *host) admit(g *guest) (*meeting, *status.Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := h.meetings[g.Serial]
	switch {
	case m == nil:
		return nil, status.Errorf(status.InvalidUsage, "the id has already made a communicator; each needs a new one")
	case m.err != nil:
		return nil, m.err
	}
	if err := checkRank(g.Rank, g.Size); err != nil {
		return nil, err
	}
	if err := m.conflict(g); err != nil {
		m.fail(err)
		return nil, err
	}
	if m.present == 0 {
		m.guests = make([]*guest, g.Size)
	}
	m.guests[g.Rank] = g
	if m.present++; m.present == g.Size && m.begin() {
		delete(h.meetings, g.Serial)
	}
	return m, nil
}

func checkRank(rank, size int) *status.Error {
	switch {
	case size > maxRanks:
		return status.Errorf(status.InvalidArgument, "%d ranks: the simulator's limit is %d", size, maxRanks)
	case rank < 0 || rank >= size:
		return status.Errorf(status.InvalidArgument, "there is no rank %d among %d", rank, size)
	}
	return nil
}

func (m *meeting) conflict(g *guest) *status.Error {
	for _, other := range m.guests {
		switch {
		case other == nil:
		case other.Size != g.Size:
			return status.Errorf(status.InvalidUsage, "rank %d joined as one of %d ranks, but rank %d as one of %d",
				other.Rank, other.Size, g.Rank, g.Size)
		case other.Rank == g.Rank:
			return status.Errorf(status.InvalidUsage, "two devices joined as rank %d", g.Rank)
		case other.Node == g.Node:
			return status.Errorf(status.InvalidUsage, "one device joined as both rank %d and rank %d", other.Rank, g.Rank)
		case other.Algorithm != g.Algorithm:
			return status.Errorf(status.InvalidUsage, "rank %d has algorithm=%s, but rank %d has algorithm=%s",
				other.Rank, other.Algorithm, g.Rank, g.Algorithm)
		}
	}
	return nil
}

// begin gives every guest the board. A failed write to a guest is not handled here or in fail: its next read fails too.
func (m *meeting) begin() bool {
	mapping, file, err := shm.New("accelkit-board", boardBytes(len(m.guests)))
	if err != nil {
		m.fail(status.From(err))
		return false
	}
	m.file, m.board = file, newBoard(mapping, len(m.guests))
	var w welcome
	for _, g := range m.guests {
		w.Nodes = append(w.Nodes, g.Node)
	}
	for _, g := range m.guests {
		if send(g.conn, w) == nil {
			_ = sendFile(g.conn, m.file)
		}
	}
	return true
}

func (m *meeting) fail(err *status.Error) {
	m.err = err
	for _, g := range m.guests {
		if g != nil {
			_ = send(g.conn, welcome{Err: err})
		}
	}
}

// introduce sends a guest the files of another rank.
func (h *host) introduce(m *meeting, g *guest, rank int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return m.file != nil && rank >= 0 && rank < len(m.guests) && m.guests[rank].files.send(g.conn) == nil
}

// dismiss sees a guest out. One that gave up frees its place for another try;
// one that vanished before the meeting began has died, and ends it.
func (h *host) dismiss(m *meeting, g *guest, gaveUp bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m.present--
	if m.file != nil {
		// The others wait for it on the board, which it may never have mapped.
		if !m.board.joined(g.Rank) {
			m.board.seats[g.Rank].left.Store(true)
		}
		if m.present == 0 {
			shm.Unmap(m.board.mapping)
			_ = m.file.Close()
			for _, g := range m.guests {
				g.files.close()
			}
		}
		return
	}
	missing := ranks.Where(len(m.guests), func(r int) bool { return m.guests[r] == nil })
	m.guests[g.Rank] = nil
	g.files.close()
	switch {
	case m.err != nil:
	case gaveUp:
		_ = send(g.conn, welcome{Missing: missing})
	case slices.ContainsFunc(m.guests, func(g *guest) bool { return g != nil }):
		m.fail(status.Errorf(status.Remote, "rank %d died while joining", g.Rank))
	}
}
