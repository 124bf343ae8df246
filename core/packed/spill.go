package packed

import (
	"cmp"
	"slices"
	"sync"
)

// spillsAtOnce is how many of a builder's spills the engine writes while the builder goes on.
const spillsAtOnce = 2

// spiller hands the pages of a large edit to the engine as they are built, and gives their memory
// back to the builders. Memory that is touched for the first time costs more than building does.
type spiller struct {
	engine  SpillingEngine
	writing sync.WaitGroup

	// mutex guards the edit and err until wait has returned.
	mutex sync.Mutex
	edit  *edit
	err   error
}

func newSpiller(e *edit) *spiller {
	engine, _ := e.backend.engine.(SpillingEngine)
	return &spiller{engine: engine, edit: e}
}

// serve takes a builder's finished pages whenever they are many.
func (s *spiller) serve(b *builder) {
	if s.engine == nil || !s.edit.maySpill {
		return
	}
	written := make(chan []Put, spillsAtOnce+1)
	for range spillsAtOnce {
		written <- nil
	}
	b.spill = func(pages []*slot) {
		s.mutex.Lock()
		for _, page := range pages {
			s.edit.put(b.partition, page)
			page.data = nil
		}
		puts := s.takePuts(b.partition)
		s.mutex.Unlock()
		s.writing.Go(func() {
			s.write(puts)
			written <- puts
		})
		b.page.spare = <-written
	}
}

// takePuts takes the edit's earlier puts too, so that all which stay have higher numbers.
func (s *spiller) takePuts(partition Partition) (taken []Put) {
	s.edit.puts = slices.DeleteFunc(s.edit.puts, func(put Put) bool {
		if put.Partition == partition {
			taken = append(taken, put)
		}
		return put.Partition == partition
	})
	return taken
}

func (s *spiller) write(puts []Put) {
	spill, err := s.engine.Spill(puts)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err = cmp.Or(s.err, err); err == nil {
		s.edit.spills = append(s.edit.spills, spill)
	}
}

func (s *spiller) wait() error {
	s.writing.Wait()
	return s.err
}
