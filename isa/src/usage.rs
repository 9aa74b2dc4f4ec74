//! What an instruction does with each register that it names.
//!
//! Compilers leave an operand undefined where its value cannot matter: half of a permute, the losing side of a select,
//! the old contents of a destination. So reading a register does not yet show that the program relies on its value.

use crate::{Class, Instruction, Isa, Op, Reg, Register, Registers, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub reads: Registers,
    pub writes: Registers,
    /// The written registers that get a value. Writing d8 gives none to the rest of z8.
    pub defines: Registers,
    /// The registers read whose value matters.
    pub operands: Registers,
    /// Those of them that say where to load, store or jump.
    pub addresses: Registers,
    /// The register that selects ZA slices.
    pub slice_index: Registers,
    pub is_move: bool,
    pub is_load: bool,
}

/// The beginnings of mnemonics that take only part of each source, or only one of them.
const SELECTS: [&str; 33] = [
    "movk",
    "bfi",
    "bfxil",
    "bfc",
    "cs",
    "cinc",
    "cneg",
    "cinv",
    "ccm",
    "fcsel",
    "fccmp",
    "czero",
    "ins",
    "uzp",
    "zip",
    "trn",
    "ext",
    "tbl",
    "tbx",
    "sel",
    "bsl",
    "bif",
    "bit",
    "splice",
    "addp",
    "faddp",
    "umaxp",
    "uminp",
    "vslide",
    "vrgather",
    "vmerge",
    "vfmerge",
    "vcompress",
];
const MOVES: [&str; 5] = ["mov", "fmov", "mv", "fmv", "vmv"];
/// With the same register twice, these give a constant.
const CANCELS: [&str; 8] = ["eor", "sub", "cmeq", "xor", "vxor", "vsub", "vmseq", "vmx"];
/// Parts of mnemonics that add to their destination.
const ACCUMULATES: [&str; 9] = ["mla", "mls", "mad", "msb", "dot", "macc", "msac", "msub", "mmla"];
const FIXED_POINT: [&str; 5] = ["vaadd", "vasub", "vsmul", "vssr", "vnclip"];

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// The vector or predicate register that a piece of disassembly starts with, and whether it means all of a Z register.
fn named_register(isa: &Isa, operand: &str) -> Option<(Registers, bool)> {
    let (bank, rest) = operand.split_at(operand.find(|letter: char| letter.is_ascii_digit())?);
    let number: u8 = rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
    let register = match (isa, bank) {
        (Isa::A64(_), "p" | "pn") if number < 16 => Registers::predicates(number..number + 1),
        (Isa::A64(_), "b" | "h" | "s" | "d" | "q" | "z") | (_, "v") if number < 32 => {
            Registers::vectors(number..number + 1)
        }
        _ => return None,
    };
    Some((register, bank == "z" && !rest.contains('[')))
}

/// The registers from which a value is computed.
fn sources(instruction: &Instruction, value: Value) -> Registers {
    match instruction.ops[value.index()] {
        Op::Get(reg) => reg.into(),
        Op::Unary(_, value) => sources(instruction, value),
        Op::Binary(_, left, right) => sources(instruction, left) | sources(instruction, right),
        _ => Registers::NONE,
    }
}

fn addresses(instruction: &Instruction, scalars: Registers) -> Registers {
    let accessed = instruction.ops.iter().filter_map(|op| match *op {
        Op::Load(_, address)
        | Op::Store { address, .. }
        | Op::LoadVector { address, .. }
        | Op::StoreVector { address, .. } => Some(address),
        _ => None,
    });
    match instruction.class {
        Class::VectorLoad | Class::VectorStore | Class::ZaLoad | Class::ZaStore => scalars & Registers::INTEGERS,
        Class::Call => instruction.flow.operand().iter().map(|&target| sources(instruction, target)).collect(),
        _ => accessed.map(|address| sources(instruction, address)).collect(),
    }
}

impl Isa {
    pub fn usage(&self, instruction: &Instruction) -> Usage {
        if instruction.length == 0 {
            return Usage::default();
        }
        let text = self.disassemble(instruction.address, instruction.word);
        let (mnemonic, list) = text.trim_start_matches("c.").split_once(' ').unwrap_or((&text, ""));
        let pieces: Vec<&str> = list.split([',', ' ', '{', '}']).filter(|piece| !piece.is_empty()).collect();
        let named = |pieces: &[&str]| -> Vec<(Registers, bool)> {
            pieces.iter().filter_map(|piece| named_register(self, piece.trim_start_matches('['))).collect()
        };
        let partial: Registers = named(&pieces).iter().filter(|(_, is_whole)| !is_whole).map(|(one, _)| *one).collect();
        let is_arm = matches!(self, Isa::A64(_));
        let widened = |set: Registers| if is_arm { set | set.upper_parts() } else { set };

        let scalars = instruction.registers_read().collect::<Registers>() & !Registers::VXRM;
        let (read, written) = (Registers::from(instruction.reads), Registers::from(instruction.writes));
        let reads = scalars | read | widened(read & !partial) | self.implicit_reads(instruction, mnemonic, &pieces);
        let writes = instruction.registers_written().collect::<Registers>() | widened(written);
        let defines = writes & !partial.upper_parts();

        let is_move =
            starts_with_any(mnemonic, &MOVES) && !(reads | writes).intersects(Registers::ZA) && mnemonic != "movk";
        let is_accumulator = ACCUMULATES.iter().any(|part| mnemonic.contains(part));
        let skipped = usize::from(!written.is_empty() && !is_accumulator).min(pieces.len());
        let inputs = widened(named(&pieces[skipped..]).iter().map(|(one, _)| *one).collect()) | scalars;
        let cancels = starts_with_any(mnemonic, &CANCELS) && matches!(pieces[..], [.., a, b] if a == b);
        let addresses = addresses(instruction, scalars);
        let data_matters =
            !(is_move || cancels || starts_with_any(mnemonic, &SELECTS) || self.is_spill(instruction, addresses));
        let governs = mnemonic.starts_with('v') || written.intersects(Registers::VECTORS);
        let always = addresses | Registers::CONFIG | Registers::VXRM;
        let always = always | if governs { inputs & Registers::PREDICATES } else { Registers::NONE };
        let operands = reads & if data_matters { always | inputs } else { always };

        let index = list.split_once("[w").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
        let slice_index = index.map_or_default(|number| Reg(number).into());
        let is_load = instruction.transfers.iter().any(|transfer| !transfer.is_store)
            || matches!(instruction.class, Class::Load | Class::VectorLoad);
        Usage { reads, writes, defines, operands, addresses, slice_index, is_move, is_load }
    }

    /// RVV instructions depend on the configuration, and some on the fixed-point rounding mode.
    fn implicit_reads(&self, instruction: &Instruction, mnemonic: &str, operands: &[&str]) -> Registers {
        let is_whole = |transfer: &crate::Transfer| matches!(transfer.register, Register::Whole(_));
        let is_work = instruction.class.is_vector() && instruction.class != Class::VectorConfig;
        if matches!(self, Isa::A64(_)) || !is_work || instruction.transfers.iter().any(is_whole) {
            return Registers::NONE;
        }
        let rounds = starts_with_any(mnemonic, &FIXED_POINT) && operands.get(2) != Some(&"0");
        Registers::CONFIG | if rounds { Registers::VXRM } else { Registers::NONE }
    }

    /// A prologue or a spill stores a register whether or not it holds anything.
    fn is_spill(&self, instruction: &Instruction, addresses: Registers) -> bool {
        let frame: Registers = [self.abi().stack_pointer, self.abi().frame_pointer].into_iter().collect();
        let mut stores = instruction.transfers.iter().filter(|transfer| transfer.is_store);
        stores.any(|store| addresses.intersects(frame) || matches!(store.register, Register::Whole(_)))
    }
}
