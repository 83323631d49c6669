//! Walks the calls of an interrupted thread, from the innermost, within its signal handler.
//!
//! A compiled frame has its caller's frame pointer at its own, and the return address after that. Such a chain is followed
//! only while it stays in compiled code, and the [activations](super::activation) lead from one chain to the next.
#![expect(unsafe_code, reason = "a walk reads the raw frames and the code of its own thread")]

use std::ops::ControlFlow;
use std::ptr::with_exposed_provenance;

use kl_compiler::bytecode::SiteId;

use super::activation::innermost;
use super::code_map::CodeMap;
use super::frame::Frame;
use super::ring::AddFrame;

const WORD: usize = size_of::<usize>();

// These are the instructions of x86-64 at which the frame pointer is still, or again, the caller's.
const PUSH_FRAME_POINTER: &[u8] = &[0x55];
const SET_FRAME_POINTER: &[u8] = &[0x48, 0x89, 0xe5];
const RETURN: &[u8] = &[0xc3];
const RETURN_AND_POP: &[u8] = &[0xc2];
const JUMP_OF_VENEER: &[u8] = &[0xff, 0x25];

/// The registers of the calling thread at the moment of the signal that it is handling.
pub(super) struct Registers {
    instruction: usize,
    stack: usize,
    frame: usize,
}

/// Where a frame will return to, and the frame pointer that the code there has.
struct Caller {
    return_address: usize,
    frame: usize,
}

impl Registers {
    /// # Safety
    /// These are the registers that a signal has interrupted, and the value does not outlast its handler.
    pub(super) unsafe fn new(instruction: usize, stack: usize, frame: usize) -> Registers {
        Registers { instruction, stack, frame }
    }

    /// Returns the caller, if the thread is in compiled code.
    fn caller(&self, code_map: &CodeMap) -> Option<Caller> {
        if !code_map.contains(self.instruction) {
            return None;
        }
        let code = with_exposed_provenance::<u8>(self.instruction);
        // SAFETY: compiled code is readable. A byte is read only if those before it show that the instruction has one more.
        let is_at = |bytes: &[u8]| bytes.iter().enumerate().all(|(at, &byte)| unsafe { code.add(at).read() } == byte);
        // SAFETY: the return address is the last word pushed, or the last but one, at exactly these instructions. At any
        // other the frame is complete, since Cranelift is told to give every function a frame pointer.
        Some(unsafe {
            if [PUSH_FRAME_POINTER, RETURN, RETURN_AND_POP, JUMP_OF_VENEER].into_iter().any(is_at) {
                Caller { return_address: read(self.stack), frame: self.frame }
            } else if is_at(SET_FRAME_POINTER) {
                Caller { return_address: read(self.stack + WORD), frame: self.frame }
            } else {
                Caller::of(self.frame)
            }
        })
    }
}

impl Caller {
    /// # Safety
    /// This is the frame pointer of a compiled frame that has yet to return.
    unsafe fn of(frame: usize) -> Caller {
        // SAFETY: the prologue of such a frame has left these two words on the stack.
        unsafe { Caller { return_address: read(frame + WORD), frame: read(frame) } }
    }
}

/// # Safety
/// The address is that of a word that has been pushed on this thread's stack.
unsafe fn read(address: usize) -> usize {
    // SAFETY: a word on the stack is mapped and aligned.
    unsafe { with_exposed_provenance::<usize>(address).read() }
}

pub(super) fn walk(registers: &Registers, code_map: &CodeMap, add: AddFrame<'_>) -> ControlFlow<()> {
    let mut running = registers.caller(code_map).map(|caller| (Some(Frame::Code(registers.instruction)), caller));
    let mut next = innermost();
    // SAFETY: an activation stays in place while it is in the list, and the thread cannot leave any during its handler.
    while let Some(activation) = unsafe { next.as_ref() } {
        // SAFETY: compiled code notes its frame pointer only for the length of a call that it makes.
        let left = || activation.exit().map(|(frame, site)| (site.map(Frame::Site), unsafe { Caller::of(frame) }));
        if let Some((innermost, mut caller)) = running.take().or_else(left) {
            if let Some(frame) = innermost {
                add(frame)?;
            }
            while code_map.contains(caller.return_address) {
                // The return address itself may be the first of the next site.
                add(Frame::Code(caller.return_address - 1))?;
                // SAFETY: the caller is compiled code that is in a call, so its frame is complete.
                caller = unsafe { Caller::of(caller.frame) };
            }
        }
        if activation.is_compiling {
            add(Frame::Compiling)?;
        }
        if let Some(site) = activation.site() {
            add(Frame::Site(site))?;
        }
        for state in activation.saved_caller.iter().flat_map(|caller| caller.frames()) {
            add(Frame::Site(SiteId(state.layout().site.0)))?;
        }
        next = activation.outer;
    }
    ControlFlow::Continue(())
}
