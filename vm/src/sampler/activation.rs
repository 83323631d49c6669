//! Activations: the records by which a sampled thread says what its Rust code is doing.
//!
//! Rust's frames have no frame pointers, so a signal handler cannot walk them. Instead, each piece of Rust that stands for
//! kl code or calls it links a record into a list, and compiled code notes in the innermost record where it has left for
//! Rust. So the compiled frames that one activation has called stand together, and are found from that note.

use std::mem::offset_of;
use std::ptr::{from_ref, null, null_mut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, compiler_fence};

use kl_compiler::bytecode::SiteId;
use kl_runtime::fiber::State;

/// This stands in place of a site's number where there is none.
const NO_SITE: u32 = u32::MAX;

thread_local! {
    /// A signal handler reads this, so it must have no destructor, and need no initialising.
    static INNERMOST: AtomicPtr<Activation<'static>> = const { AtomicPtr::new(null_mut()) };
}

/// Only the thread itself and its signal handler use an activation, so atomic fields need no order among threads.
pub(crate) struct Activation<'a> {
    pub(super) outer: *const Activation<'static>,
    pub(super) is_compiling: bool,
    /// The site of the interpreted frame that this stands for.
    site: AtomicU32,
    /// The innermost of the callers that are saved in states, and not on the stack.
    pub(super) saved_caller: Option<&'a State>,
    /// The frame pointer of the compiled frame that is in a call of Rust, or zero, and the site of that call.
    exit_frame: AtomicUsize,
    exit_site: AtomicU32,
}

/// Byte offsets in an activation, for compiled code.
pub(crate) mod offset {
    use super::{Activation, offset_of};

    pub(crate) const EXIT_FRAME: i32 = offset_of!(Activation<'_>, exit_frame) as i32;
    pub(crate) const EXIT_SITE: i32 = offset_of!(Activation<'_>, exit_site) as i32;
}

impl<'a> Activation<'a> {
    /// Returns an activation for an interpreted frame that is at a site, or for Rust that only calls kl code.
    pub(crate) fn at(site: Option<SiteId>) -> Activation<'a> {
        Activation {
            outer: null(),
            is_compiling: false,
            site: Activation::site_word(site).into(),
            saved_caller: None,
            exit_frame: AtomicUsize::new(0),
            exit_site: NO_SITE.into(),
        }
    }

    pub(crate) fn compiling() -> Activation<'a> {
        Activation { is_compiling: true, ..Activation::at(None) }
    }

    /// Adds the callers of a state that is continued without being rewound.
    pub(crate) fn called_from(self, state: &'a State) -> Activation<'a> {
        Activation { saved_caller: state.frames().nth(1), ..self }
    }

    /// Makes this the thread's innermost activation while `body` runs.
    #[inline(always)]
    pub(crate) fn around<R>(mut self, body: impl FnOnce() -> R) -> R {
        struct Unlink(*const Activation<'static>);
        impl Drop for Unlink {
            #[inline(always)]
            fn drop(&mut self) {
                set_innermost(self.0);
            }
        }
        self.outer = innermost();
        let _unlink = Unlink(self.outer);
        set_innermost(from_ref(&self).cast());
        body()
    }

    /// Returns the address at which the calling thread keeps the address of its innermost activation.
    pub(crate) fn list_address() -> usize {
        INNERMOST.with(|innermost| innermost.as_ptr().expose_provenance())
    }

    /// Returns a site as an activation holds it.
    pub(crate) fn site_word(site: Option<SiteId>) -> u32 {
        site.map_or(NO_SITE, |site| site.0)
    }

    /// Notes that the innermost interpreted frame has come to a site, or has handed over to compiled code.
    #[inline(always)]
    #[expect(unsafe_code, reason = "the list points into the frames of the thread's stack")]
    pub(crate) fn move_to(site: Option<SiteId>) {
        // SAFETY: `around` keeps an activation in place for as long as it is in this thread's list.
        if let Some(innermost) = unsafe { innermost().as_ref() } {
            innermost.site.store(Activation::site_word(site), Relaxed);
        }
    }

    pub(super) fn site(&self) -> Option<SiteId> {
        site_in(&self.site)
    }

    /// Returns the frame pointer and the site of the compiled frame that has called Rust, if one has.
    pub(super) fn exit(&self) -> Option<(usize, Option<SiteId>)> {
        let frame = self.exit_frame.load(Relaxed);
        (frame != 0).then(|| (frame, site_in(&self.exit_site)))
    }
}

fn site_in(word: &AtomicU32) -> Option<SiteId> {
    Some(SiteId(word.load(Relaxed))).filter(|site| site.0 != NO_SITE)
}

#[inline(always)]
pub(super) fn innermost() -> *const Activation<'static> {
    INNERMOST.with(|innermost| innermost.load(Relaxed))
}

/// The fences keep an activation whole from before the handler can find it until the handler no longer can.
#[inline(always)]
fn set_innermost(activation: *const Activation<'static>) {
    compiler_fence(SeqCst);
    INNERMOST.with(|innermost| innermost.store(activation.cast_mut(), Relaxed));
    compiler_fence(SeqCst);
}
