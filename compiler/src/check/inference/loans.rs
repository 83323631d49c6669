//! Checks that a place is left alone while the names of an `inout` pattern stand for its parts.
//!
//! Such a pattern takes a *loan* of the place. Lowering turns each use of a name into a use of the place itself, with no
//! further test, so memory safety rests on this check: the place must still have the variant and the length that the
//! pattern found. Any other use of the place *ends* the loan, and no path may lead from there to a use of a name.

use foldhash::HashSet;

use crate::diagnostic::Diagnostic;
use crate::source::{Sources, Span};
use crate::stack::deeper;
use crate::tree::*;

pub(super) fn check(code: &Code, sources: &Sources, errors: &mut Vec<Diagnostic>) {
    let mut check_loan = |subject: &Expr, pattern: &Pattern, scope: &dyn Fn(&mut Loan)| {
        let Some(mut loan) = Loan::new(subject, pattern) else { return };
        scope(&mut loan);
        errors.extend(loan.fault.map(|fault| fault.explain(sources, subject.span)));
    };
    for expr in code.value.descendants() {
        match &expr.kind {
            ExprKind::Match(subject, arms) => {
                for arm in arms {
                    check_loan(subject, &arm.pattern, &|loan| loan.own_arm(arm));
                }
            }
            ExprKind::For { pattern, source, body } => {
                if let Sequence::Collection(subject) = &**source {
                    check_loan(subject, pattern, &|loan| loan.own_loop(body));
                }
            }
            ExprKind::Block(statements, last) => {
                for (index, statement) in statements.iter().enumerate() {
                    if let Statement::Let { pattern, value, .. } = statement {
                        check_loan(value, pattern, &|loan| loan.block(&statements[index + 1..], last.as_deref()));
                    }
                }
            }
            _ => {}
        }
    }
}

/// The use that has ended the loan on some path to a point, if any has. Where no path leads, none has.
type Ended = Option<Span>;

enum Fault {
    UsedAfterEnd {
        end: Span,
        name: Span,
    },
    /// The loop that holds the loan comes round after its end.
    NextTurn {
        end: Span,
    },
    ChangedInGuard(Span),
}

#[derive(Clone, Copy, Default)]
struct LoopExits {
    at_break: Ended,
    at_continue: Ended,
}

/// A walk over the scope of one loan, in the order of evaluation.
struct Loan {
    place: PlacePath,
    /// The names of the pattern, and those of any `inout` patterns on these.
    names: HashSet<LocalId>,
    ended: Ended,
    /// Any end since the innermost `try` or `defer` began. An error may leave from just after it.
    ended_anywhere: Ended,
    /// The loops inside the scope that enclose this point.
    loops: Vec<LoopExits>,
    /// A guard that fails leads to the next arm, which trusts the tests before it.
    is_in_own_guard: bool,
    fault: Option<Fault>,
}

impl Loan {
    fn new(subject: &Expr, pattern: &Pattern) -> Option<Loan> {
        let ExprKind::Inout(place) = &subject.kind else { return None };
        let mut names = HashSet::default();
        pattern.for_each_binding(&mut |local| _ = names.insert(local));
        let place = place.place_path()?;
        Some(Loan {
            place,
            names,
            ended: None,
            ended_anywhere: None,
            loops: Vec::new(),
            is_in_own_guard: false,
            fault: None,
        })
    }

    fn own_arm(&mut self, arm: &Arm) {
        if let Some(guard) = &arm.guard {
            self.is_in_own_guard = true;
            self.expr(guard);
            self.is_in_own_guard = false;
        }
        self.expr(&arm.body);
    }

    fn own_loop(&mut self, body: &Expr) {
        self.loops.push(LoopExits::default());
        self.expr(body);
        if let Some(end) = self.ended.or(self.loops[0].at_continue) {
            self.fault.get_or_insert(Fault::NextTurn { end });
        }
    }

    fn touch(&mut self, place: &Expr, is_change: bool) {
        let (Some(path), span) = (place.place_path(), place.span) else { return };
        let (is_name, is_place) = (self.names.contains(&path.root), self.place.overlaps(&path));
        if is_change && self.is_in_own_guard && (is_name || is_place) {
            self.fault.get_or_insert(Fault::ChangedInGuard(span));
        }
        if let Some(end) = self.ended.filter(|_| is_name) {
            self.fault.get_or_insert(Fault::UsedAfterEnd { end, name: span });
        }
        if is_place {
            self.ended.get_or_insert(span);
            self.ended_anywhere.get_or_insert(span);
        }
    }

    fn find_place(&mut self, place: &Expr) {
        for part in operands_of_place(place) {
            self.expr(part);
        }
    }

    /// Another `inout` pattern reads its place for each test. If that place is one of the names, its names are too.
    fn meet(&mut self, subject: &Expr, pattern: &Pattern) {
        let ExprKind::Inout(place) = &subject.kind else { return };
        self.touch(place, true);
        if place.place_path().is_some_and(|path| self.names.contains(&path.root)) {
            pattern.for_each_binding(&mut |local| _ = self.names.insert(local));
        }
    }

    /// Walks code that may not run.
    fn maybe(&mut self, expr: Option<&Expr>) {
        let before = self.ended;
        if let Some(expr) = expr {
            self.expr(expr);
        }
        self.ended = self.ended.or(before);
    }

    /// Walks one of several branches, and returns the state at its end. The next branch starts where this one did.
    fn branch(&mut self, body: &Expr) -> Ended {
        let before = self.ended;
        self.expr(body);
        std::mem::replace(&mut self.ended, before)
    }

    /// Walks a loop, and once more if the first turn may end the loan for the second.
    fn repeat(&mut self, can_end_at_head: bool, turn: impl Fn(&mut Self)) {
        loop {
            let at_head = self.ended;
            self.loops.push(LoopExits::default());
            turn(self);
            let LoopExits { at_break, at_continue } = self.loops.pop().unwrap_or_default();
            self.ended = self.ended.or(at_continue);
            if at_head.is_some() || self.ended.is_none() {
                self.ended = at_break.or(at_head.filter(|_| can_end_at_head));
                return;
            }
        }
    }

    fn exits(&mut self, inner_loops: usize) -> Option<&mut LoopExits> {
        self.loops.iter_mut().nth_back(inner_loops)
    }

    fn call(&mut self, call: &Call) {
        if let Callee::Value(callee) = &call.callee {
            self.expr(callee);
        }
        for Argument { inout, value, .. } in &call.arguments {
            if *inout { self.find_place(value) } else { self.expr(value) }
        }
        // The `inout` arguments are all in use for the length of the call, so each one meets all the others.
        for _ in 0..2 {
            for argument in call.arguments.iter().filter(|argument| argument.inout) {
                self.touch(&argument.value, true);
            }
        }
    }

    /// A closure copies whole variables, but only the parts that it reads count as used. It takes them all at once.
    fn capture(&mut self, closure: &Closure) {
        let (mut pending, mut read) = (vec![&closure.body], Vec::new());
        while let Some(expr) = pending.pop() {
            match expr.kind {
                ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) => {
                    read.push(expr);
                    pending.extend(operands_of_place(expr));
                }
                _ => expr.for_each_child(|child| pending.push(child)),
            }
        }
        for place in read.iter().chain(&read) {
            self.touch(place, false);
        }
    }

    fn block(&mut self, statements: &[Statement], last: Option<&Expr>) {
        let mut defers = Vec::new();
        for statement in statements {
            match statement {
                Statement::Expr(value) => self.expr(value),
                Statement::Let { pattern, value, otherwise } => {
                    self.expr(value);
                    self.meet(value, pattern);
                    self.maybe_leave(otherwise.as_deref());
                }
                Statement::Defer(body) => defers.push((body, self.ended, self.ended_anywhere.take())),
            }
        }
        if let Some(last) = last {
            self.expr(last);
        }
        for (body, at_defer, earlier) in defers.into_iter().rev() {
            let later = self.ended_anywhere.take();
            let at_end = std::mem::replace(&mut self.ended, at_defer.or(later));
            self.expr(body);
            // A `defer` runs on every way out of its block, so an end inside it counts on all of them.
            let inside = self.ended_anywhere;
            for exits in &mut self.loops {
                *exits = LoopExits { at_break: exits.at_break.or(inside), at_continue: exits.at_continue.or(inside) };
            }
            self.ended = at_end.or(inside);
            self.ended_anywhere = earlier.or(later).or(inside);
        }
    }

    /// Walks a block that may run, and that does not reach its end if it does.
    fn maybe_leave(&mut self, block: Option<&Expr>) {
        if let Some(block) = block {
            self.branch(block);
        }
    }

    fn try_catch(&mut self, body: &Expr, clauses: &[Catch]) {
        let earlier = self.ended_anywhere.take();
        let mut after = self.branch(body);
        self.ended = self.ended.or(self.ended_anywhere);
        self.ended_anywhere = earlier.or(self.ended_anywhere);
        for clause in clauses {
            self.maybe(clause.guard.as_ref());
            after = after.or(self.branch(&clause.body));
        }
        self.ended = after;
    }

    fn expr(&mut self, expr: &Expr) {
        deeper(|| self.dispatch(expr));
    }

    fn dispatch(&mut self, expr: &Expr) {
        match &expr.kind {
            // Lowering may read a place before its indexes or after them.
            ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..) => {
                self.touch(expr, false);
                self.find_place(expr);
                self.touch(expr, false);
            }
            ExprKind::Inout(place) => self.find_place(place),
            ExprKind::Assign { place, value, .. } => {
                let places = place.assigned_places();
                for place in &places {
                    self.find_place(place);
                }
                self.expr(value);
                for place in places {
                    self.touch(place, true);
                }
            }
            ExprKind::Call(call) => self.call(call),
            ExprKind::Closure(closure) | ExprKind::SpawnBlock(closure) => self.capture(closure),
            ExprKind::Block(statements, last) => self.block(statements, last.as_deref()),
            ExprKind::Binary(BinaryOperator::And | BinaryOperator::Or | BinaryOperator::OrElse, left, right) => {
                self.expr(left);
                self.maybe(Some(right));
            }
            ExprKind::If { condition, then, otherwise } => {
                self.expr(condition);
                let after = self.branch(then);
                if let Some(otherwise) = otherwise {
                    self.expr(otherwise);
                }
                self.ended = after.or(self.ended);
            }
            ExprKind::Match(subject, arms) => {
                self.expr(subject);
                let mut after = None;
                for arm in arms {
                    self.meet(subject, &arm.pattern);
                    self.maybe(arm.guard.as_ref());
                    after = after.or(self.branch(&arm.body));
                }
                self.ended = after;
            }
            ExprKind::Select { arms, otherwise } => {
                for arm in arms {
                    self.maybe(arm.guard.as_ref());
                    for operand in arm.operation.operands() {
                        self.maybe(Some(operand));
                    }
                }
                let bodies = arms.iter().map(|arm| &arm.body).chain(otherwise.as_deref());
                self.ended = bodies.fold(None, |after: Ended, body| after.or(self.branch(body)));
            }
            ExprKind::Try { body, clauses } => self.try_catch(body, clauses),
            ExprKind::Loop(body) => self.repeat(false, |this| this.expr(body)),
            ExprKind::For { pattern, source, body } => {
                let subject = match &**source {
                    Sequence::Range { from, to, .. } => {
                        self.expr(from);
                        to
                    }
                    Sequence::Collection(subject) | Sequence::Mailbox(subject) => subject,
                };
                self.expr(subject);
                self.meet(subject, pattern);
                self.repeat(true, |this| {
                    this.meet(subject, pattern);
                    this.expr(body);
                });
            }
            &ExprKind::Break(inner_loops) => {
                let ended = self.ended.take();
                if let Some(exits) = self.exits(inner_loops) {
                    exits.at_break = exits.at_break.or(ended);
                }
            }
            &ExprKind::Continue(inner_loops) => {
                let ended = self.ended.take();
                if let Some(exits) = self.exits(inner_loops) {
                    exits.at_continue = exits.at_continue.or(ended);
                }
            }
            ExprKind::Return(_) | ExprKind::Throw(_) => {
                expr.for_each_child(|value| self.expr(value));
                self.ended = None;
            }
            _ => expr.for_each_child(|child| self.expr(child)),
        }
    }
}

/// Returns what is evaluated to find a place: its indexes, after its root if that is no variable.
fn operands_of_place(place: &Expr) -> impl Iterator<Item = &Expr> {
    let root = Some(place.root()).filter(|root| !matches!(root.kind, ExprKind::Local(_)));
    root.into_iter().chain(place.indexes())
}

impl Fault {
    fn explain(self, sources: &Sources, place: Span) -> Diagnostic {
        let text = sources.text(place);
        let in_use = |end| Diagnostic::error(format!("`{text}` is used while a pattern holds it `inout`"), end);
        match self {
            Fault::UsedAfterEnd { end, name } => in_use(end)
                .also(place, "the names of the pattern stand for parts of this")
                .also(name, "one of them is used here, afterwards")
                .help(
                    "finish with the names first, or read what you need before the pattern; other fields stay usable",
                ),
            Fault::NextTurn { end } => in_use(end)
                .also(place, "the loop goes on walking this")
                .help("read what you need before the loop, `break` after this, or walk the indexes instead"),
            Fault::ChangedInGuard(change) => Diagnostic::error(format!("a guard cannot change `{text}`"), change)
                .also(place, "the arms below have yet to test this")
                .help("make the change in the body of the arm"),
        }
    }
}
