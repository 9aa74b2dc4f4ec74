//! Loads, stores and atomics on general and scalar floating-point registers.

use isa_core::{Class, Illegal, Reg, Register, Relation, Size, Value};

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::{Address, Gpr};

/// What a mnemonic says once its ordering and size letters are taken off. Guest threads take turns on one host
/// thread, so ordering needs no work.
fn root_and_size(name: &str) -> (&str, Option<Size>, bool) {
    if let "ldraa" | "ldrab" = name {
        return ("ldr", None, false);
    }
    let suffixes = [("sb", Size::B), ("sh", Size::H), ("sw", Size::S), ("b", Size::B), ("h", Size::H)];
    let plain = |suffix: &str| suffix.len() == 1 || !name.starts_with("cas");
    let found = suffixes
        .iter()
        .find_map(|&(suffix, size)| Some((name.strip_suffix(suffix).filter(|_| plain(suffix))?, size, suffix)));
    found.map_or((name, None, false), |(root, size, suffix)| (root, Some(size), suffix.len() == 2))
}

impl Lifter<'_> {
    pub fn load_store(&self, name: &str, operands: &[Operand]) -> Option<()> {
        if name.contains("prf") {
            return Some(());
        }
        let (root, size, signed) = root_and_size(name);
        let (&target, registers) = operands.split_last()?;
        let plain = |address, is_store| self.move_registers(registers, address, size, signed, is_store);
        match (root, target) {
            ("ldr", Label(address)) => plain(self.constant(address), false),
            ("ldr" | "ldur" | "ldtr" | "ldp" | "ldnp", Mem(address)) => {
                self.access(address, 0, |address| plain(address, false));
            }
            ("str" | "stur" | "sttr" | "stp" | "stnp", Mem(address)) => {
                self.access(address, 0, |address| plain(address, true));
            }
            ("ldar" | "ldlar" | "ldapr" | "ldapur" | "stlr" | "stllr" | "stlur", Mem(address)) => {
                let &[X(t)] = registers else { return None };
                self.access(address, 0, |address| {
                    self.require_single_copy(address, size.unwrap_or(t.size).bytes());
                    plain(address, root.starts_with("st"));
                });
            }
            (_, Mem(address)) => {
                let registers = registers.iter().map(|operand| if let X(gpr) = *operand { Some(gpr) } else { None });
                return self.atomic(root, &registers.collect::<Option<Vec<Gpr>>>()?, size, address);
            }
            _ => return None,
        }
        Some(())
    }

    /// An ordered or atomic access may be misaligned only within 16 bytes, as on every chip with SME.
    fn require_single_copy(&self, address: Value, bytes: usize) {
        self.trap_if(self.compare(self.and(address, 15), Relation::Above, 16 - bytes as u64), Illegal::Misaligned);
    }

    fn move_registers(&self, registers: &[Operand], address: Value, size: Option<Size>, signed: bool, is_store: bool) {
        self.class(if is_store { Class::Store } else { Class::Load });
        // A pair is read whole before either register changes, since one may be the base.
        let mut loaded = [None; 2];
        for (index, &register) in registers.iter().enumerate() {
            let (size, moved) = match register {
                X(gpr) => (size.unwrap_or(gpr.size), gpr.reg.map(Register::Scalar)),
                V(vector) => (vector.size, Some(Register::Fixed(vector.set()))),
                _ => continue,
            };
            let address = self.add(address, (index * size.bytes()) as u64);
            moved.inspect(|&moved| self.transfers(moved, address, size.bytes(), is_store));
            match (register, size, is_store) {
                (V(vector), Size::Q, true) => self.store_vector(self.z(vector), 16, address),
                (V(vector), Size::Q, false) => {
                    self.load_vector(self.z_out(vector), 16, address);
                    self.zero_above(vector, 16);
                }
                (V(vector), _, true) => self.store(size, address, self.element(vector)),
                (X(gpr), _, true) => self.store(size, address, self.x(gpr)),
                _ => loaded[index] = Some(self.load(size, address)).map(|value| (value, size)),
            }
        }
        for (&register, loaded) in registers.iter().zip(loaded) {
            match (register, loaded) {
                (X(gpr), Some((value, size))) if signed => self.set_x(gpr, self.sign_extend(value, size)),
                (X(gpr), Some((value, _))) => self.set_x(Gpr { size: Size::D, ..gpr }, value),
                (V(vector), Some((value, _))) => self.set_scalar(vector, value),
                _ => {}
            }
        }
    }

    fn atomic(&self, root: &str, registers: &[Gpr], size: Option<Size>, address: Address) -> Option<()> {
        let (address, size) = (self.x(address.base), size.unwrap_or(registers.last()?.size));
        let count = if root.ends_with("xp") || root.starts_with("casp") { 2 } else { 1 };
        self.class(Class::Atomic);
        self.require_single_copy(address, count as usize * size.bytes());
        let addresses: Vec<Value> = (0..count).map(|index| self.add(address, index * size.bytes() as u64)).collect();
        let old: Vec<Value> = addresses.iter().map(|&address| self.load(size, address)).collect();
        let store_if = |condition: Value, new: &[Gpr]| {
            for ((&address, &old), &new) in addresses.iter().zip(&old).zip(new) {
                self.store(size, address, self.select(condition, self.x(new), old));
            }
        };
        let receivers = match (root.trim_end_matches(['a', 'l']), registers) {
            ("ldxr" | "ldaxr" | "ldxp" | "ldaxp", _) => {
                self.set(Reg::RESERVATION, address);
                registers
            }
            ("stxr" | "stlxr" | "stxp" | "stlxp", [status, data @ ..]) => {
                let reserved = self.compare(self.get(Reg::RESERVATION), Relation::Equal, address);
                store_if(reserved, data);
                self.set(Reg::RESERVATION, 0);
                self.set_x(*status, self.xor(reserved, 1));
                &[]
            }
            ("cas" | "casp", _) => {
                let (expected, new) = registers.split_at(old.len());
                let differences =
                    expected.iter().zip(&old).map(|(&gpr, &old)| self.xor(self.zero_extend(self.x(gpr), size), old));
                store_if(self.is_zero(differences.reduce(|a, b| self.or(a, b))?), new);
                expected
            }
            (root, [source, receiver @ ..]) => {
                self.store(size, address, self.modified(root, size, old[0], self.x(*source))?);
                receiver
            }
            _ => return None,
        };
        receivers.iter().zip(old).for_each(|(&gpr, value)| self.set_x(gpr, value));
        Some(())
    }

    fn modified(&self, root: &str, size: Size, old: Value, operand: Value) -> Option<Value> {
        let extreme = |relation, signed| {
            self.prefer(self.extend(old, size, signed), relation, self.extend(operand, size, signed))
        };
        Some(match if root == "swp" { root } else { root.strip_prefix("ld").or(root.strip_prefix("st"))? } {
            "swp" => operand,
            "add" => self.add(old, operand),
            "clr" => self.and(old, self.not(operand)),
            "eor" => self.xor(old, operand),
            "set" => self.or(old, operand),
            "smax" => extreme(Relation::Greater, true),
            "smin" => extreme(Relation::Less, true),
            "umax" => extreme(Relation::Above, false),
            "umin" => extreme(Relation::Below, false),
            _ => return None,
        })
    }
}
