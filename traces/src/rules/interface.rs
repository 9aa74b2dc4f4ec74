//! What a function has promised its callers. ELF files say little of it, so each part may be unknown.

use isa::{Class, Isa, Registers};

use crate::code::{Function, Kind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub mode: Option<ModeInterface>,
    pub za: Option<ZaInterface>,
    /// ZA or ZT0, if the function shares it and must return it unchanged.
    pub preserves: Registers,
    pub convention: Convention,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModeInterface {
    NonStreaming,
    Streaming,
    Compatible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZaInterface {
    Private,
    Shared,
    Agnostic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    #[default]
    Base,
    /// It has scalable arguments or results, or asks for their convention.
    Vector,
    /// It has RVV arguments or results and saves no vector register, as clang has it without `riscv_vector_cc`.
    Unsaving,
    /// Its symbol has the variant flag, which on AArch64 an SME interface sets as well as an SVE signature.
    Variant,
    /// It has no symbol, so any argument register may hold a result.
    Unnamed,
    /// A run of instructions that the compiler moved out of its caller, whose registers it goes on using.
    Fragment,
}

impl Convention {
    /// Settles what the symbol table left open by looking at the code.
    pub(super) fn of(self, function: &Function) -> Convention {
        match self {
            Convention::Variant if takes_scalable_arguments(function) => Convention::Vector,
            Convention::Variant => Convention::Base,
            Convention::Unnamed
                if function.kind == Kind::Ordinary
                    && function.blocks.iter().all(|block| block.successors().count() < 2) =>
            {
                Convention::Fragment
            }
            settled => settled,
        }
    }
}

fn takes_scalable_arguments(function: &Function) -> bool {
    let mut unwritten = Registers::vectors(0..8) | Registers::predicates(0..4);
    function.blocks.iter().flat_map(|block| block.instructions.iter()).any(|one| {
        // A scalar argument is read as a Z register too, when it is broadcast.
        let is_whole = matches!(one.class, Class::VectorFloat | Class::VectorStore | Class::OuterProduct);
        let read = Registers::from(one.reads) & unwritten;
        unwritten &= !Registers::from(one.writes);
        read.intersects(Registers::PREDICATES) || is_whole && !read.is_empty()
    })
}

/// The duties that an architecture's conventions give its registers.
pub(super) struct Duties {
    /// Without the stack pointer and the link register, which have checks of their own.
    saved: Registers,
    saved_with_vectors: Registers,
    pub arguments: Registers,
    results: Registers,
    results_with_vectors: Registers,
    /// Void after any call or system call, whatever that did.
    pub transient: Registers,
}

impl Duties {
    pub fn of(isa: &Isa) -> Duties {
        let abi = isa.abi();
        let scalars: Registers = (0..64).map(isa::Reg).filter(|&reg| abi.is_saved(reg) && reg != abi.link).collect();
        let (saved, vectors) = (scalars | abi.saved_low_halves.into(), Registers::from(abi.saved_vectors));
        let (integers, first) = (abi.arguments.clone().map(isa::Reg).collect::<Registers>(), abi.argument(0).0);
        let results = Registers::scalars(first..first + 2);
        if let Isa::A64(_) = isa {
            let scalable = Registers::vectors(0..8) | Registers::predicates(0..4);
            // Without a declaration, a function that only returns a vector looks like any other.
            let results = results | scalable;
            return Duties {
                saved,
                saved_with_vectors: saved | vectors | vectors.upper_parts(),
                arguments: integers | scalable,
                results,
                results_with_vectors: results,
                transient: Registers::NONE,
            };
        }
        let (scalable, results) = (Registers::VECTORS & !vectors, results | Registers::scalars(42..44));
        Duties {
            saved,
            saved_with_vectors: saved | vectors,
            arguments: integers | Registers::scalars(42..50) | scalable,
            results,
            results_with_vectors: results | scalable,
            transient: Registers::CONFIG | Registers::VXRM,
        }
    }

    #[inline]
    pub fn saved(&self, convention: Convention) -> Registers {
        if convention == Convention::Vector { self.saved_with_vectors } else { self.saved }
    }

    #[inline]
    pub fn results(&self, convention: Convention) -> Registers {
        match convention {
            Convention::Base => self.results,
            Convention::Vector | Convention::Unsaving => self.results_with_vectors,
            _ => self.arguments,
        }
    }
}
