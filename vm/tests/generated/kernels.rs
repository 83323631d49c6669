//! Generates *kernels*: nests of loops over a fixed set of variables, which is what the optimiser changes most. Indexes run
//! just past their ends, numbers come near their limits, and lists gain second holders in the middle of a loop.

use std::ops::Range;

use crate::marks::{PAUSABLE, line, replaceable};

const VARIABLES: &str = r#"var (a, b, n) = (seed, 3, 12);
var (xs, ys, short) = (numbers(14, seed), numbers(15, 5), numbers(3, 2));
var grid = List.filled(13, xs);
var flags = List.filled(14, false);
var points = List.generate(14, fn(n) { Point(x: n, y: seed, label: "point number ${n}") });
var (record, records) = (big(seed), List.filled(13, big(2)));
var (text, word, data) = ("größe ⌘ 42_a 😀 b", "", "some more bytes".to_bytes());
var words = ["", "a", "seven b", "eight by", "eight byte", "é", "9"];
var (counts, named, lists) = ([1: 1], [("a", 1): 1], [short: 1]);
var (maybe, either) = (Some(ys), Either.Text("a text that is long"));
var (kept, kept_texts) = ([short], [word]);
var (tree, kept_tree) = (grown(grown(grown(Tree.Leaf, 5), 2), 8), Tree.Leaf);
"#;
const PRINTS: &str =
    "print((a, b, n, xs, ys, short, grid, flags, points)); print((record, records, word, data, words));
print((counts, named, lists, maybe, either, kept, kept_texts)); print((top(tree, 4), top(kept_tree, 4)));\n";

/// In a template, `I` is an index, `N` a number, `C` a condition, `T` a string, `L` a list that can be changed, `V` a
/// variable that holds a number, `R` a tree that is rebuilt from the parts of `old`, and `B` a block. Each follows a `$`.
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "$V = $N;", "$V += $N;", "$V = $V.wrapping_add($N);", "$V = min($V, $N);", "if $C { $V += 1; }",
    "$V = if $C { $V / 2 } else { 3 * $V + 1 };", "$L[$I] = $N;", "$L[$I] = $N;", "$L[$I] += $N;", "$L[$I] += $N;",
    "if $C $B", "if $C $B else $B", "try $B catch e { print(e.message); }", "if $C { $L.push($N); }",
    "$V = $L.pop() ?? 5;", "$L.push($N); $V = $L.pop().unwrap();", "$L.swap($I, $I);", "flags[$I] = $C;",
    "flags.push($C); flags.pop();", "points[$I].x += $N;", "points[$I].label = $T;", "points[$I] = points[$I];",
    "records[$I].total = $N;", "record = records[$I];", "records[$I] = record;", "(xs, ys) = (ys, xs);", "ys = $L;",
    "grid[$I] = $L;", "kept = [$L];", "kept[0] = same($L, 1);", "kept[0] = first_row(grid, 1);", "bump(inout $L, $I);",
    "grow(inout $L, 1);", "let row = grid[$I]; grid[$I][$I] = $N; $V = row[$I];", "$L = passed($L);",
    "$V = slowly_sum($L);", "«yield_now();¦»", "data[$I] = $N;", "data.push($N);", "word += $T;", "word = $T;",
    "kept_texts[0] = word;", "words[$I % 7] += \"xy\";", "counts[$I] = (counts.get($I) ?? 0) + 1;",
    "let key = $N % 5; counts[key] = (counts.get(key) ?? 0) + 1; $V = counts[key];", "counts.remove($I);",
    "let key = $I; let before = counts; if counts.contains(key) { counts[key] += 1; } $V = before.get(key) ?? -1;",
    "let key = ($T, $I % 3); named[key] = (named.get(key) ?? 0) + 1;",
    "lists[short] = $N; short[0] = $I; $V = lists.get(short) ?? -1;", "maybe = if $C { None } else { Some($L) };",
    "if let Some(items) = maybe { $V = items[$I]; }", "if let Some(items) = inout maybe { items[$I] = $N; }",
    "either = if $C { Either.Numbers($L) } else if $C { Either.Rows(grid) } else { Either.Nothing };",
    "$V = match either { Either.Numbers(items) => items[$I], Either.Rows(rows) => rows[1][$I], Either.Text(t) => t.len(), _ => 0 };",
    "$V = match $N { 1 => 5, 2 => b, 3 => 9, 5 => a, 6 => 1, 7 => 0, 9 => n, _ => 2 };",
    "let add = $N; $V = $L.map(fn(x) { x + add }).filter(fn(x) { x % 2 == 0 }).fold(0, fn(sum, x) { sum + x });",
    "let limit = $N; let is_small = fn(x: int) { x < limit }; $V = $L.count(is_small);",
    "$V = range($I, 9, 2).map(fn(x) { 12 / (x - 7) }).skip(1).take(3).sum();",
    "let old = tree; if let Tree.Node(left, key, items, right) = old { tree = $R; } tree = grown(tree, $I);",
    "let old = grown(tree, $I); tree = Tree.Leaf; if let Tree.Node(left, key, items, right) = old { tree = $R; }",
    "let old = grown(tree, 4); if let Tree.Node(left, key, items, right) = old { for _ in 0..2 { tree = $R; } }",
    "let old = grown(tree, 6); if let Tree.Node(left, key, items, right) = old { kept_tree = $R; tree = $R; }",
    "kept_tree = tree;", "tree = passed(tree);", "let old = records[$I]; record = Big(total: $N, ..old);",
    "let old = record; record = big(1); record = Big(items: same(old.items, 1) + [$N], ..old);",
];
/// `i` stands for the loop's own variable.
#[rustfmt::skip]
const LOOPS: &[&str] = &[
    "for i in 0..n $B", "for i in 0..n $B", "for i in 1..=n $B", "for i in 0..min($L.len(), 20) $B", "for i in 0..xs.len() % 20 $B",
    "for i in $I % 20..15 $B", "for i in -1..=1 $B", "for i in short.slice(0, 9) $B", "for i in grid[$I].slice(0, 15) $B",
    "var k = n; while k > 0 { k -= 1; let i = k; $B }", "var k = n; while k >= 1 { let i = k; $B k -= 2; }",
    "let step = 1 + b % 2 * (b % 2); var k = 0; while k <= n { let i = k; $B k += step; }",
    "for i in 0..n { if $C { continue; } $B if $C { break; } }", "for i in range(n, 0, -3) $B",
    "for i in twice($L).take(12) $B", "for (i, item) in ys.iter().enumerate().take_while(fn(pair) { pair.0 < 13 }) $B",
    "for items in prefixes(n) { let i = items.len(); $B if $C { kept[0] = items; } }",
    "for (i, _) in short.iter().zip(twice(ys)).take(9) $B", "for (i, sign) in [(0, 1), (2, -1)] $B",
    "for c in text.chars() { let i = c.len(); if c >= \"a\" && c <= $T { word += c; } $B }",
];
#[rustfmt::skip]
const INDEXES: &[&str] = &[
    "$i", "$i", "$i", "$i", "$i", "$i", "$i", "$i", "($i + 1)", "($i + 1)", "($i - 1)", "(n - $i)", "(n - $i)", "(2 * $i)",
    "($i / 2)", "($i % 3)", "($i + b)", "($i & 7)", "0", "2", "n", "b",
];
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "$V", "$V", "$I", "$I", "$L[$I]", "$L[$I]", "$L[$I]", "$L.len()", "($N + $N)", "($N - $N)", "($I * $N)", "($N / $N)",
    "($N % $N)", "($N % 7)", "($N / 4)", "($N >> $I)", "(1 << $I)", "($N & $N)", "($N ^ $N)", "($N | -8)", "(-$N)", "max($N, $N)",
    "(if $C { $N } else { 1 })", "data[$I]", "data.len()", "$T.len()", "points[$I].y", "records[$I].total",
    "row_of(grid, $I)[$I]", "($L.get($I) ?? -1)", "counts.len()", "($N.to_float() * 0.5).to_int()",
    "(9223372036854775800 + $I)", "(-9223372036854775800 - $I)", "($I * 1000000000000000000)", "4294967296",
];
#[rustfmt::skip]
const CONDITIONS: &[&str] = &[
    "($N < $N)", "($N <= $N)", "($N == $N)", "($I > 0)", "($I != 3)", "($N % 2 == 0)", "($I < $L.len())", "flags[$I]",
    "($C && $C)", "($C || !$C)", "($T < $T)", "($T <= $T)", "($T == $T)", "(($N, $T) < ($N, $T))",
    "(points[$I] == points[$I])", "(words.get($I) != Some($T))", "$T.is_digit()", "$T.is_alphabetic()",
    "(($I.to_float() / 0.0, $I) <= (1.0 / 0.0, 2))",
];
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "words[$I % 7]", "words[$I % 7]", "\"z\"", "\"eight by\"", "points[$I].label.slice(6, 20)", "text.slice($I, $I + 2)",
    "word.slice($I, 9)", "string.from_code_point(120 + $I)",
];
#[rustfmt::skip]
const TREES: &[&str] = &[
    "left", "right", "old", "grown(left, $I)", "Tree.Node(left, $N, items, right)", "Tree.Node($R, key, items, right)",
    "Tree.Node(grown(left, $N), key, items, right)", "Tree.Node(left, key, items + [$N], $R)", "Tree.Node(right, key, items, left)",
    "(if $C { $R } else { $R })", "(if $C { Tree.Node(left, key + 1, items, $R) } else { $R })", "(try { $R } catch e { $R })",
];
const LISTS: &[&str] = &["xs", "xs", "ys", "ys", "grid[$I]", "grid[$I]", "record.items", "records[$I].items"];
const DEEPEST_EXPRESSION: u32 = 4;
/// The simplest choices stand first in each table, and only those are taken at the deepest level.
const SIMPLE_CHOICES: usize = 4;

/// The marked text of a script that runs the kernels of these seeds in turn.
pub(crate) fn script(seeds: Range<u64>) -> String {
    let (kernels, calls): (String, String) =
        seeds.map(|seed| (kernel(seed), line(&format!("kernel{seed}({});", seed % 9)))).unzip();
    let preamble = include_str!("kernels.kl").split_once('\n').unwrap().1;
    format!("{preamble}{kernels}{PAUSABLE}fn main() {{\n{calls}}}\n")
}

fn kernel(seed: u64) -> String {
    let mut writer = KernelWriter { rng: fastrand::Rng::with_seed(seed), counters: Vec::new(), blocks: 0 };
    let mut body = String::new();
    for _ in 0..4 {
        body += &line(&format!("try {{ {} }} catch e {{ print(e.message); }}", writer.repetition()));
    }
    // This loop is long enough to be preempted.
    if seed.is_multiple_of(8) {
        body += &line(
            "try { for lap in 0..21000 { xs[lap % 3] = xs[lap % 3] ^ lap; ys[0] = lap; } } catch e { print(e.message); }",
        );
    }
    format!("{PAUSABLE}fn kernel{seed}(seed: int) {{\n{VARIABLES}{body}{PRINTS}}}\n")
}

struct KernelWriter {
    rng: fastrand::Rng,
    /// The variables of the loops around the current place.
    counters: Vec<String>,
    blocks: u32,
}

impl KernelWriter {
    fn repetition(&mut self) -> String {
        let template = LOOPS[self.rng.usize(..LOOPS.len())];
        let name = format!("i{}", self.counters.len());
        let template = template.replace(" i ", &format!(" {name} ")).replace("(i,", &format!("({name},"));
        // The loop's variable does not exist before its first brace or block.
        let (head, rest) = template.split_at(template.find("$B").unwrap());
        let head = self.fill(head, 0);
        self.counters.push(name);
        let rest = self.fill(rest, 0);
        self.counters.pop();
        head + &rest
    }

    fn block(&mut self) -> String {
        self.blocks += 1;
        let mut statements = String::new();
        for _ in 0..self.rng.usize(1..4) {
            let statement = match self.blocks {
                1 if self.rng.u32(..4) == 0 => self.repetition(),
                1 | 2 => self.one_of(STATEMENTS, 0),
                _ => self.one_of(STATEMENTS, DEEPEST_EXPRESSION),
            };
            statements += &line(&format!("{{ {statement} }};"));
        }
        self.blocks -= 1;
        format!("{{\n{statements}}}")
    }

    fn one_of(&mut self, templates: &[&str], depth: u32) -> String {
        let choices = if depth < DEEPEST_EXPRESSION { templates.len() } else { SIMPLE_CHOICES };
        let template = templates[self.rng.usize(..choices)];
        self.fill(template, depth + 1)
    }

    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            text += &match hole {
                "i" => self.rng.choice(&self.counters).map_or("1", |name| name).to_owned(),
                "V" => self.rng.choice(["a", "a", "a", "b"]).unwrap().to_owned(),
                "I" => self.one_of(INDEXES, 0),
                "N" => replaceable(&self.one_of(NUMBERS, depth + 1), "1"),
                "C" => replaceable(&self.one_of(CONDITIONS, depth), "true"),
                "T" => self.one_of(TEXTS, depth),
                "R" => self.one_of(TREES, depth),
                "L" => self.one_of(LISTS, 0),
                _ => self.block(),
            };
            text += rest;
        }
        text
    }
}
