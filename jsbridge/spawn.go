package jsbridge

// A new goroutine has to grow its stack several times, which in WebAssembly is a sixth of what a
// small append costs. So a few goroutines wait for the next job with the stacks that they have.
var (
	jobs    = make(chan func())
	waiting = make(chan struct{}, 4)
)

// spawn is a go statement.
func spawn(job func()) {
	select {
	case jobs <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	for {
		job()
		select {
		case waiting <- struct{}{}:
			job = <-jobs
			<-waiting
		default:
			return
		}
	}
}
