//! Gives the loader the compiler's answers about a stored catalog, as shapes and layouts.

use std::cell::OnceCell;

use foldhash::HashSet;
use kl_compiler::bytecode::{Aggregate, Form, Register, TypeKind};
use kl_compiler::durable::{self, Catalog, Matcher};
use kl_runtime::durable::{FrameMatch, FunctionMatch, Translation, TypeMatch, VariantMatch};
use kl_runtime::failure::Site;
use kl_runtime::fiber::State;
use kl_runtime::value::{ConstantSlots, DefaultValue, Field, Handle, ShapeKind, ShapeRef, Value, ValueRef};

use super::{Saveable, frame_layout};
use crate::abi::Generator;
use crate::image::Image;

pub(super) struct ProgramTranslation<'a> {
    program: &'a Saveable,
    image: &'a Image,
    matcher: Matcher<'a>,
    constants: OnceCell<Option<Handle<ConstantSlots>>>,
}

impl<'a> ProgramTranslation<'a> {
    pub(super) fn new(program: &'a Saveable, catalog: &'a Catalog) -> ProgramTranslation<'a> {
        let image = program.0.image();
        ProgramTranslation {
            program,
            image,
            matcher: Matcher::new(catalog, &image.program),
            constants: OnceCell::new(),
        }
    }
}

fn may_hold_handle(shape: ShapeRef) -> bool {
    let (mut pending, mut seen) = (vec![shape], HashSet::default());
    while let Some(shape) = pending.pop() {
        match shape.kind() {
            _ if !seen.insert(shape.as_ptr()) || shape.name == "Regex" => {}
            ShapeKind::Handle(_) | ShapeKind::Function => return true,
            &ShapeKind::List { item, .. } => pending.push(item),
            &ShapeKind::Map { key, value, .. } => pending.extend([key, value]),
            ShapeKind::Aggregate(it) => {
                pending.extend(it.variants.iter().flat_map(|it| &it.fields).map(|field| field.shape))
            }
            _ => {}
        }
    }
    false
}

impl Translation for ProgramTranslation<'_> {
    fn ty(&mut self, number: u32) -> Result<TypeMatch, String> {
        let shape = self.image.shape(self.matcher.ty(number)?);
        let variants = self.matcher.variants(number)?;
        let variants = variants.into_iter().map(|durable::VariantMatch { tag, fields }| VariantMatch { tag, fields });
        Ok(TypeMatch { shape, arguments: self.matcher.type_arguments(number)?, variants: variants.collect() })
    }

    fn function(&mut self, number: u32) -> Result<FunctionMatch, String> {
        let durable::FunctionValue { function, record, captures } = self.matcher.function_value(number)?;
        let captures = record.map(|record| (self.image.shape(record), VariantMatch { tag: 0, fields: captures }));
        Ok(FunctionMatch { function: function.0, captures })
    }

    fn frame(&mut self, number: u32, starts_again: bool) -> Result<FrameMatch, String> {
        let (frame, program) = (self.matcher.frame(number, starts_again)?, &self.image.program);
        let layout = self.image.linked(frame.function).layouts[frame.pc as usize];
        let is_record = |register: &&Register| {
            matches!(program.types[register.ty].kind, TypeKind::Aggregate(Aggregate { form: Form::Frame, .. }))
        };
        let record =
            program.functions[frame.function].registers.iter().find(is_record).map(|it| self.image.shape(it.ty));
        Ok(FrameMatch {
            layout,
            saved: frame_layout(frame.layout),
            record: layout.variables.iter().position(|variable| Some(variable.shape) == record),
            sources: frame.sources,
            callee: frame.callee.map(|callee| callee.0),
            weight: self.program.0.weight(layout),
        })
    }

    fn place_of_frame(&self, number: u32) -> Option<String> {
        self.matcher.place_of_frame(number)
    }

    fn site(&mut self, number: u32) -> Site {
        self.matcher.site(number).map_or(Site::UNKNOWN, |site| Site(site.0))
    }

    fn computed_default(&mut self, field: &Field) -> Result<Value, String> {
        // The constants of that other run have mailboxes and cells of their own.
        if may_hold_handle(field.shape) {
            return Err(format!("the default of the new field `{}` is computed, and may hold a handle", field.name));
        }
        let slots = self.constants.get_or_init(|| self.program.compute_constants());
        let value = match (&field.default, slots) {
            (&Some(DefaultValue::Computed(slot)), Some(slots)) => slots.find(slot as usize),
            _ => None,
        };
        let value = value.filter(|value| value.shape() == field.shape).map(ValueRef::to_owned);
        value.ok_or_else(|| format!("the default of the new field `{}` cannot be computed", field.name))
    }

    fn new_generator(&self, shape: ShapeRef) -> Value {
        Value::handle(shape, Handle::new(Generator::ended(shape.argument(1).words > 0)))
    }

    fn fill_generator(&self, generator: ValueRef<'_>, frame: State) {
        Handle::<Generator>::from_value(generator).expect("`new_generator` has made it").restore(frame);
    }
}
