package packed

import "sync"

// pageCache keeps the pages that were used lately, by number, in two generations: when the young
// one is full, the old one is dropped. That is close to LRU and needs no list.
type pageCache struct {
	mutex      sync.Mutex
	young, old map[uint64]page
	youngBytes int
	limit      int
}

// get returns an empty page if it does not have the one asked for.
func (c *pageCache) get(number uint64) page {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, ok := c.young[number]
	if !ok {
		if found, ok = c.old[number]; ok {
			c.add(number, found)
		}
	}
	return found
}

func (c *pageCache) put(number uint64, p *page) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p.private = false
	c.add(number, *p)
}

// drop forgets deleted pages, which would otherwise fill the cache and keep erased events in memory.
func (c *pageCache) drop(keys []Key) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, key := range keys {
		if p, ok := c.young[key.Number]; ok {
			c.youngBytes -= len(p.data) + len(p.ends)
		}
		delete(c.young, key.Number)
		delete(c.old, key.Number)
	}
}

func (c *pageCache) add(number uint64, p page) {
	size := len(p.data) + len(p.ends)
	if size > c.limit/2 {
		return
	}
	if c.youngBytes += size; c.young == nil || c.youngBytes > c.limit/2 {
		c.old, c.young, c.youngBytes = c.young, map[uint64]page{}, size
	}
	c.young[number] = p
}
