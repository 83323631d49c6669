//! Generated code at the limits that the manual promises, and past them.

mod process;

use process::{Folder, run_script};

const N: usize = 10_000;

fn each(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

fn prints(source: String, expected: impl std::fmt::Display) {
    let run = run_script(source);
    assert_eq!((run.status, run.stdout), (0, format!("{expected}\n")), "{}", run.stderr);
}

/// Leaves out the JIT, for a program that calls thousands of functions once each. An unoptimised Cranelift takes a
/// millisecond for each of them.
fn interpreted_prints(source: String, expected: impl std::fmt::Display) {
    let run = Folder::with("a.kl", source).vm(&["--check-leaks", "--engine", "interp", "a.kl"]);
    assert_eq!((run.status, run.stdout), (0, format!("{expected}\n")), "{}", run.stderr);
}

#[test]
fn terms() {
    prints(format!("fn main() {{ let n = [1].len(); print({}); }}", each(N, " + ", |_| "n".into())), N);
    prints(format!("fn main() {{ let s = str(1); print(({}).len()); }}", each(N, " + ", |_| "s".into())), N);
    prints(format!("fn main() {{ let n = [1].len(); print({}); }}", each(N, " && ", |i| format!("n != -{i}"))), true);
}

#[test]
fn items_and_parts() {
    prints(format!("fn main() {{ print([{}].sum()); }}", each(N, ", ", |i| i.to_string())), N * (N - 1) / 2);
    prints(format!("fn main() {{ print([{}][\"key 77\"]); }}", each(N, ", ", |i| format!("\"key {i}\": {i}"))), 77);
    prints(format!("fn main() {{ let n = 1; print(\"{}\".len()); }}", each(N, "", |_| "${n},".into())), 2 * N);
}

#[test]
fn parameters() {
    let (parameters, arguments) = (each(1100, ", ", |i| format!("p{i}: Wide")), each(1100, ", ", |_| "wide".into()));
    let (fields, values) = (each(8, ", ", |i| format!("f{i}: int")), each(8, ", ", |i| format!("f{i}: {i}")));
    prints(
        format!(
            "struct Wide {{ {fields} }} fn f({parameters}) -> int {{ if p0.f0 > 0 {{ f({}) }} else {{ p1099.f7 }} }}
             fn main() {{ let wide = Wide({values}); print(f({arguments})); }}",
            arguments.replace("wide", "p1")
        ),
        7,
    );
}

/// Each item is twelve words, which is the most that is unboxed, and the first of them is counted.
const WIDE: &str = "struct Wide { name: string, rest: (int, int, int, int, int, int, int, int, int, int, float) }
    fn wide(n: int) -> Wide { Wide(name: \"wide number ${n}\", rest: (n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5)) }";

#[test]
fn calls_of_more_words_than_cranelift_takes() {
    let (parameters, arguments) = (each(5500, ", ", |i| format!("p{i}: Plain")), each(5500, ", ", |_| "plain".into()));
    prints(
        format!(
            "struct Plain {{ words: ({}) }} pausable fn f({parameters}) -> Plain {{ p5499 }}
             pausable fn main() {{ let plain = Plain(words: ({})); print(f({arguments}).words.11); }}",
            each(12, ", ", |_| "int".into()),
            each(12, ", ", |i| i.to_string())
        ),
        11,
    );
}

#[test]
fn wide_calls_return_fail_and_pause() {
    let parameters = each(100, ", ", |i| format!("inout p{i}: Wide"));
    let (variables, arguments) =
        (each(100, " ", |i| format!("var v{i} = wide({i});")), each(100, ", ", |i| format!("inout v{i}")));
    for (kind, pause) in [("fn", ""), ("pausable fn", "yield_now();")] {
        let source = format!(
            "{WIDE} {kind} f(fails: bool, {parameters}) -> Wide {{
                 p99.rest.0 += 1; {pause} if fails {{ throw p1.name; }} p98
             }}
             pausable fn main() {{
                 {variables}
                 let through = f;
                 let failed = try {{ f(true, {arguments}).name }} catch error {{ error.message }};
                 print((failed, f(false, {arguments}).name, through(false, {arguments}).rest.10, v99.rest.0, v0.name));
             }}"
        );
        prints(source, r#"("wide number 1", "wide number 98", 0.5, 102, "wide number 0")"#);
    }
}

/// An option is never boxed, so this type is 213 words, and a few values of it make a large frame.
fn deep_option() -> String {
    format!("{}Wide{}", "Option<".repeat(201), ">".repeat(201))
}

/// `climb` makes each kind of frame at many depths near the limit of the stack, where the deepest find no room.
#[test]
fn large_frames_overflow_like_any_other() {
    let (deep, arguments) = (deep_option(), each(40, ", ", |_| "one".into()));
    let parameters = each(40, ", ", |i| format!("p{i}: {deep}"));
    // The arguments of a new generator stand in the frame.
    let body = format!("let one = all[0]; unused({arguments});");
    let source = format!(
        "{WIDE}
         gen fn unused({parameters}) -> Generator<int> {{ }}
         fn plain(all: List<{deep}>, owned: List<string>, inout log: List<string>) -> List<string> {{ {body} owned }}
         gen fn resumed(all: List<{deep}>) -> Generator<int> {{ loop {{ {body} yield 1; }} }}
         fn dive(all: List<{deep}>, inout log: List<string>) {{
             {body}
             dive(all, inout log);
         }}
         fn climb(all: List<{deep}>, numbers: Generator<int>, inout log: List<string>) -> int {{
             let left = try {{ climb(all, numbers, inout log) }} catch _ {{ 2000 }};
             if left > 0 && left % 16 == 0 {{
                 let not_inlined = plain;
                 try {{ not_inlined(all, [\"a text of number ${{left}}\"], inout log); }} catch error {{
                     assert_eq(error.kind, \"stack_overflow\");
                 }}
                 try {{ numbers.next(); resumed(all).next(); }} catch error {{
                     assert_eq(error.kind, \"stack_overflow\");
                 }}
             }}
             left - 1
         }}
         fn main() {{
             let all: List<{deep}> = [None];
             var log = [\"kept through ${{all.len()}} overflow\"];
             let numbers = resumed(all);
             numbers.next();
             let kind = try {{ dive(all, inout log); \"\" }} catch error {{ error.kind }};
             climb(all, numbers, inout log);
             print((kind, log));
         }}"
    );
    prints(source, r#"("stack_overflow", ["kept through 1 overflow"])"#);
}

#[test]
fn variables_on_the_heap_count_toward_the_stack() {
    let (bindings, sum) = (each(500, " ", |i| format!("let v{i} = n + {i};")), each(500, " + ", |i| format!("v{i}")));
    for kind in ["fn", "pausable fn"] {
        let pause = if kind == "fn" { "" } else { "yield_now();" };
        let source = format!(
            "{kind} dive(n: int, inout depth: int) -> int {{ depth = n; {bindings} if n % 1000 == 0 {{ {pause} }} dive(n + 1, inout depth) + {sum} }}
             pausable fn main() {{
                 var depth = 0;
                 try {{ dive(0, inout depth); }} catch error {{ print((error.kind, depth < 150_000)); }}
             }}"
        );
        prints(source, "(\"stack_overflow\", true)");
    }
}

#[test]
fn arms() {
    let arms = each(N, ", ", |i| format!("{i} => \"arm number {i}\""));
    prints(format!("fn main() {{ print(match [9999][0] {{ {arms}, _ => \"\" }}); }}"), "arm number 9999");
    let branches = each(N, " else ", |i| format!("if n == {i} {{ n + {i} }}"));
    prints(format!("fn main() {{ let n = [9999][0]; print({branches} else {{ 0 }}); }}"), 19_998);
    let (variants, arms) =
        (each(N, ", ", |i| format!("V{i}(int)")), each(N, ", ", |i| format!("E.V{i}(n) => n + {i}")));
    prints(format!("enum E {{ {variants} }} fn main() {{ print(match [E.V9999(1)][0] {{ {arms} }}); }}"), N);
}

#[test]
fn pause_sites() {
    prints(
        format!("pausable fn main() {{ var n = 0; {} print(n); }}", each(N, "\n", |_| "yield_now(); n += 1;".into())),
        N,
    );
}

fn crowded(count: usize) -> String {
    let bindings = each(count, "\n", |i| format!("let v{i} = \"value number ${{{i}}}\"; yield_now();"));
    let uses = each(count, "\n", |i| format!("total += v{i}.len() - \"value number {i}\".len() + 1;"));
    format!("pausable fn main() {{ {bindings} var total = 0; {uses} print(total); }}")
}

#[test]
fn pause_sites_with_as_many_live_values() {
    prints(crowded(N), N);
}

#[test]
fn woven_size_does_not_grow_as_sites_times_values() {
    let size = |count| Folder::with("a.kl", crowded(count)).vm(&["--dump", "a.kl"]).stdout.len();
    let (small, large) = (size(200), size(2000));
    assert!(small > 0 && large < 12 * small, "{small} bytes, and then {large}");
}

#[test]
fn a_crowded_function_cleans_up_after_an_error() {
    let bindings = each(100, "\n", |i| format!("var v{i} = [\"value number ${{{i}}}\"];"));
    let uses = each(100, " + ", |i| format!("v{i}.len()"));
    let source = format!(
        "pausable fn fail(inout items: List<string>) {{ items.push(\"\"); yield_now(); throw \"failed\"; }}
         pausable fn crowded(inout log: List<string>, go_on: bool) -> int {{
             {bindings}
             defer {{ yield_now(); log += v7; }}
             try {{ fail(inout v7); }} catch e {{ if !go_on {{ throw e; }} }}
             {uses}
         }}
         pausable fn main() {{
             var log = [];
             print((crowded(inout log, true), try {{ crowded(inout log, false) }} catch _ {{ 0 }}, log.len()));
         }}"
    );
    prints(source, "(101, 0, 4)");
}

#[test]
fn defers_and_ways_out() {
    let defers = each(1000, "\n", |i| format!("defer {{ count += 1; }} if stop == {i} {{ return; }}"));
    prints(
        format!(
            "fn f(inout count: int, stop: int) {{ {defers} }} fn main() {{ var n = 0; f(inout n, 700); print(n); }}"
        ),
        701,
    );
}

#[test]
fn nesting() {
    prints(format!("fn main() {{ print({}1{}); }}", "(".repeat(254), ")".repeat(254)), 1);
    prints(format!("fn main() {{ print({}1{}.len()); }}", "[".repeat(254), "]".repeat(254)), 1);
    let loops = each(250, " ", |i| format!("for i{i} in 0..1 {{"));
    prints(format!("pausable fn main() {{ {loops} yield_now(); print(i0 + i249); {} }}", "}".repeat(250)), 0);
}

#[test]
fn lines() {
    let functions = each(25_000, "\n", |i| {
        format!("fn f{i}(n: int) -> int {{\n    if n < 0 {{ f{}(n) }}\n    else {{ n }}\n}}", i + 1)
    });
    prints(format!("{functions}\nfn f25000(n: int) -> int {{ n }} fn main() {{ print(f0(1)); }}"), 1);
}

/// Each of these makes a pass of the compiler recurse far past one segment of its stack.
#[test]
fn long_chains() {
    let constants = each(40_000, "\n", |i| format!("const C{i} = C{} + 1;", i + 1));
    prints(format!("{constants} const C40000 = 0; fn main() {{ print(C0); }}"), 40_000);
    let structs = each(60_000, "\n", |i| format!("struct S{i} {{ next: S{} }}", i + 1));
    prints(format!("{structs} struct S60000 {{ n: int }} fn main() {{ let all: List<S0> = []; print(all); }}"), "[]");
    let (zeros, rest) = (each(20_000, ", ", |_| "0".into()), each(20_000, ", ", |_| "int".into()));
    let columns = format!("fn f(all: ({rest})) -> int {{ match all {{ ({zeros}) => 1, _ => 2 }} }}");
    prints(format!("{columns} fn main() {{ print(1); }}"), 1);
    let terms = Folder::with("a.kl", format!("fn f(n: int) -> int {{ {}n }}", "- ".repeat(23_900)));
    for command in ["check", "--dump=ast"] {
        assert_eq!(terms.vm(&[command, "a.kl"]).status, 0);
    }
}

#[test]
fn chains_of_computed_constants_and_aliases() {
    let constants = each(N, "\n", |i| format!("const C{i}: int = next(C{});", i + 1));
    let rest = format!("const C{N} = 0; fn next(n: int) -> int {{ n + 1 }} fn main() {{ print(C0); }}");
    interpreted_prints(constants + &rest, N);
    // Each of these constants reaches the next only through a function.
    let constants = each(N, "\n", |i| format!("const C{i}: int = f{i}(); fn f{i}() -> int {{ C{} + 1 }}", i + 1));
    interpreted_prints(constants + &rest, N);
    let aliases = each(40_000, "\n", |i| format!("type A{i}<T> = A{}<T>;", i + 1));
    prints(format!("{aliases} type A40000<T> = List<T>; fn main() {{ let a: A0<int> = [1]; print(a); }}"), "[1]");
}

#[test]
fn catch_clauses() {
    let types = each(3000, "\n", |i| format!("struct E{i} {{ n: int }}"));
    let clauses = each(3000, "\n", |i| format!("catch e: E{i} {{ e.n + {i} }}"));
    prints(format!("{types} fn main() {{ print(try {{ throw E2999(n: 1) }} {clauses}); }}"), 3000);
    let guards = each(3000, "\n", |i| format!("catch e if e.message == \"{i}\" {{ yield_now(); {i} }}"));
    prints(format!("pausable fn main() {{ print(try {{ throw str(2999) }} {guards}); }}"), 2999);
}

#[test]
fn defaults_and_named_arguments() {
    let defaults = each(5000, ", ", |i| format!("p{i}: int = {i}"));
    let named = each(2500, ", ", |i| format!("p{}: 1", 4998 - 2 * i));
    prints(format!("fn f({defaults}) -> int {{ p0 + p4999 }} fn main() {{ print(f({named})); }}"), 5000);
    prints(
        format!(
            "struct S {{ {defaults} }}
             fn main() {{ let s = S({named}, ..S(p1: 7)); let S(p0, p1, p4999, ..) = s; print((p0, p1, p4999)); }}"
        ),
        "(1, 7, 4999)",
    );
}

#[test]
fn list_and_range_patterns() {
    let (names, numbers) = (each(5000, ", ", |i| format!("v{i}")), each(5000, ", ", |i| i.to_string()));
    let main = "fn main() { print(f((0..5003).to_list())); }";
    let function = |arms: String| format!("fn f(all: List<int>) -> int {{ match all {{ {arms}, _ => 0 }} }} {main}");
    prints(function(format!("[{names}, ..rest] => v4999 + rest.len()")), 5002);
    prints(function(format!("[{numbers}, .., last] => last")), 5002);
    prints(function(each(3000, ", ", |i| format!("[{}, .., last] => last + {i}", 2999 - i))), 8001);
    let ranges = each(N, ", ", |i| format!("{}..{} => {i}", 2 * i, 2 * i + 2));
    prints(format!("fn main() {{ print(match [19_999][0] {{ {ranges}, _ => 0 }}); }}"), 9999);
}

#[test]
fn nested_inout_patterns() {
    let matches =
        each(100, " ", |i| format!("match inout t{i} {{ T.Leaf => {{}}, T.Node(n, t{}) => {{ n += 1;", i + 1));
    let source = format!(
        "enum T {{ Leaf, Node(int, T) }}
         fn sum(t: T) -> int {{ match t {{ T.Leaf => 0, T.Node(n, rest) => n + sum(rest) }} }}
         pausable fn main() {{
             var t0 = T.Leaf;
             for _ in 0..200 {{ t0 = T.Node(0, t0); }}
             try {{ {matches} yield_now(); throw \"out\"; {} }} catch _ {{ print(sum(t0)); }}
         }}",
        "} }".repeat(100)
    );
    prints(source, 100);
}

#[test]
fn inout_patterns_and_ways_out() {
    let exits = each(3000, "\n", |i| format!("items.push({i}); if stop == {i} {{ return; }}"));
    let blocks = each(3000, "\n", |_| "if let Some(items) = inout slot { items.push(0); }".into());
    let main = "fn main() { var slot = Some([]); f(inout slot, 2999); print(slot.unwrap().len()); }";
    for body in [format!("if let Some(items) = inout slot {{ {exits} }}"), blocks] {
        prints(format!("fn f(inout slot: Option<List<int>>, stop: int) {{ {body} }} {main}"), 3000);
    }
}

/// Loops nested to this depth, whose laps start with `opening`. The innermost can leave or continue each of them.
fn labelled_loops(depth: usize, opening: &str) -> String {
    let loops = each(depth, " ", |i| format!("l{i}: for _ in 0..2 {{ {opening}"));
    let jumps = each(depth, " ", |i| format!("if stop == {i} {{ break l{i}; }} if stop == -{i} {{ continue l{i}; }}"));
    format!("{loops} yield_now(); {jumps} {}", "}".repeat(depth))
}

#[test]
fn nested_labels() {
    let main =
        |body: String| format!("pausable fn main() {{ var count = 0; let stop = [0][0]; {body} print(count); }}");
    let deferred = "defer { count += 1; }";
    prints(main(labelled_loops(250, "count += 1;")), 250);
    prints(main(labelled_loops(17, deferred)), 17);
    let run = Folder::with("a.kl", main(labelled_loops(18, deferred))).vm(&["a.kl"]);
    assert!(run.status == 2 && run.stderr.contains("limit of 16 inner loops"), "{run:?}");
}

#[test]
fn moves() {
    let items = "struct S { xs: List<int>, name: string }
        fn grow(xs: List<int>) -> List<int> { var ys = xs; ys.push(1); ys }";
    for step in [
        "s = S(xs: grow(s.xs), ..s);",
        "s.xs = grow(s.xs);",
        "{ var ys = s.xs; ys.push(1); s.xs = ys; }",
        "try { s.xs = grow(s.xs); } catch _ { print(s); }",
    ] {
        let steps = step.repeat(1000);
        prints(format!("{items} fn main() {{ var s = S(xs: [], name: str(1)); {steps} print(s.xs.len()); }}"), 1000);
    }
}

#[test]
fn a_chain_of_functions_that_may_pause() {
    let functions = each(N, "\n", |i| format!("fn f{i}(f: pausable? fn() -> int) -> int {{ f{}(f) + 1 }}", i + 1));
    interpreted_prints(
        format!(
            "{functions} fn f{N}(f: pausable? fn() -> int) -> int {{ f() }}
             pausable fn main() {{ print(f0(fn() {{ 1 }}) + f0(fn() {{ yield_now(); 2 }})); }}"
        ),
        2 * N + 3,
    );
}

#[test]
fn formats_and_assigned_places() {
    prints(format!("fn main() {{ let n = 1; print(\"{}\".len()); }}", each(3000, "", |_| "${n:03}".into())), 9000);
    let (places, values) = (each(3000, ", ", |i| format!("all[{i}]")), each(3000, ", ", |i| i.to_string()));
    prints(format!("fn main() {{ var all = List.filled(3000, 0); ({places}) = ({values}); print(all[2999]); }}"), 2999);
}

#[test]
fn types_that_double_at_each_step() {
    let steps = each(60, "\n", |i| format!("struct S{} {{ a: S{i}, b: S{i} }}", i + 1));
    let values = each(60, "\n", |i| format!("let v{} = S{}(a: v{i}, b: v{i});", i + 1, i + 1));
    prints(
        format!(
            "struct S0 {{ n: int }} {steps} fn main() {{ let v0 = S0(n: 7); {values} print(v60{}.n); }}",
            ".b".repeat(60)
        ),
        7,
    );
}

#[test]
fn aliases_that_double_at_each_step_meet_a_limit() {
    let pairs = each(60, "\n", |i| format!("type A{}<T> = (A{i}<T>, A{i}<T>);", i + 1));
    let nested = each(60, "\n", |i| format!("type A{}<T> = A{i}<A{i}<T>>;", i + 1));
    for aliases in [pairs, nested] {
        let source =
            format!("type A0<T> = List<T>;\n{aliases}\nfn main() {{ let all: List<A60<int>> = []; print(all); }}");
        let run = Folder::with("a.kl", source).vm(&["a.kl"]);
        assert!(run.status == 2 && run.stderr.contains("limit"), "{run:?}");
    }
}

#[test]
fn a_folded_constant_of_wide_items_meets_a_limit() {
    let wide = format!("struct Wide {{ {} }}", each(12, ", ", |i| format!("f{i}: int")));
    let row = format!("const ROW: List<{}> = [{}];", deep_option(), each(1000, ", ", |_| "None".into()));
    let grid = format!("const GRID = [{}];", each(900, ", ", |_| "ROW".into()));
    let run = Folder::with("a.kl", format!("{wide}\n{row}\n{grid}\nfn main() {{ print(GRID.len()); }}")).vm(&["a.kl"]);
    assert!(run.status == 2 && run.stderr.contains("limit of 512 MiB"), "{run:?}");
}

#[test]
fn input_past_a_limit_gets_a_short_message() {
    let megabyte = 1 << 20;
    let sources = [
        format!("fn main() {{ print({}1{}); }}", "(".repeat(megabyte), ")".repeat(megabyte)),
        format!("fn main() {{ print({}1); }}", "1 + ".repeat(megabyte)),
        format!("fn main() {{ print({}1); }}", "-".repeat(megabyte)),
        format!("fn f(x: {}int{}) {{}} fn main() {{}}", "List<".repeat(100_000), ">".repeat(100_000)),
        format!("fn f({}) {{}} fn main() {{}}", each(N + 1, ", ", |i| format!("p{i}: int"))),
        format!("fn main() {{ var p = (1, 2); {} }}", "let (_, _) = inout p;\n".repeat(257)),
        format!("fn main() {{}} // {}", "x".repeat(17 * megabyte)),
    ];
    for source in sources {
        let run = Folder::with("a.kl", source).vm(&["a.kl"]);
        assert!(run.status == 2 && run.stderr.len() < 1000 && run.stderr.contains("limit"), "{run:?}");
    }
}
