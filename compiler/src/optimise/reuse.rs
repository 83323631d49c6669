//! Changes a record in place where a function takes it apart and makes a like one, as an insertion into a tree does.
//!
//! ```text
//! l = load t.Node.0              l = take t.Node.0
//! r = load t.Node.1              n = call insert(l)
//! n = call insert(l)      →      store t.Node.0 = n
//! u = make Node(n, r)            u = t
//! ```
//!
//! The old record is the *donor*, and a field that the new one has from it is *kept*. A donor with another holder is copied
//! by the `take` or the `store`, in place of the allocation that the `make` would have been.

use foldhash::{HashMap, HashSet};

use crate::analysis::{Definitions, Liveness};
use crate::bytecode::*;

/// A donor lives at most this many blocks longer than it did, which keeps the pass linear.
const MOST_BLOCKS: usize = 8;
/// The natives that a donor may be held across.
const COMPARISONS: [&str; 4] = ["equal", "not_equal", "less", "less_or_equal"];

/// One field of the record in a register, as its variant and its index.
type FieldOf = (Reg, u32, u32);

/// The rewrite of one `make`. A block gets at most one, so that no two claim the same donor.
struct Reuse {
    block: BlockId,
    /// The positions in the block at which the other fields are taken out of the donor, and at which the `make` stands.
    takes: usize,
    make: usize,
    donor: Reg,
    is_kept: Vec<bool>,
}

/// Only a plain function is rewritten, since the report of a paused frame shows the variables that are live.
pub(super) fn run(function: &mut Function, types: &[Type]) {
    if function.kind != FunctionKind::Plain
        || !function.instructions().any(|each| makes_record(function, &each.op, types))
    {
        return;
    }
    let copies = field_copies(function);
    if copies.is_empty() {
        return;
    }
    let search = Search::new(function, types, &copies);
    let reuses = Vec::from_iter(function.block_ids().filter_map(|block| search.first_in(block)));
    for reuse in &reuses {
        rewrite(function, types, reuse, &copies);
    }
    // A copy that nothing reads any more would still cost a retain and a release.
    let definitions = Definitions::of(function);
    for block in &mut function.blocks {
        let is_unread_copy =
            |op: &Op| matches!(op, Op::Load { to, .. } if copies.contains_key(to) && definitions.reads(*to) == 0);
        block.instructions.retain(|each| !is_unread_copy(&each.op));
    }
}

fn makes_record(function: &Function, op: &Op, types: &[Type]) -> bool {
    let &Op::Make { to, variant, .. } = op else { return false };
    let made = types[function.registers[to].ty.index()].aggregate();
    made.boxed && made.form != Form::Captures && !made.variants[variant as usize].record.is_empty()
}

fn first_field(place: &Place) -> Option<FieldOf> {
    match *place.projections.first()? {
        Projection::Field { variant, index } => Some((place.root, variant, index)),
        _ => None,
    }
}

/// Returns the *copies*: the registers that are only ever loaded from one field of a record, and so are equal to that field.
/// The record's register must be set only once. `moves` may have taken fields out of it, and those have no copies.
fn field_copies(function: &Function) -> HashMap<Reg, FieldOf> {
    let definitions = Definitions::of(function);
    let (mut taken, mut takes) = (HashSet::default(), vec![0; function.registers.len()]);
    for instruction in function.instructions() {
        if let Op::Take { place, .. } = &instruction.op
            && let Some(field) = first_field(place)
        {
            taken.insert(field);
            takes[place.root.index()] += 1;
        }
    }
    let mut copies = HashMap::default();
    for instruction in function.instructions() {
        if let Op::Load { to, place } = &instruction.op
            && let Some(field) =
                first_field(place).filter(|field| place.projections.len() == 1 && !taken.contains(field))
            && definitions.writes(*to) == 1
            && definitions.writes(place.root) == 1 + takes[place.root.index()]
            && !function.registers[*to].borrowed
            && !function.registers[place.root].borrowed
        {
            copies.insert(*to, field);
        }
    }
    copies
}

struct Search<'a> {
    function: &'a Function,
    types: &'a [Type],
    copies: &'a HashMap<Reg, FieldOf>,
    liveness: Liveness,
    /// For each block, the block whose exit is the only way to it.
    only_predecessors: Vec<Option<BlockId>>,
}

impl<'a> Search<'a> {
    fn new(function: &'a Function, types: &'a [Type], copies: &'a HashMap<Reg, FieldOf>) -> Search<'a> {
        let mut edges = vec![0; function.blocks.len()];
        edges[Function::ENTRY.index()] = 1;
        for block in &function.blocks {
            block.successors(|target| edges[target.index()] += 1);
        }
        let mut only_predecessors = vec![None; function.blocks.len()];
        for id in function.block_ids() {
            let exit = &function.blocks[id].exit;
            exit.targets(|target| only_predecessors[target.index()] = (edges[target.index()] == 1).then_some(id));
        }
        Search { function, types, copies, liveness: Liveness::of(function, types), only_predecessors }
    }

    /// Looks only at the first `make` of the block that has a donor.
    fn first_in(&self, id: BlockId) -> Option<Reuse> {
        let block = &self.function.blocks[id];
        let (make, (donor, is_kept)) =
            block.instructions.iter().enumerate().find_map(|(at, each)| Some((at, self.donor(&each.op)?)))?;
        let reads_kept_field = |op: &Op| match op {
            Op::Load { place, .. } => first_field(place)
                .is_some_and(|(root, _, index)| root == donor && is_kept.get(index as usize) == Some(&true)),
            _ => false,
        };
        let last_use =
            block.instructions[..=make].iter().rposition(|each| uses(&each.op, donor) && !reads_kept_field(&each.op));
        let takes = last_use.map_or(0, |position| position + 1);
        let live = self.liveness.through(block);
        let can_be_held = match last_use {
            Some(position) => !block.instructions[position].op.consumes(donor),
            None => live[0].contains(donor) || self.can_hold_until(id, donor),
        };
        let is_read_by_handler = |each: &Instruction| self.liveness.in_handler(each).contains(donor);
        // This also rules out a loop that comes back to the `make` with the same donor.
        let is_needed_later = live[make + 1].contains(donor);
        (can_be_held && !is_needed_later && !block.instructions[takes..=make].iter().any(is_read_by_handler))
            .then_some(Reuse { block: id, takes, make, donor, is_kept })
    }

    /// Returns the donor of a `make`, and which fields are kept. Some must be and some not, or there is nothing to gain.
    fn donor(&self, op: &Op) -> Option<(Reg, Vec<bool>)> {
        let Op::Make { to, variant, fields } = op else { return None };
        let registers = &self.function.registers;
        let source = |(field, index): (&Reg, u32)| {
            let &(root, ..) = self.copies.get(field).filter(|copy| (copy.1, copy.2) == (*variant, index))?;
            (registers[root].ty == registers[*to].ty).then_some(root)
        };
        let donor = fields.iter().zip(0..).find_map(source)?;
        let is_kept = Vec::from_iter(fields.iter().zip(0..).map(|each| source(each) == Some(donor)));
        (makes_record(self.function, op, self.types) && is_kept.contains(&false)).then_some((donor, is_kept))
    }

    /// Returns whether a donor that is dead at the start of a block may live until there.
    fn can_hold_until(&self, mut id: BlockId, donor: Reg) -> bool {
        for _ in 0..MOST_BLOCKS {
            let Some(before) = self.only_predecessors[id.index()] else { return false };
            let block = &self.function.blocks[before];
            if self.liveness.before_exit(block).contains(donor) {
                return true;
            }
            for Instruction { op, .. } in block.instructions.iter().rev() {
                if uses(op, donor) {
                    return !op.consumes(donor);
                }
                if !self.only_reads(op) {
                    return false;
                }
            }
            id = before;
        }
        false
    }

    /// Returns whether an instruction cannot tell that a donor's fields have one more holder. A change could have to copy one,
    /// a call could do anything, and a `make` could claim the same donor.
    fn only_reads(&self, op: &Op) -> bool {
        let mut only_reads = match op {
            Op::Call(call) => matches!(call.callee, Callee::Native(native) if COMPARISONS.contains(&native.name)),
            Op::Make { .. } => false,
            _ => true,
        };
        op.registers(|&reg, role| {
            let is_counted = self.types[self.function.registers[reg].ty.index()].is_counted();
            only_reads &= !is_counted || matches!(role, Role::Read | Role::Write);
        });
        only_reads
    }
}

fn uses(op: &Op, wanted: Reg) -> bool {
    let mut found = false;
    op.registers(|&reg, _| found |= reg == wanted);
    found
}

fn rewrite(function: &mut Function, types: &[Type], reuse: &Reuse, copies: &HashMap<Reg, FieldOf>) {
    let &Reuse { block, takes, make, donor, .. } = reuse;
    let Instruction { op: Op::Make { to, variant, mut fields }, site, .. } =
        function.blocks[block].instructions[make].clone()
    else {
        unreachable!("a reuse names a `make`")
    };
    let replaced = Vec::from_iter((0..fields.len() as u32).filter(|&index| !reuse.is_kept[index as usize]));
    let place = |index| Place::whole(donor).field(variant, index);

    // The donor lets go of what it will not keep, so that the code in between can change that in place.
    let (mut taken, mut new_takes) = (HashMap::default(), Vec::new());
    for &index in &replaced {
        let ty = types[function.registers[donor].ty.index()].part(variant, index);
        if types[ty.index()].is_counted() {
            let to = function.add_register(ty, None);
            taken.insert((donor, variant, index), to);
            new_takes.push(Op::Take { to, place: place(index) }.at(site));
        }
    }
    // The taken value stands in for the copies of its field, which would be second holders.
    let rename = |reg: &mut Reg| *reg = *copies.get(reg).and_then(|field| taken.get(field)).unwrap_or(reg);
    let instructions = &mut function.blocks[block].instructions;
    for instruction in &mut instructions[takes..make] {
        instruction.op.registers_mut(|reg, _| rename(reg));
    }
    for field in &mut fields {
        rename(field);
    }

    let stores = replaced.iter().map(|&index| Op::Store { place: place(index), from: fields[index as usize] });
    instructions.splice(make..=make, stores.chain([Op::Move { to, from: donor }]).map(|op| op.at(site)));
    instructions.splice(takes..takes, new_takes);
}
