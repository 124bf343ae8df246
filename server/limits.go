package server

import (
	"maps"
	"math"
	"net/http"
	"sync"

	"golang.org/x/time/rate"

	"github.com/ferrylog/ferrylog/core"
)

// limits counts what requests hold, in all and by subject. It refuses at once and never queues.
type limits struct {
	options  *Options
	mutex    sync.Mutex
	total    usage
	subjects map[string]*usage
	// sweepAt is the number of subjects at which the idle ones are next forgotten.
	sweepAt int
}

type usage struct {
	requests, subscriptions int
	bodyBytes               int64
	pace                    *rate.Limiter
}

// seat is what one request holds.
type seat struct {
	*limits
	subject   *usage
	waits     bool
	bodyBytes int64
}

func newLimits(options *Options) *limits {
	return &limits{options: options, subjects: map[string]*usage{}}
}

func tooMany(what string) error {
	return refuse(http.StatusTooManyRequests, core.ErrUnavailable, "%s; try again shortly", what)
}

func (l *limits) admit(subject string, waits bool) (*seat, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	used := l.usageOf(subject)
	switch {
	case waits && used.subscriptions >= l.options.MaxSubscriptionsPerSubject:
		return nil, tooMany("you have too many subscriptions")
	case waits && l.total.subscriptions >= l.options.MaxSubscriptions:
		return nil, tooMany("the server has too many subscriptions")
	case !waits && used.requests >= l.options.MaxRequestsPerSubject:
		return nil, tooMany("you have too many requests in progress")
	case used.pace != nil && !used.pace.Allow():
		return nil, tooMany("you have made too many requests a second")
	}
	s := &seat{limits: l, subject: used, waits: waits}
	s.count(1)
	return s, nil
}

func (l *limits) usageOf(subject string) *usage {
	if used := l.subjects[subject]; used != nil {
		return used
	}
	if len(l.subjects) >= l.sweepAt {
		maps.DeleteFunc(l.subjects, func(_ string, used *usage) bool { return used.idle() })
		l.sweepAt = 2*len(l.subjects) + 64
	}
	used := &usage{}
	if perSecond := l.options.RequestsPerSecond; perSecond > 0 {
		used.pace = rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(2*perSecond), math.MaxInt32)))
	}
	l.subjects[subject] = used
	return used
}

func (u *usage) idle() bool {
	return u.requests+u.subscriptions == 0 && (u.pace == nil || u.pace.Tokens() >= float64(u.pace.Burst()))
}

func (s *seat) count(change int) {
	if s.waits {
		s.subject.subscriptions += change
		s.total.subscriptions += change
	} else {
		s.subject.requests += change
	}
}

// hold sets how many bytes of its body the request has in memory.
func (s *seat) hold(bytes int64) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	more := bytes - s.bodyBytes
	if more > 0 && (s.total.bodyBytes+more > s.options.MaxBodyMemory || s.subject.bodyBytes+more > s.options.MaxBodyMemory/2) {
		if bytes > s.options.MaxBodyMemory/2 {
			return core.Errorf(core.ErrTooLarge, "this server takes a body of at most %d bytes", s.options.MaxBodyMemory/2)
		}
		return tooMany("too many large requests are in progress")
	}
	s.bodyBytes = bytes
	s.subject.bodyBytes += more
	s.total.bodyBytes += more
	return nil
}

func (s *seat) leave() {
	_ = s.hold(0)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.count(-1)
}
