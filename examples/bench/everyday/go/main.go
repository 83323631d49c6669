// The workloads of ../kl, as a Go programmer would write them.
package main

import (
	"fmt"
	"os"
	"strings"
)

func main() {
	fmt.Println(map[string]func() int{
		"anagrams": anagrams,
		"cells":    cells,
		"closures": closures,
		"distance": distance,
		"evaluate": evaluate,
		"files":    files,
		"knapsack": knapsack,
		"life":     life,
		"lookup":   lookup,
		"machine":  machine,
		"matrix":   matrix,
		"paths":    paths,
		"pool":     pool,
		"report":   report,
		"scan":     scan,
		"sieve":    sieve,
		"stream":   stream,
	}[os.Args[1]]())
}

func parallel(n int, f func(int) int) (total int) {
	out := make(chan int, n)
	for i := range n {
		go func() { out <- f(i) }()
	}
	for range n {
		total += <-out
	}
	return
}

func matrix() int {
	n := 600
	grid := func() [][]float64 {
		g := make([][]float64, n)
		for i := range g {
			g[i] = make([]float64, n)
		}
		return g
	}
	a, b, c := grid(), grid(), grid()
	for i := range n {
		for j := range n {
			a[i][j], b[i][j] = float64((i+j)%7), float64(i*j%5)
		}
	}
	for i := range n {
		for k := range n {
			x := a[i][k]
			for j := range n {
				c[i][j] += x * b[k][j]
			}
		}
	}
	sum := 0.0
	for _, row := range c {
		for _, x := range row {
			sum += x
		}
	}
	return int(sum)
}

func sieve() (count int) {
	n := 50000000
	composite := make([]bool, n+1)
	for i := 2; i <= n; i++ {
		if !composite[i] {
			count++
			for j := i * i; j <= n; j += i {
				composite[j] = true
			}
		}
	}
	return
}

func mapped[T, U any](xs []T, f func(T) U) []U {
	out := make([]U, 0, len(xs))
	for _, x := range xs {
		out = append(out, f(x))
	}
	return out
}

func filtered[T any](xs []T, f func(T) bool) (out []T) {
	for _, x := range xs {
		if f(x) {
			out = append(out, x)
		}
	}
	return
}

func folded[T, A any](xs []T, a A, f func(A, T) A) A {
	for _, x := range xs {
		a = f(a, x)
	}
	return a
}

func closures() (total int) {
	var xs []int
	for i := range 1000 {
		xs = append(xs, i)
	}
	for round := range 60000 {
		even := filtered(mapped(xs, func(x int) int { return x*3 + round }), func(x int) bool { return x%2 == 0 })
		total += folded(even, 0, func(a, x int) int { return a + x }) % 1000
	}
	return
}

func distance() int {
	text := func(s int) (out []byte) {
		for range 12000 {
			s = s * 48271 % 2147483647
			out = append(out, byte(97+s%4))
		}
		return
	}
	a, b := text(1), text(2)
	before, now := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range before {
		before[j] = j
	}
	for i := 1; i <= len(a); i++ {
		now[0] = i
		for j := 1; j <= len(b); j++ {
			cost := 1
			if a[i-1] == b[j-1] {
				cost = 0
			}
			now[j] = min(before[j]+1, now[j-1]+1, before[j-1]+cost)
		}
		before, now = now, before
	}
	return before[len(b)]
}

func cells() int {
	counts, s := map[[2]int]int{}, 1
	for range 6000000 {
		s = s * 48271 % 2147483647
		counts[[2]int{s % 400, s / 400 % 400}]++
		if s%7 == 0 {
			delete(counts, [2]int{s % 399, s / 399 % 400})
		}
	}
	total := len(counts)
	for _, n := range counts {
		total += n
	}
	return total
}

func scan() (total int) {
	text := strings.Repeat("let größe = width_1 * (height + 42) - 7; // note\n", 100000)
	for range 8 {
		var word []byte
		for _, c := range text {
			if (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' {
				word = append(word, byte(c))
			} else {
				total += len(word) % 5
				word = word[:0]
			}
		}
	}
	return
}

func pool() (total int) {
	jobs, results := make(chan int, 128), make(chan int, 128)
	for range 8 {
		go func() {
			for job := range jobs {
				s := job + 1
				for range 400 {
					s = s * 48271 % 2147483647
				}
				results <- s % 100
			}
		}()
	}
	go func() {
		for job := range 600000 {
			jobs <- job
		}
		close(jobs)
	}()
	for range 600000 {
		total += <-results
	}
	return
}

func lookup() int {
	type City struct {
		name   string
		tags   []string
		people int
	}
	cities := map[string]City{}
	var names []string
	for i := range 16 {
		name := fmt.Sprint("city number ", i)
		cities[name], names = City{name, []string{fmt.Sprint("by the river ", i)}, i}, append(names, name)
	}
	return parallel(8, func(start int) (total int) {
		for i := range 5000000 {
			if city, ok := cities[names[(start+i)%len(names)]]; ok {
				total += city.people + len(city.tags[0])
			}
		}
		return
	})
}

func files() (total int) {
	dir, _ := os.MkdirTemp("", "speed")
	defer os.RemoveAll(dir)
	for i := range 500 {
		os.WriteFile(fmt.Sprintf("%s/%d.txt", dir, i), []byte(strings.Repeat(fmt.Sprintf("line %d\n", i), 50)), 0o644)
	}
	for range 60 {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			text, _ := os.ReadFile(dir + "/" + entry.Name())
			total += len(text)
		}
	}
	return
}
