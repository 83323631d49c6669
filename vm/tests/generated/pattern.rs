//! A pattern, together with the tests, reads and writes by which the plain form does without it.

use crate::features::Feature;
use crate::types::{commas, tuple};

/// In the code of a pattern, `@` stands for the value that is matched, and `§` for the place that it came from.
#[derive(Clone, Default)]
pub(crate) struct Pattern {
    pub(crate) text: String,
    /// The pattern fits if all of these hold. Each may rely on those before it.
    tests: Vec<String>,
    /// Each name, with the expression for its value.
    reads: Vec<(String, String)>,
    /// The statements that put the value of each name back.
    writes: String,
}

impl Pattern {
    pub(crate) fn spelled(text: impl Into<String>) -> Pattern {
        Pattern { text: text.into(), ..Pattern::default() }
    }

    pub(crate) fn name(name: &str) -> Pattern {
        Pattern { reads: vec![(name.into(), "@".into())], writes: format!("§ = {name}; "), ..Pattern::spelled(name) }
    }

    pub(crate) fn testing(text: impl Into<String>, test: String) -> Pattern {
        Pattern { tests: vec![test], ..Pattern::spelled(text) }
    }

    /// Literals or constants, with ` | ` between them.
    pub(crate) fn literals(text: &str) -> Pattern {
        let tests = Vec::from_iter(text.split(" | ").map(|literal| format!("@ == {literal}")));
        Pattern::testing(text, format!("({})", tests.join(" || ")))
    }

    pub(crate) fn range((from, operator, to): (&str, &str, &str)) -> Pattern {
        let comparison = if operator == ".." { "<" } else { "<=" };
        let test = format!("@ >= {from} && @ {comparison} {to}");
        Pattern::testing(format!("{}{from}{operator}{to}", Feature::RangePattern), test)
    }

    /// Two alternatives, which bind the same names in the same order.
    pub(crate) fn either(first: Pattern, second: Pattern) -> Pattern {
        let is_first = first.test("@");
        let read = |((name, one), (_, other)): (&(String, String), &(String, String))| {
            (name.clone(), format!("(if {is_first} {{ {one} }} else {{ {other} }})"))
        };
        Pattern {
            text: format!("{} | {}", first.text, second.text),
            tests: vec![format!("({is_first} || {})", second.test("@"))],
            reads: first.reads.iter().zip(&second.reads).map(read).collect(),
            writes: format!("if {is_first} {{ {} }} else {{ {} }} ", first.writes, second.writes),
        }
    }

    /// A list with these items at its start. If it has a rest, the other items follow that.
    pub(crate) fn list(first: &[Pattern], rest: Option<Pattern>, last: &[Pattern]) -> Pattern {
        let dots = rest.iter().map(|rest| format!("..{}", rest.text));
        let text = |item: &Pattern| item.text.clone();
        let items = commas(first.iter().map(text).chain(dots).chain(last.iter().map(text)));
        let length = format!("@.len() {} {}", if rest.is_some() { ">=" } else { "==" }, first.len() + last.len());
        let mut list = Pattern::testing(format!("{}[{items}]", Feature::ListPattern), length);
        for (index, item) in first.iter().enumerate() {
            list.include_path(item, &format!("@[{index}]"));
        }
        if let Some(rest) = &rest {
            list.include_path(rest, &format!("@.slice({}, @.len() - {})", first.len(), last.len()));
        }
        for (index, item) in last.iter().enumerate() {
            list.include_path(item, &format!("@[@.len() - {}]", last.len() - index));
        }
        list
    }

    pub(crate) fn tuple(parts: &[Pattern]) -> Pattern {
        let mut whole = Pattern::spelled(tuple(parts.iter().map(|part| &part.text).collect()));
        for (index, part) in parts.iter().enumerate() {
            whole.include_path(part, &format!("@.{index}"));
        }
        whole
    }

    /// A variant. `full` spells it with one of `names` for each field, and serves both as a pattern and as a value.
    pub(crate) fn variant(text: String, full: &str, names: &[String], parts: &[Pattern]) -> Pattern {
        let mut whole = Pattern::testing(text, format!("(if let {full} = @ {{ true }} else {{ false }})"));
        for (part, name) in parts.iter().zip(names) {
            whole.include(part, &format!("(if let {full} = @ {{ {name} }} else {{ throw \"no such field\" }})"), name);
        }
        if !whole.writes.is_empty() {
            let copies: String = names.iter().map(|name| format!("var {name} = {name}; ")).collect();
            whole.writes = format!("if let {full} = § {{ {copies}{}§ = {full}; }} ", whole.writes);
        }
        whole
    }

    pub(crate) fn structure(text: String, parts: &[Pattern]) -> Pattern {
        let mut whole = Pattern::spelled(text);
        for (index, part) in parts.iter().enumerate() {
            whole.include_path(part, &format!("@.f{index}"));
        }
        whole
    }

    /// Adds the code of a pattern for a part, which is read by `value` and written to `place`.
    fn include(&mut self, part: &Pattern, value: &str, place: &str) {
        self.tests.extend(part.tests.iter().map(|test| test.replace('@', value)));
        self.reads.extend(part.reads.iter().map(|(name, read)| (name.clone(), read.replace('@', value))));
        self.writes += &part.write_back(value, place);
    }

    fn include_path(&mut self, part: &Pattern, path: &str) {
        self.include(part, path, &path.replace('@', "§"));
    }

    pub(crate) fn test(&self, value: &str) -> String {
        if self.tests.is_empty() { "true".into() } else { self.tests.join(" && ").replace('@', value) }
    }

    /// The statements that bind the names, with `let` or `var`.
    pub(crate) fn bindings(&self, keyword: &str, value: &str) -> String {
        self.reads.iter().map(|(name, read)| format!("{keyword} {name} = {}; ", read.replace('@', value))).collect()
    }

    /// The statements that store the names in `place`, which held `value` when it was matched.
    pub(crate) fn write_back(&self, value: &str, place: &str) -> String {
        self.writes.replace('@', value).replace('§', place)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.reads.iter().map(|(name, _)| name.clone()).collect()
    }
}
