//! The operators and library calls that programs use, by the type that they give. `Operation::parse` has the notation.

use std::sync::LazyLock;

use crate::operation::Operation;

/// Those that give a certain kind of type.
pub(crate) static SPECIFIC: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(SPECIFIC_TABLE));
/// Those that can give any type.
pub(crate) static GENERAL: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(&[("A", ANY), ("T", ANY_DATA)]));
/// Those that give back their operand after a detour that only the woven form takes.
pub(crate) static DETOURS: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(&[("A", DETOUR_TABLE)]));
/// Those that are there for their effect on a place.
pub(crate) static CHANGES: LazyLock<Vec<Operation>> = LazyLock::new(|| parse(&[("()", CHANGE_TABLE)]));

fn parse(table: &[(&str, &[&str])]) -> Vec<Operation> {
    table.iter().flat_map(|(result, templates)| templates.iter().map(|each| Operation::parse(result, each))).collect()
}

#[rustfmt::skip]
const SPECIFIC_TABLE: &[(&str, &[&str])] = &[
    ("int", &[
        "(`int` + `int`)", "(`int` - `int`)", "(`int` * `int`)", "(`int` / `int`)", "(`int` % `int`)", "(-`int`)",
        "(`int` + 1)", "(`int` - 1)", "(`int` * 8)", "(`int` / 4)", "(`int` % 8)", "(`int` / -1)", "(`int` % 7)",
        "(`int` & `int`)", "(`int` | `int`)", "(`int` ^ `int`)", "(`int` << `#`)", "(`int` >> `int`)",
        "`int`.abs()", "`int`.pow(`#`)", "`int`.wrapping_add(`int`)", "`int`.wrapping_sub(`int`)",
        "`int`.wrapping_mul(`int`)", "`float`.to_int()", "`string`.len()", "`bytes`.len()", "`bytes`[`#`]",
        "`List A`.len()", "`Map T A`.len()", "`Set T`.len()", "`List int`.sum()", "LIMIT",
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
        "`Option A`.is_some()", "`List T`.contains(`T`)", "`List A`.is_empty()", "`List A`.any(`fn1 A bool`)",
        "`List A`.all(`fn1 A bool`)", "`Map T A`.contains(`T`)", "`Set T`.contains(`T`)", "`&Set T`.add(`T`)",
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
        "(`List A` + `List A`)", "List.filled(`#`, `A`)", "`List A`.slice(`#`, `int`)", "`List T`.map(`fn1 T A`)",
        "`List A`.filter(`fn1 A bool`)", "`Map T A`.values()",
    ]),
    ("List T", &["`Map T A`.keys()", "`Set T`.to_list()", "`Generator T ()`.to_list()"]),
    ("List string", &["`List T`.map(str)", "`string`.chars()", "`string`.split(\" \")"]),
    ("List Pair int A", &["`List A`.enumerate()"]),
    ("List Pair T A", &["`Map T A`.entries()", "`List T`.zip(`List A`)"]),
    ("Option A", &[
        "`List A`.get(`int`)", "`List A`.first()", "`List A`.last()", "`&List A`.pop()", "`List A`.find(`fn1 A bool`)",
        "`Map T A`.get(`T`)", "`&Map T A`.remove(`T`)", "`Option T`.map(`fn1 T A`)",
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
    "`List T`.slice(0, 2).fold(`A`, `fn2 A T A`)", "«(spawn ¦»`fn1~ T A`(`T`)«).join()¦»",
    "«timeout(NEVER, ¦»`fn0~ A`«)¦()»", "«race([spawn ¦»`fn0~ A`()«])¦»", "«join_all([spawn ¦»`fn0~ A`()«])[0]¦»",
];

const ANY_DATA: &[&str] = &["shown(`T`)", "shown(`T`)", "swapped(inout `&T`, `T`)", "«¦»replaced(inout `&T`, `T`)"];

#[rustfmt::skip]
const DETOUR_TABLE: &[&str] = &[
    "«nap(¦»`A`«)¦»", "«nap(¦»`A`«)¦»", "«naps(0, ¦»`A`«)¦»", "«naps(2, ¦»`A`«)¦»", "«relay(¦»`A`«)¦»",
    "«(match ¦»`A`« { held => { yield_now(); held } })¦»", "«(match ¦»`A`« { held => { yield_now(); held } })¦»",
    "«(match yield_now() { _ => ¦»`A`« })¦»", "«(match yield_now() { _ => ¦»`A`« })¦»",
    "«(¦»`A`«, yield_now()).0¦»", "«(sleep(0), ¦»`A`«).1¦»", "«ready(¦»`A`«).get()¦»",
    "«either(¦»`A`«)¦»",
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
