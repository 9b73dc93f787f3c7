package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// heapFloor is the size to which the heap may grow between collections, however little of it is in use.
	heapFloor = 112 << 20
	// runtimeFloor is that size by default. The runtime scales it with the percentage.
	runtimeFloor = 4 << 20
)

// paceCollections spares a small heap the frequent collections that a fast run would cause, and lets a large
// heap grow only by half, where the runtime would double it. It does nothing if the user has set the pace.
func paceCollections() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	paceForHeap()
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollections() }, struct{}{}) // It runs after the next collection.
}

// paceForHeap sets the pace for the heap as it is now.
func paceForHeap() {
	live, overhead := memoryUse()
	live = max(live, runtimeFloor)
	growth := max(heapFloor-live, heapFloor/2, live/2) // A heap near the floor needs room too.
	debug.SetGCPercent(int(100 * growth / live))
	// The next call can miss a collection. The percentage then applies to a heap that may be many times larger, so a limit bounds it too.
	// The limit lies above the usual goal, so that it binds only then.
	debug.SetMemoryLimit(overhead + live + growth*3/2)
}

// memoryUse returns the bytes that the last collection found in use, and those that the runtime needs beside the heap's objects.
func memoryUse() (live, overhead int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	overhead = int64(samples[1].Value.Uint64())
	for _, heap := range samples[2:] {
		overhead -= int64(heap.Value.Uint64())
	}
	return int64(samples[0].Value.Uint64()), overhead
}
