//! Machine code that has no address yet, and the linking of its direct calls once it has one.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{Context, FinalizedRelocTarget};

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
        UnlinkedCode { bytes: buffer.data().to_vec(), relocations, frame_bytes }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_goes_by_way_of_a_veneer_only_if_its_target_is_far() {
        let linked = |target: usize| {
            let call = Relocation { offset: 1, kind: Reloc::X86CallPCRel4, symbol: Symbol::Trampoline, addend: -4 };
            let code = UnlinkedCode { bytes: vec![0xe8, 0, 0, 0, 0, 0xc3], relocations: vec![call], frame_bytes: 0 };
            code.link(0x1000, |_| target)
        };
        assert_eq!(linked(0x1105), [0xe8, 0, 1, 0, 0, 0xc3]);
        assert_eq!(linked(1 << 40), [0xe8, 1, 0, 0, 0, 0xc3, 0xff, 0x25, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0]);
    }
}
