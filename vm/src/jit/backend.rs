//! Sets Cranelift up, and turns its IR into code that can run.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleReloc, default_libcall_names};
use foldhash::HashMap;
use kl_compiler::bytecode::FunctionId;

use super::translate::{self, Entry, Linkage, Target};
use crate::image::Image;

/// Address space for all the code, in one piece so that every call reaches its target.
const ARENA_BYTES: usize = 1 << 30;

pub(super) struct Backend {
    module: JITModule,
    /// The fresh entries that later code can call directly.
    known: HashMap<FunctionId, FuncId>,
    keeper: Option<FuncId>,
}

fn isa(optimise: bool) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    let chosen = [
        ("opt_level", if optimise { "speed" } else { "none" }),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_pinned_reg", "true"),
        ("enable_multi_ret_implicit_sret", "true"),
        ("preserve_frame_pointers", "true"),
        ("unwind_info", "false"),
    ];
    chosen.into_iter().try_for_each(|(name, value)| flags.set(name, value)).map_err(|error| error.to_string())?;
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

impl Backend {
    pub(super) fn new() -> Result<Backend, String> {
        let mut builder = JITBuilder::with_isa(isa(true)?, default_libcall_names());
        let arena = ArenaMemoryProvider::new_with_size(ARENA_BYTES).map_err(|error| error.to_string())?;
        builder.memory_provider(Box::new(arena));
        Ok(Backend { module: JITModule::new(builder), known: HashMap::default(), keeper: None })
    }

    fn translate(
        &mut self,
        image: &Image,
        linkage: Linkage,
        function: FunctionId,
        entry: Entry,
    ) -> (FuncId, cranelift_codegen::Context) {
        let mut context = self.module.make_context();
        context.func.signature = translate::signature(image, function, entry, self.module.isa().default_call_conv());
        let id = self.module.declare_anonymous_function(&context.func.signature).expect("a new name is free");
        if entry == Entry::Fresh {
            self.known.insert(function, id);
        }
        let target = Target { module: &mut self.module, known: &self.known, keeper: &mut self.keeper, linkage };
        translate::translate(image, function, entry, target, &mut context.func);
        (id, context)
    }

    fn generate(&self, image: &Image, function: FunctionId, context: &mut cranelift_codegen::Context) {
        let quick = translate::is_huge(&image.program.functions[function]).then(|| isa(false).ok()).flatten();
        let compiled = context.compile(quick.as_deref().unwrap_or(self.module.isa()), &mut ControlPlane::default());
        compiled.map_err(|error| error.inner).expect("the translation makes valid IR");
    }

    pub(super) fn compile(&mut self, image: &Image, linkage: Linkage, function: FunctionId, entry: Entry) -> *mut u8 {
        let (id, mut context) = self.translate(image, linkage, function, entry);
        self.generate(image, function, &mut context);
        let code = &context.compiled_code().expect("it has just been compiled").buffer;
        let relocations: Vec<_> =
            code.relocs().iter().map(|each| ModuleReloc::from_mach_reloc(each, &context.func, id)).collect();
        let defined = self.module.define_function_bytes(id, code.alignment.into(), code.data(), &relocations);
        defined.expect("the arena has room");
        self.module.finalize_definitions().expect("all that it calls has been defined");
        self.module.get_finalized_function(id).cast_mut()
    }

    pub(super) fn show(
        &mut self,
        image: &Image,
        linkage: Linkage,
        function: FunctionId,
        entry: Entry,
        assembly: bool,
    ) -> String {
        let (_, mut context) = self.translate(image, linkage, function, entry);
        if !assembly {
            return context.func.display().to_string();
        }
        context.set_disasm(true);
        self.generate(image, function, &mut context);
        context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default()
    }
}
