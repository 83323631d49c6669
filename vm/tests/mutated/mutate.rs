//! Changes a script at random. Most changes keep its syntax, or the checker would seldom be reached.

use std::ops::Range;

use fastrand::Rng;

/// Words that can stand in each other's place, whether or not a script has them.
const FAMILIES: &[&str] = &[
    "+ - * / % << >> & ^ | ?? == != < <= > >= && ||",
    "= += -= *= /= %=",
    ".. ..=",
    "let var",
    "if while match",
    "break continue return true false None self _ () [] [:] main",
    "throw return yield spawn inout - !",
    "int float bool string bytes () T Error List<T> Option<int> Generator<int> Task<()> fn()",
    "List Option Map Set Mailbox Mutex Task Generator Some Cell Heap",
    "0 1 2 -1 64 1.5 1e999 0x 0o17 0o8 9223372036854775807 9223372036854775808 -9223372036854775808",
    "pausable pausable? gen pub priv",
    "struct enum impl type const",
    "as priv type iter inout catch else",
];

/// What goes around a part, at `@`.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "(@)", "[@]", "(@, @)", "[@: @]", "Some(@)", "\"${@}\"", "-@", "@.0", "@[0]", "@()", "@(@)", "@ ?? @", "@ == @",
    "spawn @", "spawn { @ }", "fn() { @ }", "(pausable fn(x) { @ })", "(yield @)", "(return @)", "(throw @)",
    "{ @ }", "loop { @ }", "defer { @ }", "try { @ } catch e { @ }", "if true { @ } else { @ }", "for x in @ { }",
    "match @ { x => x }", "select { else => @ }", "List<@>", "fn(@) -> @", "@ | @", "inout @",
    "(@..@)", "@..=@", "..@", "[@, ..]", "[.., @]", "[@, ..rest]", "@(..)", "Error(kind: @, ..@)", "name: @", "@ = @",
    "\"${@:>8}\"", "\"${@:+08,.2}\"", "\"${@:x}\"", "r#\"@\"#", "pausable? @", "@ as \"name\"", "[@].map(fn(x) { @ })",
    "fn((a, b)) { @ }", "match inout @ { x => x }", "if let Some(x) = inout @ { x } else { @ }", "for x in inout @ { @; }",
    "outer: loop { @; break outer; }", "try { @ } catch e: Error if @ { @ } catch _ { @ }", "os.exit(@)",
];

/// Words, each with a longer form that can stand in its place. `@` is an operand from the script, `$` a name, and `%`
/// a capitalised name.
#[rustfmt::skip]
const ELABORATIONS: &[(&str, &str)] = &[
    ("match", "match inout"), ("in", "in inout"), ("=", "= inout"), ("(", "(inout "),
    ("for", "outer: for"), ("while", "outer: while"), ("loop", "outer: loop"), ("break", "break outer"),
    ("continue", "continue outer"), ("break", "break $"),
    ("catch", "catch e: % { throw e } catch"), ("catch", "catch e if @ { throw e } catch"), ("throw", "throw @; throw"),
    ("pausable", ""), ("fn", "pausable? fn"), ("fn", "priv fn"), ("{", "{ priv"), (",", ", priv"),
    (",", " = @,"), (")", " = @)"), (")", ", extra: int = @)"), (")", ", $: @)"), (")", ", $)"), (")", ", ..@)"), (")", ", ..)"),
    ("]", ", ..]"), ("]", ", ..$]"), ("[", "[..$, "), (",", " as \"name\","), ("{", "as \"type\" {"),
    ("=>", "..=@ =>"), ("=>", "if @ =>"), ("=>", "| [$, ..] =>"), ("=>", "| %($, ..) =>"),
    (";", " else { return; };"), (";", "; ($, $) = (@, @);"), (";", "; let [$, ..$] = @ else { throw @; };"),
    (";", "; let %($, ..) = inout $;"), (";", "; $ = %($: @, ..$);"), (";", " { %, $ };"),
    ("struct", "type % = %; struct"), ("struct", "type Alias<T> = List<%>; struct"), ("fn", "const % = @; fn"),
    ("}", ":é^9}"), ("}", ":.3}"), ("}", ":99999999999999999999}"),
];

/// What the lexer has to refuse, or to take with care.
#[rustfmt::skip]
const ODDITIES: &[&[u8]] = &[
    b"\"", b"r\"", b"${", b"\\", b"\\u{", b"\\u{d800}", b"/*", b"*/", b"//", b"#!", b"\r", b"\n", b"\t", b"\0", b"\xff",
    b"\xe2\x82", "\u{feff}".as_bytes(), "é".as_bytes(), "e\u{301}".as_bytes(), "\u{202e}".as_bytes(), "🦀".as_bytes(),
    b"(", b")", b"[", b"]", b"{", b"}", b"<", b">", b",", b";", b":", b".", b"=>", b"->", b"'", b"_", b"e", b"0b",
    b"0o", b"r#\"", b"\"#", b"#", b"..", b"?", b":>", b":0",
];

pub(crate) fn mutate(script: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let donor = if rng.u32(..4) == 0 { other.to_vec() } else { script.clone() };
    let (Some(target), Some(given)) = (rng.choice(words(script)), rng.choice(words(&donor))) else { return };
    let (range, new) = match rng.u32(..24) {
        20.. => elaboration(script, &donor, rng).unwrap_or((target, Vec::new())),
        0..5 => {
            let class = |word: &[u8]| (word[0].is_ascii_lowercase(), word[0].is_ascii_uppercase(), is_in_name(word[0]));
            let mut alike = words(&donor);
            alike.retain(|word| class(&donor[word.clone()]) == class(&script[target.clone()]));
            (target, donor[rng.choice(alike).unwrap_or(given)].to_vec())
        }
        5..7 => {
            let family = FAMILIES[rng.usize(..FAMILIES.len())].split(' ').map(str::as_bytes).collect::<Vec<_>>();
            let mut members = words(script);
            members.retain(|word| family.contains(&&script[word.clone()]));
            (rng.choice(members).unwrap_or(target), rng.choice(family).unwrap().to_vec())
        }
        7..10 => (operand(script, rng).unwrap_or(target), donor[operand(&donor, rng).unwrap_or(given)].to_vec()),
        10..13 => {
            let (part, wrapper) = (operand(script, rng).unwrap_or(target), WRAPPERS[rng.usize(..WRAPPERS.len())]);
            let pieces: Vec<_> = wrapper.split('@').map(str::as_bytes).collect();
            // Deep enough to meet the limits on nesting.
            let times = if pieces.len() == 2 && rng.u32(..40) == 0 { rng.usize(2..400) } else { 1 };
            (part.clone(), (0..times).fold(script[part].to_vec(), |inner, _| pieces.join(&inner[..])))
        }
        13..15 => {
            let start = statement(script, target.start).start;
            (start..start, donor[statement(&donor, given.start)].to_vec())
        }
        15 => (statement(script, target.start), Vec::new()),
        16 => (if rng.bool() { operand(script, rng).unwrap_or(target) } else { target }, Vec::new()),
        17 => (target.end..target.end, [b" ", &donor[given]].concat()),
        18 if rng.u32(..4) == 0 => (rng.usize(..script.len())..script.len(), Vec::new()),
        _ => {
            let at = rng.usize(..script.len());
            (at..at + rng.usize(..2), ODDITIES[rng.usize(..ODDITIES.len())].to_vec())
        }
    };
    script.splice(range, new);
}

/// A word of the script, and one of the [`ELABORATIONS`] to replace it.
fn elaboration(script: &[u8], donor: &[u8], rng: &mut Rng) -> Option<(Range<usize>, Vec<u8>)> {
    let (word, template) = ELABORATIONS[rng.usize(..ELABORATIONS.len())];
    let target = word_where(script, rng, |own| own == word.as_bytes())?;
    let mut text = Vec::new();
    for byte in template.bytes() {
        match byte {
            b'@' => text.extend(&donor[operand(donor, rng)?]),
            b'$' => text.extend(&donor[word_where(donor, rng, |name| name[0].is_ascii_lowercase())?]),
            b'%' => text.extend(&donor[word_where(donor, rng, |name| name[0].is_ascii_uppercase())?]),
            _ => text.push(byte),
        }
    }
    Some((target, text))
}

fn word_where(script: &[u8], rng: &mut Rng, fits: impl Fn(&[u8]) -> bool) -> Option<Range<usize>> {
    let mut fitting = words(script);
    fitting.retain(|word| fits(&script[word.clone()]));
    rng.choice(fitting)
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Roughly the tokens, those inside strings included and those in comments left out.
pub(crate) fn words(script: &[u8]) -> Vec<Range<usize>> {
    let is_in_operator = |byte| b"+-*/%<>&|?=!.".contains(&byte);
    let (mut words, mut at) = (Vec::new(), 0);
    while let Some(&first) = script.get(at) {
        let is_comment = script[at..].starts_with(b"//");
        let goes_on = |&&byte: &&u8| match is_comment {
            true => byte != b'\n',
            false => (is_in_name(first) && is_in_name(byte)) || (is_in_operator(first) && is_in_operator(byte)),
        };
        let end = at + script[at..].iter().take_while(goes_on).count().max(1);
        words.extend((!is_comment && !first.is_ascii_whitespace()).then_some(at..end));
        at = end;
    }
    words
}

/// From `start` to the first of these bytes outside brackets, or to a bracket that closes an earlier one.
fn balanced(script: &[u8], start: usize, ends: &[u8]) -> Range<usize> {
    let mut depth = 0;
    let is_end = |byte: &u8| {
        let is_last = depth == 0 && ends.contains(byte);
        depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
        is_last || depth < 0
    };
    start..script[start..].iter().position(is_end).map_or(script.len(), |length| start + length)
}

/// Most likely an expression, a type or a pattern.
fn operand(script: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    let words = words(script);
    let opens = |pair: &&[Range<usize>]| matches!(&script[pair[0].clone()], b"(" | b"[" | b"," | b"=" | b"=>" | b":");
    let start = rng.choice(Vec::from_iter(words.windows(2).filter(opens)))?[1].start;
    Some(balanced(script, start, b",;:\n"))
}

/// The line around an offset, with the lines of the blocks that it opens.
pub(crate) fn statement(script: &[u8], at: usize) -> Range<usize> {
    let start = script[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let end = balanced(script, start, b"\n").end;
    start..end + usize::from(script.get(end) == Some(&b'\n'))
}
