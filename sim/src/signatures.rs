//! The RVV types in functions' signatures, from DWARF, and the study of conventions that needs them.

use std::path::Path;

use addr2line::gimli::{self, AttributeValue, UnitOffset};
use reports::{ConventionStudy, Costs};
use rustc_hash::FxHashMap;
use traces::{CallingConvention, Parameter, Signature, Survey, VectorType, Workload};

use crate::interfaces::marks::{Reader, visit_units};
use crate::program::{Elf, Program};

type Unit<'a, 'data> = gimli::UnitRef<'a, Reader<'data>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// Bounds a walk along references, which a damaged file could make endless.
const LONGEST_CHAIN: usize = 32;

/// Prices a run under each of `conventions`.
pub fn study(conventions: &[CallingConvention], survey: &Survey, program: &Program, costs: &Costs) -> ConventionStudy {
    let mut by_file = FxHashMap::default();
    let declared = |entry: u64| {
        let (_, debug, bias) = program.files_at(entry)?;
        let signatures = by_file.entry(bias).or_insert_with(|| debug.and_then(signatures).unwrap_or_default());
        signatures.get(&entry.wrapping_sub(bias)).cloned()
    };
    ConventionStudy::new(&Workload::new(survey, declared), conventions, costs)
}

/// By the function's address in the file.
fn signatures(path: &Path) -> Option<FxHashMap<u64, Signature>> {
    let (elf, mut signatures) = (Elf::open(path).ok()?, FxHashMap::default());
    let add_functions = |unit: Unit| {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_subprogram
                && let Some(address) = entry.attr_value(gimli::DW_AT_low_pc)
                && let Some(address) = unit.attr_address(address)?
            {
                signatures.extend(signature(unit, entry.offset())?.map(|signature| (address, signature)));
            }
        }
        Ok(())
    };
    visit_units(&elf.sections()?, add_functions).ok()?;
    Some(signatures)
}

/// Line tables alone give a function no types at all, which says nothing of its signature.
fn signature(unit: Unit, function: UnitOffset) -> gimli::Result<Option<Signature>> {
    let mut tree = unit.entries_tree(Some(function))?;
    let root = tree.root()?;
    let mut is_typed = [gimli::DW_AT_type, gimli::DW_AT_prototyped].into_iter().any(|name| root.entry().has_attr(name));
    let mut signature = Signature { parameters: Vec::new(), result: vector(unit, root.entry()) };
    let mut children = root.children();
    while let Some(child) = children.next()? {
        if child.entry().tag() == gimli::DW_TAG_formal_parameter {
            is_typed = true;
            signature.parameters.extend(vector(unit, child.entry()));
        }
    }
    Ok(is_typed.then_some(signature))
}

/// The RVV type of a parameter or function, through its declaration, qualifiers and typedefs.
fn vector<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Option<Parameter> {
    let step = |entry: &Entry<'a>| {
        let links = [gimli::DW_AT_type, gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        let AttributeValue::UnitRef(offset) = links.into_iter().find_map(|link| entry.attr_value(link))? else {
            return None;
        };
        let is_indirect = |tag| {
            matches!(
                tag,
                gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type
            )
        };
        unit.entry(offset).ok().filter(|next| !is_indirect(next.tag()))
    };
    let chain = std::iter::successors(step(entry), step).take(LONGEST_CHAIN);
    let mut names = chain.filter_map(|entry| unit.attr_string(entry.attr_value(gimli::DW_AT_name)?).ok());
    names.find_map(|name| {
        let text = name.to_string_lossy().into_owned();
        Some(Parameter { kind: VectorType::named(&text).filter(|_| text.ends_with("_t"))?, text })
    })
}
