//! The protocol of woven code: `pc`, `down`, `up`, `capture` and `restore`, as Kilim has them.

use super::State;

/// What `up` reports to a caller about the call that has just returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The callee returned without having paused.
    NotPausingNoState,
    /// The callee finished after an earlier pause.
    NotPausingHasState,
    /// The callee is pausing for the first time under this call.
    PausingNoState,
    /// The callee is pausing again under the same call, so what the caller saved is still right.
    PausingHasState,
}

/// A task's frames while it runs, with one slot for a state at each depth.
#[derive(Default)]
pub struct Fiber {
    pausing: bool,
    depth: usize,
    slots: Vec<Option<State>>,
}

impl Fiber {
    /// Returns a fiber at depth 0, about to rewind to `innermost`.
    pub fn rewinding_to(innermost: State) -> Fiber {
        let mut slots = Vec::new();
        let mut next = Some(innermost);
        while let Some(mut state) = next {
            next = state.caller_mut().take();
            slots.push(Some(state));
        }
        slots.reverse();
        Fiber { pausing: false, depth: 0, slots }
    }

    /// Returns the innermost state of a fiber that has paused, linked to those of its callers.
    pub fn into_state(self) -> Option<State> {
        self.slots.into_iter().flatten().reduce(|caller, mut callee| {
            *callee.caller_mut() = Some(caller);
            callee
        })
    }

    /// Returns the state at the current depth.
    pub fn state(&self) -> Option<&State> {
        self.slots.get(self.depth)?.as_ref()
    }

    /// Returns the call site that the current frame must go back to, or 0 for its start.
    pub fn pc(&self) -> u32 {
        self.state().map_or(0, |state| state.layout().pc)
    }

    pub fn down(&mut self) {
        self.depth += 1;
    }

    /// Starts a pause. The operation that has to wait calls this, from the innermost frame.
    pub fn pause(&mut self) {
        self.pausing = true;
    }

    pub fn up(&mut self) -> Status {
        self.depth -= 1;
        match (self.pausing, self.state().is_some()) {
            (false, false) => Status::NotPausingNoState,
            (false, true) => Status::NotPausingHasState,
            (true, false) => Status::PausingNoState,
            (true, true) => Status::PausingHasState,
        }
    }

    pub fn capture(&mut self, state: State) {
        if self.slots.len() <= self.depth {
            self.slots.resize_with(self.depth + 1, || None);
        }
        self.slots[self.depth] = Some(state);
    }

    /// Empties the slot at the current depth.
    pub fn restore(&mut self) -> Option<State> {
        self.slots.get_mut(self.depth)?.take()
    }
}
