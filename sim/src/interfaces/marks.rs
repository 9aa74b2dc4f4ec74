//! What an ELF file itself says of its functions' conventions: symbol flags, and DWARF's calling convention.

use addr2line::gimli;
use object::{Object, ObjectSection, ObjectSymbol, SymbolFlags};
use rustc_hash::FxHashMap;
use traces::Convention;

use crate::program::{Elf, Machine};

/// `STO_AARCH64_VARIANT_PCS` and `STO_RISCV_VARIANT_CC`.
const VARIANT_FLAG: u8 = 0x80;
/// LLVM's values for `riscv_vector_cc` and `riscv_vls_cc`.
const VECTOR_CALLS: [gimli::DwCc; 2] = [gimli::DwCc(206), gimli::DwCc(208)];

/// By address in the file. A function without a symbol has no entry.
pub fn conventions(elf: &Elf, debug: Option<&Elf>) -> FxHashMap<u64, Convention> {
    let is_riscv = elf.machine == Machine::Riscv64;
    let dwarf = debug.unwrap_or(elf).sections().filter(|file| is_riscv && file.has_debug_symbols());
    let by_clang = dwarf.and_then(|file| clang_functions(&file).ok());
    let mut conventions = FxHashMap::default();
    for file in [elf].into_iter().chain(debug).filter_map(Elf::sections) {
        for symbol in file.symbols().chain(file.dynamic_symbols()).filter(|symbol| !symbol.is_undefined()) {
            let name = symbol.name().unwrap_or_default();
            let is_flagged =
                matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.0 & VARIANT_FLAG != 0);
            // clang flags a function for its vector arguments, and saves registers only for the attribute.
            let asks_to_save = by_clang.as_ref().map(|functions| functions.get(name.split('.').next().unwrap_or(name)));
            let convention = match (is_flagged, asks_to_save) {
                _ if name.is_empty() || name.starts_with('$') || name.starts_with(".L") => continue,
                // LLVM's outliner leaves no other sign.
                _ if name.starts_with("OUTLINED_FUNCTION_") => Convention::Fragment,
                (_, Some(Some(true))) => Convention::Vector,
                (true, Some(Some(false))) => Convention::Unsaving,
                (true, _) => Convention::Variant,
                (false, _) => Convention::Base,
            };
            let known = conventions.entry(symbol.address()).or_insert(convention);
            *known = if *known == Convention::Base { convention } else { *known };
        }
    }
    conventions
}

pub type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// Visits each compilation unit of a file's DWARF.
pub fn visit_units<'a>(
    file: &impl Object<'a>,
    mut visit: impl FnMut(gimli::UnitRef<Reader>) -> gimli::Result<()>,
) -> gimli::Result<()> {
    let section = |id: gimli::SectionId| {
        let data = file.section_by_name(id.name()).and_then(|section| section.uncompressed_data().ok());
        gimli::Result::Ok(data.unwrap_or_default())
    };
    let sections = gimli::DwarfSections::load(section)?;
    let dwarf = sections.borrow(|bytes| gimli::EndianSlice::new(bytes, gimli::LittleEndian));
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        visit(dwarf.unit(header)?.unit_ref(&dwarf))?;
    }
    Ok(())
}

/// The functions that clang compiled, by symbol, and whether each has a vector calling convention.
fn clang_functions<'a>(file: &impl Object<'a>) -> gimli::Result<FxHashMap<String, bool>> {
    let mut functions = FxHashMap::default();
    visit_units(file, |unit| {
        let text = |value| unit.attr_string(value).map(|text| text.to_string_lossy().into_owned());
        let mut entries = unit.entries();
        let producer = entries.next_dfs()?.and_then(|root| root.attr_value(gimli::DW_AT_producer));
        if !producer.map(text).transpose()?.is_some_and(|producer| producer.contains("clang")) {
            return Ok(());
        }
        while let Some(entry) = entries.next_dfs()? {
            let name = entry.attr_value(gimli::DW_AT_linkage_name).or(entry.attr_value(gimli::DW_AT_name));
            let call = entry.attr_value(gimli::DW_AT_calling_convention);
            let is_vector =
                VECTOR_CALLS.iter().any(|&known| call == Some(gimli::AttributeValue::CallingConvention(known)));
            let is_defined = entry.attr_value(gimli::DW_AT_declaration).is_none();
            if let Some(name) = name.filter(|_| entry.tag() == gimli::DW_TAG_subprogram && (is_defined || is_vector)) {
                *functions.entry(text(name)?).or_default() |= is_vector;
            }
        }
        Ok(())
    })?;
    Ok(functions)
}
