//! Joins the two halves of a durable run: the runtime, which saves shapes and layouts, and the compiler, which knows what
//! those are in the source.

mod schema;
mod translation;

use std::io;
use std::sync::Arc;

use kl_compiler::durable::{self, Catalog};
use kl_runtime::data::{Types, json};
use kl_runtime::durable::{
    DurableProgram, FrameLayout, LoadError, Position, SavedVariable, Schema, Snapshot, Translation,
};
use kl_runtime::fiber::State;
use kl_runtime::scheduler::{Options, Run, Streams};
use kl_runtime::value::{ConstantSlots, Handle, ShapeRef};

use self::schema::ProgramSchema;
use self::translation::ProgramTranslation;
use crate::engines::Executable;

/// An executable that has been compiled for a durable run.
pub(crate) struct Saveable(pub(crate) Arc<Executable>);

impl DurableProgram for Saveable {
    fn schema(&self) -> Box<dyn Schema> {
        Box::new(ProgramSchema::new(self.0.clone()))
    }

    fn translate(
        &self,
        catalog: &[u8],
        load: &mut dyn FnMut(&mut dyn Translation) -> Result<(), LoadError>,
    ) -> Result<(), LoadError> {
        let catalog: Catalog =
            postcard::from_bytes(catalog).map_err(|_| LoadError::Damaged("its catalog cannot be decoded".into()))?;
        load(&mut ProgramTranslation::new(self, &catalog))
    }

    fn initialiser(&self) -> Option<State> {
        self.0.image().program.initialiser.map(|function| self.0.start_state(function, Vec::new()))
    }

    fn constants(&self) -> Vec<(&str, ShapeRef)> {
        let image = self.0.image();
        let constants = image.program.source_map.iter().flat_map(|map| &map.constants);
        constants.map(|constant| (constant.name.as_str(), image.shape(constant.ty))).collect()
    }

    fn json_value(&self) -> Option<ShapeRef> {
        let image = self.0.image();
        image.program.source_map.as_ref()?.type_named("json.Value").map(|ty| image.shape(ty))
    }
}

impl Saveable {
    /// Computes the constants in a run of their own, which prints nothing. They are needed before the real run may start.
    fn compute_constants(&self) -> Option<Handle<ConstantSlots>> {
        let streams = Streams { out: Box::new(io::sink()), error: Box::new(io::sink()) };
        let options = Options { streams, ..Options::default() };
        let run = Run::new(self.0.clone(), Some(self.initialiser()?), options).ok()?;
        let slots = run.constant_slots();
        // Until its workers have ended, no other thread may change a count.
        let result = run.start().ok()?.monitor(|_| {});
        if result.is_complete {
            slots
        } else {
            std::mem::forget(slots);
            None
        }
    }

    /// Returns why a text is no message for a mailbox of a stored type, if it is none.
    pub(crate) fn misfit(
        &self,
        snapshot: &Snapshot,
        mailbox_type: u32,
        text: &str,
    ) -> Result<Option<String>, LoadError> {
        let mut misfit = None;
        self.translate(snapshot.catalog(), &mut |translation| {
            let shape = translation.ty(mailbox_type).map_err(LoadError::Refused)?.shape.argument(0);
            let decode = |constants: Option<&ConstantSlots>| {
                let decoded = json::decode(text, shape, Types { json_value: self.json_value(), constants });
                decoded.map(drop).map_err(|failure| failure.error().message.clone())
            };
            // Only a message that leaves out a field with a computed default needs the constants.
            let needs_constants = |cause: &String| cause.contains("before it has its value");
            let decoded = match decode(None) {
                Err(cause) if needs_constants(&cause) => decode(self.compute_constants().as_deref()),
                decoded => decoded,
            };
            misfit = decoded.err().map(|cause| format!("its messages have the type `{}`: {cause}", shape.name));
            Ok(())
        })?;
        Ok(misfit)
    }
}

fn frame_layout(layout: durable::FrameLayout) -> FrameLayout {
    let position = |durable::Position { variable, field }| Position { variable, field };
    let variable = |it: &durable::SavedVariable| SavedVariable {
        position: position(it.position),
        absent_bit: it.absent_bit,
        is_site: it.is_site,
    };
    FrameLayout { variables: layout.variables.iter().map(variable).collect(), absent: layout.absent.map(position) }
}
