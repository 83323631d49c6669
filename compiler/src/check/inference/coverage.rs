//! Decides which arms of a `match` can be reached, and which values no arm takes.
//!
//! The arms form a matrix, with a row for each arm and a column for each part of the value. The first column splits
//! the rows by constructor, and each share is explored without it (Maranget, "Warnings for pattern matching").
//! Where some constructor is in no row, its share holds just the rows that take anything, and settles both questions
//! for them. In the other shares those rows matter only as far as they hide later ones, which keeps the work linear
//! for the matches that people and generators write.
//!
//! A range is a constructor of its own, whose rows also join the shares of the values that lie in it. The constructors of a list are its lengths.

use foldhash::HashMap;

use crate::check::environment::items::Items;
use crate::check::environment::terms::{Head, Terms};
use crate::check::environment::wording::LISTED;
use crate::limits::{MATCH_STEPS_PER_PATTERN, MAX_MATCH_STEPS, MAX_TYPE_PARTS};
use crate::stack::deeper;
use crate::syntax::ModuleId;
use crate::tree::{DeclarationKind, Literal, Pattern, Rest, Type};

/// Only so many ranges of one column are compared with every other pattern, which keeps the work linear.
const HIDING_RANGES: usize = 64;

pub(super) struct Coverage {
    /// For each arm.
    pub(super) reached: Vec<bool>,
    /// Some of the values that no arm takes, written as patterns.
    pub(super) missing: Vec<String>,
}

pub(super) struct TooComplex;

/// Each arm is with whether it has a guard. The patterns are known to fit the type.
pub(super) fn cover(
    items: &Items<'_>,
    terms: &mut Terms,
    module: ModuleId,
    ty: Type,
    arms: &[(&Pattern, bool)],
) -> Result<Coverage, TooComplex> {
    let parts: usize = arms.iter().map(|&(pattern, _)| size(pattern)).sum();
    let steps = ((parts + 1) * MATCH_STEPS_PER_PATTERN).min(MAX_MATCH_STEPS);
    let reached = vec![false; arms.len()];
    let mut matrix = Matrix { items, terms, module, cells: Vec::new(), columns: vec![ty], reached, steps };
    let mut rows = Vec::new();
    for (arm, &(pattern, guarded)) in arms.iter().enumerate() {
        rows.push(matrix.prepend(Row { arm, guarded, matters: true, first: 0, tests: 0 }, pattern));
    }
    match matrix.explore(rows, true, 0) {
        Ok(missing) => Ok(Coverage { reached: matrix.reached, missing: missing.into_iter().flatten().collect() }),
        // With a last arm that takes anything the match is safe to run, even if some arm may be of no use.
        Err(TooComplex) if arms.last().is_some_and(|&(last, guarded)| !is_test(last) && !guarded) => {
            Ok(Coverage { reached: vec![true; arms.len()], missing: Vec::new() })
        }
        Err(TooComplex) => Err(TooComplex),
    }
}

fn size(pattern: &Pattern) -> usize {
    match pattern {
        Pattern::Tuple(parts)
        | Pattern::Variant(_, parts)
        | Pattern::Or(parts)
        | Pattern::List { items: parts, .. } => 1 + parts.iter().map(size).sum::<usize>(),
        _ => 1,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Constructor<'p> {
    /// A variant, a `bool`, or the one form of a tuple.
    Numbered(u32),
    /// The bits of an int or a float.
    Number(u64),
    String(&'p str),
    /// The ends of a range, and whether it holds the second.
    Ints(i64, i64, bool),
    Strings(&'p str, &'p str, bool),
}

impl Constructor<'_> {
    fn is_range(self) -> bool {
        matches!(self, Constructor::Ints(..) | Constructor::Strings(..))
    }

    /// Whether this is a range that holds all the values of another constructor.
    fn holds(self, other: Constructor<'_>) -> bool {
        use Constructor::*;
        match (self, other) {
            (Ints(..), Number(bits)) => self.holds(Ints(bits.cast_signed(), bits.cast_signed(), true)),
            (Strings(..), String(text)) => self.holds(Strings(text, text, true)),
            (Ints(from, to, inclusive), Ints(start, end, holds_end)) => {
                from <= start && end - i64::from(!holds_end) <= to - i64::from(!inclusive)
            }
            (Strings(from, to, inclusive), Strings(start, end, holds_end)) => {
                from <= start && (end, holds_end) <= (to, inclusive)
            }
            _ => false,
        }
    }
}

fn split(pattern: &Pattern) -> Option<(Constructor<'_>, &[Pattern])> {
    Some(match pattern {
        Pattern::Wildcard | Pattern::Bind(_) | Pattern::Or(_) | Pattern::List { .. } => return None,
        Pattern::Range { from, to, inclusive } => match (from, to) {
            (&Literal::Int(from), &Literal::Int(to)) => (Constructor::Ints(from, to, *inclusive), &[]),
            (Literal::String(from), Literal::String(to)) => (Constructor::Strings(from, to, *inclusive), &[]),
            _ => unreachable!("a range is of ints or of strings"),
        },
        Pattern::Tuple(parts) => (Constructor::Numbered(0), parts),
        Pattern::Variant(index, parts) => (Constructor::Numbered(*index), parts),
        Pattern::Literal(Literal::Bool(value)) => (Constructor::Numbered(u32::from(*value)), &[]),
        Pattern::Literal(Literal::Int(value)) => (Constructor::Number(value.cast_unsigned()), &[]),
        // Adding zero makes one value of `-0.0` and `0.0`, as `==` does.
        Pattern::Literal(Literal::Float(value)) => (Constructor::Number((value + 0.0).to_bits()), &[]),
        Pattern::Literal(Literal::String(text)) => (Constructor::String(text), &[]),
    })
}

fn takes_length(pattern: &Pattern, length: usize) -> bool {
    match pattern {
        Pattern::List { items, rest: None } => items.len() == length,
        Pattern::List { items, rest: Some(_) } => items.len() <= length,
        _ => true,
    }
}

/// Returns what a pattern that takes lists of this length asks of one item.
fn item_pattern(pattern: &Pattern, index: usize, length: usize) -> &Pattern {
    let Pattern::List { items, rest } = pattern else { return &Pattern::Wildcard };
    let before = rest.map_or(items.len(), |rest| rest.position);
    match (index + items.len()).checked_sub(length) {
        _ if index < before => &items[index],
        Some(from_end) if from_end >= before => &items[from_end],
        _ => &Pattern::Wildcard,
    }
}

fn is_test(pattern: &Pattern) -> bool {
    !matches!(pattern, Pattern::Wildcard | Pattern::Bind(_))
}

#[derive(Clone, Copy)]
struct Row {
    arm: usize,
    guarded: bool,
    /// Whether this share of the matrix can tell anything new about the arm.
    matters: bool,
    /// An index into [`Matrix::cells`].
    first: usize,
    /// How many of its cells can fail.
    tests: usize,
}

/// A value that no row takes: a pattern for each column, the first column last.
type Witness = Vec<String>;

struct Matrix<'m> {
    items: &'m Items<'m>,
    terms: &'m mut Terms,
    module: ModuleId,
    /// Rows are linked lists that share their tails: a pattern, and the index of the next cell.
    cells: Vec<(&'m Pattern, usize)>,
    /// The type of each column, the first column last.
    columns: Vec<Type>,
    reached: Vec<bool>,
    steps: usize,
}

impl<'m> Matrix<'m> {
    fn spend(&mut self, steps: usize) -> Result<(), TooComplex> {
        self.steps = self.steps.checked_sub(steps).ok_or(TooComplex)?;
        Ok(())
    }

    fn prepend(&mut self, row: Row, pattern: &'m Pattern) -> Row {
        self.cells.push((pattern, row.first));
        Row { first: self.cells.len() - 1, tests: row.tests + usize::from(is_test(pattern)), ..row }
    }

    fn explore(&mut self, mut rows: Vec<Row>, wants_missing: bool, depth: u32) -> Result<Vec<Witness>, TooComplex> {
        self.spend(rows.len() + 1)?;
        if let Some(last) = rows.iter().position(|row| row.tests == 0 && !row.guarded) {
            rows.truncate(last + 1);
        }
        let is_total = rows.last().is_some_and(|row| row.tests == 0 && !row.guarded);
        let wants_missing = wants_missing && !is_total;
        while !wants_missing && rows.pop_if(|row| !row.matters || self.reached[row.arm]).is_some() {}
        let is_empty_enum = depth == 0 && self.constructor_count(self.columns[0]) == Some(0);
        if rows.iter().all(|row| row.tests == 0) && !is_empty_enum {
            for row in rows {
                self.reached[row.arm] = true;
            }
            return Ok(Vec::from_iter(wants_missing.then(|| vec!["_".into(); self.columns.len()])));
        }
        let ty = self.columns.pop().filter(|_| depth < MAX_TYPE_PARTS).ok_or(TooComplex)?;
        let missing = deeper(|| self.split_column(ty, &rows, wants_missing, depth));
        self.columns.push(ty);
        missing
    }

    /// Takes the first cell off each row, with a row of its own for each alternative.
    fn heads(&mut self, rows: &[Row]) -> Result<Vec<(&'m Pattern, Row)>, TooComplex> {
        let mut heads = Vec::with_capacity(rows.len());
        let mut pending = Vec::new();
        for &row in rows {
            let (pattern, next) = self.cells[row.first];
            let rest = Row { first: next, tests: row.tests - usize::from(is_test(pattern)), ..row };
            pending.push(pattern);
            while let Some(pattern) = pending.pop() {
                match pattern {
                    Pattern::Or(alternatives) => pending.extend(alternatives.iter().rev()),
                    _ => heads.push((pattern, rest)),
                }
            }
        }
        self.spend(heads.len())?;
        Ok(heads)
    }

    fn split_column(&mut self, ty: Type, rows: &[Row], wanted: bool, depth: u32) -> Result<Vec<Witness>, TooComplex> {
        let heads = self.heads(rows)?;
        if heads.iter().any(|(pattern, _)| matches!(pattern, Pattern::List { .. })) {
            return self.split_lengths(self.terms.parts(ty)[0], &heads, wanted, depth);
        }
        let mut shares: HashMap<Constructor<'m>, Vec<usize>> = HashMap::default();
        let (mut present, mut open) = (Vec::new(), Vec::new());
        for (index, &(pattern, _)) in heads.iter().enumerate() {
            match split(pattern) {
                Some((constructor, _)) => {
                    let share = shares.entry(constructor).or_default();
                    present.extend(share.is_empty().then_some(constructor));
                    share.push(index);
                }
                None => open.push(index),
            }
        }
        let count = self.constructor_count(ty);
        let is_complete = count == Some(present.len());
        let mut missing = Vec::new();
        if !is_complete {
            let rest = self.explore(open.iter().map(|&index| heads[index].1).collect(), wanted, depth + 1)?;
            if let Some(rest) = rest.first() {
                let absent =
                    (0..count.unwrap_or(0) as u32).filter(|&it| !shares.contains_key(&Constructor::Numbered(it)));
                let mut shown: Vec<String> = absent.take(LISTED + 1).map(|it| self.show(ty, it, None)).collect();
                if shown.is_empty() || present.is_empty() {
                    shown = vec!["_".into()];
                }
                missing.extend(shown.into_iter().map(|first| [rest, &[first][..]].concat()));
            }
        }
        // A row with a guard hides no other, so it is left out wherever it can tell nothing of itself.
        open.retain(|&index| !heads[index].1.guarded || is_complete);
        let ranges = present.iter().filter(|it| it.is_range()).take(HIDING_RANGES).map(|it| (*it, shares[it].clone()));
        let ranges: Vec<(Constructor<'m>, Vec<usize>)> = ranges.collect();
        for constructor in present {
            self.spend(open.len())?;
            open.retain(|&index| !(heads[index].1.guarded && self.reached[heads[index].1.arm]));
            let mut share = shares.remove(&constructor).unwrap_or_default();
            let end = if is_complete { heads.len() } else { share[share.len() - 1] };
            share.extend(open.iter().take_while(|&&index| index < end));
            for (_, rows) in ranges.iter().filter(|(range, _)| *range != constructor && range.holds(constructor)) {
                share.extend(rows.iter().take_while(|&&index| index < end));
            }
            share.sort();
            let share = share.into_iter().map(|index| heads[index]);
            let wanted = wanted && is_complete && missing.len() <= LISTED;
            missing.extend(self.specialise(ty, constructor, share, is_complete, wanted, depth)?);
        }
        Ok(missing)
    }

    /// Explores each length of a list, up to one from which on no pattern tells the lengths apart.
    fn split_lengths(
        &mut self,
        item: Type,
        heads: &[(&'m Pattern, Row)],
        wanted: bool,
        depth: u32,
    ) -> Result<Vec<Witness>, TooComplex> {
        let (mut past_exact, mut before, mut after) = (0, 0, 0);
        for (pattern, _) in heads {
            match pattern {
                Pattern::List { items, rest: None } => past_exact = past_exact.max(items.len() + 1),
                Pattern::List { items, rest: Some(Rest { position, .. }) } => {
                    before = before.max(*position);
                    after = after.max(items.len() - position);
                }
                _ => {}
            }
        }
        let longest = past_exact.max(before + after);
        let mut missing = Vec::new();
        for length in 0..=longest {
            self.spend(heads.len())?;
            let fitting = Vec::from_iter(heads.iter().filter(|(pattern, _)| takes_length(pattern, length)));
            let wanted = wanted && missing.len() <= LISTED;
            // Where no row looks at the items, they need no columns.
            let width = if fitting.iter().any(|(pattern, _)| is_test(pattern)) { length } else { 0 };
            let (cells, columns) = (self.cells.len(), self.columns.len());
            let mut rows = Vec::new();
            for &(pattern, row) in fitting {
                self.spend(width)?;
                rows.push((0..width).rfold(row, |row, index| self.prepend(row, item_pattern(pattern, index, length))));
            }
            self.columns.extend(std::iter::repeat_n(item, width));
            let witnesses = self.explore(rows, wanted, depth + 1)?;
            self.cells.truncate(cells);
            self.columns.truncate(columns);
            for mut witness in witnesses {
                let mut items: Vec<String> = witness.drain(columns..).rev().collect();
                items.resize(length, "_".into());
                if length == longest {
                    items.insert(length - after, "..".into());
                }
                witness.push(format!("[{}]", items.join(", ")));
                missing.push(witness);
            }
        }
        Ok(missing)
    }

    /// Explores the rows that take one constructor, with its fields as the first columns.
    fn specialise(
        &mut self,
        ty: Type,
        constructor: Constructor<'m>,
        share: impl Iterator<Item = (&'m Pattern, Row)>,
        open_rows_matter: bool,
        wants_missing: bool,
        depth: u32,
    ) -> Result<Vec<Witness>, TooComplex> {
        let index = if let Constructor::Numbered(index) = constructor { index } else { 0 };
        let fields = self.field_types(ty, index);
        let (cells, columns) = (self.cells.len(), self.columns.len());
        let mut rows = Vec::new();
        for (pattern, mut row) in share {
            self.spend(fields.len())?;
            let parts = split(pattern).map(|(_, parts)| parts);
            row.matters &= parts.is_some() || open_rows_matter;
            for field in (0..fields.len()).rev() {
                row = self.prepend(row, parts.map_or(&Pattern::Wildcard, |parts| &parts[field]));
            }
            rows.push(row);
        }
        self.columns.extend(fields.iter().rev());
        let mut missing = self.explore(rows, wants_missing, depth + 1)?;
        self.cells.truncate(cells);
        self.columns.truncate(columns);
        for witness in &mut missing {
            let parts: Vec<String> = witness.drain(columns..).rev().collect();
            witness.push(self.show(ty, index, Some(parts)));
        }
        Ok(missing)
    }

    /// Nothing for a type with too many values to list.
    fn constructor_count(&self, ty: Type) -> Option<usize> {
        match self.terms.head(ty) {
            Head::Bool => Some(2),
            Head::Tuple => Some(1),
            Head::Declared(id) => {
                let declared = self.items.declaration(id);
                matches!(declared.kind, DeclarationKind::Enum | DeclarationKind::Struct)
                    .then_some(declared.variants.len())
            }
            _ => None,
        }
    }

    fn field_types(&mut self, ty: Type, index: u32) -> Vec<Type> {
        let parts = self.terms.parts(ty);
        let Head::Declared(id) = self.terms.head(ty) else { return parts.to_vec() };
        let fields = &self.items.declaration(id).variants[index as usize].fields;
        fields.iter().map(|field| self.terms.substitute(field.ty, &parts)).collect()
    }

    fn show(&self, ty: Type, index: u32, fields: Option<Vec<String>>) -> String {
        let head = self.terms.head(ty);
        let Head::Declared(id) = head else {
            return if head == Head::Bool {
                (index == 1).to_string()
            } else {
                format!("({})", fields.unwrap_or_default().join(", "))
            };
        };
        let declared = self.items.declaration(id);
        let variant = &declared.variants[index as usize];
        let name = match declared.kind {
            DeclarationKind::Struct => self.items.type_name(head, self.module),
            _ if declared.module == ModuleId::PRELUDE && declared.syntax.name.text == "Option" => variant.name.clone(),
            _ => format!("{}.{}", self.items.type_name(head, self.module), variant.name),
        };
        let mut fields = fields.unwrap_or_else(|| vec!["_".into(); variant.fields.len()]);
        if declared.has_named_fields(index) {
            let tested = variant.fields.iter().zip(&fields).filter(|(_, pattern)| *pattern != "_");
            fields = tested.map(|(field, pattern)| format!("{}: {pattern}", field.name)).collect();
            fields.extend((fields.len() < variant.fields.len()).then(|| "..".into()));
        } else if fields.is_empty() {
            return name;
        }
        format!("{name}({})", fields.join(", "))
    }
}
