//! As much of linking as tells where branches and calls lead.

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, SectionKind, elf,
};

use super::{IMPORTS, Image, section_base};
use crate::program::Machine;
use crate::program::symbols::File;

/// How far beyond a relocation the branch lies that it is for, if it is for one.
fn branch_offset(machine: Machine, flags: RelocationFlags) -> Option<u64> {
    let RelocationFlags::Elf { r_type } = flags else { return None };
    match (machine, r_type) {
        (Machine::Aarch64, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26) => Some(0),
        (Machine::Aarch64, elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_TSTBR14) => Some(0),
        (Machine::Riscv64, elf::R_RISCV_JAL | elf::R_RISCV_BRANCH) => Some(0),
        (Machine::Riscv64, elf::R_RISCV_RVC_JUMP | elf::R_RISCV_RVC_BRANCH) => Some(0),
        // These lie on the `auipc` before the `jalr`.
        (Machine::Riscv64, elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT) => Some(4),
        _ => None,
    }
}

impl<'a> Image<'a> {
    pub(super) fn link_branches(&mut self, file: &File<'a>) -> Option<()> {
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            for (offset, relocation) in section.relocations() {
                let (Some(beyond), RelocationTarget::Symbol(index)) =
                    (branch_offset(self.machine, relocation.flags()), relocation.target())
                else {
                    continue;
                };
                let symbol = file.symbol_by_index(index).ok()?;
                let target = match symbol.section_index() {
                    Some(home) => {
                        section_base(home).wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend())
                    }
                    None => {
                        let import = IMPORTS + 4 * index.0 as u64;
                        self.imports.insert(import, symbol.name().ok()?);
                        import
                    }
                };
                self.targets.insert(section_base(section.index()).checked_add(offset)?.checked_add(beyond)?, target);
            }
        }
        Some(())
    }

    /// Notes the symbol that the dynamic loader binds to each slot.
    pub(super) fn name_slots(&mut self, file: &File<'a>) {
        let (Some(table), Some(relocations)) = (file.dynamic_symbol_table(), file.dynamic_relocations()) else {
            return;
        };
        self.imports.extend(relocations.filter_map(|(slot, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            Some((slot, table.symbol_by_index(index).ok()?.name().ok()?))
        }));
    }
}
