//! Machine code that has no address yet, and the linking of its direct calls once it has one.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{Context, FinalizedRelocTarget};
use kl_compiler::bytecode::SiteId;

use super::code_arena::ALIGNMENT;
use super::emit::Symbol;

/// x86-64's `jmp [rip]`, which jumps to the address in the eight bytes after it.
const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
const VENEER_BYTES: usize = FAR_JUMP.len() + size_of::<usize>();

pub(super) struct UnlinkedCode {
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    /// How far the prologue moves the stack pointer.
    pub(super) frame_bytes: usize,
    /// The offset at which the code of each site starts. Only the entries of a sampled run have these.
    pub(super) sites: Vec<(u32, SiteId)>,
}

struct Relocation {
    offset: usize,
    kind: Reloc,
    symbol: Symbol,
    addend: isize,
}

impl UnlinkedCode {
    /// Takes the code from a context that has been compiled.
    pub(super) fn of(context: &Context) -> UnlinkedCode {
        let buffer = &context.compiled_code().expect("the context has been compiled").buffer;
        assert!(buffer.alignment as usize <= ALIGNMENT);
        let mut relocations = Vec::new();
        for relocation in buffer.relocs() {
            let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else {
                unreachable!("the translation names nothing but its own symbols")
            };
            relocations.push(Relocation {
                offset: relocation.offset as usize,
                kind: relocation.kind,
                symbol: Symbol::named(&context.func.params.user_named_funcs()[name]),
                addend: relocation.addend as isize,
            });
        }
        let frame_bytes = buffer.frame_layout().expect("emitting code lays its frame out").frame_to_fp_offset as usize;
        UnlinkedCode { bytes: buffer.data().to_vec(), relocations, frame_bytes, sites: Vec::new() }
    }

    pub(super) fn calls(&self, symbol: Symbol) -> bool {
        self.relocations.iter().any(|relocation| relocation.symbol == symbol)
    }

    /// Returns the size that the code has if every call needs a veneer.
    pub(super) fn most_bytes(&self) -> usize {
        self.bytes.len() + self.relocations.len() * VENEER_BYTES
    }

    /// Returns the bytes to put at `address`. A call whose target is out of its reach goes by way of a veneer after the
    /// code.
    pub(super) fn link(self, address: usize, address_of: impl Fn(Symbol) -> usize) -> Vec<u8> {
        let mut bytes = self.bytes;
        for Relocation { offset, kind, symbol, addend } in self.relocations {
            let target = address_of(symbol);
            match kind {
                Reloc::Abs8 => bytes[offset..][..8].copy_from_slice(&target.wrapping_add_signed(addend).to_ne_bytes()),
                Reloc::X86CallPCRel4 => {
                    let distance = |to: usize| i32::try_from(to as isize + addend - (address + offset) as isize);
                    let near = distance(target).or_else(|_| {
                        let veneer = address + bytes.len();
                        bytes.extend(FAR_JUMP.into_iter().chain(target.to_ne_bytes()));
                        distance(veneer)
                    });
                    let near = near.expect("the backend links no piece of 2 GiB");
                    bytes[offset..][..4].copy_from_slice(&near.to_ne_bytes());
                }
                _ => unreachable!("a call has no relocation of the kind {kind}"),
            }
        }
        bytes
    }
}

/// Returns the offset at which the code of each site starts, in a context that has been compiled.
///
/// An instruction that Cranelift has rewritten has lost its site. It is placed just before its first use, so it counts as a
/// part of what follows it.
pub(super) fn sites_of(context: &Context, function: SiteId) -> Vec<(u32, SiteId)> {
    let ranges = context.compiled_code().expect("the context has been compiled").buffer.get_srclocs_sorted();
    let located = ranges.iter().filter(|range| !range.loc.is_default());
    let (mut sites, mut end_of_last) = (vec![(0, function)], None);
    for range in located {
        sites.push((end_of_last.unwrap_or(range.start), SiteId(range.loc.bits())));
        end_of_last = Some(range.end);
    }
    sites.dedup_by_key(|&mut (_, site)| site);
    sites
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_goes_by_way_of_a_veneer_only_if_its_target_is_far() {
        let linked = |target: usize| {
            let call = Relocation { offset: 1, kind: Reloc::X86CallPCRel4, symbol: Symbol::Trampoline, addend: -4 };
            let code = UnlinkedCode {
                bytes: vec![0xe8, 0, 0, 0, 0, 0xc3],
                relocations: vec![call],
                frame_bytes: 0,
                sites: Vec::new(),
            };
            code.link(0x1000, |_| target)
        };
        assert_eq!(linked(0x1105), [0xe8, 0, 1, 0, 0, 0xc3]);
        assert_eq!(linked(1 << 40), [0xe8, 1, 0, 0, 0, 0xc3, 0xff, 0x25, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0]);
    }
}
