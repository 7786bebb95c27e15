// Four goroutines each recurse 200 deep, which makes the runtime move their stacks.
package main

import "sync"

type Counter struct{ total int }

//go:noinline
func descend(depth int, label string, step int32) int {
	var ballast [64]int
	if depth == 0 {
		return len(label)
	}
	ballast[depth%64] = int(step)
	return descend(depth-1, label, step) + ballast[depth%64]
}

//go:noinline
func (counter *Counter) Add(amount int) int {
	counter.total += amount
	return counter.total
}

func main() {
	var all sync.WaitGroup
	var sums [4]int
	var counter Counter
	for i := range sums {
		all.Add(1)
		go func(i int) {
			defer all.Done()
			sums[i] = descend(199, "abc", 2)
		}(i)
	}
	all.Wait()
	for _, sum := range sums {
		counter.Add(sum)
	}
	println("total", counter.total)
}
