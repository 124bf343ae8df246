package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/ferrylog/ferrylog/core"
)

// progress draws a bar on stderr if that is a terminal, or a spinner while the end is not known.
// The zero value draws nothing.
type progress struct {
	doing string
	// size is that of the input, where that is known.
	size int64

	mutex sync.Mutex
	shown bool
	bar   *progressbar.ProgressBar
	bytes int64
}

func newProgress(doing string) *progress {
	return &progress{doing: doing, shown: isTerminal(os.Stderr)}
}

// Write counts bytes of the input.
func (p *progress) Write(data []byte) (int, error) {
	p.bytes += int64(len(data))
	p.draw(p.bytes, p.size, "")
	return len(data), nil
}

// report follows an output, whose size can only be estimated.
func (p *progress) report(now core.Progress) {
	size := int64(0)
	if now.Fraction > 0 && now.Fraction < 1 {
		size = int64(float64(now.Bytes) / now.Fraction)
	}
	p.draw(now.Bytes, size, fmt.Sprintf(" %d events", now.Events))
}

func (p *progress) draw(bytes, size int64, detail string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.shown {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(orUnknown(size),
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(16), progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(), progressbar.OptionSetDescription(p.doing+detail),
			progressbar.OptionThrottle(80*time.Millisecond), progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if detail != "" {
		p.bar.Describe(p.doing + detail)
	}
	if size > 0 && size != p.bar.GetMax64() {
		p.bar.ChangeMax64(size)
	}
	_ = p.bar.Set64(bytes)
}

func orUnknown(size int64) int64 {
	if size == 0 {
		return -1
	}
	return size
}

// clear takes the bar away for good, so that a result starts on a clean line.
func (p *progress) clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.shown && p.bar != nil {
		_ = p.bar.Clear()
	}
	p.shown = false
}
