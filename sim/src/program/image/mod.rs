//! The code of an ELF file of any kind, laid out to be read and not run.

mod relocations;
mod sieve;

pub use sieve::Hint;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use isa::{Flow, Instruction, Isa, Mode, Target};
use object::{Object, ObjectKind, ObjectSection, SectionIndex, SectionKind};
use rustc_hash::FxHashMap;
use traces::Extent;

use super::constants::Constants;
use super::debug::DebugInfo;
use super::elf::{self, Elf, Machine};
use super::symbols::{File, Symbols, demangle};

/// The sections of an object file have no addresses, so each gets a multiple of this. Imports follow them.
const SECTION_STRIDE: u64 = 1 << 36;
const IMPORTS: u64 = 1 << 62;
const LONGEST_STUB: usize = 6;

struct Section<'a> {
    address: u64,
    bytes: &'a [u8],
    /// Only in an object file.
    name: Option<&'a str>,
}

pub struct Image<'a> {
    pub machine: Machine,
    /// By address.
    sections: Vec<Section<'a>>,
    symbols: Symbols,
    /// The starts of functions, with their sizes or 0.
    functions: BTreeMap<u64, u64>,
    callees: Vec<u64>,
    /// Where direct calls lead, and the branches of an object file once it is linked.
    targets: FxHashMap<u64, u64>,
    /// The names behind GOT slots, and behind the addresses that stand for an object file's undefined symbols.
    imports: BTreeMap<u64, &'a str>,
}

fn section_base(index: SectionIndex) -> u64 {
    (index.0 as u64 % (IMPORTS / SECTION_STRIDE)) * SECTION_STRIDE
}

impl<'a> Image<'a> {
    /// An object file, which may be a member of an archive.
    pub fn of_object(data: &'a [u8]) -> Result<Image<'a>> {
        let machine = elf::identify(data)?;
        let file = File::parse(data).map_err(elf::damaged)?;
        ensure!(file.kind() == ObjectKind::Relocatable, "it is not an object file");
        let mut sections = Vec::new();
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let (bytes, name) = (section.data().map_err(elf::damaged)?, section.name().ok());
            sections.push(Section { address: section_base(section.index()), bytes, name });
        }
        let mut image = Image::new(machine, sections, Symbols::read(&file, section_base));
        image.link_branches(&file).ok_or_else(|| anyhow!("its relocations are damaged"))?;
        Ok(image.with_call_targets())
    }

    /// An executable or a shared object, and its debug information.
    pub fn of_linked(elf: &'a Elf) -> (Image<'a>, DebugInfo) {
        let (symbols, debug) = DebugInfo::with_symbols(elf, None);
        let sections = elf.code().into_iter().map(|(address, bytes)| Section { address, bytes, name: None });
        let mut image = Image::new(elf.machine, sections.collect(), symbols);
        elf.sections().iter().for_each(|file| image.name_slots(file));
        image.add_function(elf.entry);
        (image.with_call_targets(), debug)
    }

    fn new(machine: Machine, mut sections: Vec<Section<'a>>, symbols: Symbols) -> Image<'a> {
        sections.retain(|section| section.address < IMPORTS);
        sections.sort_by_key(|section| section.address);
        let (functions, (callees, targets, imports)) = (symbols.functions().collect(), Default::default());
        Image { machine, sections, symbols, functions, callees, targets, imports }
    }

    /// Data that happens to look like a call must not split a function whose size is known.
    fn add_function(&mut self, entry: u64) {
        if self.functions.range(..=entry).next_back().is_none_or(|(start, &size)| entry - start >= size) {
            self.functions.entry(entry).or_default();
        }
    }

    fn with_call_targets(mut self) -> Image<'a> {
        for section in &self.sections {
            let mut previous = 0;
            for (address, word) in self.machine.words(section.address, section.bytes) {
                if let Some(target) = sieve::direct_call(self.machine, address, previous, word) {
                    self.callees.push(*self.targets.entry(address).or_insert(target));
                }
                previous = word;
            }
        }
        self.callees.sort_unstable();
        self.callees.dedup();
        self.callees.clone().into_iter().for_each(|entry| self.add_function(entry));
        self
    }

    fn section(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.address <= address);
        self.sections[..after].last().filter(|section| address - section.address < section.bytes.len() as u64)
    }

    /// Each instruction from `addresses.start` on, with its address.
    fn words(&self, addresses: Range<u64>) -> impl Iterator<Item = (u64, u32)> {
        let rest =
            self.section(addresses.start).map(|section| &section.bytes[(addresses.start - section.address) as usize..]);
        self.machine.words(addresses.start, rest.unwrap_or_default()).take_while(move |&(at, _)| at < addresses.end)
    }

    pub fn hints(&self, addresses: Range<u64>) -> impl Iterator<Item = Hint> {
        self.words(addresses).filter_map(|(_, word)| sieve::hint(self.machine, word))
    }

    pub fn aliases(&self, address: u64) -> impl Iterator<Item = &str> {
        self.symbols.aliases(address)
    }

    pub fn code_bytes(&self) -> u64 {
        self.sections.iter().map(|section| section.bytes.len() as u64).sum()
    }

    pub fn starts_function(&self, address: u64) -> bool {
        self.functions.contains_key(&address) || self.symbols.is_in_plt(address) || self.section(address).is_none()
    }

    /// All the code but the PLT, cut wherever a function is known to start or to end.
    pub fn extents(&self) -> Vec<Extent> {
        let mut sizes: BTreeMap<u64, u64> = self.sections.iter().map(|section| (section.address, 0)).collect();
        sizes.extend(&self.functions);
        let (mut extents, mut starts) = (Vec::new(), sizes.into_iter().peekable());
        while let Some((start, size)) = starts.next() {
            let Some(section) = self.section(start).filter(|_| !self.symbols.is_in_plt(start)) else { continue };
            let next =
                starts.peek().map_or(u64::MAX, |&(next, _)| next).min(section.address + section.bytes.len() as u64);
            let end = start.saturating_add(size).min(next);
            extents.push(Extent { addresses: start..end, is_one_function: true });
            extents.push(Extent { addresses: end..next, is_one_function: false });
        }
        extents.retain(|extent| !extent.addresses.is_empty());
        extents
    }

    pub fn lift(&self, isa: &Isa, address: u64, mode: Mode) -> Instruction {
        let Some((_, word)) = self.words(address..u64::MAX).next() else {
            return Instruction::trap(address, 0, mode, isa::Illegal::Undefined.into());
        };
        let instruction = isa.lift_word(address, word, mode);
        let flow = match (instruction.flow, self.targets.get(&address).copied()) {
            (Flow::Call(_), Some(target)) => Flow::Call(Target::Direct(target)),
            (Flow::Jump(_), Some(target)) => Flow::Jump(Target::Direct(target)),
            (Flow::Branch { taken, .. }, Some(target)) => Flow::Branch { taken, target },
            // What sim cannot run would go on to the next instruction elsewhere.
            (Flow::Trap(isa::Fault::Unimplemented { .. } | isa::Fault::Illegal(isa::Illegal::Privileged)), _) => {
                Flow::Next
            }
            (flow, _) => flow,
        };
        Instruction { flow, ..instruction }
    }

    /// The name that a call to `address` imports: an undefined symbol, or the one whose slot a PLT stub loads.
    fn import(&self, isa: &Isa, address: u64) -> Option<&'a str> {
        if !self.symbols.is_in_plt(address) {
            return self.imports.get(&address).copied().filter(|_| address >= IMPORTS);
        }
        let mut known = Constants::new(|_| None);
        let mut stub = self.words(address..u64::MAX).take(LONGEST_STUB);
        let slot = stub.find_map(|(at, word)| known.step(&isa.lift_word(at, word, Mode::default())))?;
        self.imports.get(&slot.start).copied()
    }

    /// The targets of direct calls that go by one of these names, here or in another file.
    pub fn callees_named(&self, isa: &Isa, names: &[&str]) -> Vec<u64> {
        let is_named =
            |&entry: &u64| self.aliases(entry).chain(self.import(isa, entry)).any(|name| names.contains(&name));
        self.callees.iter().copied().filter(is_named).collect()
    }

    pub fn name(&self, isa: &Isa, address: u64) -> Option<String> {
        self.import(isa, address).map(demangle).or_else(|| self.symbols.label(address, |_| false))
    }

    /// As a disassembler shows it: in an object file a section and an offset.
    pub fn place(&self, address: u64) -> (Option<&'a str>, u64) {
        match self.section(address) {
            Some(Section { address: start, name: Some(name), .. }) => (Some(name), address - start),
            _ => (None, address),
        }
    }
}
