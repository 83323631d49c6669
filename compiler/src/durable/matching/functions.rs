//! Matches functions by their names and type arguments, and closures by the statements that they stand in.

use super::{Matched, Matcher, entry, place_of, text_of};
use crate::bytecode::{FunctionId, TypeId};
use crate::durable::catalog::FunctionEntry;
use crate::durable::describe::Described;

/// What a stored function value has become.
pub struct FunctionValue {
    pub function: FunctionId,
    /// The type of the record that holds what a closure has captured.
    pub record: Option<TypeId>,
    /// For each stored capture, the number of its type and its position in that record.
    pub captures: Vec<(u32, usize)>,
}

impl Matcher<'_> {
    pub(super) fn function(&mut self, number: u32) -> Matched<FunctionId> {
        if let Some(known) = self.functions.get(&number) {
            return known.clone();
        }
        let found = self.find_function(entry(&self.old.functions, number)?);
        self.functions.insert(number, found.clone());
        found
    }

    fn find_function(&mut self, old: &FunctionEntry) -> Matched<FunctionId> {
        let program = self.program;
        let described = |id: FunctionId| Described::of(program, id);
        let type_arguments = self.all_types(&old.type_arguments)?;
        let mut candidates =
            self.functions_by_name.get(&(old.name.as_str(), old.usage.as_str())).cloned().unwrap_or_default();
        candidates.retain(|&id| described(id).source.type_arguments == type_arguments);
        if old.closure.is_some() {
            let body = |id| described(id).source.closure.and_then(|body| described(id).range(body));
            candidates.retain(|&id| self.alignment(old, id).is_same(old.closure, body(id)));
        }
        narrow(&mut candidates, |id| described(id).source.is_pausable == old.is_pausable);
        // Two files can have one name, and then so can their functions.
        narrow(&mut candidates, |id| described(id).text() == text_of(self.old, old));
        match candidates[..] {
            [only] => Ok(only),
            [first, ..] if old.usage == "caller" => Ok(first),
            [] if old.closure.is_some() => {
                Err(format!("the statement that makes {} has changed, or is gone or ambiguous", self.name(old)))
            }
            [] => Err(format!("{} is gone, or is no longer used with these types", self.name(old))),
            _ => Err(format!("{} could be any of several", self.name(old))),
        }
    }

    pub(super) fn name(&self, function: &FunctionEntry) -> String {
        match (function.usage.as_str(), place_of(self.old, function, function.closure)) {
            ("closure", Some(place)) => format!("the closure at {place}"),
            ("spawn", Some(place)) => format!("the `spawn` block at {place}"),
            _ => format!("the function `{}`", function.name.strip_suffix(".adapter").unwrap_or(&function.name)),
        }
    }

    /// Checks the types by which a function and its caller part: its result, what it yields, and its `inout` parameters.
    pub(super) fn check_results(&mut self, old: &FunctionEntry, new: Described<'_>) -> Matched<()> {
        if !self.is_type(old.result, new.function.result) {
            return Err(format!(
                "the result of {} {}",
                self.name(old),
                self.change_of_type(old.result, new.function.result)
            ));
        }
        if old.yielded.map(|yielded| self.ty(yielded)).transpose()? != new.yielded() {
            return Err(format!("{} no longer yields the same type", self.name(old)));
        }
        // Their values go back to the caller by position, and are saved by name.
        let inouts = old.parameters.iter().filter(|(_, inout)| inout.is_some());
        let inouts: Matched<Vec<_>> = inouts.map(|(ty, name)| Ok((self.ty(*ty)?, name.clone()))).collect();
        if !inouts?.into_iter().eq(new.parameters().filter(|(_, inout)| inout.is_some())) {
            return Err(format!("the `inout` parameters of {} have changed", self.name(old)));
        }
        Ok(())
    }

    pub fn function_value(&mut self, number: u32) -> Matched<FunctionValue> {
        let (old, function) = (entry(&self.old.functions, number)?, self.function(number)?);
        let new = Described::of(self.program, function);
        self.check_results(old, new)?;
        let parameters: Matched<Vec<_>> =
            old.parameters.iter().map(|(ty, inout)| Ok((self.ty(*ty)?, inout.is_some()))).collect();
        if !parameters?.into_iter().eq(new.parameters().map(|(ty, inout)| (ty, inout.is_some())))
            || old.is_pausable != new.source.is_pausable
        {
            return Err(format!("a saved value is {}, whose signature has changed", self.name(old)));
        }
        let mut captures = Vec::new();
        for (name, ty) in &old.captures {
            let Some(position) = new.captures().iter().position(|field| field.name == *name) else {
                return Err(format!("{} no longer captures `{name}`", self.name(old)));
            };
            let now = new.captures()[position].ty;
            if !self.is_type(*ty, now) {
                return Err(format!("`{name}`, which {} captures, {}", self.name(old), self.change_of_type(*ty, now)));
            }
            captures.push((*ty, position));
        }
        if let Some(added) =
            new.captures().iter().find(|field| old.captures.iter().all(|(name, _)| *name != field.name))
        {
            return Err(format!("{} now captures `{}`, which was not saved", self.name(old), added.name));
        }
        Ok(FunctionValue { function, record: new.source.captures, captures })
    }
}

/// Keeps the candidates that pass a test, unless none does.
fn narrow(candidates: &mut Vec<FunctionId>, test: impl Fn(FunctionId) -> bool) {
    if candidates.iter().any(|&id| test(id)) {
        candidates.retain(|&id| test(id));
    }
}
