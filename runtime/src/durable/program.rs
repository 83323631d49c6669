//! What saving and loading need to know of a program. The runtime sees only shapes and layouts; the engine can say what
//! those are in terms of the source.

use std::sync::Arc;

use super::LoadError;
use crate::failure::Site;
use crate::fiber::{LayoutRef, State};
use crate::value::{Field, ShapeRef, Value, ValueRef};

pub trait DurableProgram: Send + Sync {
    /// Returns a schema whose catalog is empty.
    fn schema(&self) -> Box<dyn Schema>;

    /// Passes `load` the way from a stored catalog to this program.
    fn translate(
        &self,
        catalog: &[u8],
        load: &mut dyn FnMut(&mut dyn Translation) -> Result<(), LoadError>,
    ) -> Result<(), LoadError>;

    /// Returns the first state of the plain code that computes the constants, if there are any.
    fn initialiser(&self) -> Option<State>;

    /// Returns the name and the shape of the constant in each slot.
    fn constants(&self) -> Vec<(&str, ShapeRef)>;

    /// Returns the shape of `json.Value`, if the program has that.
    fn json_value(&self) -> Option<ShapeRef>;
}

/// Builds the catalog of one run. Each method adds what it is asked about.
pub trait Schema {
    fn type_number(&mut self, shape: ShapeRef) -> u32;

    /// Returns the shape of the record of a function's captures, if it is a closure.
    fn function(&mut self, function: u32) -> Option<ShapeRef>;

    fn frame(&mut self, layout: LayoutRef) -> Arc<FrameLayout>;

    /// Returns `None` for a site that is no place in the program.
    fn site(&mut self, site: Site) -> Option<u32>;

    /// Returns the catalog, if it has grown since the last call.
    fn take_catalog(&mut self) -> Option<Vec<u8>>;

    fn read_generator(&self) -> ReadGenerator;
}

/// Passes on the frame of a generator, unless that has ended. Returns false for any other handle.
pub type ReadGenerator = fn(ValueRef<'_>, &mut dyn FnMut(&State)) -> bool;

/// Says what the numbers of a stored catalog have become. An error is the reason for a refusal.
pub trait Translation {
    fn ty(&mut self, number: u32) -> Result<TypeMatch, String>;

    fn function(&mut self, number: u32) -> Result<FunctionMatch, String>;

    /// With `starts_again`, the frame goes back to the gate of the call that it was paused in.
    fn frame(&mut self, number: u32, starts_again: bool) -> Result<FrameMatch, String>;

    /// Returns where a stored frame is paused, such as "job.kl:12", unless that is in the library.
    fn place_of_frame(&self, number: u32) -> Option<String>;

    fn site(&mut self, number: u32) -> Site;

    /// Returns the default of a new field, where that has to be computed.
    fn computed_default(&mut self, field: &Field) -> Result<Value, String>;

    /// Returns a generator that has ended.
    fn new_generator(&self, shape: ShapeRef) -> Value;

    fn fill_generator(&self, generator: ValueRef<'_>, frame: State);
}

/// Where a variable is in a state: among the state's own, or in a field of the record that is one of those.
#[derive(Clone, Copy)]
pub struct Position {
    pub variable: usize,
    pub field: Option<usize>,
}

pub struct FrameLayout {
    pub variables: Vec<SavedVariable>,
    /// The `int` that has a bit for each variable without a value, if the function keeps any.
    pub absent: Option<Position>,
}

pub struct SavedVariable {
    pub position: Position,
    /// The variable's bit in [`FrameLayout::absent`]. This is zero for one that later code may read.
    pub absent_bit: u64,
    /// Whether it is an `int` that holds the number of a site.
    pub is_site: bool,
}

pub struct TypeMatch {
    pub shape: ShapeRef,
    /// The numbers of the stored type's arguments.
    pub arguments: Vec<u32>,
    pub variants: Vec<VariantMatch>,
}

pub struct VariantMatch {
    pub tag: usize,
    /// For each stored field, the number of its type and its new position. Hidden fields are counted last.
    pub fields: Vec<(u32, usize)>,
}

pub struct FunctionMatch {
    pub function: u32,
    /// The shape of the record of a closure's captures, and where each stored one goes.
    pub captures: Option<(ShapeRef, VariantMatch)>,
}

pub struct FrameMatch {
    pub layout: LayoutRef,
    pub saved: FrameLayout,
    /// The variable of the state that is the record of all the others, if the function has so many.
    pub record: Option<usize>,
    /// For each saved variable: the position and the type of its stored value if it has one, and what to call it.
    pub sources: Vec<(Option<(usize, u32)>, String)>,
    /// The function that the next frame must be of, if that is known.
    pub callee: Option<u32>,
    /// What the engine adds to [`Current::saved_frames`](crate::task::Current::saved_frames) for such a frame.
    pub weight: u32,
}
