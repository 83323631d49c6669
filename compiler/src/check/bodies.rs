//! Chooses which bodies are checked, and in what order: each constant before its uses, and of the library's functions
//! only those that the script reaches.

use super::constants::{Constant, Constants, check_default};
use super::environment::items::{Header, Items, Known, Role};
use super::environment::terms::{ERROR, Terms};
use super::inference::body::{self, Checked, Context};
use super::inference::needs::{self, Demand, Instantiation};
use crate::diagnostic::Diagnostic;
use crate::source::Sources;
use crate::tree::{Body, FunctionId, HostFunction, Types};

pub(super) fn check(
    items: &Items<'_>,
    known: Known,
    sources: &Sources,
    host_functions: &[HostFunction],
    terms: &mut Terms,
    types: &mut Types,
    errors: &mut Vec<Diagnostic>,
) -> (Vec<Body>, Constants) {
    let unchecked = |header: &Header<'_>| if header.syntax.body.is_some() { Body::Unchecked } else { Body::Native };
    let mut bodies: Vec<Body> = items.functions.iter().map(unchecked).collect();
    for (index, function) in (0..).zip(host_functions) {
        bodies[function.id.0 as usize] = Body::Host(index);
    }
    let all = || (0..items.functions.len() as u32).map(FunctionId);
    let focus = items.index.as_ref().map(|index| index.borrow().focus);
    let is_wanted = |header: &Header<'_>| {
        !is_checked_on_use(items, header) || focus.is_some_and(|focus| focus.touches(header.syntax.name.span.start))
    };
    let mut pending: Vec<FunctionId> = all().filter(|&id| is_wanted(items.function(id))).collect();
    pending.sort_by_key(|&id| std::cmp::Reverse(items.function(id).syntax.name.span.start));
    let mut queue = Queue {
        items,
        known,
        sources,
        items_have_errors: !errors.is_empty(),
        terms,
        types,
        errors,
        bodies,
        pending,
        constants: Constants::default(),
        demands: Vec::new(),
        instantiations: Vec::new(),
    };

    for id in all().filter(|&id| matches!(items.function(id).role, Role::Constant | Role::FieldDefault)) {
        queue.constant_after_its_uses(id);
    }
    queue.items_have_errors = !queue.errors.is_empty();
    items.note(|index| index.items_have_errors = queue.items_have_errors);
    while let Some(id) = queue.pending.pop().filter(|_| !items.are_too_many(queue.errors)) {
        if let Body::Unchecked = queue.bodies[id.0 as usize] {
            let checked = queue.infer(id);
            queue.accept(id, checked);
        }
    }
    needs::solve(items, queue.terms, &queue.demands, &queue.instantiations, queue.errors);
    (queue.bodies, queue.constants)
}

/// Such a function is known to be free of errors, so only its tree is of interest.
fn is_checked_on_use(items: &Items<'_>, header: &Header<'_>) -> bool {
    items.is_library(header.module) || items.session.has_checked(header.module)
}

struct Queue<'q> {
    items: &'q Items<'q>,
    known: Known,
    sources: &'q Sources,
    items_have_errors: bool,
    terms: &'q mut Terms,
    types: &'q mut Types,
    errors: &'q mut Vec<Diagnostic>,
    bodies: Vec<Body>,
    /// The functions that have yet to be checked, the next last.
    pending: Vec<FunctionId>,
    constants: Constants,
    demands: Vec<Demand>,
    instantiations: Vec<Instantiation>,
}

impl Queue<'_> {
    fn infer(&mut self, id: FunctionId) -> Checked {
        let Queue { items, known, sources, items_have_errors, .. } = *self;
        let context = Context { items, known, constants: &self.constants, sources, items_have_errors };
        body::check(context, self.terms, self.types, id)
    }

    /// Checking a constant shows which others it uses. If any of those is new, it is checked again after them.
    fn constant_after_its_uses(&mut self, first: FunctionId) {
        let mut stack = vec![first];
        while let Some(id) = stack.pop().filter(|_| !self.items.are_too_many(self.errors)) {
            if self.constants.checked.contains_key(&id) {
                continue;
            }
            self.constants.begun.insert(id);
            let checked = self.infer(id);
            let is_needed_first = |used: &&FunctionId| {
                matches!(self.items.function(**used).role, Role::Constant | Role::FieldDefault)
                    && !self.constants.begun.contains(used)
            };
            let first: Vec<FunctionId> = checked.findings.used.iter().rev().filter(is_needed_first).copied().collect();
            if first.is_empty() {
                self.accept(id, checked);
            } else {
                stack.push(id);
                stack.extend(first);
            }
        }
    }

    fn accept(&mut self, id: FunctionId, mut checked: Checked) {
        let folded = match self.items.function(id).role {
            Role::Function => None,
            _ => self.fold(id, &mut checked),
        };
        let Checked { code, findings, .. } = checked;
        self.bodies[id.0 as usize] = folded.unwrap_or(Body::Code(code));
        self.errors.extend(findings.errors);
        self.demands.extend(findings.demands);
        self.instantiations.extend(findings.instantiations);
        let items = self.items;
        self.pending.extend(findings.used.into_iter().filter(|&used| is_checked_on_use(items, items.function(used))));
    }

    /// Records what is known of a constant or a default, and returns its body if that folds.
    fn fold(&mut self, id: FunctionId, checked: &mut Checked) -> Option<Body> {
        let (header, errors) = (self.items.function(id), &mut checked.findings.errors);
        let has_errors = |used| self.constants.checked.get(used).is_some_and(|constant| constant.has_errors);
        let uses_errors = checked.findings.used.iter().any(has_errors);
        let mut value = None;
        if errors.is_empty() && !uses_errors {
            let form =
                if header.role == Role::Constant { Ok(()) } else { check_default(self.items, &checked.code.value) };
            match form.and_then(|()| self.constants.fold(self.items, &checked.code.value)) {
                Ok(None) if checked.open_types > 0 => errors.push(open_type(header)),
                Ok(folded) => value = folded,
                Err(error) => errors.push(error),
            }
        }
        let has_errors = uses_errors || !errors.is_empty();
        let is_inferred = header.role == Role::Constant && header.syntax.result.is_none();
        let ty = if has_errors && is_inferred { ERROR } else { checked.result };
        let body = value.as_ref().map(|value| Body::Data(value.data.clone()));
        self.constants.checked.insert(id, Constant { ty, open_types: checked.open_types, value, has_errors });
        body
    }
}

fn open_type(header: &Header<'_>) -> Diagnostic {
    let name = header.syntax.name;
    Diagnostic::error(format!("cannot infer all of the type of `{}`", name.text), name.span)
        .label("it has one value for the whole run, so its uses do not decide its type")
        .help(format!("write the type, as in `const {}: Cell<List<int>> = Cell.new([]);`", name.text))
}
