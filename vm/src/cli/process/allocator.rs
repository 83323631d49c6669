//! The process's allocator: mimalloc, asked for alignment only where it does not give it anyway.
//!
//! Mimalloc's aligned entry points take a slow path, and the next size up, for any size that is not a power of two. That
//! would cost a task 16 of its bytes and a third of its instructions.
#![expect(unsafe_code, reason = "an allocator is an unsafe interface, and mimalloc is a C library")]
#![cfg_attr(feature = "system-allocator", expect(dead_code, reason = "the system's allocator takes its place"))]

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{c_int, c_long, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use kl_vm::tooling::memory;
use libmimalloc_sys::{
    mi_collect, mi_free, mi_malloc, mi_malloc_aligned, mi_option_set, mi_option_set_default, mi_option_t, mi_realloc,
    mi_realloc_aligned, mi_register_error, mi_zalloc, mi_zalloc_aligned,
};

unsafe extern "C" {
    /// The crate builds this function of `mimalloc.h`, but does not declare it.
    fn mi_reserve_os_memory(bytes: usize, commit: bool, allow_large: bool) -> c_int;
}

/// Every block has at least this alignment.
const WORD: usize = size_of::<usize>();

// These are the numbers of two options in `mimalloc.h` of version 3, which the crate has no names for. Both take KiB.
const ARENA_RESERVE: mi_option_t = 23;
const ARENA_MAX_OBJECT_SIZE: mi_option_t = 45;

// An arena is never unmapped, and its room serves nothing larger than itself. So under a limit on mappings the heap
// has one arena, of a quarter of the limit, and maps each further page or block by itself.

/// An arena's size is a multiple of this.
const ARENA_UNIT: usize = 32 << 20;

/// Under a higher limit, pages that are mapped one by one could pass the system's limit of some 65,000 mappings. There
/// the heap grows by small arenas instead, and only large blocks are mapped by themselves.
const MANY_PAGES_LIMIT: usize = 4 << 30;
const SMALL_ARENA_KIB: c_long = 64 << 10;
const LARGE_BLOCK_KIB: c_long = 4 << 10;

/// Setting up an arena touches pages in proportion to its size, some 40 for mimalloc's usual one. So without a limit on
/// mappings the first arena is small, and only the later ones are not.
const FIRST_ARENA_KIB: c_long = SMALL_ARENA_KIB;
const USUAL_ARENA_KIB: c_long = 1 << 20;

/// This much is kept, untouched, for reporting that memory has run out.
const BALLAST_BYTES: usize = 2 << 20;

static BALLAST: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

#[cfg_attr(not(feature = "system-allocator"), global_allocator)]
static ALLOCATOR: Mimalloc = Mimalloc;

struct Mimalloc;

/// The standard library allocates before `main`, and the first allocation makes an arena. So the loader calls this.
#[cfg(not(feature = "system-allocator"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[used]
static CONFIGURE: unsafe extern "C" fn() = configure;

/// Fits the heap to the process's limits, and has a failed allocation end the process in good order.
///
/// # Safety
/// The process has one thread.
unsafe extern "C" fn configure() {
    // SAFETY: no other thread can be reading the options or the handler, and the block is asked for by size alone.
    unsafe {
        if let Some(limit) = memory::mapping_limit() {
            if limit > MANY_PAGES_LIMIT {
                mi_option_set(ARENA_RESERVE, SMALL_ARENA_KIB);
                mi_option_set(ARENA_MAX_OBJECT_SIZE, LARGE_BLOCK_KIB);
            } else {
                mi_option_set(ARENA_RESERVE, 0);
            }
            // The C library would map 64 MiB for each thread that calls its own `malloc`, as every thread does once.
            #[cfg(target_env = "gnu")]
            libc::mallopt(libc::M_ARENA_MAX, 1);
        } else {
            mi_option_set_default(ARENA_RESERVE, FIRST_ARENA_KIB);
        }
        mi_register_error(Some(on_error), null_mut());
    }
}

/// Makes the one arena of a limited heap, and sets aside the memory for reporting that there is no more. The
/// process must have one thread.
pub(super) fn reserve() {
    let limit = memory::mapping_limit().filter(|&limit| limit <= MANY_PAGES_LIMIT).unwrap_or(0);
    // SAFETY: the arena and the block are asked for by size alone. If there is no room for the arena, there is none.
    // No other thread can be reading the options.
    unsafe {
        if let units @ 1.. = limit / 4 / ARENA_UNIT {
            mi_reserve_os_memory(units * ARENA_UNIT, true, false);
        }
        BALLAST.store(mi_malloc(BALLAST_BYTES), Relaxed);
        // This leaves the size that `configure` has set under a limit.
        mi_option_set_default(ARENA_RESERVE, USUAL_ARENA_KIB);
    }
}

/// Mimalloc calls this where it would otherwise return null, so an allocation that succeeds pays nothing for it.
extern "C" fn on_error(code: c_int, _: *mut c_void) {
    if code == libc::ENOMEM {
        // SAFETY: the ballast is null or a block of mimalloc's that nothing uses, and only one thread gets it.
        unsafe { mi_free(BALLAST.swap(null_mut(), Relaxed)) };
        super::out_of_memory::report_and_exit();
    }
}

/// Returns the memory that is free to the system. Mimalloc does so by itself only while it is being used.
pub(super) fn trim() {
    // SAFETY: `mi_collect` takes no pointer, and leaves every block that is in use where it is.
    unsafe { mi_collect(true) };
}

// SAFETY: each call goes to mimalloc with a size and an alignment that are at least those asked for.
unsafe impl GlobalAlloc for Mimalloc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: a layout's alignment is a power of two.
        unsafe { if align <= WORD { mi_malloc(size) } else { mi_malloc_aligned(size, align) } }.cast()
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: a layout's alignment is a power of two.
        unsafe { if align <= WORD { mi_zalloc(size) } else { mi_zalloc_aligned(size, align) } }.cast()
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (block, align) = (block.cast(), layout.align());
        // SAFETY: the block is a live one of mimalloc's, since `GlobalAlloc` requires that this allocator made it, and a
        // layout's alignment is a power of two.
        unsafe { if align <= WORD { mi_realloc(block, size) } else { mi_realloc_aligned(block, size, align) } }.cast()
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block is a live one of mimalloc's, since `GlobalAlloc` requires that this allocator made it.
        unsafe { mi_free(block.cast()) }
    }
}
