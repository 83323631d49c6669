//! Writes an expression of a given type. Each can stand as an operand or a receiver.

use crate::features::Feature;
use crate::library::{DETOURS, GENERAL, RESPELLED, SPECIFIC};
use crate::literals::empty;
use crate::marks::replaceable;
use crate::operation::{Operation, Piece};
use crate::places::Place;
use crate::types::{BOOL, Bindings, Head, STRING, T, Type};
use crate::writer::{Exit, Writer};

/// Leaves may hold leaves for as long as the budget lasts, and each adds several brackets, whose depth the compiler limits.
const MAX_NESTING: u32 = 18;

impl Writer {
    pub(crate) fn expression(&mut self, ty: &Type) -> String {
        if self.nesting == MAX_NESTING {
            return self.simplest(ty);
        }
        self.nesting += 1;
        let code = if self.has_room() { self.compound(ty) } else { self.leaf(ty) };
        self.nesting -= 1;
        replaceable(&code, &self.simplest(ty))
    }

    /// An expression in a position whose type is written out.
    pub(crate) fn expected(&mut self, ty: &Type) -> String {
        match ty.head {
            Head::Function { pausable: true, inout } if self.chance(20) => {
                self.expression(&Type { head: Head::Function { pausable: false, inout }, ..ty.clone() })
            }
            Head::Function { pausable: true, .. } if self.chance(50) && self.spend() => {
                self.unmarked_closure(ty, Vec::new())
            }
            _ => empty(ty).filter(|_| self.chance(6)).map_or_else(|| self.expression(ty), String::from),
        }
    }

    fn leaf(&mut self, ty: &Type) -> String {
        let code = self.read(ty).filter(|_| self.chance(85)).unwrap_or_else(|| self.literal(ty));
        if !self.scope.callbacks.is_empty()
            && self.chance(20)
            && self.spend()
            && let Some((call, _)) = self.call_callback()
        {
            return format!("({code}, {call}).0");
        }
        if self.scope.can_pause && self.chance(12) { format!("«(¦»{code}«, yield_now()).0¦»") } else { code }
    }

    fn read(&mut self, ty: &Type) -> Option<String> {
        self.find_place(|place| place.ty == *ty).map(|place| self.place(&place))
    }

    fn compound(&mut self, ty: &Type) -> String {
        self.choose(&[
            (10, &|this| this.read(ty)),
            (10, &|this| Some(this.literal(ty))),
            (30, &|this| this.any_of(&SPECIFIC, ty)),
            (12, &|this| this.any_of(&GENERAL, ty)),
            (16, &|this| this.any_of(&DETOURS, ty)),
            (7, &|this| this.call_new_function(ty)),
            (8, &|this| this.call_old_function(ty)),
            (12, &|this| this.call_closure(ty)),
            (10, &|this| this.collected_generator(ty)),
            (30, &|this| this.yield_for(ty)),
            (14, &|this| Some(format!("({})", this.branching(ty)))),
            (3, &|this| this.or_jump(ty)),
            (2, &|this| this.spawn_block(ty)),
            (30, &|this| this.named_function(ty)),
            (12, &|this| this.any_of(&RESPELLED, ty)),
            (4, &|this| this.constant(ty)),
            (14, &|this| this.formatted(ty)),
            (5, &|this| this.json_round_trip(ty)),
        ])
    }

    /// An expression that ends at a brace.
    pub(crate) fn branching(&mut self, ty: &Type) -> String {
        // The statement that holds it has paid already.
        self.budget += 1;
        self.choose(&[
            (4, &|this| {
                let (condition, then) = (this.expression(&BOOL), this.block(ty, 0..3));
                Some(format!("if {condition} {then} else {}", this.block(ty, 0..2)))
            }),
            (2, &|this| Some(this.if_let(ty))),
            (4, &|this| Some(this.matching(ty))),
            (3, &|this| Some(this.try_catch(ty))),
            (2, &|this| this.select(ty)),
        ])
    }

    fn json_round_trip(&mut self, ty: &Type) -> Option<String> {
        let is_worthwhile = ty.mentions(&|head| matches!(head, Head::Declared { .. })) && self.survives_json(ty, &[]);
        is_worthwhile.then(|| format!("{}«through_json(¦»{}«)¦»", Feature::JsonRoundTrip, self.expression(ty)))
    }

    /// Leaves an expression that is half evaluated.
    fn or_jump(&mut self, ty: &Type) -> Option<String> {
        if self.chance(25) {
            let (condition, first, jump) = (self.expression(&BOOL), self.expression(ty), self.jump());
            let unfinished = match self.rng.u32(..3) {
                0 if ty.is_sendable() => format!("[{first}, {jump}][0]"),
                1 => format!("({first}, {jump}, {}).0", self.expression(&STRING)),
                _ => format!("let never = {first}; loop {{ throw \"once\"; }}; never"),
            };
            return Some(format!("(if {condition} {{ {} }} else {{ {unfinished} }})", self.expression(ty)));
        }
        Some(match self.rng.bool() && ty.is_sendable() {
            true => format!("({} ?? {})", self.expression(&Type::of(Head::Option, [ty.clone()])), self.jump()),
            false => {
                format!("(if {} {{ {} }} else {{ {} }})", self.expression(&BOOL), self.expression(ty), self.jump())
            }
        })
    }

    pub(crate) fn jump(&mut self) -> String {
        self.choose(&[
            (6, &|this| this.unlabelled_jump()),
            (8, &|this| this.labelled_jump()),
            (1, &|this| this.typed_throw()),
            (3, &|this| match this.scope.exit.clone() {
                Exit::Forbidden => None,
                Exit::Value(ty) => Some(format!("return {}", this.expression(&ty))),
                Exit::Fixed(code) => Some(code),
            }),
            (1, &|this| Some(format!("throw {}", this.expression(&STRING)))),
            (1, &|this| Some(format!("throw Error(kind: \"own\", message: {})", this.expression(&STRING)))),
        ])
    }

    fn call_closure(&mut self, ty: &Type) -> Option<String> {
        let gives_it = |it: &Type| matches!(it.head, Head::Function { .. }) && it.arguments.last() == Some(ty);
        let callee = self.find_place(|place| gives_it(&place.ty))?;
        let Head::Function { pausable, inout } = callee.ty.head else { unreachable!() };
        let mut pieces = vec![Piece::Value(callee.ty.clone()), Piece::Text("(".into())];
        let parameters = callee.ty.arguments.split_last()?.1.iter().zip(0..);
        pieces.extend(Self::arguments(parameters.map(|(ty, index)| (inout && index == 0, ty.clone()))));
        pieces.push(Piece::Text(")".into()));
        let own = Bindings::from([('T', T)]);
        self.fill(&Operation { result: ty.clone(), pieces, pauses: pausable }, own)
    }

    /// The arguments of a call, each with a comma after it.
    pub(crate) fn arguments(parameters: impl Iterator<Item = (bool, Type)>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (inout, ty) in parameters {
            match inout {
                true => pieces.extend([Piece::Text("inout ".into()), Piece::Place(ty)]),
                false => pieces.push(Piece::Value(ty)),
            }
            pieces.push(Piece::Text(", ".into()));
        }
        pieces
    }

    /// One of these operations that gives this type.
    pub(crate) fn any_of(&mut self, operations: &[Operation], ty: &Type) -> Option<String> {
        let fit = |operation| {
            let (operation, mut bindings): (&Operation, _) = (operation, Bindings::new());
            operation.result.unify(ty, &mut bindings).then_some((operation, bindings))
        };
        let (operation, bindings) = self.pick(&Vec::from_iter(operations.iter().filter_map(fit)))?;
        self.fill(operation, bindings)
    }

    /// Gives nothing if the operation cannot pause here, or there are no places for it.
    pub(crate) fn fill(&mut self, operation: &Operation, mut bindings: Bindings) -> Option<String> {
        if operation.pauses && !self.scope.can_pause {
            return None;
        }
        let mut places: Vec<Place> = Vec::new();
        for piece in &operation.pieces {
            let Piece::Place(ty) = piece else { continue };
            let place = self.find_place(|place| {
                let is_free = places.iter().all(|taken| taken.is_disjoint_from(place));
                place.can_change && is_free && ty.unify(&place.ty, &mut bindings.clone())
            })?;
            ty.unify(&place.ty, &mut bindings);
            places.push(place);
        }
        let mut places = places.iter();
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Index => self.index(),
            Piece::Place(_) => self.place(places.next().unwrap()),
            Piece::Value(ty) => {
                let ty = self.instantiate(ty, &mut bindings);
                self.expression(&ty)
            }
            Piece::Expected(ty) => {
                let ty = self.instantiate(ty, &mut bindings);
                self.expected(&ty)
            }
            Piece::Callback(ty) => {
                let ty = self.instantiate(ty, &mut bindings);
                self.callback_argument(&ty)
            }
        };
        Some(operation.pieces.iter().map(piece).collect())
    }

    /// Binds the parameters that are still free, if it can so that something in scope has the type.
    fn instantiate(&mut self, ty: &Type, bindings: &mut Bindings) -> Type {
        let is_open = ty.mentions(&|head| matches!(head, Head::Parameter(letter) if !bindings.contains_key(&letter)));
        if is_open && let Some(place) = self.find_place(|place| ty.unify(&place.ty, &mut bindings.clone())) {
            ty.unify(&place.ty, bindings);
        }
        ty.rewrite(&mut |part| match part.head {
            Head::Parameter(letter) => Some(bindings.entry(letter).or_insert_with(|| self.type_for(letter)).clone()),
            _ => None,
        })
    }
}
