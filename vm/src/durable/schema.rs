//! Builds the catalog of a run as its checkpoints come to need types, functions and frames.

use std::sync::Arc;

use foldhash::HashMap;
use kl_compiler::bytecode::{FunctionId, SiteId, TypeId};
use kl_compiler::durable::Cataloguer;
use kl_runtime::durable::{FrameLayout, ReadGenerator, Schema};
use kl_runtime::failure::Site;
use kl_runtime::fiber::LayoutRef;
use kl_runtime::value::{Handle, ShapeKind, ShapeRef};

use super::frame_layout;
use crate::abi::Generator;
use crate::engines::Executable;

pub(super) struct ProgramSchema {
    executable: Arc<Executable>,
    cataloguer: Cataloguer,
    /// The number of each type that has been asked for, by the address of its shape.
    types: HashMap<usize, u32>,
    frames: HashMap<u32, Arc<FrameLayout>>,
}

impl ProgramSchema {
    pub(super) fn new(executable: Arc<Executable>) -> ProgramSchema {
        ProgramSchema {
            executable,
            cataloguer: Cataloguer::default(),
            types: HashMap::default(),
            frames: HashMap::default(),
        }
    }
}

impl Schema for ProgramSchema {
    fn type_number(&mut self, shape: ShapeRef) -> u32 {
        *self.types.entry(shape.as_ptr().addr()).or_insert_with(|| {
            let image = self.executable.image();
            let own = (0..image.program.types.len() as u32).map(TypeId).find(|&ty| image.shape(ty) == shape);
            // The runtime has shapes of its own for `int` and `()`.
            let ty = own.unwrap_or(if matches!(shape.kind(), ShapeKind::Int) { TypeId::INT } else { TypeId::UNIT });
            self.cataloguer.add_type(&image.program, ty)
        })
    }

    fn function(&mut self, function: u32) -> Option<ShapeRef> {
        let image = self.executable.image();
        self.cataloguer.add_function(&image.program, FunctionId(function)).map(|ty| image.shape(ty))
    }

    fn frame(&mut self, layout: LayoutRef) -> Arc<FrameLayout> {
        let program = &self.executable.image().program;
        let (function, number) = (FunctionId(layout.function), layout.number);
        let add = || Arc::new(frame_layout(self.cataloguer.add_frame(program, function, layout.pc, number)));
        self.frames.entry(number).or_insert_with(add).clone()
    }

    fn site(&mut self, site: Site) -> Option<u32> {
        let program = &self.executable.image().program;
        ((site.0 as usize) < program.sites.len()).then(|| {
            self.cataloguer.add_site(program, SiteId(site.0));
            site.0
        })
    }

    fn take_catalog(&mut self) -> Option<Vec<u8>> {
        self.cataloguer
            .take_if_grown()
            .map(|catalog| postcard::to_stdvec(catalog).expect("postcard can encode a catalog"))
    }

    fn read_generator(&self) -> ReadGenerator {
        |handle, read| Handle::<Generator>::from_value(handle).map(|generator| generator.read_frame(read)).is_some()
    }
}
