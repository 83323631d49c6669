//! The operators and library calls that programs use, by the type that they give. `Operation::parse` has the notation.

use std::sync::LazyLock;

use crate::features::Feature;
use crate::operation::Operation;

/// Those that give a certain kind of type.
pub(crate) static SPECIFIC: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(SPECIFIC_TABLE));
/// Those that can give any type.
pub(crate) static GENERAL: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(&[("A", ANY), ("T", ANY_DATA)]));
/// Those that give back their operand after a detour that only the woven form takes.
pub(crate) static DETOURS: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(&[("A", DETOUR_TABLE)]));
/// Those that are there for their effect on a place.
pub(crate) static CHANGES: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let of_prelude = PRELUDE_CHANGES.iter().map(|each| Operation::of_feature(Feature::PreludeFunction, "()", each));
    parse(&[("()", CHANGE_TABLE)]).into_iter().chain(of_prelude).collect()
});
/// Those that the plain form mostly spells in another way, often with `reference.kl`.
pub(crate) static RESPELLED: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let mut operations = Vec::new();
    for (feature, table) in RESPELLED_TABLES {
        for (result, templates) in table {
            operations.extend(templates.iter().map(|each| Operation::of_feature(feature, result, each)));
        }
    }
    operations
});

type Table = &'static [(&'static str, &'static [&'static str])];

const RESPELLED_TABLES: [(Feature, Table); 4] = [
    (Feature::PreludeFunction, PRELUDE_TABLE),
    (Feature::RangeExpression, RANGE_TABLE),
    (Feature::RestLoop, &[("List A", &["«rebuilt_from_rests(¦»`List A`«)¦»"])]),
    (Feature::ComputedConstant, &[("int", &["«(EVALUATED_ONCE * EVALUATIONS.get())¦1»"])]),
];

fn parse(table: &[(&str, &[&str])]) -> Vec<Operation> {
    table.iter().flat_map(|(result, templates)| templates.iter().map(|each| Operation::parse(result, each))).collect()
}

#[rustfmt::skip]
const SPECIFIC_TABLE: Table = &[
    ("int", &[
        "(`int` + `int`)", "(`int` - `int`)", "(`int` * `int`)", "(`int` / `int`)", "(`int` % `int`)", "(-`int`)",
        "(`int` + 1)", "(`int` - 1)", "(`int` * 8)", "(`int` / 4)", "(`int` % 8)", "(`int` / -1)", "(`int` % 7)",
        "(`int` & `int`)", "(`int` | `int`)", "(`int` ^ `int`)", "(`int` << `#`)", "(`int` >> `int`)",
        "`int`.abs()", "`int`.pow(`#`)", "`int`.wrapping_add(`int`)", "`int`.wrapping_sub(`int`)",
        "`int`.wrapping_mul(`int`)", "`float`.to_int()", "`string`.len()", "`bytes`.len()", "`bytes`[`#`]",
        "`List A`.len()", "`Map T A`.len()", "`Set T`.len()", "`List int`.sum()", "LIMIT",
        "`List A`.count(`?fn1 A bool`)",
        "«(¦(match »`int`« / 8)¦ { n => n / same(8) })»", "«(¦(match »`int`« % -4)¦ { n => n % same(-4) })»",
        "«(¦(match »`int`« * 3)¦ { n => n * same(3) })»",
    ]),
    ("float", &[
        "(`float` + `float`)", "(`float` - `float`)", "(`float` * `float`)", "(`float` / `float`)", "(-`float`)",
        "(`float` % `float`)", "`int`.to_float()", "`float`.abs()", "`float`.sqrt()", "`float`.floor()",
        "`float`.ceil()", "`float`.round()", "`float`.pow(`float`)", "`List float`.sum()",
    ]),
    ("bool", &[
        "(`T` == `T`)", "(`T` != `T`)", "(`O` < `O`)", "(`O` <= `O`)", "(`O` > `O`)", "(`O` >= `O`)",
        "(`int` < `int`)", "(`int` >= `int`)", "(`int` == `int`)", "(`float` <= `float`)", "(`string` == `string`)",
        "(`bool` && `bool`)", "(`bool` || `bool`)", "(`bool` && `bool` || `bool`)", "(!`bool`)", "`float`.is_nan()",
        "`Option A`.is_some()", "`List T`.contains(`T`)", "`List A`.is_empty()", "`List A`.any(`?fn1 A bool`)",
        "`List A`.all(`?fn1 A bool`)", "`Map T A`.contains(`T`)", "`Set T`.contains(`T`)", "`&Set T`.add(`T`)",
        "`&Set T`.remove(`T`)", "`string`.contains(`string`)", "`string`.starts_with(`string`)",
        "(«¦if »`bool`« && ¦ { »`bool`«¦ } else { false }»)", "(«¦if »`bool`« || ¦ { true } else { »`bool`«¦ }»)",
        "(«¦[»`T`« == ¦] == [»`T`«¦]»)", "(«¦[»`string`« < ¦] < [»`string`«¦]»)",
    ]),
    ("string", &[
        "(`string` + `string`)", "str(`T`)", "\"${`T`}\"", "\"<${`T`}, ${`U`}>\"", "\"${`string`}${`int`}\"",
        "`string`.slice(`#`, 9)", "`string`.trim()", "`string`.to_upper()", "`string`.repeat(2)",
        "`string`.replace(\"a\", \"bc\")", "`string`.pad_start(8)", "`List string`.join(\"-\")", "`bytes`.to_hex()",
        "`bytes`.to_string()", "`bytes`.to_string_lossy()", "`float`.to_fixed(2)", "TABLE[`#`].1",
    ]),
    ("bytes", &["(`bytes` + `bytes`)", "`string`.to_bytes()", "`bytes`.slice(`#`, 9)"]),
    ("List A", &[
        "(`List A` + `List A`)", "List.filled(`#`, `A`)", "`List A`.slice(`#`, `int`)", "`List T`.map(`?fn1 T A`)",
        "`List A`.filter(`?fn1 A bool`)", "`Map T A`.values()",
    ]),
    ("List T", &["`Map T A`.keys()", "`Set T`.to_list()", "`Generator T ()`.to_list()"]),
    ("List string", &["`List T`.map(str)", "`string`.chars()", "`string`.split(\" \")"]),
    ("List Pair int A", &["`List A`.enumerate()"]),
    ("List Pair T A", &["`Map T A`.entries()", "`List T`.zip(`List A`)"]),
    ("Option A", &[
        "`List A`.get(`int`)", "`List A`.first()", "`List A`.last()", "`&List A`.pop()", "`List A`.find(`?fn1 A bool`)",
        "`Map T A`.get(`T`)", "`&Map T A`.remove(`T`)", "`Option T`.map(`?fn1 T A`)",
        "`Option T`.and_then(`?fn1 T Option A`)",
    ]),
    ("Option T", &["`Generator T ()`.next()", "`Generator T U`.next()", "`Generator T U`.send(`U`)"]),
    ("Option int", &["`string`.parse_int()", "`string`.find(`string`)"]),
    ("Map int A", &["numbered(`A`)"]),
    ("List Pair int string", &["TABLE"]),
    ("O", &["min(`O`, `O`)", "max(`O`, `O`)"]),
];

#[rustfmt::skip]
const ANY: &[&str] = &[
    "`List A`[`#`]", "(`Option A` ?? `A`)", "(`Option A` ?? `Option A` ?? `A`)", "`Option A`.unwrap()",
    "`Pair A T`.0", "`Pair T A`.1", "`&List A`.remove(`#`)", "(`Map T A`.get(`T`) ?? `A`)", "same(`A`)",
    "(«¦match »`Option A`« ?? ¦ { Some(it) => it, None => »`A`«¦ }»)", "apply(`A`, same)«¦»", "«¦same(»`A`«¦)»",
    "`fn0 A`()", "`fn1 T A`(`T`)", "`fn2 T U A`(`T`, `U`)", "`fn1! T A`(inout `&T`)", "`fn0~ A`()", "`fn1~ T A`(`T`)",
    "`fn2!~ T U A`(inout `&T`, `U`)", "apply(`T`, `fn1~ T A`)", "«apply¦apply»(`T`, `fn1 T A`)",
    "`List T`.slice(0, 2).fold(`A`, `?fn2 A T A`)", "«(spawn ¦»`fn1~ T A`(`T`)«).join()¦»",
    "«timeout(NEVER, ¦»`fn0~ A`«)¦()»", "«race([spawn ¦»`fn0~ A`()«])¦»", "«join_all([spawn ¦»`fn0~ A`()«])[0]¦»",
    "apply(`T`, `=fn1~ T A`)", "call_with(`T`, `?fn1 T A`)", "pass_on(`T`, `?fn1 T A`)",
    "«(spawn ¦»pass_on(`T`, `fn1~ T A`)«).join()¦»", "«retry(¦»`fn0~ A`«, attempts: 1)¦()»",
];

const ANY_DATA: &[&str] = &["shown(`T`)", "shown(`T`)", "swapped(inout `&T`, `T`)", "«¦»replaced(inout `&T`, `T`)"];

#[rustfmt::skip]
const DETOUR_TABLE: &[&str] = &[
    "«nap(¦»`A`«)¦»", "«nap(¦»`A`«)¦»", "«naps(0, ¦»`A`«)¦»", "«naps(2, ¦»`A`«)¦»", "«relay(¦»`A`«)¦»",
    "«(match ¦»`A`« { held => { yield_now(); held } })¦»", "«(match ¦»`A`« { held => { yield_now(); held } })¦»",
    "«(match yield_now() { _ => ¦»`A`« })¦»", "«(match yield_now() { _ => ¦»`A`« })¦»",
    "«(¦»`A`«, yield_now()).0¦»", "«(sleep(0), ¦»`A`«).1¦»", "«ready(¦»`A`«).get()¦»",
    "«either(¦»`A`«)¦»", "«Mutex.new(¦»`A`«).get()¦»", "«parallel_map([¦»`A`«], nap, limit: 1)[0]¦»",
];

#[rustfmt::skip]
const CHANGE_TABLE: &[&str] = &[
    "`&A` = `A`", "`&A` = `A`", "`&A` = `A`", "`&A` = `A`", "`&A` = `A`", "`&A` = `A`", "`&A` = `A`", "`&A` = `A`",
    "`&int` += `int`", "`&int` -= `int`", "`&int` *= `int`", "`&int` /= `int`", "`&int` %= `int`",
    "`&float` += `float`", "`&float` *= `float`", "`&float` /= `float`", "`&string` += `string`",
    "`&string` += `string`", "`&bytes` += `bytes`", "`&bytes`.push(`int` & 255)", "`&bytes`[`#`] = `int` & 255",
    "`&List A` += `List A`", "`&List A`.push(`A`)", "`&List A`.push(`A`)", "`&List A`.insert(`#`, `A`)",
    "`&List A`.extend(`List A`)", "`&List A`.pop()", "`&List A`.reverse()", "`&List A`.clear()", "`&List O`.sort()",
    "`&List A`.sort_by(`fn1 A O`)", "`&Map T A`[`T`] = `A`", "`&Map T A`[`T`] = `A`", "`&Map T A`.remove(`T`)",
    "`&Map T A`.retain(`fn2 T A bool`)", "`&Map T A`.update(`T`, `A`, `fn1! A ()`)", "`&Set T`.add(`T`)",
    "`&Set T`.remove(`T`)", "swap(inout `&A`, inout `&A`)", "churn(inout `&List A`)", "reinsert(inout `&Map T A`)",
];

#[rustfmt::skip]
const PRELUDE_CHANGES: &[&str] = &[
    "`&List A`.swap(`#`, `#`)", "`&List A`.truncate(`#`)", "`&List A`.retain(`fn1 A bool`)",
    "`&List T`.sort_with(fn(a, b) { str(a) < str(b) })", "`&Map T A`.extend(`Map T A`)",
];

#[rustfmt::skip]
const RANGE_TABLE: Table = &[
    ("Generator int ()", &["«¦counted»(`int` % 3«..¦, »`int` % 7«¦, 1»)"]),
    ("List int", &[
        "«¦counted»(`int` % 3«..=¦, 1 + »`int` % 7«¦, 1»).to_list()",
        "«(9223372036854775806..=9223372036854775807).to_list()¦[9223372036854775806, 9223372036854775807]»",
    ]),
    ("List T", &["«(0..¦mapped(counted(0, »`int` % 4«).map(¦, 1), »`fn1 int T`).to_list()"]),
    ("int", &["«¦counted»(`int` % 3«..¦, »`int` % 7«¦, 1»)«¦.to_list()».sum()"]),
];

#[rustfmt::skip]
const PRELUDE_TABLE: Table = &[
    ("A", &["«through_cell(¦»`A`«)¦»"]),
    ("int", &["`Generator T ()`«.count()¦.to_list().len()»"]),
    ("bool", &["`string`.is_alphabetic()", "`string`.is_digit()"]),
    ("string", &[
        "«¦padded(»`string`«.pad_end(9, fill: \".\")¦, \".\", \"<\", 9)»", "`bytes`.to_base64(url: `bool`)",
        "`string`«.code_points().map(string.from_code_point).join(\"\")¦»",
    ]),
    ("bytes", &["«bytes.from_base64(¦»`bytes`«.to_base64()).unwrap()¦»", "«bytes.from_hex(¦»`bytes`«.to_hex()).unwrap()¦»"]),
    ("List A", &[
        "«¦backwards(»`List A`«.reversed(¦»)", "«¦joined(»`List T`.slice(0, 2)«.flat_map¦.map»(`fn1 T List A`)«¦)»",
        "«List.generate(¦counted(0, »`int` & 3«, ¦, 1).to_list().map(»`fn1 int A`)",
    ]),
    ("List T", &["«¦Set.of(»`List T`«.unique()¦).to_list()»", "`List T`«.iter().skip(1).take(2).to_list()¦.slice(1, 3)»"]),
    ("List O", &["«¦in_order(»`List O`«.sorted(¦»)"]),
    ("List string", &["«through_heap¦in_order»(`List string`)"]),
    ("List int", &["«through_heap¦in_order»(`List int`)", "«range¦counted»(`int` % 9, `int` % 3, -2).to_list()"]),
    ("List List A", &["«¦pairs(»`List A`«.chunks(2¦»)"]),
    ("List Pair int T", &["`List T`«.iter()¦».enumerate()«.to_list()¦»"]),
    ("List Pair T U", &["`List T`«.iter()¦».zip(`List U`«.iter()).to_list(¦»)"]),
    ("Map T List A", &["«¦by_key(»`List A`«.group_by(¦, »`fn1 A T`)"]),
    ("Set T", &["`Set T`.union(`Set T`)", "`Set T`.intersection(`Set T`)", "`Set T`.difference(`Set T`)"]),
    ("Option A", &[
        "«¦first_of(»`Option A`«.or(¦, »`Option A`)", "«¦kept_if(»`Option A`«.filter(¦, »`fn1 A bool`)",
        "`List A`.min_by(`fn1 A O`)", "`List A`.max_by(`fn1 A O`)",
    ]),
    ("Option int", &["«¦index_where(»`List A`«.position(¦, »`fn1 A bool`)", "`string`.parse_int(radix: 16)", "`string`.rfind(`string`)"]),
    ("Option Pair T A", &["`Map T A`«¦.entries()».first()"]),
    ("Generator T ()", &[
        "«¦each_of(»`List T`«.iter(¦»)", "«¦mapped(»`Generator U ()`«.map(¦, »`fn1 U T`)",
        "«¦filtered(»`Generator T ()`«.filter(¦, »`fn1 T bool`)", "«¦taken_while(»`Generator T ()`«.take_while(¦, »`fn1 T bool`)",
    ]),
];
