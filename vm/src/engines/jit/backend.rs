//! Sets Cranelift up, and turns its IR into code that can run.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CodegenError, Context, ir};
use foldhash::HashMap;
use kl_compiler::Passes;
use kl_compiler::bytecode::FunctionId;
use kl_runtime::memory::exhausted;

use super::code::{UnlinkedCode, sites_of};
use super::code_arena::{ALIGNMENT, CodeArena};
use super::conventions::Entry;
use super::emit::{self, Bridge, CodegenInputs, LazyLinkage, Symbol};
use super::large_frame::{LargeFrame, MOST_UNGUARDED_BYTES};
use super::ssa::{Flow, Graph};
use super::unit::Unit;
use super::{Listing, build, optimise};
use crate::sampler::CodeMap;

/// A jump within one piece of code reaches no further than this.
const MOST_CODE_BYTES: usize = i32::MAX as usize;

/// A code generator for this machine, which owns all the code that it has made.
pub struct Backend {
    /// Asking the processor for its features takes a while, so that waits until something is compiled.
    isa: OnceLock<OwnedTargetIsa>,
    bridges: Mutex<HashMap<Bridge, usize>>,
    /// The table is locked to translate and to install, and not while Cranelift works, which can take seconds.
    symbols: Mutex<SymbolTable>,
    arena: CodeArena,
    /// The owner of the descriptions whose addresses the guards embed.
    large_frames: Mutex<Vec<Arc<LargeFrame>>>,
    /// Only a sampled run has this.
    code_map: OnceLock<Arc<CodeMap>>,
}

/// The addresses of the code that later code can call directly. The entry that is being translated is here too, without
/// an address.
type SymbolTable = HashMap<Symbol, Option<usize>>;

fn isa(optimise: bool) -> OwnedTargetIsa {
    let mut flags = settings::builder();
    let chosen = [
        ("opt_level", if optimise { "speed" } else { "none" }),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_pinned_reg", "true"),
        ("enable_multi_ret_implicit_sret", "true"),
        ("preserve_frame_pointers", "true"),
        ("unwind_info", "false"),
    ];
    for (name, value) in chosen {
        flags.set(name, value).expect("this version of Cranelift has the setting");
    }
    let machine = cranelift_native::builder().expect("a backend exists only on a machine that Cranelift knows");
    machine.finish(settings::Flags::new(flags)).expect("every machine takes these settings")
}

fn optimised(unit: Unit<'_>) -> (Graph<'_>, Flow) {
    let mut graph = build::build(unit);
    let passes = if unit.is_huge() { Passes::NONE } else { unit.image.program.passes };
    let flow = optimise::optimise(&mut graph, passes);
    (graph, flow)
}

impl Backend {
    /// Returns the reason if Cranelift cannot make code for this machine, or if that code could not be run.
    pub fn new() -> Result<Backend, String> {
        let arena = CodeArena::default();
        arena.probe().map_err(|error| format!("the system gives it no executable memory: {error}"))?;
        Ok(Backend { arena, ..Backend::unprobed()? })
    }

    /// Returns a backend without a test for executable memory. A dump needs none, and a session has made the test before.
    pub(crate) fn unprobed() -> Result<Backend, String> {
        cranelift_native::builder_with_options(false)?;
        Ok(Backend {
            isa: OnceLock::new(),
            bridges: Mutex::default(),
            symbols: Mutex::default(),
            arena: CodeArena::default(),
            large_frames: Mutex::default(),
            code_map: OnceLock::new(),
        })
    }

    /// # Panics
    /// If code has been made already, since a sampler could not walk that.
    pub(super) fn sample_with(&self, code_map: Arc<CodeMap>) {
        assert!(
            self.isa.get().is_none() && self.code_map.set(code_map).is_ok(),
            "sampling begins before any code is made"
        );
    }

    pub(super) fn is_sampled(&self) -> bool {
        self.code_map.get().is_some()
    }

    fn isa(&self) -> &dyn TargetIsa {
        &**self.isa.get_or_init(|| isa(true))
    }

    fn symbols(&self) -> MutexGuard<'_, SymbolTable> {
        self.symbols.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn translate(&self, unit: Unit<'_>, linkage: LazyLinkage) -> ir::Function {
        let Unit { id, entry, .. } = unit;
        let (graph, flow) = optimised(unit);
        let mut symbols = self.symbols();
        let itself = Symbol::Fresh(id);
        if entry == Entry::Fresh {
            symbols.insert(itself, None);
        }
        let translated = emit::emit(unit, &graph, &flow, CodegenInputs { isa: self.isa(), symbols: &symbols, linkage });
        if entry == Entry::Fresh {
            symbols.remove(&itself);
        }
        translated
    }

    fn generate(&self, context: &mut Context, is_huge: bool) {
        let unoptimised = is_huge.then(|| isa(false));
        let compiled =
            context.compile(unoptimised.as_deref().unwrap_or_else(|| self.isa()), &mut ControlPlane::default());
        match compiled.map_err(|error| error.inner) {
            Ok(_) => {}
            // These limits are on hundreds of millions of values, and on frames of gigabytes.
            Err(CodegenError::CodeTooLarge | CodegenError::ImplLimitExceeded) => exhausted(),
            Err(error) => panic!("the translation makes valid IR: {error:?}"),
        }
    }

    /// Makes the code of an entry, or without a unit that of a piece which stands between entries.
    fn code(&self, function: ir::Function, unit: Option<Unit<'_>>) -> UnlinkedCode {
        let mut context = Context::for_function(function);
        self.generate(&mut context, unit.is_some_and(Unit::is_huge));
        let mut code = UnlinkedCode::of(&context);
        if let Some(unit) = unit.filter(|_| self.is_sampled()) {
            code.sites = sites_of(&context, unit.function().site);
        }
        code
    }

    /// Makes code executable, and returns its address.
    fn install(&self, mut code: UnlinkedCode) -> usize {
        // Two threads may each make a trampoline, and either will do.
        if code.calls(Symbol::Trampoline) && !self.symbols().contains_key(&Symbol::Trampoline) {
            let trampoline = self.install(self.code(emit::trampoline(self.isa()), None));
            self.symbols().insert(Symbol::Trampoline, Some(trampoline));
        }
        let bytes = code.most_bytes();
        let symbols = self.symbols();
        let link = |address| {
            let sites = std::mem::take(&mut code.sites);
            // The only symbol that has no address yet is the code itself.
            let linked = code.link(address, |symbol| symbols.get(&symbol).copied().flatten().unwrap_or(address));
            if let Some(code_map) = self.code_map.get() {
                code_map.add(address..address + linked.len().next_multiple_of(ALIGNMENT), &sites);
            }
            linked
        };
        let installed = if bytes <= MOST_CODE_BYTES { self.arena.add(bytes, link).ok() } else { None };
        installed.unwrap_or_else(|| exhausted())
    }

    /// Returns the address of an entry's code.
    pub(super) fn compile(&self, unit: Unit<'_>, linkage: LazyLinkage) -> usize {
        let Unit { image, id: function, entry, .. } = unit;
        let code = self.code(self.translate(unit, linkage), Some(unit));
        if code.frame_bytes <= MOST_UNGUARDED_BYTES {
            let address = self.install(code);
            self.note_entry(function, entry, address);
            address
        } else {
            // The guard comes first, so that the function's calls of itself go through it too.
            let frame = Arc::new(LargeFrame::new(image, function, code.frame_bytes));
            self.large_frames.lock().unwrap_or_else(PoisonError::into_inner).push(frame.clone());
            let guard = self.install(self.code(emit::guard(self.isa(), image, function, entry, &frame), None));
            self.note_entry(function, entry, guard);
            frame.set_body(self.install(code));
            guard
        }
    }

    /// Returns the address of a bridge, which is compiled unless the same one has been.
    pub(super) fn bridge(&self, bridge: Bridge, linkage: LazyLinkage) -> *mut u8 {
        let mut bridges = self.bridges.lock().unwrap_or_else(PoisonError::into_inner);
        let compile = |bridge: &Bridge| self.install(self.code(bridge.emit(self.isa(), linkage), None));
        std::ptr::with_exposed_provenance_mut(*bridges.entry(bridge).or_insert_with_key(compile))
    }

    fn note_entry(&self, function: FunctionId, entry: Entry<'_>, address: usize) {
        if entry == Entry::Fresh {
            self.symbols().insert(Symbol::Fresh(function), Some(address));
        }
    }

    /// Returns an entry as text. The entry gets a symbol without an address, so the backend
    /// must compile nothing afterwards.
    pub(super) fn show(&self, unit: Unit<'_>, linkage: LazyLinkage, listing: Listing) -> String {
        if listing == Listing::Ssa {
            let (graph, flow) = optimised(unit);
            return graph.print(&flow, &unit.image.program);
        }
        let mut context = Context::for_function(self.translate(unit, linkage));
        // A function that is shown later calls this one directly, as it would if this had run first.
        if unit.entry == Entry::Fresh {
            self.symbols().insert(Symbol::Fresh(unit.id), None);
        }
        if listing == Listing::Clif {
            return context.func.display().to_string();
        }
        context.set_disasm(true);
        self.generate(&mut context, unit.is_huge());
        context.compiled_code().and_then(|code| code.vcode.clone()).unwrap_or_default()
    }
}
