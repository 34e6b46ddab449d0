package stress

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// maxIncidents is how often a group's collectives may fail, with nobody to blame, before they are given up.
const maxIncidents = 3

// note is what a member tells the others in each round.
type note struct {
	Result Result
	// Fit means that the device can take part in collectives of up to Words.
	Fit   bool
	Words int
	// Late and Overdue go by the member's own clock. Finished means that its Result is final, but for collectives.
	Late, Overdue, Finished bool

	// Busy, Failure and ID are how its share of the present piece of joint work stands.
	Busy    bool
	Failure *Finding
	ID      accel.CommID `json:",omitzero"`
}

// member speaks for one device. Every member decides from the gathered notes
// alone, so all take the same path, whether or not their devices still work.
type member struct {
	*device
	gather gather
	notes  []note

	group     []int    // the members of the present communicator
	session   *session // nil unless this is one of them
	incidents atomic.Pointer[[]Incident]
}

func newMember(r *run, index int, info accel.Info, g gather) *member {
	return &member{device: newDevice(r, index, info), gather: g}
}

// serve returns once all members have finished, and its device is closed.
func (m *member) serve(ctx context.Context) error {
	watching, stop := context.WithCancel(ctx)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		m.supervise(watching)
	}()
	err := m.converse(ctx)
	m.disband()
	// The other ranks are gone, but this device can still have its verdict.
	for err != nil && !m.note().Finished && sleep(ctx, tick) {
		continue
	}
	stop()
	<-closed
	return err
}

func (m *member) converse(ctx context.Context) error {
	tried := map[int]bool{}
	var incidents []Incident
	unexplained := map[string]int{} // by group: a larger one may yet show whose fault it is
	for batch := uint64(1); ; {
		if err := m.tell(ctx, m.note()); err != nil {
			return err
		}
		fit := ranks.Where(len(m.notes), func(i int) bool { return m.notes[i].Fit })
		// However short the run, each device has one batch.
		wanted := !m.any(func(n note) bool { return n.Late }) || slices.ContainsFunc(fit, func(i int) bool { return !tried[i] })
		if !wanted || len(fit) < 2 || unexplained[fmt.Sprint(fit)] == maxIncidents {
			if !m.any(func(n note) bool { return !n.Finished }) {
				return nil
			}
			sleep(ctx, tick/4)
			continue
		}

		failure, err := m.trial(ctx, fit, batch)
		if err == nil && failure != nil {
			incidents = append(incidents, Incident{Devices: fit, Finding: *failure})
			m.incidents.Store(new(slices.Clone(incidents)))
			unexplained[fmt.Sprint(fit)]++
			err = m.isolate(ctx, fit, batch, failure.Verdict)
		}
		if err != nil {
			return err
		}
		for _, i := range fit {
			tried[i] = tried[i] || m.allFit(fit)
		}
		batch++
	}
}

func (m *member) note() note {
	m.convictIfFailed()
	n := note{Late: m.run.late(), Overdue: m.run.overdue()}
	m.mu.Lock()
	n.Finished = m.finished
	m.mu.Unlock()
	n.Result = m.result()
	if n.Fit = n.Result.Verdict == "" && m.proven.Load() && m.opened.Load().Info().Has(accel.FeatureCollectives); n.Fit {
		n.Words = m.tileWords
	}
	return n
}

func (m *member) tell(ctx context.Context, mine note) error {
	notes, err := m.gather(ctx, mine)
	if err == nil {
		m.notes = notes
		m.run.heard.Store(&notes)
	}
	return cmp.Or(ctx.Err(), err)
}

func (m *member) any(test func(note) bool) bool { return slices.ContainsFunc(m.notes, test) }

func (m *member) allFit(group []int) bool {
	return !slices.ContainsFunc(group, func(i int) bool { return !m.notes[i].Fit })
}

func (m *member) disband() {
	if m.session != nil {
		m.session.close()
	}
	m.group, m.session = nil, nil
}

// trial runs a batch of collectives among a group, and returns how it failed. If one
// of the group has had its own verdict meanwhile, there may be no failure to return.
func (m *member) trial(ctx context.Context, group []int, batch uint64) (*Finding, error) {
	if !slices.Equal(group, m.group) {
		if failure, err := m.form(ctx, group); m.group == nil {
			return failure, err
		}
	}
	s := m.session
	// This is shorter than a step's limit, so that a stuck collective is aborted before it can be mistaken for one.
	return m.together(ctx, func() time.Duration { return m.run.patience(m.run.Timeout / 3) }, nil, func() error { return s.batch(batch) })
}

// form makes a communicator of the group. If it cannot, m.group is nil.
func (m *member) form(ctx context.Context, group []int) (*Finding, error) {
	m.disband()
	m.group = group
	rank, words := slices.Index(group, m.index), m.notes[group[0]].Words
	for _, i := range group {
		words = min(words, m.notes[i].Words)
	}
	if rank >= 0 {
		m.session = newSession(m.device)
	}
	s, limit := m.session, func() time.Duration { return m.run.Timeout }

	var made accel.CommID
	failure, err := m.together(ctx, limit, &made, func() (err error) {
		if rank == 0 {
			made, err = accel.NewCommID(s.ctx, m.opened.Load())
		}
		return err
	})
	if m.group == nil {
		return failure, err
	}
	id := m.notes[group[0]].ID
	return m.together(ctx, limit, nil, func() error { return s.join(id, rank, len(group), words) })
}

// together has each of the group run work, and returns when all have. At the first
// sign of trouble it disbands the group, which frees those that wait for a rank
// that will never come. The others are told *id once work has ended.
func (m *member) together(ctx context.Context, limit func() time.Duration, id *accel.CommID, work func() error) (*Finding, error) {
	defer m.stalled.Store(false)
	var outcome <-chan *Finding
	if m.session != nil {
		outcome = m.session.start(work)
	}
	var (
		share  note
		doing  *string
		waited time.Duration
	)
	for {
		if outcome != nil {
			select {
			case share.Failure = <-outcome:
				if outcome = nil; id != nil {
					share.ID = *id
				}
			case <-time.After(tick):
				if now := m.session.doing.Load(); now != doing {
					doing, waited = now, 0
				}
				if waited += tick; waited >= limit() {
					share.Failure = &Finding{Verdict: Hang, Detail: fmt.Sprintf("%s: no answer in %v", *doing, waited)}
				}
				m.stalled.Store(waited >= time.Second)
			}
		}
		mine := m.note()
		mine.Busy, mine.Failure, mine.ID = outcome != nil, share.Failure, share.ID
		if err := m.tell(ctx, mine); err != nil {
			m.disband()
			return nil, err
		}
		if failure := m.worstFailure(); failure != nil || !m.allFit(m.group) {
			m.disband()
			return failure, nil
		}
		if !m.any(func(n note) bool { return n.Busy }) {
			return nil, nil
		}
	}
}

// worstFailure returns the most telling of the failures that the members have reported.
func (m *member) worstFailure() (worst *Finding) {
	weight := func(f *Finding) int {
		switch {
		case f == nil:
			return 0
		case f.Status != nil && (f.Status.Code == status.Remote || f.Status.Code == status.Canceled):
			return 1
		case f.Verdict != WrongData:
			return 2
		}
		return 3
	}
	for _, n := range m.notes {
		if weight(n.Failure) > weight(worst) {
			worst = new(*n.Failure)
			worst.Detail = "seen by " + n.Result.Label() + " in " + worst.Detail
		}
	}
	return worst
}

// isolate looks for whose fault it was that a batch failed. Who saw the wrong data
// or the wait says nothing of that, so it finds a pair that works, and convicts
// a device only if the batch fails between it and each of those two.
func (m *member) isolate(ctx context.Context, group []int, batch uint64, how Verdict) (err error) {
	going := func() bool {
		return err == nil && m.allFit(group) && !m.any(func(n note) bool { return n.Overdue || n.Late && how == Hang })
	}
	try := func(a, b int) (failure *Finding) {
		failure, err = m.trial(ctx, []int{a, b}, batch)
		return failure
	}
	var sound []int
	for i := 0; i < len(group) && len(group) > 2 && sound == nil && going(); i++ {
		if a, b := group[i], group[(i+1)%len(group)]; try(a, b) == nil {
			sound = []int{a, b}
		}
	}
	for _, suspect := range group {
		if sound == nil || slices.Contains(sound, suspect) || !going() || try(suspect, sound[0]) == nil || !going() {
			continue
		}
		if failure := try(suspect, sound[1]); failure != nil && err == nil && m.allFit(group) {
			if suspect == m.index {
				failure.Detail = fmt.Sprintf("collectives fail with %s and with %s, which work together: %s",
					m.notes[sound[0]].Result.Label(), m.notes[sound[1]].Result.Label(), failure.Detail)
				m.convict(*failure)
			}
			return m.tell(ctx, m.note())
		}
	}
	return err
}
