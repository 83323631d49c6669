//! A state: one paused frame, as plain data.
//!
//! Each state owns the state of its caller, so a paused task is its innermost state. A task or a generator that has
//! not started is a single state with `pc` 0, which holds the arguments.
#![expect(unsafe_code, reason = "a state is raw memory whose layout is known only at run time")]

use std::alloc;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::arena::ArenaRef;
use crate::failure::Site;
use crate::value::{ShapeRef, Value, ValueRef, Word, record};

pub type LayoutRef = ArenaRef<Layout>;

/// The description of the states of one call site, which freeing, traces and reports all read.
#[repr(C)]
pub struct Layout {
    /// The number of the call site, from 1; or 0 for a function that has yet to start.
    pub pc: u32,
    /// The engine's number for the function.
    pub function: u32,
    /// The engine's number for the layout itself.
    pub number: u32,
    pub site: Site,
    /// The most words that any state of the function holds, so that a frame that pauses again can reuse its state.
    pub capacity: usize,
    pub variables: Box<[Variable]>,
    /// The offset of the first variable that is a function, if one is.
    pub function_offset: Option<usize>,
}

/// A digest of the place at which a task resumes. Tasks with the same one are likely to run the same code next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ResumePoint(pub(crate) u64);

pub struct Variable {
    /// The name in the source, which a half-evaluated expression lacks.
    pub name: Option<String>,
    pub shape: ShapeRef,
    pub offset: usize,
    /// A borrowed variable holds no reference. Another one of its frame, or of a caller, keeps its value alive.
    pub is_borrowed: bool,
}

/// The start of a state's allocation. Room for `layout.capacity` words follows it.
#[repr(C)]
struct StateHeader {
    caller: Option<State>,
    layout: LayoutRef,
}

/// Byte offsets for compiled code, from [`State::words`] and in a [`Layout`].
pub mod offset {
    use std::mem::offset_of;

    pub const STATE_LAYOUT: i32 =
        offset_of!(super::StateHeader, layout) as i32 - size_of::<super::StateHeader>() as i32;
    pub const LAYOUT_PC: i32 = offset_of!(super::Layout, pc) as i32;
}

/// The only owner of one allocation, of the variables in it that are not borrowed, and of the state of its caller.
#[repr(transparent)]
pub struct State(NonNull<StateHeader>);

#[inline]
fn allocation(layout: &Layout) -> alloc::Layout {
    let bytes = size_of::<StateHeader>() + layout.capacity * size_of::<Word>();
    // SAFETY: the alignment is a power of two, and a frame's variables take far less than `isize::MAX`.
    unsafe { alloc::Layout::from_size_align_unchecked(bytes, align_of::<StateHeader>()) }
}

impl State {
    /// # Safety
    /// The caller moves the layout's variables into [`State::words`] before the state is read or dropped.
    #[inline]
    pub unsafe fn allocate(layout: LayoutRef) -> State {
        // SAFETY: the size includes a `StateHeader`, so it is not zero and the write is in bounds.
        unsafe {
            let header = NonNull::new(alloc::alloc(allocation(&layout)).cast::<StateHeader>());
            let header = header.unwrap_or_else(|| alloc::handle_alloc_error(allocation(&layout)));
            header.write(StateHeader { caller: None, layout });
            State(header)
        }
    }

    /// Returns a state that holds one value for each variable of the layout.
    ///
    /// # Panics
    /// If the values differ from the variables in number or in shape.
    pub fn new(layout: LayoutRef, values: Vec<Value>) -> State {
        assert_eq!(values.len(), layout.variables.len(), "each variable has one value");
        for (variable, value) in layout.variables.iter().zip(&values) {
            variable.shape.expect_to_hold(&value.borrow().shape());
            assert!(variable.offset + variable.shape.words <= layout.capacity);
        }
        // SAFETY: each variable lies within the state and gets a value of its shape, and nothing here can panic.
        unsafe {
            let state = State::allocate(layout);
            for (variable, value) in layout.variables.iter().zip(values) {
                value.put(state.words().add(variable.offset));
            }
            state
        }
    }

    /// Does what [`State::new`] does for a layout that may borrow. `lenders` gets the borrowed values, and must outlive
    /// the state.
    pub(crate) fn borrowing(layout: LayoutRef, values: Vec<Value>, lenders: &mut Vec<Value>) -> State {
        let state = State::new(layout, values);
        for (variable, value) in state.variables().filter(|(variable, _)| variable.is_borrowed) {
            // SAFETY: a value of this shape has just been moved there, and the state never releases a borrowed variable.
            lenders.push(unsafe { Value::take(variable.shape, value.words().as_ptr()) });
        }
        state
    }

    #[inline]
    fn header(&self) -> &StateHeader {
        // SAFETY: `allocate` initialised the header, and `self` is its only owner and is borrowed.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn layout(&self) -> LayoutRef {
        self.header().layout
    }

    #[inline]
    pub fn words(&self) -> *mut Word {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub fn caller_mut(&mut self) -> &mut Option<State> {
        // SAFETY: `allocate` initialised the header, and `self` is its only owner and is borrowed mutably.
        unsafe { &mut self.0.as_mut().caller }
    }

    /// Returns a digest of the layout, the caller and the function to be called. The last two count because the
    /// library waits and spawns on behalf of all its callers.
    #[inline]
    pub(crate) fn resume_point(&self) -> ResumePoint {
        let StateHeader { caller, layout } = self.header();
        let caller = caller.as_ref().map_or(0, |caller| u64::from(caller.layout().number));
        // SAFETY: the offset is that of a variable that the state owns and that is a function, so its word is a live
        // record, a bare tag or a placeholder.
        let function = layout.function_offset.map_or(0, |offset| unsafe { record::tag(*self.words().add(offset)) });
        ResumePoint(u64::from(layout.number) ^ (caller << 22) ^ (function << 44))
    }

    /// Returns this state and those of its callers, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = &State> {
        std::iter::successors(Some(self), |state| state.header().caller.as_ref())
    }

    #[inline]
    pub fn variables(&self) -> impl Iterator<Item = (&Variable, ValueRef<'_>)> {
        // SAFETY: the state has a value of each variable's shape at that variable's offset, which it or a caller owns.
        let value = |variable: &Variable| unsafe { ValueRef::new(variable.shape, self.words().add(variable.offset)) };
        self.header().layout.variables.iter().map(move |variable| (variable, value(variable)))
    }

    /// Frees a state whose variables have been moved out, and returns the state of its caller.
    #[inline]
    pub fn discard(self) -> Option<State> {
        let mut state = ManuallyDrop::new(self);
        let caller = state.caller_mut().take();
        // SAFETY: the state is the only owner of the allocation, and is not dropped. Compiled code may have replaced
        // the layout, but every layout of one function has the same capacity, so the size is the one that was
        // allocated.
        unsafe { alloc::dealloc(state.0.as_ptr().cast(), allocation(&state.layout())) };
        caller
    }
}

/// The drop is a loop over the callers, so that no depth of calls overflows the stack.
impl Drop for State {
    fn drop(&mut self) {
        let mut next = Some(State(self.0));
        while let Some(state) = next {
            for (_, value) in state.variables().filter(|(variable, _)| !variable.is_borrowed) {
                // SAFETY: the state owns these variables, and `discard` frees it next without releasing them again.
                unsafe { value.release() };
            }
            next = state.discard();
        }
    }
}
