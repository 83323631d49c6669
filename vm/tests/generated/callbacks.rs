//! Writes closures, the arguments for `pausable?` parameters, and the uses of such parameters, called *callbacks* here.
//!
//! A callback is not among the variables, since it may only be called or passed on.

use crate::features::Feature;
use crate::marks::{PAUSABLE, replaceable};
use crate::operation::{Operation, Piece};
use crate::patterns::Mode;
use crate::types::{Bindings, Head, T, Type, commas};
use crate::writer::{Scope, Variable, Writer};

/// The start of a closure, from `fn` to its result.
pub(crate) fn closure_head(ty: &Type, parameters: &[String]) -> String {
    let mode = if matches!(ty.head, Head::Function { inout: true, .. }) { "inout " } else { "" };
    let typed = commas(parameters.iter().zip(&ty.arguments).map(|(parameter, ty)| format!("{parameter}: {ty}")));
    format!("fn({mode}{typed}) -> {}", ty.arguments[parameters.len()])
}

/// The word before a closure of this type.
pub(crate) fn closure_mark(ty: &Type) -> &'static str {
    if matches!(ty.head, Head::Function { pausable: true, .. }) { PAUSABLE } else { "" }
}

impl Writer {
    pub(crate) fn closure(&mut self, ty: &Type) -> String {
        format!("({}{})", closure_mark(ty), self.closure_with(ty, Vec::new()))
    }

    /// A closure for a place that accepts a pausable function, where it needs no mark.
    pub(crate) fn unmarked_closure(&mut self, ty: &Type, callbacks: Vec<Variable>) -> String {
        let feature = if closure_mark(ty).is_empty() { String::new() } else { Feature::UnmarkedClosure.to_string() };
        replaceable(&(feature + &self.closure_with(ty, callbacks)), &self.simplest(ty))
    }

    fn closure_with(&mut self, ty: &Type, callbacks: Vec<Variable>) -> String {
        let Head::Function { pausable, inout } = ty.head else { unreachable!() };
        let (result, types) = ty.arguments.split_last().unwrap();
        self.in_function(Scope { callbacks, ..self.captured(pausable, result) }, |this| {
            let (mut parameters, mut bindings) = (Vec::new(), String::new());
            for (index, parameter) in types.iter().enumerate() {
                let is_inout = inout && index == 0;
                let has_parts = parameter.head == Head::Tuple || this.is_struct(parameter);
                if has_parts && !is_inout && this.chance(70) {
                    let pattern = this.total_case(parameter, 0, Mode::Value);
                    let bound = this.bound(pattern, None);
                    parameters.push(format!("{}{}", Feature::ParameterPattern, bound.head()));
                    bindings += &bound.bindings("let");
                } else {
                    parameters.push(this.name("p"));
                    this.declare(&parameters[index], parameter, is_inout);
                }
            }
            format!("{} {{ {bindings}{} }}", closure_head(ty, &parameters), this.block(result, usize::from(inout)..3))
        })
    }

    /// An argument for a `pausable?` parameter, whose type is given as a plain one.
    pub(crate) fn callback_argument(&mut self, plain: &Type) -> String {
        if let Some(own) = self.scope.callbacks.iter().find(|callback| callback.ty == *plain).cloned()
            && self.chance(60)
        {
            return own.name;
        }
        let Head::Function { inout, .. } = plain.head else { unreachable!() };
        let pausable = self.scope.can_pause && self.chance(75);
        let ty = Type { head: Head::Function { pausable, inout }, ..plain.clone() };
        let feature = if pausable { Feature::MaybePausableCall.to_string() } else { String::new() };
        match self.spend() && self.chance(65) {
            true => feature + &self.unmarked_closure(&ty, self.scope.callbacks.clone()),
            false => feature + &self.expression(&ty),
        }
    }

    /// Calls a callback in scope, directly or by passing it on. Returns the call and its type.
    pub(crate) fn call_callback(&mut self) -> Option<(String, Type)> {
        let Variable { name, ty, .. } = self.rng.choice(&self.scope.callbacks)?.clone();
        let Head::Function { inout, .. } = ty.head else { unreachable!() };
        let (result, parameters) = ty.arguments.split_last()?;
        if let ([parameter], false) = (parameters, inout)
            && self.chance(30)
        {
            let argument = self.expression(parameter);
            let call = match self.rng.bool() {
                true => format!("pass_on({argument}, {name})"),
                false => format!("[{argument}].map({name})[0]"),
            };
            return Some((call, result.clone()));
        }
        let mut pieces = vec![Piece::Text(format!("{name}("))];
        pieces.extend(Self::arguments(parameters.iter().zip(0..).map(|(ty, index)| (inout && index == 0, ty.clone()))));
        pieces.push(Piece::Text(")".into()));
        let call =
            self.fill(&Operation { result: result.clone(), pieces, pauses: false }, Bindings::from([('T', T)]))?;
        Some((call, result.clone()))
    }
}
