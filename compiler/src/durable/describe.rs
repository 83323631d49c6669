//! Describes the types, functions and frames of a durable program in terms of its source, as checkpoints come to need them.

use foldhash::HashMap;

use super::catalog::*;
use crate::bytecode::source_map::{FunctionSource, InScope, Pause, SourceMap, Temporary};
use crate::bytecode::*;
use crate::source::Span;
use crate::tree::SITE_PARAMETER;

/// Where a variable is in a state: among the state's own, or in a field of the record that is one of those.
#[derive(Clone, Copy)]
pub struct Position {
    pub variable: usize,
    pub field: Option<usize>,
}

/// How the states of one pause site are saved.
pub struct FrameLayout {
    pub variables: Vec<SavedVariable>,
    /// The `int` that has a bit for each variable without a value, if the function keeps any.
    pub absent: Option<Position>,
}

pub struct SavedVariable {
    pub position: Position,
    pub ty: TypeId,
    /// The variable's bit in [`FrameLayout::absent`]. This is zero for one that later code may read.
    pub absent_bit: u64,
    /// Whether it is an `int` that holds the number of a site.
    pub is_site: bool,
}

/// A state of a woven function, before its types have been given their numbers.
pub(super) struct Frame<'p> {
    pub(super) layout: FrameLayout,
    pub(super) pause: Option<(SiteId, &'p Pause)>,
    /// The register and the name of each variable of the layout.
    pub(super) names: Vec<(Reg, VariableName)>,
}

/// One function of a durable program.
#[derive(Clone, Copy)]
pub(super) struct Described<'p> {
    pub(super) program: &'p Program,
    pub(super) map: &'p SourceMap,
    pub(super) function: &'p Function,
    pub(super) source: &'p FunctionSource,
}

impl<'p> Described<'p> {
    pub(super) fn of(program: &'p Program, id: FunctionId) -> Described<'p> {
        let map = program.source_map.as_deref().expect("the program is durable");
        Described { program, map, function: &program.functions[id], source: &map.functions[&id] }
    }

    pub(super) fn text(self) -> &'p str {
        self.source.item.map_or("", |item| self.program.sources.text(item))
    }

    pub(super) fn range(self, span: Span) -> Option<Range> {
        let item = self.source.item.filter(|item| item.start <= span.start && span.end <= item.end)?;
        Some((span.start - item.start, span.end - item.start))
    }

    pub(super) fn range_of(self, site: SiteId) -> Option<Range> {
        self.range(self.program.sites[site].span)
    }

    /// Returns the pause sites in order of `pc`.
    pub(super) fn pauses(self) -> impl Iterator<Item = (&'p Up, &'p Pause)> {
        self.function.blocks.iter().filter_map(move |block| match &block.exit {
            Exit::Up(up) => Some((up, &self.map.pauses[&up.site])),
            _ => None,
        })
    }

    /// Returns each parameter's type, with its name if it is `inout`. A function's own value is no parameter.
    pub(super) fn parameters(self) -> impl Iterator<Item = (TypeId, Option<String>)> {
        self.function.parameters.iter().filter(|parameter| parameter.passing != Passing::Lend).map(move |parameter| {
            let Register { ty, name, .. } = &self.function.registers[parameter.reg];
            (*ty, (parameter.passing == Passing::InOut).then(|| name.as_deref().unwrap_or_default().into()))
        })
    }

    pub(super) fn yielded(self) -> Option<TypeId> {
        if let FunctionKind::Generator(yielded) = self.function.kind { Some(yielded) } else { None }
    }

    pub(super) fn captures(self) -> &'p [Field] {
        self.source.captures.map_or(&[], |ty| &self.program.types[ty].aggregate().variants[0].fields)
    }

    pub(super) fn defers(self, site: SiteId) -> Vec<Option<Range>> {
        let body = |in_scope| if let InScope::Defer(body) = in_scope { Some(self.range(body)) } else { None };
        self.map.in_scope(site).filter_map(body).collect()
    }

    pub(super) fn has_hidden_state(self, site: SiteId) -> bool {
        self.map.in_scope(site).any(|in_scope| matches!(in_scope, InScope::HiddenState))
    }

    pub(super) fn frame(self, pc: u32) -> Frame<'p> {
        let Some((up, pause)) = self.pauses().find(|(up, _)| up.pc == pc) else { return self.start() };
        let Op::Capture { saved, .. } = &self.function.blocks[up.pausing_no_state].instructions[0].op else {
            unreachable!("a first pause captures")
        };
        let positions: HashMap<Reg, usize> = saved.iter().copied().zip(0..).collect();
        let position = |reg: Reg| match &self.source.frame {
            Some((frame, fields)) if fields.contains_key(&reg) => {
                Position { variable: positions[frame], field: Some(fields[&reg] as usize) }
            }
            _ => Position { variable: positions[&reg], field: None },
        };
        let is_saved = |reg: &&Reg| self.source.temporaries.get(reg).is_none_or(|it| it.role != Temporary::LAPS);
        let needed = pause.needed.iter().filter(is_saved).map(|&reg| (reg, 0));
        let kept = pause.kept.iter().map(|&reg| (reg, self.absent_bit(reg)));
        let (registers, bits): (Vec<Reg>, Vec<u64>) = needed.chain(kept).unzip();
        let variables = registers.iter().zip(bits).map(|(&reg, bit)| self.variable(reg, position(reg), bit)).collect();
        Frame {
            layout: FrameLayout { variables, absent: self.source.absent.map(position) },
            pause: Some((up.site, pause)),
            names: self.names(&registers, self.map.in_scope(up.site)),
        }
    }

    fn start(self) -> Frame<'p> {
        let registers = Vec::from_iter(self.function.parameters.iter().map(|parameter| parameter.reg));
        let variable = |(&reg, variable)| self.variable(reg, Position { variable, field: None }, 0);
        let layout = FrameLayout { variables: registers.iter().zip(0..).map(variable).collect(), absent: None };
        Frame {
            layout,
            pause: None,
            names: self.names(&registers, registers.iter().rev().copied().map(InScope::Variable)),
        }
    }

    /// Variables that share a bit are absent together, which only makes a later edit more likely to be refused.
    fn absent_bit(self, reg: Reg) -> u64 {
        1 << (self.function.registers[..reg.index()].iter().filter(|each| each.name.is_some()).count() % 64)
    }

    fn variable(self, reg: Reg, position: Position, absent_bit: u64) -> SavedVariable {
        let Register { ty, name, .. } = &self.function.registers[reg];
        let is_site = self.function.origin == Origin::Library && name.as_deref() == Some(SITE_PARAMETER);
        SavedVariable { position, ty: *ty, absent_bit, is_site }
    }

    fn names(self, wanted: &[Reg], in_scope: impl Iterator<Item = InScope>) -> Vec<(Reg, VariableName)> {
        let registers = &self.function.registers;
        let (mut counts, mut ranks) = (HashMap::<&str, u32>::default(), HashMap::default());
        for each in in_scope {
            if let InScope::Variable(reg) = each
                && let Some(name) = &registers[reg].name
            {
                ranks.insert(reg, post_increment(counts.entry(name).or_default()));
            }
        }
        // Any other register goes by its rank among its like in the whole function.
        let mut seen = HashMap::default();
        let like =
            |reg: Reg| (registers[reg].name.as_deref(), self.source.temporaries.get(&reg).map(|it| self.role(it)));
        let all = (0..registers.len() as u32).map(Reg);
        let overall = Vec::from_iter(all.map(|reg| post_increment(seen.entry(like(reg)).or_default())));
        let declared = |reg| self.range(*self.source.declarations.get(&reg)?);
        let name = |reg: Reg| match (like(reg), ranks.get(&reg)) {
            ((Some(name), _), Some(&rank)) => {
                VariableName::Named { name: name.into(), declared: declared(reg), rank, count: counts[name] }
            }
            ((Some(name), _), None) => {
                VariableName::Named { name: name.into(), declared: None, rank: overall[reg.index()], count: 0 }
            }
            ((None, role), _) => {
                let (anchor, role) = role.unwrap_or((None, Temporary::PART));
                VariableName::Temporary { anchor, role: role.into(), rank: overall[reg.index()] }
            }
        };
        wanted.iter().map(|&reg| (reg, name(reg))).collect()
    }

    fn role(self, temporary: &Temporary) -> (Option<Range>, &'static str) {
        (self.range(temporary.anchor), temporary.role)
    }

    pub(super) fn holes(self, pause: &Pause, reg: Reg) -> Vec<(String, Option<Range>)> {
        let own = pause.holes.iter().filter(|hole| hole.reg == reg);
        own.map(|hole| (hole.path.clone(), self.range(hole.made_at))).collect()
    }
}

fn post_increment(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}

/// Returns the fields of a variant in the order in which they are saved.
pub(super) fn saved_fields(variant: &Variant) -> impl Iterator<Item = &Field> {
    variant.fields.iter().filter(|field| !field.hidden).chain(variant.fields.iter().filter(|field| field.hidden))
}

/// Builds the catalog of one program. Each method adds an entry, with all that it names, unless that is there.
#[derive(Default)]
pub struct Cataloguer {
    catalog: Catalog,
    has_grown: bool,
}

impl Cataloguer {
    /// Returns the catalog, if it has grown since the last call.
    pub fn take_if_grown(&mut self) -> Option<&Catalog> {
        std::mem::take(&mut self.has_grown).then_some(&self.catalog)
    }

    pub fn add_type(&mut self, program: &Program, ty: TypeId) -> u32 {
        let names = &program.source_map.as_ref().expect("the program is durable").type_names;
        let mut pending = vec![ty];
        while let Some(next) = pending.pop() {
            if self.catalog.types.contains_key(&next.0) {
                continue;
            }
            let mut number = |ty: TypeId| {
                pending.push(ty);
                ty.0
            };
            let (head, arguments) = &names[next.index()];
            let arguments = arguments.iter().map(|&argument| number(argument)).collect();
            let mut variants = Vec::new();
            if let TypeKind::Aggregate(aggregate) = &program.types[next].kind {
                for variant in &aggregate.variants {
                    let fields = saved_fields(variant).map(|field| (field.name.clone(), number(field.ty)));
                    variants.push((variant.name.clone(), fields.collect()));
                }
            }
            let name = program.types[next].name.clone();
            self.catalog.types.insert(next.0, TypeEntry { name, head: head.clone(), arguments, variants });
            self.has_grown = true;
        }
        ty.0
    }

    /// Returns the type of what the function captures, if it is a closure.
    pub fn add_function(&mut self, program: &Program, id: FunctionId) -> Option<TypeId> {
        let described = Described::of(program, id);
        let Described { function, source, .. } = described;
        if self.catalog.functions.contains_key(&id.0) {
            return source.captures;
        }
        if let Some(item) = source.item {
            let place = program.sources.locate(item);
            let entry = || ItemEntry { path: place.path.into(), line: place.line, text: described.text().into() };
            self.catalog.items.entry(item.start).or_insert_with(entry);
        }
        let mut number = |ty| self.add_type(program, ty);
        let entry = FunctionEntry {
            name: function.name.clone(),
            usage: source.usage.into(),
            item: source.item.map(|item| item.start),
            closure: source.closure.and_then(|body| described.range(body)),
            type_arguments: source.type_arguments.iter().map(|&ty| number(ty)).collect(),
            is_pausable: source.is_pausable,
            parameters: described.parameters().map(|(ty, inout)| (number(ty), inout)).collect(),
            result: number(function.result),
            yielded: described.yielded().map(&mut number),
            captures: described.captures().iter().map(|field| (field.name.clone(), number(field.ty))).collect(),
        };
        self.catalog.functions.insert(id.0, entry);
        self.has_grown = true;
        source.captures
    }

    /// Adds the frames of a function at one `pc` under `number`, and returns how they are saved.
    pub fn add_frame(&mut self, program: &Program, id: FunctionId, pc: u32, number: u32) -> FrameLayout {
        self.add_function(program, id);
        let described = Described::of(program, id);
        let Frame { layout, pause, names } = described.frame(pc);
        let site = pause.map(|(site, pause)| {
            let range = described.range_of(site);
            let is_alike = |(up, other): &(&Up, &Pause)| {
                up.pc < pc && other.operation == pause.operation && described.range_of(up.site) == range
            };
            PauseEntry {
                range,
                operation: pause.operation.clone(),
                rank: described.pauses().filter(is_alike).count() as u32,
                returned: pause.returned.iter().map(|&ty| self.add_type(program, ty)).collect(),
                defers: described.defers(site),
                has_hidden_state: described.has_hidden_state(site),
            }
        });
        let variable = |((reg, name), saved): ((Reg, VariableName), &SavedVariable)| VariableEntry {
            name,
            ty: self.add_type(program, saved.ty),
            holes: pause.map(|(_, pause)| described.holes(pause, reg)).unwrap_or_default(),
        };
        let variables = names.into_iter().zip(&layout.variables).map(variable).collect();
        self.catalog.frames.insert(number, FrameEntry { function: id.0, site, variables });
        self.has_grown = true;
        layout
    }

    pub fn add_site(&mut self, program: &Program, site: SiteId) {
        if !self.catalog.sites.contains_key(&site.0) {
            let function = program.sites[site].function;
            self.add_function(program, function);
            let range = Described::of(program, function).range_of(site);
            self.catalog.sites.insert(site.0, SiteEntry { function: function.0, range });
            self.has_grown = true;
        }
    }
}
