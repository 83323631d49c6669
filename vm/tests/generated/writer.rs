//! The state of writing one program: chance, the items so far, and what the current position allows.
//!
//! Every program ends. A function calls only those finished before it, or itself with less fuel, and loops are counted.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::operation::Operation;
use crate::types::{Head, Type};

/// About how many choices make a program. Larger ones mix more features, and take longer to compile.
const BUDGET: std::ops::Range<i32> = 16..52;
/// One program in this many has several times the budget.
const ONE_LARGE_IN: u32 = 25;
const STRESS_FACTOR: u32 = 8;
/// How deep expressions and statements nest.
const MAX_DEPTH: u32 = 7;
/// How often a loop turns at most, or a function recurses.
pub(crate) const TURNS: u32 = 3;
/// How often one piece of code may run. A value can double each time.
const MAX_REPEATS: u32 = TURNS * TURNS;

pub(crate) struct Writer {
    pub(crate) seed: u64,
    pub(crate) rng: Rng,
    pub(crate) items: String,
    pub(crate) declarations: Vec<Declaration>,
    /// The calls of each function, with the repeats that it was written for.
    pub(crate) functions: Vec<(Operation, u32)>,
    /// The type of each constant, and the code that uses it.
    pub(crate) constants: Vec<(Type, String)>,
    /// The indexes of the fields whose names a pattern has bound.
    pub(crate) bound_fields: BTreeSet<usize>,
    /// A few types that most choices come from, so that values meet.
    pub(crate) favourites: Vec<Type>,
    pub(crate) scope: Scope,
    pub(crate) budget: i32,
    /// Bits for the few choices that this program makes far more often, since some faults need a feature many times.
    stress: u64,
    depth: u32,
    /// How many expressions are being written, one inside the other.
    pub(crate) nesting: u32,
    names: u32,
}

pub(crate) struct Declaration {
    pub(crate) is_struct: bool,
    pub(crate) is_generic: bool,
    /// A struct has one variant, and no first variant needs a value of its own type.
    pub(crate) variants: Vec<Variant>,
    pub(crate) iter: IterMethod,
}

pub(crate) struct Variant {
    pub(crate) fields: Vec<Type>,
    pub(crate) is_named: bool,
    /// The default of each field, if it has one.
    pub(crate) defaults: Vec<Option<String>>,
}

#[derive(Clone)]
pub(crate) enum IterMethod {
    Missing,
    Unfinished,
    Written { item: Type, repeats: u32 },
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub(crate) variables: Vec<Variable>,
    /// The `pausable?` parameters that may be called here.
    pub(crate) callbacks: Vec<Variable>,
    /// The variables that stand for parts of a place, by an `inout` pattern.
    pub(crate) lent_names: Vec<String>,
    pub(crate) can_pause: bool,
    /// The loops that a jump may leave, outermost first.
    pub(crate) loops: Vec<Loop>,
    /// Whether there is a type `T`, and with it a variable `seed` of that type.
    pub(crate) is_generic: bool,
    pub(crate) exit: Exit,
    /// Whether a cancel unwinds this function. An error that left one of its `defer`s would then only be reported.
    pub(crate) is_cancelled: bool,
    pub(crate) yields: Option<Yields>,
    pub(crate) repeats: u32,
}

#[derive(Clone)]
pub(crate) struct Loop {
    pub(crate) label: Option<String>,
    /// The variable by which the plain form leaves this loop for a labelled one around it.
    pub(crate) flag: Option<String>,
}

/// How a `return` is written.
#[derive(Clone, Default)]
pub(crate) enum Exit {
    #[default]
    Forbidden,
    Value(Type),
    Fixed(String),
}

#[derive(Clone)]
pub(crate) struct Yields {
    pub(crate) value: Type,
    pub(crate) reply: Type,
    /// Whether the plain form pushes to a list instead.
    pub(crate) is_collected: bool,
}

#[derive(Clone)]
pub(crate) struct Variable {
    /// A field counts as a variable where the whole is out of reach, and its name is then a path.
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) can_change: bool,
}

impl Variable {
    pub(crate) fn is_field(&self) -> bool {
        self.name.contains('.')
    }
}

/// One way to write something, with its weight. It gives nothing where it does not apply.
pub(crate) type Choice<'a, V> = (u32, &'a dyn Fn(&mut Writer) -> Option<V>);

impl Writer {
    pub(crate) fn new(seed: u64) -> Writer {
        let mut rng = Rng::with_seed(seed);
        Writer {
            seed,
            budget: rng.i32(BUDGET) * if rng.u32(..ONE_LARGE_IN) == 0 { 5 } else { 1 },
            stress: rng.u64(..) & rng.u64(..) & rng.u64(..),
            rng,
            items: String::new(),
            declarations: Vec::new(),
            functions: Vec::new(),
            constants: Vec::new(),
            bound_fields: BTreeSet::new(),
            favourites: Vec::new(),
            scope: Scope { repeats: 1, ..Scope::default() },
            depth: 0,
            nesting: 0,
            names: 0,
        }
    }

    pub(crate) fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub(crate) fn pick<V: Clone>(&mut self, items: &[V]) -> Option<V> {
        self.rng.choice(items).cloned()
    }

    pub(crate) fn one_of(&mut self, texts: &[&'static str]) -> &'static str {
        texts[self.rng.usize(..texts.len())]
    }

    /// Tries choices until one applies, which one of them must be able to.
    pub(crate) fn choose<V>(&mut self, choices: &[Choice<'_, V>]) -> V {
        self.budget -= 1;
        self.depth += 1;
        let stress = self.stress.rotate_left(7 * choices.len() as u32);
        let weight = |index: usize| choices[index].0 * if stress >> index & 1 == 1 { STRESS_FACTOR } else { 1 };
        let mut total = 0;
        let running_total = |index| {
            total += weight(index);
            total
        };
        let bounds: Vec<u32> = (0..choices.len()).map(running_total).collect();
        loop {
            let ticket = self.rng.u32(..total);
            if let Some(code) = choices[bounds.partition_point(|&bound| bound <= ticket)].1(self) {
                self.depth -= 1;
                return code;
            }
        }
    }

    /// Whether to write something with parts, which gets less likely with depth.
    pub(crate) fn has_room(&mut self) -> bool {
        self.budget > 0 && self.rng.u32(..MAX_DEPTH) >= self.depth
    }

    /// Pays for an expression inside a leaf, if the budget allows. Leaves that hold leaves for free need not end.
    pub(crate) fn spend(&mut self) -> bool {
        self.budget -= 1;
        self.budget >= 0
    }

    pub(crate) fn can_repeat(&self) -> bool {
        self.scope.repeats * TURNS <= MAX_REPEATS
    }

    pub(crate) fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub(crate) fn declare(&mut self, name: &str, ty: &Type, can_change: bool) {
        self.scope.variables.retain(|variable| variable.name != name);
        self.scope.variables.push(Variable { name: name.into(), ty: ty.clone(), can_change });
    }

    /// Decides whether the variables with certain names can change.
    pub(crate) fn set_can_change(&mut self, is_meant: impl Fn(&str) -> bool, can_change: bool) {
        for variable in self.scope.variables.iter_mut().filter(|variable| is_meant(&variable.name)) {
            variable.can_change = can_change;
        }
    }

    /// Declares a new name that cannot change.
    pub(crate) fn bind(&mut self, ty: &Type) -> String {
        let name = self.name("b");
        self.declare(&name, ty, false);
        name
    }

    /// Undoes what `write` does to the scope.
    pub(crate) fn scoped<V>(&mut self, write: impl FnOnce(&mut Writer) -> V) -> V {
        self.in_scope(self.scope.clone(), write)
    }

    pub(crate) fn in_scope<V>(&mut self, scope: Scope, write: impl FnOnce(&mut Writer) -> V) -> V {
        let outer = std::mem::replace(&mut self.scope, scope);
        let written = write(self);
        self.scope = outer;
        written
    }

    /// Writes the body of a function, which gets some depth back so that it is not always trivial.
    pub(crate) fn in_function<V>(&mut self, scope: Scope, write: impl FnOnce(&mut Writer) -> V) -> V {
        let depth = self.depth;
        self.depth = depth.min(2);
        let written = self.in_scope(scope, write);
        self.depth = depth;
        written
    }

    /// The scope inside a closure or a `spawn` block.
    pub(crate) fn captured(&self, can_pause: bool, result: &Type) -> Scope {
        let kept = self.scope.variables.iter().filter(|variable| variable.ty.is_sendable());
        let variables = kept.map(|variable| Variable { can_change: false, ..variable.clone() }).collect();
        let exit = Exit::Value(result.clone());
        let Scope { is_generic, repeats, .. } = self.scope;
        Scope { variables, can_pause, exit, is_generic, repeats, ..Scope::default() }
    }

    /// The fields of each variant of a struct or an enum, with its type argument filled in.
    pub(crate) fn variants(&self, ty: &Type) -> Vec<Vec<Type>> {
        let Head::Declared { index, .. } = ty.head else { return Vec::new() };
        let mut fill = |part: &Type| matches!(part.head, Head::Parameter(_)).then(|| ty.arguments[0].clone());
        let variants = self.declarations[index].variants.iter();
        variants.map(|variant| variant.fields.iter().map(|field| field.rewrite(&mut fill)).collect()).collect()
    }

    pub(crate) fn declared_variant(&self, ty: &Type, variant: usize) -> Option<&Variant> {
        let Head::Declared { index, .. } = ty.head else { return None };
        self.declarations[index].variants.get(variant)
    }

    pub(crate) fn has_named_fields(&self, ty: &Type, variant: usize) -> bool {
        self.declared_variant(ty, variant).is_some_and(|variant| variant.is_named)
    }

    pub(crate) fn is_struct(&self, ty: &Type) -> bool {
        matches!(ty.head, Head::Declared { index, .. } if self.declarations[index].is_struct)
    }
}
