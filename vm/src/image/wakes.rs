//! Finds in which ways the code of a task could wake others, so that the search for stuck tasks can pass over a task that
//! holds a mailbox or a handle and never uses it.
//!
//! A task could run all that its function calls or spawns. A call through a value could reach each function whose
//! parameters have the same words, and running a generator could run any.

use foldhash::{HashMap, HashSet};
use kl_compiler::bytecode::*;
use kl_runtime::failure::Site;
use kl_runtime::scheduler::Waking;
use kl_runtime::task::Kind;
use parking_lot::Mutex;

/// Whom a call of a native could wake.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    /// A receiver in a mailbox of this type.
    Receiver(TypeId),
    Sender(TypeId),
    /// Any task whose handle it is given.
    Handle,
}

/// A graph of what may run what. Its first nodes are the functions, and each further one stands for a set of them.
pub(super) struct Wakes {
    nodes: Vec<Node>,
    started_at: HashMap<SiteId, Vec<usize>>,
    made_at: HashMap<SiteId, Vec<TypeId>>,
    /// Latches and semaphores wait in mailboxes of this type.
    of_locks: Vec<TypeId>,
    /// The end of any task may send to the mailboxes that are passed to `watch`.
    of_any_task: HashSet<Use>,
    by_spawn: Mutex<HashMap<SiteId, HashSet<Use>>>,
}

#[derive(Default)]
struct Node {
    runs: Vec<usize>,
    uses: Vec<Use>,
}

#[derive(PartialEq, Eq, Hash)]
enum Callees {
    All,
    Generators,
    Taking(Vec<WordKind>),
}

struct Builder<'p> {
    program: &'p Program,
    graph: Wakes,
    sets: HashMap<Callees, usize>,
}

impl Wakes {
    pub(super) fn of(program: &Program) -> Wakes {
        let graph = Wakes {
            nodes: program.functions.iter().map(|_| Node::default()).collect(),
            started_at: HashMap::default(),
            made_at: HashMap::default(),
            of_locks: Vec::new(),
            of_any_task: HashSet::default(),
            by_spawn: Mutex::default(),
        };
        let mut builder = Builder { program, graph, sets: HashMap::default() };
        for (node, function) in program.functions.iter().enumerate() {
            builder.add_function(node, function);
        }
        builder.graph
    }

    pub(super) fn could_wake(&self, spawned_at: Site, waking: Waking) -> bool {
        let site = SiteId(spawned_at.0);
        let mut by_spawn = self.by_spawn.lock();
        // A task of unknown origin, such as `main`, could run any function.
        let started = || self.started_at.get(&site).cloned().unwrap_or_else(|| (0..self.nodes.len()).collect());
        let uses = by_spawn.entry(site).or_insert_with(|| self.uses_from(started()));
        let has_use = |types: Option<&Vec<TypeId>>, of: fn(TypeId) -> Use| {
            types.is_none_or(|types| types.iter().any(|&ty| uses.contains(&of(ty))))
        };
        match waking {
            Waking::ByHandle => uses.contains(&Use::Handle),
            Waking::Sender { made_at } => has_use(self.made_at.get(&SiteId(made_at.0)), Use::Sender),
            Waking::Receiver { kind: Kind::Mailbox, made_at } => {
                has_use(self.made_at.get(&SiteId(made_at.0)), Use::Receiver)
            }
            Waking::Receiver { kind: Kind::Latch | Kind::Semaphore, .. } => {
                has_use(Some(&self.of_locks), Use::Receiver)
            }
            Waking::Receiver { .. } => true,
        }
    }

    fn uses_from(&self, mut pending: Vec<usize>) -> HashSet<Use> {
        let mut uses = self.of_any_task.clone();
        let mut is_seen = vec![false; self.nodes.len()];
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_seen[node], true) {
                uses.extend(&self.nodes[node].uses);
                pending.extend(&self.nodes[node].runs);
            }
        }
        uses
    }
}

impl Builder<'_> {
    fn add_function(&mut self, node: usize, function: &Function) {
        let parameters = self.words(function, &function.parameters);
        let is_generator = matches!(function.kind, FunctionKind::Generator(_));
        for callees in [Callees::All, if is_generator { Callees::Generators } else { Callees::Taking(parameters) }] {
            let set = self.set(callees);
            self.graph.nodes[set].runs.push(node);
        }
        for block in &function.blocks {
            for (position, instruction) in block.instructions.iter().enumerate() {
                let Op::Call(call) = &instruction.op else { continue };
                let callee = match call.callee {
                    Callee::Function(callee) => callee.index(),
                    Callee::Value => self.set(Callees::Taking(self.words(function, &call.arguments))),
                    Callee::Native(Native { intrinsic: Some(Intrinsic::NextOfGenerator), .. }) => {
                        self.set(Callees::Generators)
                    }
                    Callee::Native(Native { name: "spawn", .. }) => {
                        let started = block.function_in(call.arguments[0].reg, position);
                        let started = started.map_or_else(|| self.set(Callees::All), FunctionId::index);
                        self.graph.started_at.entry(instruction.site).or_default().push(started);
                        started
                    }
                    Callee::Native(native) => {
                        self.add_native(node, function, native.name, call, instruction.site);
                        continue;
                    }
                    Callee::Yield | Callee::Preempt => continue,
                };
                self.graph.nodes[node].runs.push(callee);
            }
        }
    }

    fn add_native(&mut self, node: usize, function: &Function, name: &str, call: &Call, site: SiteId) {
        let graph = &mut self.graph;
        let result = function.registers[call.to].ty;
        let type_of = |argument: usize| function.registers[call.arguments[argument].reg].ty;
        let uses = &mut graph.nodes[node].uses;
        match name {
            "Mailbox.new" | "Mailbox.bounded" => graph.made_at.entry(site).or_default().push(result),
            "Mailbox._for_latch" | "Mailbox._for_semaphore" => graph.of_locks = vec![result],
            "Mailbox.put" | "Mailbox.try_put" => uses.push(Use::Receiver(type_of(0))),
            "Mailbox.get" | "Mailbox.next" | "Mailbox.try_get" => uses.push(Use::Sender(type_of(0))),
            "Mailbox.close" => uses.extend([Use::Receiver(type_of(0)), Use::Sender(type_of(0))]),
            "select.put" => uses.push(Use::Receiver(type_of(2))),
            "select.get" | "select.next" => uses.push(Use::Sender(type_of(2))),
            "Task.watch" => _ = graph.of_any_task.insert(Use::Receiver(type_of(1))),
            // A group that is being cancelled cancels a task that is added to it.
            "Task.cancel" | "Task.resume" | "Group._cancel" | "Group._add" => uses.push(Use::Handle),
            _ => {}
        }
    }

    fn words(&self, function: &Function, values: &[Argument]) -> Vec<WordKind> {
        let types = values.iter().map(|value| &self.program.types[function.registers[value.reg].ty.index()]);
        types.flat_map(|ty| ty.words.iter().copied()).collect()
    }

    fn set(&mut self, callees: Callees) -> usize {
        *self.sets.entry(callees).or_insert_with(|| {
            self.graph.nodes.push(Node::default());
            self.graph.nodes.len() - 1
        })
    }
}
