//! `vtype`, and the instructions that set it.

use isa_core::{Class, Cpu, Flow, Illegal, Mode, Reg, Relation, Signal, Size, Value};

use crate::lifter::{Lifted, Lifter};

pub const VILL: u64 = 1 << 63;

// A mode holds the low byte of `vtype` and these bits. Mode 0 says nothing, so scalar code is lifted only once.
const KNOWN: u16 = 1 << 8;
const ILLEGAL: u16 = 1 << 9;
const NONZERO_VSTART: u16 = 1 << 10;

#[derive(Clone, Copy)]
pub struct Vtype {
    pub sew: Size,
    pub lmul_log2: i32,
    pub tail_agnostic: bool,
    pub mask_agnostic: bool,
}

impl Vtype {
    fn decode(bits: u64) -> Option<Vtype> {
        let (sew_log2, lmul_log2) = ((bits >> 3 & 7) as i32, (bits as i32) << 29 >> 29);
        // With ELEN of 64, a fraction of a register must still hold one element.
        let is_valid = bits >> 8 == 0 && sew_log2 <= 3 && sew_log2 <= 3 + lmul_log2;
        let [tail_agnostic, mask_agnostic] = [6, 7].map(|bit| bits >> bit & 1 == 1);
        is_valid.then(|| Vtype { sew: Size::from_log2(sew_log2 as u32), lmul_log2, tail_agnostic, mask_agnostic })
    }

    pub fn vlmax(self, vlenb: usize) -> usize {
        vlenb << (self.lmul_log2 + 3) >> (self.sew.log2() + 3)
    }
}

pub fn mode_of(vtype: u64) -> Mode {
    Mode(KNOWN | if Vtype::decode(vtype).is_some() { vtype as u16 } else { ILLEGAL })
}

/// SEW in bits and the logarithm of LMUL, if the mode holds a legal `vtype`.
pub fn shape(mode: Mode) -> Option<(u32, i32)> {
    let vtype = Vtype::decode(u64::from(mode.0 as u8)).filter(|_| mode.0 & (KNOWN | ILLEGAL) == KNOWN)?;
    Some((8 << vtype.sew.log2(), vtype.lmul_log2))
}

pub fn without_vtype(mode: Mode) -> Mode {
    Mode(mode.0 & NONZERO_VSTART)
}

pub fn mode(cpu: &Cpu) -> Mode {
    Mode(mode_of(cpu[Reg::VTYPE]).0 | if cpu[Reg::VSTART] == 0 { 0 } else { NONZERO_VSTART })
}

impl crate::Riscv {
    /// 0 unless the mode holds a legal `vtype`.
    pub fn vlmax(&self, mode: Mode) -> usize {
        shape(mode).map_or(0, |(sew, lmul_log2)| (self.vlenb << (lmul_log2 + 3)) / sew as usize)
    }

    /// Sets the vector configuration from values that the program may have made up, as `vsetvl` would.
    pub fn configure(&self, cpu: &mut Cpu, vl: u64, vtype: u64, vstart: u64) {
        let vlmax = Vtype::decode(vtype).map_or(0, |vtype| vtype.vlmax(self.vlenb) as u64);
        (cpu[Reg::VL], cpu[Reg::VTYPE]) = (vl.min(vlmax), if vlmax == 0 { VILL } else { vtype });
        cpu[Reg::VSTART] = vstart % (8 * self.vlenb as u64);
    }
}

impl Lifter<'_> {
    /// `None` if it must first be read from the running state.
    pub fn vtype(&self) -> Result<Option<Vtype>, Illegal> {
        match self.mode.0 {
            mode if mode & KNOWN == 0 => Ok(None),
            mode if mode & ILLEGAL != 0 => Err(Illegal::VectorTypeIllegal),
            mode => Ok(Vtype::decode(u64::from(mode as u8))),
        }
    }

    pub fn resumes_midway(&self) -> bool {
        self.mode.0 & NONZERO_VSTART != 0
    }

    pub fn clear_vstart(&self) {
        if self.resumes_midway() {
            self.set(Reg::VSTART, 0);
            self.next_mode(Mode(self.mode.0 & !NONZERO_VSTART));
        }
    }

    pub fn configure(&self) -> Lifted {
        let vlenb = self.cpu.vlenb;
        let vlmax = move |vtype| Vtype::decode(vtype).map_or(0, |vtype| vtype.vlmax(vlenb) as u64);
        let requested = || match (self.rs1(), self.rd()) {
            (0, 0) => self.get(Reg::VL),
            (0, _) => self.constant(u64::MAX),
            (rs1, _) => self.x(rs1),
        };
        let (requested, vtype) = match self.bits(31, 25) {
            0b000_0000..=0b011_1111 => (requested(), self.constant(self.bits(30, 20).into())),
            0b110_0000..=0b111_1111 => (self.constant(self.rs1().into()), self.constant(self.bits(29, 20).into())),
            0b100_0000 => (requested(), self.x(self.rs2())),
            _ => return Err(Illegal::Undefined),
        };
        self.class(Class::VectorConfig);
        self.clear_vstart();
        let vlmax: Value = if let Some(vtype) = self.known(vtype) {
            self.next_mode(mode_of(vtype));
            self.constant(vlmax(vtype))
        } else {
            self.flow(Flow::Redispatch);
            self.run_with(vtype, move |_, vtype| vlmax(vtype))
        };
        let vl = self.prefer(requested, Relation::Below, vlmax);
        self.set(Reg::VTYPE, self.select(vlmax, vtype, VILL));
        self.set(Reg::VL, vl);
        self.set_rd(vl);
        self.signal(Signal::VectorConfig, 0);
        Ok(())
    }
}
