package main

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
)

// The test runs in a process of its own, since the pace holds for a whole process.
func TestTheHeapIsBoundedWhileItsPaceIsOutOfDate(t *testing.T) {
	const inChild = "SLUICE_TEST_HEAP"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GOGC=", "GOMEMLIMIT=")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	paceForHeap()
	grown := make([]byte, heapFloor/2)
	runtime.GC()
	goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	metrics.Read(goal)
	if got := goal[0].Value.Uint64(); got < heapFloor || got > 2*heapFloor {
		t.Errorf("with %d MB in use, the next collection is at %d MB", len(grown)>>20, got>>20)
	}
	runtime.KeepAlive(grown)
}
