//! Makes the tasks and values of a snapshot, for a program that may have been edited since.
//!
//! A value is decoded as its stored type and built as the new one. Handles can form cycles, so each is made empty when it
//! is first met, and filled later. The tasks enter their waits last, in the order in which they once did.

mod handles;
mod resources;
mod tasks;
mod values;

use std::sync::Arc;

use foldhash::HashMap;

use self::tasks::Paused;
use super::format::*;
use super::{FrameMatch, FunctionMatch, Snapshot, Translation, TypeMatch};
use crate::failure::Site;
use crate::io::Io;
use crate::io::writer::Writer;
use crate::task::{Cell, Mailbox, Schedule, Task};
use crate::value::saved::RowId;
use crate::value::{Handle, ShapeRef, SharedValue, Value};

#[derive(Debug)]
pub enum LoadError {
    /// The program has been edited in a way that a saved task cannot follow. The text says which, where and why.
    Refused(String),
    Damaged(String),
}

/// The run that a snapshot is loaded into.
pub(crate) trait Target {
    type Scheduler: Schedule;

    fn scheduler(&self) -> &Self::Scheduler;
    /// Makes a task that has no frame. One that is unfinished is listed in the registry.
    fn add_task(&self, id: i64, spawned_at: Site, is_unfinished: bool) -> Handle<Task>;
    fn add_mailbox(&self, mailbox: Mailbox) -> Handle<Mailbox>;
    fn add_cell(&self, cell: Cell) -> Handle<Cell>;
    /// Returns the key of the timer, which may be a little later than the deadline.
    fn add_timer(&self, deadline: u64, task: &Handle<Task>) -> u64;
    fn make_ready(&self, task: Handle<Task>);
    fn standard_writer(&self, is_error: bool) -> Writer;
    /// Returns `None` if the snapshot is only looked at, so that nothing may be opened.
    fn io(&self) -> Option<&Io>;
}

/// What a run must take over from a loader, besides its tasks.
#[derive(Default)]
pub(crate) struct Loaded {
    /// The unfinished tasks, in order of their stamps.
    pub(crate) tasks: Vec<LoadedTask>,
    /// The value of each constant that is not computed again, with its slot.
    pub(crate) constants: Vec<(usize, SharedValue)>,
    pub(crate) inboxes: Vec<(String, Value)>,
    /// The values that restored frames borrow.
    pub(crate) lenders: Vec<Value>,
}

pub(crate) struct LoadedTask {
    pub(crate) task: Handle<Task>,
    pub(crate) notes: TaskNotes,
    /// If the task was in a call that reaches the outside, this is what the call was about, as far as that is known.
    pub(crate) outside: Option<Option<String>>,
}

type Loading<T> = Result<T, LoadError>;

/// Who holds what is being loaded, for the words of a refusal.
#[derive(Clone, Copy)]
enum Holder<'a> {
    /// The task with this id, at the innermost frame so far that is the script's own.
    Task(i64, Option<u32>),
    Named(&'static str, &'a str),
}

struct Loader<'a, T> {
    snapshot: &'a Snapshot,
    translation: &'a mut dyn Translation,
    target: &'a T,
    holder: Holder<'a>,
    types: HashMap<u32, Arc<TypeMatch>>,
    functions: HashMap<u32, Arc<FunctionMatch>>,
    frames: HashMap<(u32, bool), Arc<FrameMatch>>,
    /// Whether each stored frame is the script's own.
    is_in_script: HashMap<u32, bool>,
    sites: HashMap<u32, Site>,
    /// The rows that have been made, as each type that they have been asked for. A closure's row has only one entry.
    values: HashMap<(RowId, Option<u32>), Value>,
    handles: HashMap<RowId, Value>,
    /// The handles that have yet to be filled.
    empty: Vec<(RowId, Row, Holder<'a>)>,
    paused: Vec<Paused>,
    /// Each mailbox that cancels a task when it goes, with the id of that task.
    producers: Vec<(Handle<Mailbox>, i64)>,
    loaded: Loaded,
}

/// `constants` has the name and the shape of each slot.
pub(crate) fn load(
    snapshot: &Snapshot,
    translation: &mut dyn Translation,
    constants: &[(&str, ShapeRef)],
    target: &impl Target,
) -> Loading<Loaded> {
    let saved_constants: Vec<SavedConstant> = snapshot.read(CONSTANTS).map_err(LoadError::Damaged)?.unwrap_or_default();
    let inboxes = snapshot.saved_inboxes().map_err(LoadError::Damaged)?;
    let mut loader = Loader {
        snapshot,
        translation,
        target,
        holder: Holder::Task(Task::MAIN, None),
        types: HashMap::default(),
        functions: HashMap::default(),
        frames: HashMap::default(),
        is_in_script: HashMap::default(),
        sites: HashMap::default(),
        values: HashMap::default(),
        handles: HashMap::default(),
        empty: Vec::new(),
        paused: Vec::new(),
        producers: Vec::new(),
        loaded: Loaded::default(),
    };
    for row in unfinished_tasks(snapshot) {
        loader.handle::<Task>(row)?;
        loader.fill_all()?;
    }
    for constant in &saved_constants {
        loader.constant(constant, constants)?;
    }
    for SavedInbox { name, mailbox } in &inboxes {
        loader.holder = Holder::Named("inbox", name);
        let mailbox = loader.typed(mailbox)?;
        loader.loaded.inboxes.push((name.clone(), mailbox));
        loader.fill_all()?;
    }
    loader.enter_waits();
    Ok(loader.loaded)
}

/// Returns their rows in order of id.
fn unfinished_tasks(snapshot: &Snapshot) -> Vec<RowId> {
    let task = |(row, bytes)| match postcard::from_bytes(bytes) {
        Ok(Row::Task(SavedTask { id, life: Life::Unfinished(_), .. })) => Some((id, row)),
        _ => None,
    };
    let mut tasks = Vec::from_iter(snapshot.rows().filter_map(task));
    tasks.sort_unstable();
    tasks.into_iter().map(|(_, row)| row).collect()
}

fn damaged<T>() -> Loading<T> {
    Err(LoadError::Damaged("a record is not what the records that refer to it expect".into()))
}

impl<'a, T: Target> Loader<'a, T> {
    /// A constant that the program no longer has is dropped.
    fn constant(&mut self, saved: &'a SavedConstant, constants: &[(&str, ShapeRef)]) -> Loading<()> {
        let mut namesakes = constants.iter().enumerate().filter(|(_, (name, _))| *name == saved.name);
        let Some((slot, &(_, shape))) = namesakes.nth(saved.rank as usize) else { return Ok(()) };
        self.holder = Holder::Named("constant", &saved.name);
        let value = self.typed(&saved.value)?;
        if value.borrow().shape() != shape {
            return Err(self.refusal(format!("it was `{}`, and is now `{}`", value.borrow().shape().name, shape.name)));
        }
        self.loaded.constants.push((slot, SharedValue::new(value)));
        self.fill_all()
    }

    fn fill_all(&mut self) -> Loading<()> {
        while let Some((row, record, holder)) = self.empty.pop() {
            self.holder = holder;
            self.fill(row, record)?;
        }
        Ok(())
    }

    fn row(&self, row: RowId) -> Loading<Row> {
        self.snapshot.read(row_key(row)).map_err(LoadError::Damaged)?.map_or_else(damaged, Ok)
    }

    fn site(&mut self, number: Option<u32>) -> Site {
        number
            .map_or(Site::UNKNOWN, |number| *self.sites.entry(number).or_insert_with(|| self.translation.site(number)))
    }

    fn ty(&mut self, number: u32) -> Loading<Arc<TypeMatch>> {
        if let Some(known) = self.types.get(&number) {
            return Ok(known.clone());
        }
        let found = Arc::new(self.translation.ty(number).map_err(|reason| self.refusal(reason))?);
        Ok(self.types.entry(number).or_insert(found).clone())
    }

    fn refusal(&self, reason: String) -> LoadError {
        LoadError::Refused(match self.holder {
            Holder::Task(id, frame) => match frame.and_then(|frame| self.translation.place_of_frame(frame)) {
                Some(place) => format!("task {id}, paused at {place}: {reason}"),
                None => format!("task {id}: {reason}"),
            },
            Holder::Named(kind, name) => format!("the {kind} `{name}`: {reason}"),
        })
    }
}
