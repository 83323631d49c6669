//! Infers what generic functions need of their type arguments, and checks every need where a type meets it.
//!
//! A demand on a type either fails at some part of it, or comes down to demands on the type parameters in it. Those
//! become needs of the enclosing function, and so demands at each of its uses, until nothing new is found.

mod formats;
mod walk;

use foldhash::{HashMap, HashSet};

pub(crate) use self::formats::Format;
use self::formats::Part;
use self::walk::Walk;
use crate::check::environment::items::Items;
use crate::check::environment::terms::Terms;
use crate::check::environment::wording::show;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::{DeclarationId, FunctionId, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Need {
    Ordered,
    Numeric,
    Addable,
    /// Fit to be that part of the data of a format.
    Data(Format, Part),
    /// Free of generators.
    Sendable,
    /// A struct, an enum or a string.
    Throwable,
    /// A struct or an enum.
    Catchable,
}

impl Need {
    /// Returns what this need of a struct or an enum asks of each of its fields.
    fn of_fields(self) -> Need {
        match self {
            Need::Data(format, Part::Whole) => Need::Data(format, format.part_of_fields()),
            other => other,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Reason {
    Operator(&'static str),
    /// A sign in the format of an interpolation.
    Format(&'static str),
    Capture,
    Constant,
    /// The value is thrown or caught.
    Error,
    /// The value goes to another task, or comes from one.
    Transfer,
    Instantiation(FunctionId),
}

#[derive(Clone, Copy)]
pub(crate) struct Demand {
    /// The function in whose body it stands.
    pub(super) within: FunctionId,
    pub(super) ty: Type,
    pub(super) need: Need,
    pub(super) reason: Reason,
    pub(super) span: Span,
}

/// A call of a generic function, or its name as a value.
pub(crate) struct Instantiation {
    pub(super) within: FunctionId,
    pub(super) callee: FunctionId,
    /// The type arguments, each with whether inference left some of it open.
    pub(super) arguments: Vec<(Type, bool)>,
    pub(super) span: Span,
}

/// A need of one type parameter of a function.
type Bound = (FunctionId, u32, Need);

#[derive(Clone, Default)]
struct Verdict {
    /// A part of the type that fails the need.
    culprit: Option<Type>,
    parameters: Vec<(u32, Need)>,
}

pub(crate) fn solve(
    items: &Items<'_>,
    terms: &Terms,
    demands: &[Demand],
    instantiations: &[Instantiation],
    errors: &mut Vec<Diagnostic>,
) {
    let mut solver = Solver {
        items,
        terms,
        errors,
        summaries: HashMap::default(),
        verdicts: HashMap::default(),
        causes: HashMap::default(),
        fresh: Vec::new(),
    };
    solver.add_stated_needs();
    for &demand in demands {
        solver.demand(demand, None);
    }
    let mut by_callee: HashMap<FunctionId, Vec<&Instantiation>> = HashMap::default();
    for it in instantiations {
        by_callee.entry(it.callee).or_default().push(it);
    }
    while let Some(bound @ (callee, parameter, need)) = solver.fresh.pop() {
        for &&Instantiation { within, ref arguments, span, .. } in by_callee.get(&callee).into_iter().flatten() {
            let (ty, is_open) = arguments[parameter as usize];
            let header = items.function(callee);
            if is_open && matches!(need, Need::Data(..)) && terms.has_parameters(header.result) {
                let error =
                    Diagnostic::error(format!("cannot infer the type that `{}` should give", header.name), span);
                solver.errors.push(error.help("write it out, as in `let order: Order = …`"));
            }
            let caused_at = solver.causes[&bound].filter(|_| !items.is_library(header.module));
            solver.demand(Demand { within, ty, need, reason: Reason::Instantiation(callee), span }, caused_at);
        }
    }
}

struct Solver<'s> {
    items: &'s Items<'s>,
    terms: &'s Terms,
    errors: &'s mut Vec<Diagnostic>,
    /// For a need, the verdict on the fields of each declaration.
    summaries: HashMap<Need, Vec<Verdict>>,
    verdicts: HashMap<(Type, Need), Verdict>,
    /// Every bound found, with the place in the function's body that it comes from.
    causes: HashMap<Bound, Option<Span>>,
    /// Bounds that are not yet checked at the uses of their functions.
    fresh: Vec<Bound>,
}

impl Solver<'_> {
    fn add_stated_needs(&mut self) {
        for (id, header) in (0..).map(FunctionId).zip(&self.items.functions) {
            for (parameter, word) in header.syntax.needs {
                let need = match word.text {
                    "ordered" => Some(Need::Ordered),
                    "numeric" => Some(Need::Numeric),
                    "sendable" => Some(Need::Sendable),
                    other => Format::named(other).map(|format| Need::Data(format, Part::Whole)),
                };
                match header.generics.iter().position(|name| name.text == parameter.text).zip(need) {
                    Some((index, need)) => self.add((id, index as u32, need), None),
                    None => self.errors.push(
                        Diagnostic::error("unknown type parameter or need", parameter.span.to(word.span))
                            .help("the needs are `ordered`, `numeric`, `sendable` and the names of data formats"),
                    ),
                }
            }
        }
    }

    fn add(&mut self, bound: Bound, caused_at: Option<Span>) {
        self.causes.entry(bound).or_insert_with(|| {
            self.fresh.push(bound);
            caused_at
        });
    }

    fn demand(&mut self, demand: Demand, caused_at: Option<Span>) {
        let Demand { within, ty, need, span, .. } = demand;
        if !self.verdicts.contains_key(&(ty, need)) {
            self.summarise(need);
            let mut walk = self.walk(need);
            walk.judge(ty, need);
            let verdict = walk.verdict;
            self.verdicts.insert((ty, need), verdict);
        }
        let Verdict { culprit, parameters } = self.verdicts[&(ty, need)].clone();
        for (index, need) in parameters {
            self.add((within, index, need), Some(span));
        }
        if let Some(culprit) = culprit.filter(|_| !self.items.are_too_many(self.errors)) {
            let error = self.explain(demand, culprit);
            self.errors.push(match caused_at {
                Some(caused_at) => error.also(caused_at, "the need comes from here"),
                None => error,
            });
        }
    }

    fn walk(&self, need: Need) -> Walk<'_> {
        Walk {
            items: self.items,
            terms: self.terms,
            summaries: &self.summaries[&need],
            verdict: Verdict::default(),
            seen: HashSet::default(),
            consulted: Vec::new(),
        }
    }

    /// Declarations may be recursive, so each field is judged again whenever a summary that it consulted grows.
    fn summarise(&mut self, need: Need) {
        if self.summaries.contains_key(&need) {
            return;
        }
        let declarations = &self.items.declarations;
        self.summaries.insert(need, vec![Verdict::default(); declarations.len()]);
        let mut pending: Vec<(usize, Type)> = Vec::new();
        for (index, declared) in declarations.iter().enumerate() {
            let fields = declared.variants.iter().flat_map(|it| &it.fields).filter(|field| !field.hidden);
            pending.extend(fields.map(|field| (index, field.ty)));
        }
        let mut readers: HashMap<DeclarationId, Vec<(usize, Type)>> = HashMap::default();
        while let Some((index, field)) = pending.pop() {
            let mut walk = self.walk(need);
            walk.judge(field, need.of_fields());
            let Walk { verdict, consulted, .. } = walk;
            for id in consulted {
                readers.entry(id).or_default().push((index, field));
            }
            let summary = &mut self.summaries.entry(need).or_default()[index];
            let before = (summary.culprit, summary.parameters.len());
            summary.culprit = summary.culprit.or(verdict.culprit);
            for parameter in verdict.parameters {
                if !summary.parameters.contains(&parameter) {
                    summary.parameters.push(parameter);
                }
            }
            if before != (summary.culprit, summary.parameters.len()) {
                pending.extend(readers.remove(&DeclarationId(index as u32)).unwrap_or_default());
            }
        }
    }

    fn explain(&self, Demand { within, ty, need, reason, span }: Demand, culprit: Type) -> Diagnostic {
        let [whole, part] =
            [ty, culprit].map(|ty| show(self.items, self.terms, self.items.function(within).type_scope(), ty));
        let (fault, rule) = match need {
            Need::Ordered => {
                ("is not ordered", "numbers, strings, bytes, and lists, tuples, structs and enums of those are")
            }
            Need::Numeric => ("is not a number", "arithmetic takes an `int` or a `float`"),
            Need::Addable => ("cannot be added", "`+` adds numbers, and joins strings, lists and bytes"),
            Need::Data(format, _) => format.fault_and_rule(),
            Need::Throwable => {
                ("cannot be thrown", "`throw` takes a struct, an enum or a string; give the value a struct of its own")
            }
            Need::Catchable => (
                "is not a type that `catch` can name",
                "a clause names a struct or an enum; without a type it sees every error, thrown strings too, as an `Error`",
            ),
            Need::Sendable => (
                "cannot leave its task",
                "a generator belongs to the task that made it; make it where it is used, or pass on its `to_list()`",
            ),
        };
        let message = match reason {
            Reason::Capture => format!("a closure or a `spawn` block cannot capture a `{whole}`"),
            Reason::Constant => format!("a constant cannot hold a `{part}`"),
            _ => format!("`{whole}` {fault}"),
        };
        let label = match reason {
            Reason::Operator(symbol) => format!("`{symbol}` cannot take it"),
            Reason::Format(sign) => format!("the format `{sign}` cannot take it"),
            Reason::Constant => "every task can read this".into(),
            Reason::Error if need == Need::Sendable => "an error can pass to the task that joins this one".into(),
            Reason::Error => String::new(),
            Reason::Capture => "captured here".into(),
            Reason::Transfer => "it would pass between tasks here".into(),
            Reason::Instantiation(callee) => format!("`{}` cannot take it", self.items.function(callee).name),
        };
        let cause = (whole != part).then(|| format!("the cause is the `{part}` in it"));
        let rule = match need {
            Need::Numeric | Need::Addable if whole.starts_with("Option<") => {
                "take the value out of the option with `??`, `if let` or `unwrap()`"
            }
            Need::Numeric | Need::Addable if whole.starts_with("Task<") => "`join()` waits for a task's result",
            Need::Numeric if matches!(reason, Reason::Format(_)) => {
                "any value takes a fill, an alignment and a width, as in `:0>8`"
            }
            Need::Numeric if whole == "string" && matches!(reason, Reason::Operator("*")) => {
                "read a number with `parse_int()`, or repeat text with `repeat(n)`"
            }
            _ => rule,
        };
        Diagnostic::error(message, span).label(label).maybe_help(cause).help(rule)
    }
}
