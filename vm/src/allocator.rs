//! The allocator.
//!
//! mimalloc asks for huge pages, which make a large heap much cheaper to fill. But each takes as long to clear as a
//! small script takes to run, so the heap begins in an arena without them.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rust allocates before `main`, so this has to be a constructor.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static RESERVE_FIRST_ARENA: extern "C" fn() = {
    /// The least that an arena can be.
    const FIRST_ARENA_BYTES: usize = 32 << 20;

    unsafe extern "C" {
        safe fn mi_reserve_os_memory(bytes: usize, commit: bool, allow_large: bool) -> std::ffi::c_int;
    }

    extern "C" fn reserve() {
        // If this fails, mimalloc reserves its usual arena.
        mi_reserve_os_memory(FIRST_ARENA_BYTES, true, false);
    }
    reserve
};
