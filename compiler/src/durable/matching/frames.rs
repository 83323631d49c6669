//! Matches a stored frame: its pause site by comparing the two texts, and its variables by name and type.

use super::{Matched, Matcher, entry, place_of};
use crate::bytecode::source_map::{Pause, Temporary};
use crate::bytecode::{FunctionId, Reg, SiteId, Up};
use crate::durable::alignment::{Alignment, Unplaced};
use crate::durable::catalog::{FrameEntry, FunctionEntry, PauseEntry, VariableEntry, VariableName};
use crate::durable::describe::{Described, Frame, FrameLayout};

/// The state that a stored frame becomes.
pub struct RestoredFrame {
    pub function: FunctionId,
    pub pc: u32,
    /// The function that the site calls, which the next frame must be of, if that is known.
    pub callee: Option<FunctionId>,
    pub layout: FrameLayout,
    /// For each variable of the layout: the position and the type of its stored value if it has one, and what to call it.
    pub sources: Vec<(Option<(usize, u32)>, String)>,
}

impl Matcher<'_> {
    /// Returns where a stored frame is paused, such as "job.kl:12", unless that is in the library.
    pub fn place_of_frame(&self, number: u32) -> Option<String> {
        let frame = entry(&self.old.frames, number).ok()?;
        let function = entry(&self.old.functions, frame.function).ok()?;
        let range = frame.site.as_ref().map_or(function.closure, |site| site.range);
        place_of(self.old, function, range).filter(|place| !place.starts_with("<library>"))
    }

    /// With `starts_again`, the frame goes back to the gate of the call that it was paused in.
    pub fn frame(&mut self, number: u32, starts_again: bool) -> Matched<RestoredFrame> {
        let old = entry(&self.old.frames, number)?;
        let (old_function, function) = (entry(&self.old.functions, old.function)?, self.function(old.function)?);
        let new = Described::of(self.program, function);
        self.check_results(old_function, new)?;
        let pc = match &old.site {
            Some(site) => self.pause_site(site, starts_again, old_function, function)?,
            None => 0,
        };
        let frame = new.frame(pc);
        // A loop whose head has changed has a new variable too, and the head is the better reason.
        for position in (0..frame.names.len()).filter(|&at| matches!(frame.names[at].1, VariableName::Temporary { .. }))
        {
            self.source(old, old_function, function, &frame, position)?;
        }
        let sources = (0..frame.names.len()).map(|position| self.source(old, old_function, function, &frame, position));
        let sources = sources.collect::<Matched<_>>()?;
        let callee = frame.pause.and_then(|(_, pause)| pause.callee);
        Ok(RestoredFrame { function, pc, callee, layout: frame.layout, sources })
    }

    fn pause_site(
        &mut self,
        old: &PauseEntry,
        starts_again: bool,
        old_function: &FunctionEntry,
        id: FunctionId,
    ) -> Matched<u32> {
        let (new, name) = (Described::of(self.program, id), self.name(old_function));
        let returned = self.all_types(&old.returned);
        let alignment = self.alignment(old_function, id);
        match old.range.map(|range| alignment.find(range)) {
            Some(Err(Unplaced::Gone)) => {
                return Err("the statement that it is paused in has changed, or is gone".into());
            }
            Some(Err(Unplaced::Ambiguous)) => {
                return Err("the statement that it is paused in has moved, or could be any of several".into());
            }
            _ => {}
        }
        let find = |operation: &str| {
            let is_alike = |(up, pause): &(&Up, &Pause)| {
                pause.operation == operation && alignment.is_same(old.range, new.range_of(up.site))
            };
            new.pauses().filter(is_alike).nth(old.rank as usize)
        };
        let gate = if starts_again { find(&format!("before {}", old.operation)) } else { None };
        let Some((own, pause)) = find(&old.operation).filter(|_| gate.is_some() == starts_again) else {
            return Err("the statement that it is paused in no longer makes that call".into());
        };
        if !returned.is_ok_and(|returned| returned == pause.returned) {
            return Err("the type of what it waits for has changed".into());
        }
        check_context(old, new, own.site, alignment, &name)?;
        Ok(gate.map_or(own.pc, |(gate, _)| gate.pc))
    }

    /// Finds the stored value for one variable of the new frame. A variable that is only kept can do without one.
    fn source(
        &mut self,
        old: &FrameEntry,
        old_function: &FunctionEntry,
        id: FunctionId,
        new: &Frame<'_>,
        position: usize,
    ) -> Matched<(Option<(usize, u32)>, String)> {
        let ((reg, name), variable) = (&new.names[position], &new.layout.variables[position]);
        let (described, label) = (Described::of(self.program, id), label(name));
        let alignment = self.alignment(old_function, id);
        let found = old.variables.iter().position(|old| is_same_variable(&old.name, name, alignment));
        let is_whole = found.is_some_and(|at| has_no_new_hole(&old.variables[at], described, new, *reg, alignment));
        let reason = match found.map(|at| (at, old.variables[at].ty)) {
            Some((at, ty)) if self.is_type(ty, variable.ty) && is_whole => return Ok((Some((at, ty)), label)),
            _ if variable.absent_bit != 0 => return Ok((None, label)),
            Some((_, ty)) if is_whole => format!("{label} {}", self.change_of_type(ty, variable.ty)),
            Some(_) => format!("a part of {label} had been moved out, and the new code may read it"),
            None => why_missing(name, old),
        };
        Err(reason)
    }
}

/// Checks what a frame depends on besides its variables.
fn check_context(
    old: &PauseEntry,
    new: Described<'_>,
    site: SiteId,
    alignment: &Alignment<'_>,
    name: &str,
) -> Matched<()> {
    if (old.has_hidden_state || new.has_hidden_state(site)) && !alignment.is_unchanged {
        return Err(format!(
            "it is paused inside a `defer` or under an `inout` pattern, so {name} cannot be edited yet"
        ));
    }
    let defers = new.defers(site);
    if defers.len() != old.defers.len() || !old.defers.iter().zip(defers).all(|(&old, new)| alignment.is_same(old, new))
    {
        return Err("the `defer`s that are pending there have changed".into());
    }
    Ok(())
}

fn is_same_variable(old: &VariableName, new: &VariableName, alignment: &Alignment<'_>) -> bool {
    match (old, new) {
        (VariableName::Named { count: 0, .. }, _) => old == new && alignment.is_unchanged,
        (
            VariableName::Named { name, declared, rank, count },
            VariableName::Named { name: new_name, declared: new_declared, rank: new_rank, count: new_count @ 1.. },
        ) => {
            let has_same_rank = (rank, count) == (new_rank, new_count);
            name == new_name
                && match (*declared, *new_declared) {
                    _ if alignment.is_unchanged => has_same_rank,
                    (Some(old), Some(new)) => {
                        alignment.is_same(*declared, *new_declared)
                            || (has_same_rank && alignment.is_replaced_by(old, new))
                    }
                    _ => has_same_rank && *count == 1,
                }
        }
        (
            VariableName::Temporary { anchor, role, rank },
            VariableName::Temporary { anchor: new_anchor, role: new_role, rank: new_rank },
        ) => {
            // The rank of a part means the same only if nothing inside its expression has changed.
            let is_intact =
                || anchor.map(|it| alignment.old.digest(it)) == new_anchor.map(|it| alignment.new.digest(it));
            (role, rank) == (new_role, new_rank)
                && alignment.is_same(*anchor, *new_anchor)
                && (role != Temporary::PART || is_intact())
        }
        _ => false,
    }
}

/// Whether the new code, too, expects each hole that the stored value may have.
fn has_no_new_hole(
    old: &VariableEntry,
    new: Described<'_>,
    frame: &Frame<'_>,
    reg: Reg,
    alignment: &Alignment<'_>,
) -> bool {
    let expected = frame.pause.map(|(_, pause)| new.holes(pause, reg)).unwrap_or_default();
    old.holes.iter().all(|(path, at)| expected.iter().any(|other| other.0 == *path && alignment.is_same(*at, other.1)))
}

fn label(name: &VariableName) -> String {
    match name {
        VariableName::Named { name, .. } => format!("`{name}`"),
        VariableName::Temporary { .. } => "a value that it has half computed".into(),
    }
}

fn why_missing(wanted: &VariableName, old: &FrameEntry) -> String {
    let is_namesake = |name: &str| {
        old.variables.iter().any(|old| matches!(&old.name, VariableName::Named { name: other, .. } if other == name))
    };
    match wanted {
        VariableName::Named { name, .. } if is_namesake(name) => {
            format!("the code after it needs `{name}`, and the one of that name which was saved is another variable")
        }
        VariableName::Named { name, .. } => format!("the code after it needs `{name}`, which was not saved"),
        VariableName::Temporary { .. } => {
            "the head of a `for` loop around it, or an expression that it has half computed, is new or has changed"
                .into()
        }
    }
}
