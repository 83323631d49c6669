//! Finds changes that are lost: one that is never read, and one that a closure still in use will not see.
//!
//! One walk numbers the reads and changes of each variable in the order of evaluation. A read may follow a change if
//! it has a later number, or shares a loop with it that the variable outlives. Branches are not told apart, so a
//! change in one counts as read if a later branch reads the variable.

use std::ops::Range;

use crate::diagnostic::Diagnostic;
use crate::source::{ModuleKind, Span};
use crate::stack::deeper;
use crate::tree::*;

pub(crate) fn warnings(program: &Program) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let is_quiet: Vec<bool> = program.functions.iter().map(|function| is_quiet(program, function)).collect();
    for function in program.functions.iter().filter(|function| function.module_kind == ModuleKind::Script) {
        let Body::Code(code) = &function.body else { continue };
        let mut walk = Walk::new(program, code, &is_quiet);
        for (variable, parameter) in walk.variables.iter_mut().zip(&function.parameters) {
            variable.is_read_at_exit |= parameter.inout;
        }
        walk.expr(&code.value, false);
        walk.report(&mut warnings);
    }
    warnings
}

/// Whether a call of it, with the result dropped, plainly does nothing but change its `inout` argument.
fn is_quiet(program: &Program, function: &Function) -> bool {
    fn acts(program: &Program, expr: &Expr) -> bool {
        let mut found = match &expr.kind {
            ExprKind::Call(call) => match call.callee {
                Callee::Function(id, _) => {
                    let callee = &program.functions[id.0 as usize];
                    let computes = expr.ty != Type::UNIT || callee.parameters.iter().any(|parameter| parameter.inout);
                    !(callee.in_library() && computes)
                }
                Callee::Value(_) => true,
            },
            ExprKind::Spawn(_) | ExprKind::SpawnBlock(_) | ExprKind::Throw(_) => true,
            _ => false,
        };
        expr.for_each_child(|child| found = found || deeper(|| acts(program, child)));
        found
    }
    let has_other_effects = || matches!(&function.body, Body::Code(code) if acts(program, &code.value));
    function.kind == FunctionKind::Plain && (function.in_library() || !has_other_effects())
}

/// Calls `visit` with each closure that is the value, or stands directly in it.
fn held_closures<'e>(value: &'e Expr, visit: &mut impl FnMut(&'e Closure, Span)) {
    match &value.kind {
        ExprKind::Closure(closure) => visit(closure, value.span),
        ExprKind::List(items) => {
            for item in items {
                held_closures(item, visit);
            }
        }
        ExprKind::Map(entries) => {
            for (_, item) in entries {
                held_closures(item, visit);
            }
        }
        ExprKind::Construct { fields, .. } => {
            for (_, item) in fields {
                held_closures(item, visit);
            }
        }
        _ => {}
    }
}

/// How many lists, maps and options are looked through for a resource.
const RESOURCE_DEPTH: u32 = 4;

/// To change what holds a socket or a file may close it or keep it open, which is an effect without any read.
fn holds_resource(program: &Program, ty: Type, depth: u32) -> bool {
    let inside = |part| depth > 0 && holds_resource(program, part, depth - 1);
    match program.types.kind(ty) {
        TypeKind::List(part) | TypeKind::Map(_, part) => inside(*part),
        TypeKind::Declared(id, parts) if *id == program.option => inside(parts[0]),
        TypeKind::Declared(id, _) => program.declarations[id.0 as usize].kind == DeclarationKind::Resource,
        _ => false,
    }
}

/// A moment in the order of evaluation.
type Time = u32;

#[derive(Default)]
struct Variable {
    /// How many loops are around its declaration.
    loop_depth: usize,
    last_read: Time,
    /// The last loop that reads it, of those that it outlives, as an index into [`Walk::loops`].
    last_loop: Option<usize>,
    /// Whether the variable is an `inout` parameter, a `defer` reads it, or it keeps a resource open. A `_` counts too.
    is_read_at_exit: bool,
    changes: Vec<Change>,
    /// The last assignment to the whole of it, if nothing has read that: its place, and its run of straight code.
    unread: Option<(Span, u32)>,
    /// The closures that captured it and were bound to a name: that name, when, and where.
    closures: Vec<(LocalId, Time, Span)>,
}

#[derive(Clone, Copy)]
struct Change {
    time: Time,
    /// A read after this moment may see the change.
    seen_from: Time,
    /// Whether the change is the only point of its statement.
    is_plain: bool,
    /// The end of the block around it, if that leaves the function.
    horizon: Option<Time>,
    span: Span,
}

struct Walk<'p> {
    code: &'p Code,
    variables: Vec<Variable>,
    now: Time,
    is_quiet: &'p [bool],
    /// When each loop so far began and ended, and which of them enclose this point.
    loops: Vec<Range<Time>>,
    enclosing: Vec<usize>,
    /// The changes that have no horizon, in order, each as a variable and its number there.
    open_changes: Vec<(LocalId, usize)>,
    /// Goes up wherever control may branch or join.
    run: u32,
    in_defer: bool,
    /// A handler may read a value between two assignments.
    in_try: bool,
    /// A variable, an assignment to it that is lost, and the assignment that replaces it.
    overwritten: Vec<(LocalId, Span, Span)>,
}

impl<'p> Walk<'p> {
    fn new(program: &'p Program, code: &'p Code, is_quiet: &'p [bool]) -> Self {
        let variable = |local: &Local| Variable {
            is_read_at_exit: local.name == "_" || holds_resource(program, local.ty, RESOURCE_DEPTH),
            ..Variable::default()
        };
        let variables = code.locals.iter().map(variable).collect();
        Walk {
            code,
            variables,
            now: 0,
            is_quiet,
            loops: Vec::new(),
            enclosing: Vec::new(),
            open_changes: Vec::new(),
            run: 0,
            in_defer: false,
            in_try: false,
            overwritten: Vec::new(),
        }
    }

    fn report(&self, warnings: &mut Vec<Diagnostic>) {
        for &(local, span, later) in &self.overwritten {
            let message = format!("this change to `{}` is never read", self.code.locals[local.0 as usize].name);
            warnings.push(Diagnostic::warning(message, span).also(later, "it is replaced here first"));
        }
        for (variable, Local { name, .. }) in self.variables.iter().zip(&self.code.locals) {
            for &(holder, made, span) in &variable.closures {
                let next = variable.changes.get(variable.changes.partition_point(|change| change.time < made));
                let (closure, uses) = (&self.code.locals[holder.0 as usize].name, &self.variables[holder.0 as usize]);
                if let Some(change) = next.filter(|change| uses.changes.is_empty() && self.may_follow(uses, change)) {
                    let message = format!("the closure `{closure}` will not see this change to `{name}`");
                    warnings.push(
                        Diagnostic::warning(message, change.span)
                            .also(span, format!("it captured a copy of `{name}` here, and is used after the change"))
                            .help(format!("pass `{name}` as an argument, or make the closure after the change")),
                    );
                }
            }
            let is_lost = |change: &&Change| change.is_plain && variable.last_read <= change.seen_from;
            if let Some(change) = variable.changes.iter().find(is_lost).filter(|_| !variable.is_read_at_exit) {
                warnings.push(
                    Diagnostic::warning(format!("this change to `{name}` is never read"), change.span)
                        .help("a variable holds its own copy: change the original in place, with `inout` if a pattern finds it, or store the copy back"),
                );
            }
        }
    }

    /// Whether a read of the variable may come after a change of another.
    fn may_follow(&self, variable: &Variable, change: &Change) -> bool {
        let is_later = variable.last_read > change.time && change.horizon.is_none_or(|end| variable.last_read <= end);
        let comes_round = variable.last_loop.is_some_and(|index| self.loops[index].contains(&change.time));
        is_later || variable.is_read_at_exit || (comes_round && change.horizon.is_none())
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn read(&mut self, local: LocalId) {
        let now = self.tick();
        let variable = &mut self.variables[local.0 as usize];
        (variable.last_read, variable.unread) = (now, None);
        variable.last_loop = self.enclosing.get(variable.loop_depth).copied().or(variable.last_loop);
        variable.is_read_at_exit |= self.in_defer;
    }

    /// Walks the indexes of a place, and returns its variable.
    fn place(&mut self, place: &Expr) -> Option<LocalId> {
        deeper(|| match &place.kind {
            ExprKind::Local(local) => Some(*local),
            ExprKind::Field(owner, _) => self.place(owner),
            ExprKind::Index(owner, index) => {
                let local = self.place(owner);
                self.expr(index, false);
                local
            }
            _ => None,
        })
    }

    fn change(&mut self, local: LocalId, is_plain: bool, span: Span) {
        let time = self.tick();
        let variable = &mut self.variables[local.0 as usize];
        let seen_from = self.enclosing.get(variable.loop_depth).map_or(time, |&index| self.loops[index].start);
        self.open_changes.push((local, variable.changes.len()));
        variable.changes.push(Change { time, seen_from, is_plain, horizon: None, span });
        variable.unread = None;
    }

    fn assign(&mut self, place: &Expr, is_compound: bool, value: &Expr, span: Span) {
        let roots: Vec<_> = place.assigned_places().into_iter().map(|place| (place, self.place(place))).collect();
        self.expr(value, false);
        let [(place, Some(local))] = roots[..] else {
            // A tuple may be assigned for the sake of only one of its places.
            for local in roots.into_iter().filter_map(|(_, root)| root) {
                self.change(local, false, span);
            }
            return;
        };
        let earlier = self.variables[local.0 as usize].unread;
        self.change(local, true, span);
        let variable = &mut self.variables[local.0 as usize];
        if matches!(place.kind, ExprKind::Local(_)) && !is_compound && !self.in_try && !variable.is_read_at_exit {
            variable.unread = Some((span, self.run));
            if let Some((lost, _)) = earlier.filter(|&(_, run)| run == self.run) {
                self.overwritten.push((local, lost, span));
            }
        }
    }

    fn call(&mut self, call: &Call, is_dropped: bool, span: Span) {
        let only_changes = match &call.callee {
            Callee::Function(id, _) => self.is_quiet[id.0 as usize] && call.pausing == Pausing::Never,
            Callee::Value(callee) => {
                self.expr(callee, false);
                false
            }
        };
        let mut changed = Vec::new();
        for Argument { inout, value, .. } in &call.arguments {
            match inout {
                true => changed.extend(self.place(value)),
                false => self.expr(value, false),
            }
        }
        let is_plain = only_changes && is_dropped && changed.len() == 1;
        for local in changed {
            // The function may act on the value, and its result may depend on it.
            if !is_plain {
                self.read(local);
            }
            self.change(local, is_plain, span);
        }
    }

    /// A change through a name of an `inout` pattern counts as one to the subject, so it is never lost by itself.
    fn declare(&mut self, pattern: &Pattern, subject: &Expr) {
        pattern.for_each_binding(&mut |local| {
            let variable = &mut self.variables[local.0 as usize];
            variable.loop_depth = self.enclosing.len();
            variable.is_read_at_exit |= matches!(subject.kind, ExprKind::Inout(_));
        });
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Expr(value) => self.expr(value, true),
            Statement::Let { pattern, value, otherwise } => {
                self.expr(value, false);
                if let Some(otherwise) = otherwise {
                    self.branch(otherwise, true);
                }
                self.declare(pattern, value);
                if let &Pattern::Bind(holder) = pattern {
                    let made = self.tick();
                    held_closures(value, &mut |closure, span| {
                        for captured in &closure.captures {
                            self.variables[captured.0 as usize].closures.push((holder, made, span));
                        }
                    });
                }
            }
            Statement::Defer(body) => {
                let outer = std::mem::replace(&mut self.in_defer, true);
                self.branch(body, true);
                self.in_defer = outer;
            }
        }
    }

    fn branch(&mut self, body: &Expr, is_dropped: bool) {
        self.run += 1;
        self.expr(body, is_dropped);
        self.run += 1;
    }

    fn repeat(&mut self, body: &Expr) {
        let (index, start) = (self.loops.len(), self.tick());
        self.loops.push(start..start);
        self.enclosing.push(index);
        self.branch(body, true);
        self.enclosing.pop();
        self.loops[index].end = self.tick();
    }

    fn block(&mut self, statements: &[Statement], last: Option<&Expr>, is_dropped: bool) {
        let earlier = self.open_changes.len();
        for statement in statements {
            self.statement(statement);
        }
        if let Some(last) = last {
            self.expr(last, is_dropped);
        }
        let end = if let Some(Statement::Expr(end)) = statements.last() { last.or(Some(end)) } else { last };
        if end.is_some_and(|end| matches!(end.kind, ExprKind::Return(_))) {
            for (local, number) in self.open_changes.drain(earlier..) {
                self.variables[local.0 as usize].changes[number].horizon = Some(self.now);
            }
        }
    }

    /// `is_dropped` says that nothing uses the value.
    fn expr(&mut self, expr: &Expr, is_dropped: bool) {
        deeper(|| self.dispatch(expr, is_dropped));
    }

    fn dispatch(&mut self, expr: &Expr, is_dropped: bool) {
        let is_dropped = is_dropped || expr.ty == Type::UNIT;
        match &expr.kind {
            ExprKind::Local(local) => self.read(*local),
            ExprKind::Assign { place, operator, value } => self.assign(place, operator.is_some(), value, expr.span),
            ExprKind::Call(call) => self.call(call, is_dropped, expr.span),
            ExprKind::Loop(body) => self.repeat(body),
            ExprKind::For { pattern, source, body } => {
                match &**source {
                    Sequence::Range { from, to, .. } => {
                        for end in [from, to] {
                            self.expr(end, false);
                        }
                    }
                    Sequence::Collection(source) | Sequence::Mailbox(source) => {
                        self.expr(source, false);
                        self.declare(pattern, source);
                    }
                }
                self.repeat(body);
            }
            ExprKind::Block(statements, last) => self.block(statements, last.as_deref(), is_dropped),
            ExprKind::Closure(closure) | ExprKind::SpawnBlock(closure) => {
                for &(local, inout) in &closure.parameters {
                    self.variables[local.0 as usize].is_read_at_exit |= inout;
                }
                self.branch(&closure.body, false);
            }
            ExprKind::Try { body, clauses } => {
                let outer = std::mem::replace(&mut self.in_try, true);
                self.branch(body, is_dropped);
                self.in_try = outer;
                for clause in clauses {
                    if let Some(guard) = &clause.guard {
                        self.branch(guard, false);
                    }
                    self.branch(&clause.body, is_dropped);
                }
            }
            ExprKind::Match(subject, arms) => {
                for arm in arms {
                    self.declare(&arm.pattern, subject);
                }
                expr.for_each_child(|child| self.branch(child, false));
            }
            ExprKind::If { .. }
            | ExprKind::Select { .. }
            | ExprKind::Binary(BinaryOperator::And | BinaryOperator::Or | BinaryOperator::OrElse, ..) => {
                expr.for_each_child(|child| self.branch(child, false));
            }
            ExprKind::Break(_) | ExprKind::Continue(_) => self.run += 1,
            _ => expr.for_each_child(|child| self.expr(child, false)),
        }
    }
}
