//! Types as the checker sees them: with variables to infer, and a stand-in for the type of a mistake.
//!
//! Until a body is finished, each [`Type`] in it is a handle into [`Terms`]. [`Terms::export`] then returns the handle
//! into the program's [`Types`]. The two tables agree on the constants of [`Type`].
//!
//! Terms share their parts, so every walk remembers where it has been, and none goes deeper than the nesting limit.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::limits::{MAX_NESTING, MAX_TYPE_PARTS, NESTING_ALLOWANCE};
use crate::tree::{DeclarationId, ParameterType, Pausing, Signature, Type, TypeKind, Types};

/// Fits every type, so that one mistake gives one message.
pub(crate) const ERROR: Type = Type(6);

const MAX_DEPTH: u32 = (MAX_NESTING + NESTING_ALLOWANCE) as u32;

/// A type without its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    Int,
    Float,
    Bool,
    String,
    Bytes,
    Tuple,
    List,
    Map,
    Generator,
    /// A function type, whose parts are the parameters and then the result.
    Function(Pausing),
    /// Wraps a parameter of a function type.
    Inout,
    Declared(DeclarationId),
    Parameter(u32),
    Variable,
    Error,
}

#[derive(Default)]
struct Facts {
    /// How many parts it has when written out.
    size: u32,
    /// For a variable, the length of the longest chain of variables that ends in it.
    depth: u32,
    has_variables: bool,
    has_parameters: bool,
    has_errors: bool,
    /// Whether some other term holds it. A variable that none holds cannot occur in what it is bound to.
    is_part: bool,
}

struct Term {
    head: Head,
    parts: Rc<[Type]>,
    facts: Facts,
    /// What a variable stands for, or what another term has settled as.
    value: Option<Type>,
}

#[derive(Default)]
pub(crate) struct Terms {
    terms: Vec<Term>,
    handles: HashMap<(Head, Rc<[Type]>), Type>,
    exported: HashMap<Type, Type>,
    no_parts: Rc<[Type]>,
    /// The variables that the unification under way has bound, to unbind if it fails.
    trail: Vec<Type>,
    passed_limit: bool,
}

impl Terms {
    pub(crate) fn new() -> Terms {
        let mut terms = Terms::default();
        for head in [Head::Tuple, Head::Int, Head::Float, Head::Bool, Head::String, Head::Bytes, Head::Error] {
            terms.make(head, &[]);
        }
        terms
    }

    fn term(&self, ty: Type) -> &Term {
        &self.terms[ty.0 as usize]
    }

    fn push(&mut self, head: Head, parts: Rc<[Type]>, facts: Facts) -> Type {
        self.terms.push(Term { head, parts, facts, value: None });
        Type(self.terms.len() as u32 - 1)
    }

    pub(crate) fn fresh(&mut self) -> Type {
        self.push(Head::Variable, self.no_parts.clone(), Facts { size: 1, has_variables: true, ..Facts::default() })
    }

    pub(crate) fn fresh_list(&mut self, count: usize) -> Vec<Type> {
        (0..count).map(|_| self.fresh()).collect()
    }

    pub(crate) fn make(&mut self, head: Head, parts: &[Type]) -> Type {
        let parts: Rc<[Type]> = parts.iter().map(|&part| self.follow(part)).collect();
        if let Some(&known) = self.handles.get(&(head, parts.clone())) {
            return known;
        }
        let (has_parameters, has_errors) = (matches!(head, Head::Parameter(_)), head == Head::Error);
        let mut facts = Facts { size: 1, has_parameters, has_errors, ..Facts::default() };
        for part in parts.iter() {
            let part = &mut self.terms[part.0 as usize];
            part.facts.is_part = true;
            facts.size = facts.size.saturating_add(part.facts.size);
            facts.depth = facts.depth.max(if part.head == Head::Variable { 1 } else { part.facts.depth + 1 });
            facts.has_variables |= part.facts.has_variables;
            facts.has_parameters |= part.facts.has_parameters;
            facts.has_errors |= part.facts.has_errors;
        }
        if facts.size > MAX_TYPE_PARTS || facts.depth > MAX_DEPTH {
            return self.give_up();
        }
        let ty = self.push(head, parts.clone(), facts);
        self.handles.insert((head, parts), ty);
        ty
    }

    fn give_up(&mut self) -> Type {
        self.passed_limit = true;
        ERROR
    }

    /// Whether a type has been too large since this was last asked. Such a type became [`ERROR`].
    pub(crate) fn take_passed_limit(&mut self) -> bool {
        std::mem::take(&mut self.passed_limit)
    }

    pub(crate) fn function(&mut self, pausing: Pausing, parameters: &[ParameterType], result: Type) -> Type {
        let wrap = |it: &ParameterType| if it.inout { self.make(Head::Inout, &[it.ty]) } else { it.ty };
        let parts: Vec<Type> = parameters.iter().map(wrap).chain([result]).collect();
        self.make(Head::Function(pausing), &parts)
    }

    pub(crate) fn signature(&self, ty: Type) -> Option<Signature> {
        let Head::Function(pausing) = self.head(ty) else { return None };
        let parts = self.parts(ty);
        let (&result, parameters) = parts.split_last()?;
        let unwrap = |&ty: &Type| match self.head(ty) {
            Head::Inout => ParameterType { ty: self.parts(ty)[0], inout: true },
            _ => ParameterType { ty, inout: false },
        };
        Some(Signature { pausing, parameters: parameters.iter().map(unwrap).collect(), result })
    }

    /// What a variable stands for, as far as that is known.
    pub(crate) fn follow(&self, mut ty: Type) -> Type {
        while let Term { head: Head::Variable, value: Some(value), .. } = self.term(ty) {
            ty = *value;
        }
        ty
    }

    pub(crate) fn head(&self, ty: Type) -> Head {
        self.term(self.follow(ty)).head
    }

    pub(crate) fn parts(&self, ty: Type) -> Rc<[Type]> {
        self.term(self.follow(ty)).parts.clone()
    }

    pub(crate) fn has_parameters(&self, ty: Type) -> bool {
        self.term(ty).facts.has_parameters
    }

    pub(crate) fn has_errors(&mut self, ty: Type) -> bool {
        let ty = self.resolve(ty, None).unwrap_or(ERROR);
        self.term(ty).facts.has_errors
    }

    pub(crate) fn has_unknowns(&mut self, ty: Type) -> bool {
        let ty = self.resolve(ty, None).unwrap_or(ERROR);
        self.term(ty).facts.has_variables
    }

    /// Puts arguments in place of the parameters of a type that was written in a signature or a declaration.
    pub(crate) fn substitute(&mut self, ty: Type, arguments: &[Type]) -> Type {
        match self.term(ty).head {
            _ if !self.has_parameters(ty) => ty,
            Head::Parameter(index) => arguments[index as usize],
            head => {
                let parts: Vec<Type> = self.parts(ty).iter().map(|&part| self.substitute(part, arguments)).collect();
                self.make(head, &parts)
            }
        }
    }

    /// Makes two types equal. If they cannot be, it changes nothing.
    pub(crate) fn unify(&mut self, a: Type, b: Type) -> bool {
        self.trail.clear();
        let equal = self.unify_parts(a, b, 0, &mut HashSet::default());
        if !equal {
            for variable in &self.trail {
                self.terms[variable.0 as usize].value = None;
            }
        }
        equal
    }

    /// Like [`Terms::unify`], but a plain function also fits where a pausable one is expected, and any function where
    /// a `pausable?` one is. No variable becomes `pausable?`: one that meets such a type becomes plain.
    pub(crate) fn fit(&mut self, found: Type, expected: Type) -> bool {
        let expected = match (self.head(found), self.head(expected)) {
            (Head::Function(pausing @ Pausing::Never), Head::Function(Pausing::Always))
            | (Head::Function(pausing), Head::Function(Pausing::Maybe)) => {
                self.make(Head::Function(pausing), &self.parts(expected))
            }
            (Head::Variable, _) => self.decide_pausing(expected, Pausing::Never),
            _ => expected,
        };
        self.unify(found, expected)
    }

    /// Returns a `pausable?` function type with another mark, and any other type as it is.
    pub(crate) fn decide_pausing(&mut self, ty: Type, pausing: Pausing) -> Type {
        match self.head(ty) {
            Head::Function(Pausing::Maybe) => self.make(Head::Function(pausing), &self.parts(ty)),
            _ => ty,
        }
    }

    /// Binds each variable in a type to a type parameter of its own, and returns how many there were.
    pub(crate) fn generalise(&mut self, ty: Type) -> usize {
        let (mut pending, mut seen, mut count) = (vec![ty], HashSet::default(), 0);
        while let Some(next) = pending.pop() {
            let next = self.follow(next);
            if self.head(next) == Head::Variable {
                let parameter = self.make(Head::Parameter(count), &[]);
                self.terms[next.0 as usize].value = Some(parameter);
                count += 1;
            } else if self.term(next).facts.has_variables && seen.insert(next) {
                pending.extend(self.parts(next).iter());
            }
        }
        count as usize
    }

    fn unify_parts(&mut self, a: Type, b: Type, depth: u32, seen: &mut HashSet<(Type, Type)>) -> bool {
        let (a, b) = (self.follow(a), self.follow(b));
        match (self.term(a).head, self.term(b).head) {
            _ if a == b => true,
            _ if depth > MAX_DEPTH => self.give_up() == ERROR,
            (Head::Inout, other) | (other, Head::Inout) if other != Head::Inout => false,
            (Head::Variable, Head::Variable) => {
                let (low, high) = if self.term(a).facts.depth <= self.term(b).facts.depth { (a, b) } else { (b, a) };
                let chain = self.term(high).facts.depth.max(self.term(low).facts.depth + 1);
                self.terms[high.0 as usize].facts.depth = chain;
                self.terms[high.0 as usize].facts.is_part |= self.term(low).facts.is_part;
                self.bind(low, high)
            }
            (Head::Variable, _) => self.bind(a, b),
            (_, Head::Variable) => self.bind(b, a),
            (Head::Error, _) | (_, Head::Error) => true,
            (left, right) if left != right => false,
            _ if depth > 0 && !seen.insert((a, b)) => true,
            _ => {
                let (left, right) = (self.parts(a), self.parts(b));
                left.len() == right.len()
                    && left.iter().zip(right.iter()).all(|(&a, &b)| self.unify_parts(a, b, depth + 1, seen))
            }
        }
    }

    fn bind(&mut self, variable: Type, ty: Type) -> bool {
        let value = if self.term(variable).facts.is_part { self.resolve(ty, Some(variable)) } else { Some(ty) };
        self.terms[variable.0 as usize].value = value;
        self.trail.push(variable);
        value.is_some()
    }

    /// The type with all that is known put in, or nothing if `forbidden` is a part of it.
    fn resolve(&mut self, ty: Type, forbidden: Option<Type>) -> Option<Type> {
        self.resolve_part(ty, forbidden, 0, &mut HashMap::default())
    }

    fn resolve_part(
        &mut self,
        ty: Type,
        forbidden: Option<Type>,
        depth: u32,
        seen: &mut HashMap<Type, Type>,
    ) -> Option<Type> {
        let ty = self.follow(ty);
        let Term { head, ref facts, .. } = *self.term(ty);
        if !facts.has_variables || head == Head::Variable {
            return (Some(ty) != forbidden).then_some(ty);
        }
        if let Some(&known) = seen.get(&ty) {
            return Some(known);
        }
        if depth > MAX_DEPTH {
            return Some(self.give_up());
        }
        let parts = self.parts(ty);
        let parts = parts.iter().map(|&part| self.resolve_part(part, forbidden, depth + 1, seen));
        let parts: Vec<Type> = parts.collect::<Option<_>>()?;
        let resolved = self.make(head, &parts);
        if depth > 0 {
            seen.insert(ty, resolved);
        }
        Some(resolved)
    }

    /// Ends inference for a type: each variable that nothing has fixed becomes `default`.
    pub(crate) fn settle(&mut self, ty: Type, default: Type) -> Type {
        self.settle_part(ty, default, 0)
    }

    fn settle_part(&mut self, ty: Type, default: Type, depth: u32) -> Type {
        let ty = self.follow(ty);
        let settled = match *self.term(ty) {
            Term { value: Some(settled), .. } => return settled,
            Term { facts: Facts { has_variables: false, .. }, .. } => return ty,
            Term { head: Head::Variable, .. } => default,
            _ if depth > MAX_DEPTH => self.give_up(),
            Term { head, .. } => {
                let parts = self.parts(ty);
                let parts: Vec<Type> = parts.iter().map(|&part| self.settle_part(part, default, depth + 1)).collect();
                self.make(head, &parts)
            }
        };
        self.terms[ty.0 as usize].value = Some(settled);
        settled
    }

    /// The program's handle for a settled type. A program with an error is never handed on, so [`ERROR`] is `()`.
    pub(crate) fn export(&mut self, ty: Type, types: &mut Types) -> Type {
        if ty.0 < ERROR.0 {
            return ty;
        }
        if let Some(&known) = self.exported.get(&ty) {
            return known;
        }
        let parts: Vec<Type> = self.parts(ty).iter().map(|&part| self.export(part, types)).collect();
        let exported = match self.head(ty) {
            Head::Int | Head::Float | Head::Bool | Head::String | Head::Bytes => ty,
            Head::Variable | Head::Error => Type::UNIT,
            Head::Inout => parts[0],
            Head::Tuple => types.intern(TypeKind::Tuple(parts)),
            Head::List => types.intern(TypeKind::List(parts[0])),
            Head::Map => types.intern(TypeKind::Map(parts[0], parts[1])),
            Head::Generator => types.intern(TypeKind::Generator(parts[0], parts[1])),
            Head::Declared(id) => types.intern(TypeKind::Declared(id, parts)),
            Head::Parameter(index) => types.intern(TypeKind::Parameter(index)),
            Head::Function(pausing) => {
                let modes = self.parts(ty);
                let parameter = |(&ty, &term)| ParameterType { ty, inout: self.head(term) == Head::Inout };
                let last = parts.len() - 1;
                let parameters = parts[..last].iter().zip(modes.iter()).map(parameter).collect();
                types.intern(TypeKind::Function(Signature { pausing, parameters, result: parts[last] }))
            }
        };
        self.exported.insert(ty, exported);
        exported
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_unification_binds_nothing() {
        let mut terms = Terms::new();
        let unknown = terms.fresh();
        let left = terms.make(Head::Tuple, &[unknown, Type::INT]);
        let right = terms.make(Head::Tuple, &[Type::BOOL, Type::STRING]);
        assert!(!terms.unify(left, right));
        assert_eq!(terms.head(unknown), Head::Variable);
    }

    #[test]
    fn a_type_cannot_hold_itself() {
        let mut terms = Terms::new();
        let unknown = terms.fresh();
        let list = terms.make(Head::List, &[unknown]);
        assert!(!terms.unify(unknown, list));
    }

    #[test]
    fn doubling_from_the_top_down_meets_the_limit() {
        let mut terms = Terms::new();
        let chain = terms.fresh_list(100);
        for link in chain.windows(2) {
            let pair = terms.make(Head::Tuple, &[link[1], link[1]]);
            assert!(terms.unify(link[0], pair));
        }
        terms.settle(chain[0], Type::UNIT);
        assert!(terms.take_passed_limit());
    }
}
