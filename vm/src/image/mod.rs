//! The image: a woven program linked to the runtime, with its shapes, constants, natives and layouts of states.
//! Dropping the image frees all of those.
//!
//! The image may use the natives and `abi`, and knows nothing of the engines.

mod cycles;
mod defaults;
mod storage;
mod wakes;

use std::sync::OnceLock;

use kl_compiler::bytecode::*;
use kl_runtime::arena::ArenaRef;
use kl_runtime::failure::Site;
use kl_runtime::fiber::{Layout, LayoutRef, Variable};
use kl_runtime::scheduler::{TraceFrame, Waking};
use kl_runtime::value::{ClassRef, ShapeKind, ShapeRef, Word};

use self::cycles::CyclicTypes;
pub(crate) use self::storage::SessionShapes;
use self::storage::Storage;
use self::wakes::Wakes;
use crate::abi::{Environment, NativeCall};
use crate::natives;

pub(crate) struct Image {
    pub(crate) program: Program,
    pub(crate) environment: Environment,
    functions: Vec<LinkedFunction>,
    /// The native that an innermost state is paused in, if any, indexed by the number of its layout.
    pub(crate) paused_in: Vec<Option<ArenaRef<NativeCall>>>,
    wakes: OnceLock<Wakes>,
    storage: Storage,
}

/// What the engines need of a function besides its bytecode.
pub(crate) struct LinkedFunction {
    /// The operand of each instruction of each block.
    pub(crate) links: Vec<Vec<LinkedOperand>>,
    /// The layout for each `pc`. The first is that of a state that has yet to start.
    pub(crate) layouts: Vec<LayoutRef>,
    pub(crate) result: ShapeRef,
    /// The size of the record that holds its variables, if it has so many that they are on the heap.
    pub(crate) heap_frame_words: usize,
}

/// The runtime object that an instruction refers to.
#[derive(Clone, Copy)]
pub(crate) enum LinkedOperand {
    None,
    Constant(Word),
    /// The class of the record that the instruction makes.
    Class(ClassRef),
    Native(ArenaRef<NativeCall>),
}

impl Image {
    pub(crate) fn link(program: Program) -> Image {
        let storage = Storage::new(&program.types);
        Image::link_with(program, storage)
    }

    /// Links an increment of a session, which takes over the shapes that earlier ones have made.
    pub(crate) fn link_increment(program: Program, shapes: &mut SessionShapes) -> Image {
        let numbers = &program.increment.as_ref().expect("the program is a session's").type_numbers;
        let storage = Storage::in_session(&program.types, numbers, shapes);
        Image::link_with(program, storage)
    }

    fn link_with(program: Program, storage: Storage) -> Image {
        let cyclic = (program.is_stoppable && program.increment.is_none()).then(CyclicTypes::default);
        let mut linker = Linker {
            types: &program.types,
            is_simulated: program.is_simulated,
            is_durable: program.source_map.is_some(),
            cyclic,
            storage,
            paused_in: Vec::new(),
            transfer_words: 0,
        };
        let functions: Vec<LinkedFunction> = program
            .functions
            .iter()
            .zip(program.first_function()..)
            .map(|(each, id)| linker.function(each, id))
            .collect();
        let Linker { storage, paused_in, transfer_words, .. } = linker;
        let starts = functions.iter().map(|function| function.layouts[0]).collect();
        let environment = Environment { starts, transfer_words, is_durable: program.source_map.is_some() };
        Image { program, environment, functions, paused_in, wakes: OnceLock::new(), storage }
    }

    #[inline]
    pub(crate) fn linked(&self, function: FunctionId) -> &LinkedFunction {
        &self.functions[function.index()]
    }

    pub(crate) fn shape(&self, ty: TypeId) -> ShapeRef {
        self.storage.shape(ty)
    }

    /// Whether the program calls a native whose name passes the test.
    pub(crate) fn calls_native(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut calls = self.program.functions.iter().flat_map(Function::calls);
        calls.any(|call| matches!(call.callee, Callee::Native(native) if test(native.name)))
    }

    pub(crate) fn could_wake(&self, spawned_at: Site, waking: Waking) -> bool {
        self.wakes.get_or_init(|| Wakes::of(&self.program)).could_wake(spawned_at, waking)
    }

    /// Returns the frames at a site, innermost first.
    pub(crate) fn frames(&self, site: Site) -> Vec<TraceFrame> {
        let program = &self.program;
        let frame = |site: SiteId| {
            let function = &program.functions[program.sites[site].function];
            let place = program.locate(site);
            (function.origin != Origin::Adapter).then(|| TraceFrame {
                function: function.name.clone(),
                place: format!("{}:{}:{}", place.path, place.line, place.column),
                source_line: place.text.to_owned(),
                in_library: function.origin == Origin::Library,
            })
        };
        std::iter::successors((site != Site::UNKNOWN).then_some(SiteId(site.0)), |&site| program.sites[site].caller)
            .filter_map(frame)
            .collect()
    }
}

struct Linker<'a> {
    types: &'a [Type],
    is_simulated: bool,
    is_durable: bool,
    /// Only the runs of a stoppable program are torn down, and not a session's, so no other needs this.
    cyclic: Option<CyclicTypes>,
    storage: Storage,
    paused_in: Vec<Option<ArenaRef<NativeCall>>>,
    transfer_words: usize,
}

impl Linker<'_> {
    fn shape(&self, function: &Function, reg: Reg) -> ShapeRef {
        self.storage.shape(function.registers[reg].ty)
    }

    fn words(&self, function: &Function, registers: impl IntoIterator<Item = Reg>) -> usize {
        registers.into_iter().map(|reg| self.shape(function, reg).words).sum()
    }

    fn function(&mut self, function: &Function, id: u32) -> LinkedFunction {
        let parameters: Vec<Reg> = function.parameters.iter().map(|parameter| parameter.reg).collect();
        let result = self.storage.shape(function.result);
        self.transfer_words = self.transfer_words.max(result.words + self.words(function, parameters.iter().copied()));

        // Each `pc` has a site, and the registers that it saves.
        let mut states: Vec<(SiteId, &[Reg])> = vec![(function.site, &parameters)];
        let first_number = self.paused_in.len() as u32;
        self.paused_in.push(None);
        let mut links = Vec::new();
        for block in &function.blocks {
            let linked: Vec<LinkedOperand> =
                block.instructions.iter().map(|each| self.instruction(function, each)).collect();
            if let Exit::Up(up) = &block.exit
                && let Op::Capture { saved, .. } = &function.blocks[up.pausing_no_state].instructions[0].op
            {
                self.paused_in.push(if let Some(&LinkedOperand::Native(native)) = linked.last() {
                    Some(native)
                } else {
                    None
                });
                states.push((up.site, saved));
            }
            links.push(linked);
        }

        let capacity = states.iter().map(|(.., saved)| self.words(function, saved.iter().copied())).max().unwrap_or(0);
        let layout = |(&(site, saved), pc): (&(SiteId, &[Reg]), u32)| {
            let number = first_number + pc;
            let variables = self.variables(function, saved);
            let function_offset = variables.iter().find(|each| each.shape.is_function()).map(|each| each.offset);
            let site = Site(site.0);
            self.storage.add(Layout { pc, function: id, number, site, capacity, variables, function_offset })
        };
        let layouts = states.iter().zip(0..).map(layout).collect();
        let frame = function.registers.iter().find_map(|register| match &self.types[register.ty.index()].kind {
            TypeKind::Aggregate(Aggregate { form: Form::Frame, variants, .. }) => Some(&variants[0].fields),
            _ => None,
        });
        let heap_frame_words = frame.into_iter().flatten().map(|field| self.storage.shape(field.ty).words).sum();
        LinkedFunction { links, layouts, result, heap_frame_words }
    }

    fn variables(&self, function: &Function, saved: &[Reg]) -> Box<[Variable]> {
        let mut next = 0;
        let variable = |&reg: &Reg| {
            let shape = self.shape(function, reg);
            let offset = next;
            next += shape.words;
            let Register { name, borrowed, .. } = &function.registers[reg];
            Variable { name: name.as_deref().map(String::from), shape, offset, is_borrowed: *borrowed }
        };
        saved.iter().map(variable).collect()
    }

    fn instruction(&mut self, function: &Function, instruction: &Instruction) -> LinkedOperand {
        match &instruction.op {
            Op::Const { to, value } => match self.shape(function, *to) {
                shape if *value == Constant::Empty && matches!(shape.kind(), ShapeKind::Aggregate(_)) => {
                    record(shape, 0)
                }
                _ => LinkedOperand::Constant(self.storage.constant(value, function.registers[*to].ty, self.types)),
            },
            Op::Make { to, variant, .. } => record(self.shape(function, *to), *variant),
            Op::Call(call) => {
                let registers = call.arguments.iter().map(|argument| argument.reg);
                self.transfer_words = self.transfer_words.max(self.words(function, registers.clone().chain([call.to])));
                let name = match call.callee {
                    Callee::Native(native) => native.name,
                    Callee::Preempt => "preempt",
                    Callee::Function(_) | Callee::Value | Callee::Yield => return LinkedOperand::None,
                };
                let binding = natives::binding(name).expect("the compiler found it in this table");
                debug_assert_eq!(binding.signature.check(call, function, self.types), Ok(()), "in a call of `{name}`");
                let native = NativeCall {
                    name: binding.name,
                    start: binding.start,
                    finish: binding.finish,
                    parameters: registers.map(|reg| self.shape(function, reg)).collect(),
                    result: self.shape(function, call.to),
                    site: Site(instruction.site.0),
                    may_cycle: self
                        .cyclic
                        .as_mut()
                        .is_some_and(|cyclic| cyclic.is_made_by(name, call, function, self.types)),
                    narration: None,
                    watch: None,
                };
                let native =
                    if self.is_durable { native.watched(&binding.signature, natives::stand_in) } else { native };
                let act = if self.is_simulated { natives::act(binding) } else { None };
                LinkedOperand::Native(self.storage.add(if let Some(act) = act { native.narrated(act) } else { native }))
            }
            _ => LinkedOperand::None,
        }
    }
}

fn record(shape: ShapeRef, variant: u32) -> LinkedOperand {
    let ShapeKind::Aggregate(aggregate) = shape.kind() else { unreachable!("{} has no variants", shape.name) };
    aggregate.variants[variant as usize].class.map_or(LinkedOperand::None, LinkedOperand::Class)
}
