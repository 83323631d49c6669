//! The marker: the few bytes of the executable by which a tool differs from `vm`, apart from its bundle.
//!
//! They are loaded with the rest of the program, so `vm` learns that it is no tool without a system call.
#![expect(unsafe_code, reason = "only a volatile read keeps the optimiser from using the value in the source")]

use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};

/// The marker as the executable has it. In `vm` itself, all but the tag is zeros.
#[derive(Clone, Copy)]
#[repr(C)]
struct Stored {
    /// These bytes are nowhere else in the executable, so a search finds the marker.
    tag: [u8; 24],
    offset: [u8; 8],
    checksum: [u8; SHA256_OUTPUT_LEN],
}

#[used]
static STORED: Stored =
    Stored { tag: *b"\xf5\x8ckl bundle marker\x9d\x17\xe2\x4b\xb6\x03", offset: [0; 8], checksum: [0; _] };

fn stored() -> Stored {
    // SAFETY: the address is that of a static which is initialised, and which the process never writes to.
    unsafe { (&raw const STORED).read_volatile() }
}

/// Where a tool's bundle starts, and what it must hold. It goes on to the end of the file.
pub(super) struct Marker {
    pub(super) offset: u64,
    checksum: [u8; SHA256_OUTPUT_LEN],
}

impl Marker {
    pub(super) fn of(offset: usize, bundle: &[u8]) -> Marker {
        let checksum = digest(&SHA256, bundle).as_ref().try_into().expect("that is the length of a digest");
        Marker { offset: offset as u64, checksum }
    }

    /// Returns the marker of the running executable, if that is a tool.
    pub(super) fn own() -> Option<Marker> {
        let Stored { offset, checksum, .. } = stored();
        (checksum != [0; _]).then_some(Marker { offset: u64::from_le_bytes(offset), checksum })
    }

    pub(super) fn matches(&self, bundle: &[u8]) -> bool {
        digest(&SHA256, bundle).as_ref() == self.checksum
    }

    /// Changes a copy of the running executable.
    pub(super) fn write_into(&self, executable: &mut [u8]) -> Result<(), &'static str> {
        let tag = stored().tag;
        let [start] = Vec::from_iter(memchr::memmem::find_iter(executable, &tag))[..] else {
            return Err("the file of this `vm` is not as it was linked, and may have been packed");
        };
        let marker = [&tag[..], &self.offset.to_le_bytes(), &self.checksum].concat();
        executable[start..][..size_of::<Stored>()].copy_from_slice(&marker);
        Ok(())
    }
}
