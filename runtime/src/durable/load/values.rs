//! Decodes values. Each is marked as shared, since any task may hold the row that it comes from.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{LoadError, Loader, Loading, Target, damaged};
use crate::durable::format::*;
use crate::durable::save::{pages_of, positions_in};
use crate::durable::{TypeMatch, VariantMatch};
use crate::memory::with_spare_stack;
use crate::value::saved::{PAGE_ITEMS, RowId};
use crate::value::{DefaultValue, Field, List, Map, ShapeKind, ShapeRef, SharedValue, Text, Value};

pub(super) fn take<N: DeserializeOwned>(input: &mut &[u8]) -> Loading<N> {
    let Ok((number, rest)) = postcard::take_from_bytes(input) else { return damaged() };
    *input = rest;
    Ok(number)
}

pub(super) fn text(shape: ShapeRef, bytes: &[u8]) -> Loading<Value> {
    Text::new(bytes).ok().and_then(|text| Value::text(shape, text)).map_or_else(damaged, Ok)
}

impl<T: Target> Loader<'_, T> {
    pub(super) fn typed(&mut self, typed: &Typed) -> Loading<Value> {
        self.decode(typed.ty, &typed.bytes)
    }

    pub(super) fn shared(&mut self, typed: Option<&Typed>) -> Loading<Option<SharedValue>> {
        typed.map(|typed| self.typed(typed).map(SharedValue::new)).transpose()
    }

    pub(super) fn decode(&mut self, ty: u32, mut bytes: &[u8]) -> Loading<Value> {
        let value = self.value(ty, &mut bytes)?;
        value.borrow().share();
        if bytes.is_empty() { Ok(value) } else { damaged() }
    }

    pub(super) fn value(&mut self, number: u32, input: &mut &[u8]) -> Loading<Value> {
        let ty = self.ty(number)?;
        let word = match ty.shape.kind() {
            ShapeKind::Int => take::<i64>(input)? as u64,
            ShapeKind::Float => take::<f64>(input)?.to_bits(),
            ShapeKind::Bool => take::<bool>(input)?.into(),
            kind => {
                let is_handle = matches!(kind, ShapeKind::Handle(_)) && !ty.shape.is_function();
                return match Lead::of(take(input)?) {
                    Lead::Placeholder => Ok(Value::placeholder(ty.shape)),
                    Lead::Inline(lead) => with_spare_stack(|| self.inline(&ty, lead, input)),
                    Lead::Row(row) if is_handle => Ok(self.any_handle(row, Some(ty.shape))?.retyped(ty.shape)),
                    Lead::Row(row) => with_spare_stack(|| self.in_row(row, number, &ty)),
                };
            }
        };
        Ok(Value::scalar(ty.shape, word))
    }

    fn inline(&mut self, ty: &TypeMatch, lead: u64, input: &mut &[u8]) -> Loading<Value> {
        let len = lead as usize;
        match ty.shape.kind() {
            ShapeKind::String | ShapeKind::Bytes => {
                input.split_off(..len).map_or_else(damaged, |bytes| text(ty.shape, bytes))
            }
            ShapeKind::List { .. } | ShapeKind::Map { .. } => {
                let mut parts = [(len, *input)];
                let items = self.items(ty, &mut parts);
                *input = parts[0].1;
                items
            }
            ShapeKind::Aggregate(_) => {
                ty.variants.get(len).map_or_else(damaged, |it| self.variant(ty.shape, it, input))
            }
            _ if ty.shape.is_function() => self.function(ty.shape, lead as u32, input),
            _ => damaged(),
        }
    }

    fn in_row(&mut self, row: RowId, number: u32, ty: &TypeMatch) -> Loading<Value> {
        let is_function = ty.shape.is_function();
        let key = (row, (!is_function).then_some(number));
        if let Some(known) = self.values.get(&key) {
            return Ok(if is_function { known.clone().retyped(ty.shape) } else { known.clone() });
        }
        let value = match (self.row(row)?, ty.shape.kind()) {
            (Row::Value(bytes), _) => self.value(number, &mut &bytes[..])?,
            (Row::Text { len, bytes }, ShapeKind::String | ShapeKind::Bytes) => {
                text(ty.shape, &self.text(row, len, bytes)?)?
            }
            (Row::Items(items), ShapeKind::List { .. } | ShapeKind::Map { .. }) => {
                self.items(ty, &mut self.parts(row, &items)?)?
            }
            _ => return damaged(),
        };
        Ok(self.values.entry(key).or_insert(value).clone())
    }

    pub(super) fn text(&self, row: RowId, len: usize, mut bytes: Vec<u8>) -> Loading<Vec<u8>> {
        while bytes.len() < len {
            let page = self.snapshot.bytes(page_key(row, (bytes.len() / TEXT_PAGE_BYTES) as i64));
            bytes.extend_from_slice(page.filter(|page| !page.is_empty()).map_or_else(damaged, Ok)?);
        }
        Ok(bytes)
    }

    /// Returns the bytes of each page of a sequence, with its number of items.
    pub(super) fn parts<'s>(&self, row: RowId, sequence: &'s Sequence) -> Loading<Vec<(usize, &'s [u8])>>
    where
        Self: 's,
    {
        if sequence.len <= PAGE_ITEMS as usize {
            return Ok(vec![(sequence.len, &sequence.items)]);
        }
        let all = sequence.first..sequence.first + sequence.len as i64;
        let part = |page: i64| {
            let count = positions_in(page, &all).count();
            self.snapshot.bytes(page_key(row, page)).map_or_else(damaged, |bytes| Ok((count, bytes)))
        };
        pages_of(&all).map(part).collect()
    }

    fn items(&mut self, ty: &TypeMatch, parts: &mut [(usize, &[u8])]) -> Loading<Value> {
        let len = parts.iter().map(|(count, _)| count).sum();
        let too_large = |_| LoadError::Refused(format!("a `{}` would pass the limit of 1 GiB", ty.shape.name));
        match (ty.shape.kind(), &ty.arguments[..]) {
            (ShapeKind::List { .. }, &[item]) => {
                let mut list = List::new(ty.shape, len).map_err(too_large)?;
                for (count, input) in parts {
                    for _ in 0..*count {
                        list.push(self.value(item, input)?).map_err(too_large)?;
                    }
                }
                Ok(Value::list(ty.shape, list))
            }
            (ShapeKind::Map { .. }, &[keys, values]) => {
                let mut map = Map::with_positions(ty.shape, len);
                for (count, input) in parts {
                    for _ in 0..*count {
                        if take(input)? {
                            let (key, value) = (self.value(keys, input)?, self.value(values, input)?);
                            map.insert(key.borrow(), value).map_err(too_large)?;
                        } else {
                            map.push_hole();
                        }
                    }
                }
                Ok(Value::map(ty.shape, map))
            }
            _ => damaged(),
        }
    }

    fn variant(&mut self, shape: ShapeRef, stored: &VariantMatch, input: &mut &[u8]) -> Loading<Value> {
        let ShapeKind::Aggregate(aggregate) = shape.kind() else { return damaged() };
        let variant = &aggregate.variants[stored.tag];
        let mut values = vec![None; variant.fields.len() + variant.hidden.len()];
        for &(ty, position) in &stored.fields {
            values[position] = Some(self.value(ty, input)?);
        }
        let fields = variant.fields.iter().chain(&variant.hidden).zip(values);
        let values = fields.map(|(field, value)| value.map_or_else(|| self.default(field), Ok));
        Ok(Value::aggregate(shape, stored.tag, values.collect::<Loading<Vec<_>>>()?))
    }

    fn default(&mut self, field: &Field) -> Loading<Value> {
        let value = match &field.default {
            Some(DefaultValue::Computed(_)) => self.translation.computed_default(field),
            _ => field.value_if_absent().and_then(Result::ok).ok_or_else(|| format!("`{}` has no default", field.name)),
        };
        value.map_err(|reason| self.refusal(reason))
    }

    fn function(&mut self, shape: ShapeRef, number: u32, input: &mut &[u8]) -> Loading<Value> {
        if !self.functions.contains_key(&number) {
            let found = self.translation.function(number).map_err(|reason| self.refusal(reason))?;
            self.functions.insert(number, Arc::new(found));
        }
        let found = self.functions[&number].clone();
        let has_record =
            |record: &ShapeRef| matches!(record.kind(), ShapeKind::Aggregate(it) if it.variants[0].class.is_some());
        match (take(input)?, found.captures.as_ref().filter(|(record, _)| has_record(record))) {
            (false, None) => Ok(Value::function(shape, found.function)),
            (true, Some((record, captures))) => Ok(self.variant(*record, captures, input)?.retyped(shape)),
            _ => Err(self.refusal("what a closure captures has changed".into())),
        }
    }
}
