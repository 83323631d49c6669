package main

import (
	"container/heap"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
)

func anagrams() (total int) {
	s := 7
	groups := map[string]map[string]struct{}{}
	for range 1500000 {
		var letters []byte
		s = s * 48271 % 2147483647
		for range 3 + s%8 {
			s = s * 48271 % 2147483647
			letters = append(letters, byte(97+s%4))
		}
		word := string(letters)
		runes := []rune(word)
		slices.Sort(runes)
		key := string(runes)
		if groups[key] == nil {
			groups[key] = map[string]struct{}{}
		}
		groups[key][word] = struct{}{}
	}
	for key, words := range groups {
		total += len(key) * len(words)
	}
	return
}

type token struct {
	kind   byte
	number int
	text   string
}

type tree struct {
	token
	left, right *tree
}

type parser struct {
	tokens []token
	at     int
}

func tokens(text string) (all []token) {
	for _, word := range strings.Split(text, " ") {
		if unicode.IsDigit(rune(word[0])) {
			number, _ := strconv.Atoi(word)
			all = append(all, token{kind: '0', number: number})
		} else if unicode.IsLetter(rune(word[0])) {
			all = append(all, token{kind: 'a', text: word})
		} else {
			all = append(all, token{kind: '(', text: word})
		}
	}
	return
}

func (p *parser) eat(sign string) bool {
	found := p.at < len(p.tokens) && p.tokens[p.at] == token{kind: '(', text: sign}
	if found {
		p.at++
	}
	return found
}

func (p *parser) atom() *tree {
	next := p.tokens[p.at]
	p.at++
	if next.kind != '(' {
		return &tree{token: next}
	}
	inner := p.sum()
	p.eat(")")
	return inner
}

func (p *parser) product() *tree {
	left := p.atom()
	for p.eat("*") {
		left = &tree{token{kind: '*'}, left, p.atom()}
	}
	return left
}

func (p *parser) sum() *tree {
	left := p.product()
	for p.eat("+") {
		left = &tree{token{kind: '+'}, left, p.product()}
	}
	return left
}

func (t *tree) value(names map[string]int) int {
	switch t.kind {
	case '0':
		return t.number
	case 'a':
		return names[t.text]
	case '+':
		return (t.left.value(names) + t.right.value(names)) % 1000003
	default:
		return t.left.value(names) * t.right.value(names) % 1000003
	}
}

func evaluate() (total int) {
	text := strings.Repeat("( x + 12 ) * ( width + x * 3 ) + 7 * ( height * ( x + 1 ) + 40 ) + ", 20) + "1"
	for round := range 6000 {
		p := parser{tokens: tokens(text)}
		root := p.sum()
		names := map[string]int{"width": round, "height": 9}
		for x := range 20 {
			names["x"] = x
			total += root.value(names)
		}
	}
	return
}

func knapsack() (total int) {
	type item struct{ weight, value int }
	s := 3
	for range 60 {
		var items []item
		for range 200 {
			s = s * 48271 % 2147483647
			items = append(items, item{1 + s%300, 1 + s/300%1000})
		}
		room := 10000
		best := make([][]int, len(items)+1)
		for i := range best {
			best[i] = make([]int, room+1)
		}
		for i, it := range items {
			for w := 0; w <= room; w++ {
				best[i+1][w] = best[i][w]
				if it.weight <= w {
					best[i+1][w] = max(best[i][w], best[i][w-it.weight]+it.value)
				}
			}
		}
		total += best[len(items)][room]
	}
	return
}

type board struct {
	size  int
	cells [][]bool
}

func newBoard(size int) board {
	cells := make([][]bool, size)
	for y := range cells {
		cells[y] = make([]bool, size)
	}
	return board{size, cells}
}

func (b *board) isAlive(x, y int) bool {
	return b.cells[(y+b.size)%b.size][(x+b.size)%b.size]
}

func (b *board) neighbours(x, y int) (count int) {
	for dy := -1; dy <= 1; dy++ {
		for dx := -1; dx <= 1; dx++ {
			if (dx != 0 || dy != 0) && b.isAlive(x+dx, y+dy) {
				count++
			}
		}
	}
	return
}

func (b *board) next() board {
	next := newBoard(b.size)
	for y := range b.size {
		for x := range b.size {
			count := b.neighbours(x, y)
			next.cells[y][x] = count == 3 || (count == 2 && b.cells[y][x])
		}
	}
	return next
}

func life() (total int) {
	grid, s := newBoard(200), 5
	for y := range 200 {
		for x := range 200 {
			s = s * 48271 % 2147483647
			grid.cells[y][x] = s%3 == 0
		}
	}
	for range 250 {
		grid = grid.next()
	}
	for _, row := range grid.cells {
		for _, cell := range row {
			if cell {
				total++
			}
		}
	}
	return
}

const (
	opPush = iota
	opLoad
	opStore
	opAdd
	opMultiply
	opRemainder
	opLess
	opJumpUnless
	opJump
	opHalt
)

type op struct{ code, operand int }

type stackMachine struct{ stack, slots []int }

func (m *stackMachine) push(value int) { m.stack = append(m.stack, value) }

func (m *stackMachine) pop() int {
	last := m.stack[len(m.stack)-1]
	m.stack = m.stack[:len(m.stack)-1]
	return last
}

func (m *stackMachine) run(code []op) {
	for at := 0; ; {
		next := code[at]
		at++
		switch next.code {
		case opPush:
			m.push(next.operand)
		case opLoad:
			m.push(m.slots[next.operand])
		case opStore:
			m.slots[next.operand] = m.pop()
		case opAdd:
			b, a := m.pop(), m.pop()
			m.push(a + b)
		case opMultiply:
			b, a := m.pop(), m.pop()
			m.push(a * b)
		case opRemainder:
			b, a := m.pop(), m.pop()
			m.push(a % b)
		case opLess:
			if b, a := m.pop(), m.pop(); a < b {
				m.push(1)
			} else {
				m.push(0)
			}
		case opJumpUnless:
			if m.pop() == 0 {
				at = next.operand
			}
		case opJump:
			at = next.operand
		case opHalt:
			return
		}
	}
}

func machine() int {
	code := []op{
		{opLoad, 0}, {opPush, 10000000}, {opLess, 0}, {opJumpUnless, 17},
		{opLoad, 1}, {opLoad, 0}, {opLoad, 0}, {opMultiply, 0}, {opAdd, 0}, {opPush, 1000003}, {opRemainder, 0}, {opStore, 1},
		{opLoad, 0}, {opPush, 1}, {opAdd, 0}, {opStore, 0}, {opJump, 0}, {opHalt, 0},
	}
	m := stackMachine{slots: []int{0, 0}}
	m.run(code)
	return m.slots[1]
}

type edge struct{ to, length int }

type visit struct{ distance, node int }

type visits []visit

func (v visits) Len() int      { return len(v) }
func (v visits) Swap(i, j int) { v[i], v[j] = v[j], v[i] }
func (v *visits) Push(x any)   { *v = append(*v, x.(visit)) }

func (v visits) Less(i, j int) bool {
	return v[i].distance < v[j].distance || (v[i].distance == v[j].distance && v[i].node < v[j].node)
}

func (v *visits) Pop() any {
	last := (*v)[len(*v)-1]
	*v = (*v)[:len(*v)-1]
	return last
}

func distances(graph [][]edge, start int) []int {
	best := slices.Repeat([]int{1000000000}, len(graph))
	best[start] = 0
	queue := &visits{{0, start}}
	for queue.Len() > 0 {
		next := heap.Pop(queue).(visit)
		if next.distance > best[next.node] {
			continue
		}
		for _, e := range graph[next.node] {
			if through := next.distance + e.length; through < best[e.to] {
				best[e.to] = through
				heap.Push(queue, visit{through, e.to})
			}
		}
	}
	return best
}

func paths() (total int) {
	n, s := 50000, 11
	graph := make([][]edge, n)
	for from := range n {
		for range 8 {
			s = s * 48271 % 2147483647
			graph[from] = append(graph[from], edge{s % n, 1 + s/n%100})
		}
	}
	for start := range 25 {
		for _, distance := range distances(graph, start) {
			if distance < 1000000000 {
				total += distance
			}
		}
	}
	return
}

func report() (length int) {
	type key struct {
		region, product string
		month           int
	}
	type amount struct {
		key
		cents int
	}
	regions := []string{"north", "south", "the far east", "the middle west"}
	var sales []amount
	s := 13
	for range 100000 {
		s = s * 48271 % 2147483647
		sales = append(sales, amount{key{regions[s%4], fmt.Sprint("product ", s/4%500), s / 2000 % 12}, s % 9973})
	}
	for round := range 30 {
		sums := map[key]int{}
		for _, sale := range sales {
			if sale.cents > round {
				sums[sale.key] += sale.cents
			}
		}
		var totals []amount
		for k, cents := range sums {
			totals = append(totals, amount{k, cents})
		}
		sort.Slice(totals, func(i, j int) bool {
			a, b := &totals[i], &totals[j]
			return a.cents > b.cents || (a.cents == b.cents && a.product < b.product)
		})
		var text strings.Builder
		for _, total := range totals {
			fmt.Fprintf(&text, "%s,%s,%d,%d\n", total.region, total.product, total.month, total.cents)
		}
		length += text.Len() + totals[0].cents
	}
	return
}

func collatz(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n != 1 && yield(n) {
			if n%2 == 0 {
				n /= 2
			} else {
				n = 3*n + 1
			}
		}
	}
}

func counting(from, to, step int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := from; n < to && yield(n); n += step {
		}
	}
}

func mapping(numbers iter.Seq[int], f func(int) int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range numbers {
			if !yield(f(n)) {
				return
			}
		}
	}
}

func filtering(numbers iter.Seq[int], test func(int) bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := range numbers {
			if test(n) && !yield(n) {
				return
			}
		}
	}
}

func stream() (total int) {
	for start := range counting(1, 1000000, 3) {
		for n := range mapping(filtering(collatz(start), func(n int) bool { return n%3 != 0 }), func(n int) int { return n % 100 }) {
			total += n
		}
	}
	for round := range 40 {
		sum := 0
		for n := range filtering(mapping(counting(0, 1000000, 1), func(n int) int { return n * round }), func(n int) bool { return n%7 == 1 }) {
			sum += n
		}
		total += sum % 1000
	}
	return
}
