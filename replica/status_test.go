package replica_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
	"github.com/ferrylog/ferrylog/internal/wire"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/replica"
	"github.com/ferrylog/ferrylog/server"
)

func answerWith(code int, headers map[string]string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		w.WriteHeader(code)
		_, _ = w.Write(body)
	}
}

func TestOnlyTheServersWordIsAVerdict(t *testing.T) {
	ours := map[string]string{httpapi.ProtocolHeader: httpapi.Protocol}
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		want   replica.State
	}{
		"a captive portal":    {answerWith(200, nil, []byte("<html>")), replica.Offline},
		"a redirect":          {answerWith(307, map[string]string{"Location": "/elsewhere"}, nil), replica.Offline},
		"a proxy's 413":       {answerWith(413, nil, nil), replica.Offline},
		"a 409":               {answerWith(409, ours, []byte(`{"code":"conflict"}`)), replica.Offline},
		"a 401":               {answerWith(401, nil, nil), replica.NeedsToken},
		"nonsense":            {answerWith(200, ours, []byte{0xff}), replica.Offline},
		"a newer protocol":    {answerWith(200, ours, wire.Encode(wire.Response{Version: 2})), replica.Upgrade},
		"a server that hangs": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, replica.Offline},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, s *site) {
				ann := s.device("ann")
				s.change(func() { s.inFront = test.answer })
				add(t, ann, "cart", core.Any, "a")
				time.Sleep(5 * time.Minute)
				got := status(t, ann)
				require.Equal(t, test.want, got.State)
				require.NotNil(t, got.Err)
				require.Equal(t, []uint64{1, 0}, []uint64{got.Pending, got.Conflicts})

				s.change(func() { s.inFront = nil })
				time.Sleep(5 * time.Minute)
				require.Equal(t, replica.Status{State: replica.Live, Progress: 1, Pulled: 1}, status(t, ann))
			})
		})
	}
}

func TestBackOffAndWake(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		var attempts []time.Time
		s.change(func() {
			s.inFront = func(w http.ResponseWriter, _ *http.Request) {
				attempts = append(attempts, time.Now())
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		ann := s.open(memstore.NewEngine(), s.options("ann", "ann"))
		synctest.Sleep(10 * time.Minute)
		require.Less(t, attempts[1].Sub(attempts[0]), time.Second)
		pauses := map[time.Duration]bool{}
		for i := 10; i < len(attempts); i++ {
			pause := attempts[i].Sub(attempts[i-1])
			require.InDelta(t, 15, pause.Seconds(), 5)
			pauses[pause] = true
		}
		require.Greater(t, len(pauses), 20, "the pauses have jitter")

		s.change(func() { s.inFront = nil })
		ann.Wake()
		require.Equal(t, replica.Live, status(t, ann).State)
	})
}

func TestAnExpiredTokenIsReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		calls, signedIn := 0, true
		options := s.options("ann", "")
		options.Token = func(context.Context) (token string, err error) {
			s.change(func() {
				if calls++; !signedIn {
					err = errors.New("signed out")
				}
				token = time.Now().String()
				s.grants[token] = server.Grant{Subject: "ann", Read: everything, Write: everything, Expires: time.Now().Add(time.Hour)}
			})
			return token, err
		}
		ann := s.open(memstore.NewEngine(), options)
		time.Sleep(150 * time.Minute)
		require.Equal(t, replica.Live, status(t, ann).State)
		require.Equal(t, 3, calls)

		s.change(func() { signedIn = false })
		time.Sleep(time.Hour)
		require.Equal(t, replica.NeedsToken, status(t, ann).State)
		_, err := ann.Flush(t.Context())
		require.ErrorIs(t, err, core.ErrUnauthenticated)
	})
}

func TestAnotherServerGetsNothingUntilTheAppSaysSo(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		sent := add(t, ann, "cart", core.Any, "sent")
		flush(t, ann)
		require.ErrorIs(t, ann.Rebind(t.Context()), core.ErrInvalid)
		s.serve(memstore.NewEngine())
		add(t, ann, "cart", core.Any, "unsent")
		_, err := ann.Flush(t.Context())
		require.ErrorIs(t, err, core.ErrWrongServer)
		time.Sleep(time.Hour)
		require.Equal(t, replica.WrongServer, status(t, ann).State)
		require.Equal(t, "cart@1=sent cart@2=unsent?", log(t, ann.Store))
		require.Empty(t, log(t, s.store))

		require.NoError(t, ann.Rebind(t.Context()))
		flush(t, ann)
		require.Equal(t, "cart@1=unsent", log(t, ann.Store))
		require.ErrorIs(t, ann.Verdict(t.Context(), sent.ID), core.ErrServerLost)
	})
}

func TestWorkIsNeverSentAsSomeoneElses(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		tablet := memstore.NewEngine()
		offline := s.open(tablet, &replica.Options{User: "ann"})
		add(t, offline, "cart", core.Any, "a")
		require.NoError(t, offline.Close())

		_, err := replica.Open(t.Context(), openStore(t, tablet), &replica.Options{User: "bob"})
		require.ErrorIs(t, err, core.ErrWrongUser)
		withBobsToken := s.open(tablet, s.options("tablet", "bob"))
		require.Equal(t, replica.WrongUser, status(t, withBobsToken).State)
		require.Empty(t, log(t, s.store))
		require.NoError(t, withBobsToken.Close())

		flush(t, s.open(tablet, s.options("tablet", "ann")))
		stored, _, err := s.store.Load(t.Context(), "cart")
		require.NoError(t, err)
		require.Equal(t, "ann", stored[0].Author)
	})
}

func TestCloseEndsAllWaiting(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		ann := s.device("ann")
		ann.Pause()
		id := add(t, ann, "cart", core.Any, "a").ID
		errs := make(chan error)
		for range 3 {
			go func() { errs <- ann.Verdict(t.Context(), id) }()
		}
		go func() { _, err := ann.Flush(t.Context()); errs <- err }()
		go func() {
			for _, err := range ann.WatchStatus(t.Context()) {
				if err != nil {
					errs <- err
				}
			}
		}()
		synctest.Wait()
		require.NoError(t, ann.Close())
		for range 5 {
			require.ErrorIs(t, <-errs, core.ErrClosed)
		}
	})
}
