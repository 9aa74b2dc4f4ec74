//! The lookup table register, ZT0.

use isa_core::{CHUNK, Class, Kernel, Lane, Loc, Signal, Size, VectorSet};
use isa_lanes::Lanes;

use crate::lifter::Lifter;
use crate::operand::Operand::{self, *};
use crate::operand::Vector;

const BYTES: usize = 64;
const ENTRIES: usize = 16;

impl Lifter<'_> {
    pub fn table(&self, name: &str, operands: &[Operand]) -> Option<()> {
        let is_written = matches!(operands, [Zt0(_), ..]) && name != "str";
        if is_written {
            self.writes(VectorSet::ZT0)
        } else {
            self.reads(VectorSet::ZT0)
        }
        self.class(Class::ZaMove);
        match (name, operands) {
            ("zero", _) => self.clear(Loc::ZT0, BYTES),
            ("ldr" | "str", &[_, Mem(address)]) => {
                self.whole_register(Loc::ZT0, VectorSet::ZT0, BYTES, address, name == "str");
                if name == "str" {
                    self.signal(Signal::Zt0Store, self.x(address.base));
                }
            }
            ("movt", &[X(t), Zt0(offset)]) => self.set_x(t, self.lane(Loc::ZT0 + offset, Size::D, 0)),
            ("movt", &[Zt0(offset), X(t)]) => self.set_lane(Loc::ZT0 + offset, Size::D, 0, self.x(t)),
            ("luti2", &[V(d), _, V(n)]) => self.look_up::<2>(d, n),
            ("luti4", &[V(d), _, V(n)]) => self.look_up::<4>(d, n),
            _ => return None,
        }
        Some(())
    }

    fn look_up<const BITS: usize>(&self, d: Vector, n: Vector) {
        let (lanes, total) = (self.lanes(d), self.lanes(d).count * d.count);
        let packed = self.z(n) + n.index.unwrap_or(0) * total * BITS / 8 % self.vl;
        let indices = self.scratch(total);
        self.class(Class::VectorPermute);
        self.repeats(d.count);
        let unpack = Kernel::vectorized(
            #[inline(always)]
            move |cpu, _, _| {
                for chunk in 0..total.div_ceil(CHUNK) {
                    let bytes: [u8; 16] = cpu.vectors.read(packed + chunk * CHUNK * BITS / 8);
                    let unpacked = if BITS == 4 {
                        u16::chunk(|lane| (u16::from(bytes[lane]) << 4 | u16::from(bytes[lane])) & 0x0f0f)
                    } else {
                        let spread = |byte: u32| (byte | byte << 6 | byte << 12 | byte << 18) & 0x0303_0303;
                        u32::chunk(|lane| spread(bytes[lane].into()))
                    };
                    cpu.vectors.write(indices + chunk * CHUNK, unpacked);
                }
            },
        );
        self.call(unpack, 0, 0);
        let table = Lanes::new(d.size, ENTRIES).shuffled(self, |entry| Some(Loc::ZT0 + 4 * entry));
        for (member, vector) in d.members().enumerate() {
            lanes.lookup(self, self.z_out(vector), (table, ENTRIES), (indices + member * lanes.count, Size::B), false);
        }
    }
}
