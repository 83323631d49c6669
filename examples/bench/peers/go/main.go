// The workloads of ../../kl in Go. Usage: peers NAME SIZE
package main

import (
	"fmt"
	"iter"
	"math"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

func sleepers(n int) {
	var latch sync.WaitGroup
	latch.Add(n)
	for range n {
		go func() {
			time.Sleep(time.Second)
			latch.Done()
		}()
	}
	latch.Wait()
	fmt.Println(n)
}

func skynetNode(parent chan int, first, size int) {
	if size == 1 {
		parent <- first
		return
	}
	inbox := make(chan int, 10)
	for i := range 10 {
		go skynetNode(inbox, first+i*(size/10), size/10)
	}
	sum := 0
	for range 10 {
		sum += <-inbox
	}
	parent <- sum
}

func skynet(n int) {
	result := make(chan int, 1)
	go skynetNode(result, 0, n)
	fmt.Println(<-result)
}

func ring(n int) {
	const members = 503
	boxes := make([]chan int, members)
	for i := range boxes {
		boxes[i] = make(chan int, 1)
	}
	done := make(chan int, 1)
	for i := range members {
		go func() {
			next := boxes[(i+1)%members]
			for token := range boxes[i] {
				if token == 0 {
					done <- i + 1
				} else {
					next <- token - 1
				}
			}
		}()
	}
	boxes[0] <- n
	fmt.Println(<-done)
}

func queue(n int) {
	jobs := make(chan int, 128)
	sums := make(chan int, 4)
	var producers sync.WaitGroup
	producers.Add(4)
	for range 4 {
		go func() {
			for i := range n / 4 {
				jobs <- i
			}
			producers.Done()
		}()
		go func() {
			sum := 0
			for job := range jobs {
				sum += job
			}
			sums <- sum
		}()
	}
	producers.Wait()
	close(jobs)
	fmt.Println(<-sums + <-sums + <-sums + <-sums)
}

func descend(depth, rounds int) int {
	if depth > 1 {
		return descend(depth-1, rounds) + 1
	}
	for range rounds {
		runtime.Gosched()
	}
	return rounds
}

func yielders(depth, n int) {
	results := make(chan int, 100)
	for range 100 {
		go func() { results <- descend(depth, n/100) }()
	}
	sum := 0
	for range 100 {
		sum += <-results
	}
	fmt.Println(sum)
}

func generator(n int) {
	next, stop := iter.Pull(func(yield func(int) bool) {
		for i := range n {
			if !yield(i) {
				return
			}
		}
	})
	defer stop()
	sum := 0
	for value, ok := next(); ok; value, ok = next() {
		sum += value
	}
	fmt.Println(sum)
}

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func parallel(n int) {
	results := make(chan int, n)
	for range n {
		go func() { results <- fib(27) }()
	}
	sum := 0
	for range n {
		sum += <-results
	}
	fmt.Println(sum)
}

type body struct{ x, y, z, vx, vy, vz, mass float64 }

func nbody(steps int) {
	var bodies []body
	for i := range 5 {
		k := float64(i)
		if i == 0 {
			bodies = append(bodies, body{mass: 40})
		} else {
			bodies = append(bodies, body{x: 4 * k, z: 0.1 * k, vy: math.Sqrt(10 / k), mass: 0.001 * k})
		}
	}
	for range steps {
		for i := range bodies {
			for j := i + 1; j < len(bodies); j++ {
				dx, dy, dz := bodies[i].x-bodies[j].x, bodies[i].y-bodies[j].y, bodies[i].z-bodies[j].z
				squared := dx*dx + dy*dy + dz*dz
				scale := 0.01 / (squared * math.Sqrt(squared))
				pull, push := bodies[j].mass*scale, bodies[i].mass*scale
				bodies[i].vx -= dx * pull
				bodies[i].vy -= dy * pull
				bodies[i].vz -= dz * pull
				bodies[j].vx += dx * push
				bodies[j].vy += dy * push
				bodies[j].vz += dz * push
			}
		}
		for i := range bodies {
			bodies[i].x += 0.01 * bodies[i].vx
			bodies[i].y += 0.01 * bodies[i].vy
			bodies[i].z += 0.01 * bodies[i].vz
		}
	}
	fmt.Printf("%.3f\n", bodies[1].x)
}

type tree struct{ left, right *tree }

func build(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{build(depth - 1), build(depth - 1)}
}

func count(t *tree) int {
	if t == nil {
		return 0
	}
	return 1 + count(t.left) + count(t.right)
}

func trees(rounds int) {
	kept := build(18)
	total := 0
	for range rounds {
		total += count(build(14))
	}
	fmt.Println(total + count(kept))
}

func words(n int) {
	counts := map[string]int{}
	state := 1
	for range n {
		state = state * 48271 % 2147483647
		counts["w"+strconv.Itoa(state%50000)]++
	}
	most := 0
	for _, seen := range counts {
		most = max(most, seen)
	}
	fmt.Println(len(counts), most)
}

type order struct {
	id             int
	customer, note string
	total          float64
}

func orders(n int) {
	taken, priced := make(chan order, 64), make(chan order, 64)
	go func() {
		for id := range n {
			taken <- order{id, "customer-" + strconv.Itoa(id%1000), "new", 0}
		}
		close(taken)
	}()
	go func() {
		for o := range taken {
			o.total = float64(o.id%100) * 1.5
			o.note += " and priced"
			priced <- o
		}
		close(priced)
	}()
	sum := 0
	for o := range priced {
		sum += int(o.total) + len(o.customer) + len(o.note)
	}
	fmt.Println(sum)
}

func selecting(n int) {
	each := n / 3
	a, b, c := make(chan int, 1), make(chan int, 1), make(chan int, 1)
	for _, box := range []chan int{a, b, c} {
		go func() {
			for i := range each {
				box <- i
			}
		}()
	}
	sum := 0
	deadline := time.NewTimer(time.Minute)
	for range 3 * each {
		deadline.Reset(time.Minute)
		select {
		case v := <-a:
			sum += v
		case v := <-b:
			sum += 2 * v
		case v := <-c:
			sum += 3 * v
		case <-deadline.C:
		}
	}
	fmt.Println(sum)
}

func quicksort(items []int, first, last int) {
	if first >= last {
		return
	}
	pivot, low, high := items[(first+last)/2], first, last
	for low <= high {
		for items[low] < pivot {
			low++
		}
		for items[high] > pivot {
			high--
		}
		if low <= high {
			items[low], items[high] = items[high], items[low]
			low++
			high--
		}
	}
	quicksort(items, first, high)
	quicksort(items, low, last)
}

type entry struct {
	name string
	rank int
}

func sorting(n int) {
	var numbers []int
	var entries []entry
	state := 1
	for rank := range n {
		state = state * 48271 % 2147483647
		numbers = append(numbers, state)
		entries = append(entries, entry{"user-" + strconv.Itoa(state%1000000), rank})
	}
	quicksort(numbers, 0, n-1)
	// Breaking ties by rank gives the stable order, and is faster than a stable sort.
	slices.SortFunc(entries, func(a, b entry) int {
		if order := strings.Compare(a.name, b.name); order != 0 {
			return order
		}
		return a.rank - b.rank
	})
	fmt.Println(numbers[n/2], entries[n/2].name, entries[n/2].rank)
}

func serve(port int) {
	panic(http.ListenAndServe(fmt.Sprintf("127.0.0.1:%d", port), http.HandlerFunc(
		func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("hello")) })))
}

func main() {
	size, _ := strconv.Atoi(os.Args[2])
	map[string]func(int){
		"hello":     func(int) { fmt.Println("hello") },
		"sleepers":  sleepers,
		"skynet":    skynet,
		"ring":      ring,
		"queue":     queue,
		"yield":     func(n int) { yielders(1, n) },
		"deep":      func(n int) { yielders(100, n) },
		"generator": generator,
		"parallel":  parallel,
		"fib":       func(n int) { fmt.Println(fib(n)) },
		"nbody":     nbody,
		"trees":     trees,
		"words":     words,
		"orders":    orders,
		"select":    selecting,
		"sorting":   sorting,
		"serve":     serve,
	}[os.Args[1]](size)
}
