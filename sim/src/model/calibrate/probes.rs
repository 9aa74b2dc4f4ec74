//! The loops that are timed on hardware, and the parameter that each reveals.

use isa::{Class, Subclass};

use crate::model::{Kind, Setting};

/// Enough copies that the loop's own instructions weigh less than a hundredth.
const UNROLLED: u32 = 192;

/// Semicolons separate instructions. `%[buffer]` holds the address of 64 KiB of zeros, and `%[other]` that of more.
pub struct Probe {
    pub name: String,
    pub before: String,
    pub body: String,
    pub after: &'static str,
    /// How often the body is repeated in a round. Times are for one copy.
    pub copies: u32,
}

#[derive(Clone, Copy)]
pub enum Target {
    Flush,
    Machine(Setting),
    Cost(Kind),
    Latency(Kind),
    StreamingCost(Kind),
    StreamingLatency(Kind),
    CostByLmul(Kind),
}

/// A value is the time of a probe, less the times of others, for each of its `count` events.
pub struct Reading {
    pub probe: String,
    pub less: &'static [&'static str],
    pub count: u32,
}

#[derive(Default)]
pub struct Plan {
    pub probes: Vec<Probe>,
    /// Several readings are for 1, 2, 4 and 8 registers.
    pub fits: Vec<(Target, Vec<Reading>)>,
}

/// The probe that tells the clock: every core takes a cycle for an addition that needs the one before.
pub const CLOCK: &str = "clock";

/// What surrounds a loop.
#[derive(Clone, Copy)]
struct Frame<'a>(&'a str, &'static str);

const PLAIN: Frame = Frame("", "");
const WITH_ZA: Frame = Frame("smstart za; mov w12, #0", "smstop za");
const STREAMING: Frame = Frame("smstart; ptrue p0.b; ptrue pn8.b; mov w8, #0; mov w12, #0", "smstop");

const fn class(class: Class) -> Kind {
    Kind::Class(class)
}

const fn subclass(subclass: Subclass) -> Kind {
    Kind::Subclass(subclass)
}

impl Plan {
    fn probe(&mut self, name: &str, Frame(before, after): Frame, body: &str, copies: u32) -> String {
        self.probes.push(Probe { name: name.into(), before: before.into(), body: body.into(), after, copies });
        name.to_owned()
    }

    /// Times an instruction in which `@` is each of `numbers` in turn. With one number, its copies form a chain.
    fn reading(&mut self, name: &str, frame: Frame, instruction: &str, numbers: impl Iterator<Item = u32>) -> Reading {
        let body: Vec<String> = numbers.map(|number| instruction.replace('@', &number.to_string())).collect();
        let count = body.len() as u32;
        Reading { probe: self.probe(name, frame, &body.join("; "), UNROLLED / count), less: &[], count }
    }

    fn simple(&mut self, name: &str, target: Target, frame: Frame, instruction: &str, numbers: std::ops::Range<u32>) {
        let reading = self.reading(name, frame, instruction, numbers);
        self.fits.push((target, vec![reading]));
    }

    /// The throughput of an instruction, and the latency of one that reads its own result.
    fn both(&mut self, name: &str, kind: Kind, frame: Frame, instruction: &str, numbers: std::ops::Range<u32>) {
        let (cost, latency) = match frame.0 == STREAMING.0 {
            true => (Target::StreamingCost(kind), Target::StreamingLatency(kind)),
            false => (Target::Cost(kind), Target::Latency(kind)),
        };
        self.simple(&format!("{name}-latency"), latency, frame, instruction, numbers.start..numbers.start + 1);
        self.simple(name, cost, frame, instruction, numbers);
    }

    fn difference(&mut self, target: Target, probe: String, less: &'static [&'static str], count: u32) {
        self.fits.push((target, vec![Reading { probe, less, count }]));
    }

    /// A call and its return cannot be timed apart, so each gets half.
    fn call(&mut self, frame: Frame, call: &str) {
        let probe = self.probe("call", frame, call, 64);
        self.difference(Target::Cost(class(Class::Call)), probe.clone(), &[], 2);
        self.difference(Target::Cost(class(Class::Return)), probe, &[], 2);
    }

    pub fn aarch64() -> Plan {
        use Target::*;
        let mut plan = Plan::default();
        plan.probe(CLOCK, PLAIN, "add x9, x9, %[buffer]", UNROLLED);
        plan.both("multiply", class(Class::Multiply), PLAIN, "mul x@, x@, x15", 0..12);
        plan.simple("load", Cost(class(Class::Load)), PLAIN, "ldr x@, [%[buffer]]", 0..12);
        plan.simple(
            "load-latency",
            Latency(class(Class::Load)),
            Frame("mov x0, #0", ""),
            "ldr x0, [%[buffer], x0]",
            0..1,
        );
        plan.simple("store", Cost(class(Class::Store)), PLAIN, "str x@, [%[buffer], #8 * @]", 0..12);
        plan.both("float", class(Class::Float), PLAIN, "fadd s@, s@, s31", 0..24);
        plan.both("simd-float", subclass(Subclass::SimdFloat), PLAIN, "fmla v@.4s, v31.4s, v31.4s", 0..24);
        plan.call(Frame("b 3f; 2: ret; 3:", ""), "bl 2b");
        plan.simple("state", Cost(class(Class::SmeState)), PLAIN, "mrs x@, tpidr2_el0", 0..4);
        plan.unit();
        plan.transitions();
        plan
    }

    fn unit(&mut self) {
        use Target::*;
        let products = [
            ("fmopa", class(Class::OuterProduct), "fmopa za@.s, p0/m, p0/m, z30.s, z31.s"),
            ("widening-fmopa", class(Class::WideningOuterProduct), "fmopa za@.s, p0/m, p0/m, z30.h, z31.h"),
            ("smopa", subclass(Subclass::IntegerOuterProduct), "smopa za@.s, p0/m, p0/m, z30.b, z31.b"),
        ];
        for (name, kind, instruction) in products {
            self.simple(name, Cost(kind), STREAMING, instruction, 0..4);
            self.simple(&format!("{name}-latency"), Latency(kind), STREAMING, instruction, 0..1);
        }
        self.both("z-add", class(Class::Vector), STREAMING, "add z@.s, z@.s, z31.s", 0..16);
        self.both("z-multiply", subclass(Subclass::VectorMultiply), STREAMING, "mul z@.s, z@.s, z31.s", 0..16);
        self.both("z-float", class(Class::VectorFloat), STREAMING, "fmla z@.s, p0/m, z31.s, z31.s", 0..16);
        self.simple("mova", Cost(class(Class::ZaMove)), STREAMING, "mov z@.s, p0/m, za0h.s[w12, 0]", 0..16);
        self.simple("zero-za", Cost(class(Class::ZaZero)), STREAMING, "zero {za}", 0..1);
        let accesses = [
            ("za-load", Cost(class(Class::ZaLoad)), "ldr za[w12, @], [%[buffer], #@, mul vl]"),
            ("za-store", Cost(class(Class::ZaStore)), "str za[w12, @], [%[buffer], #@, mul vl]"),
            ("z-reload", StreamingCost(subclass(Subclass::VectorReload)), "ldr z@, [%[buffer], #@, mul vl]"),
            ("z-spill", StreamingCost(subclass(Subclass::VectorSpill)), "str z@, [%[buffer], #@, mul vl]"),
        ];
        accesses.into_iter().for_each(|(name, target, access)| self.simple(name, target, STREAMING, access, 0..16));
        for (mnemonic, zeroing, kind) in [("ld1w", "/z", Class::VectorLoad), ("st1w", "", Class::VectorStore)] {
            let lists = [(1, "z0.s", "p0"), (2, "z0.s-z1.s", "pn8"), (4, "z0.s-z3.s", "pn8")];
            let readings = lists.map(|(registers, list, predicate)| {
                let access = format!("{mnemonic} {{{list}}}, {predicate}{zeroing}, [%[buffer], #@, mul vl]");
                self.reading(&format!("{mnemonic}-x{registers}"), STREAMING, &access, (0..8).step_by(registers))
            });
            self.fits.push((StreamingCost(class(kind)), readings.into()));
        }
    }

    fn transitions(&mut self) {
        use Target::*;
        const PRODUCTS: &str = ".rept 64; fmopa za0.s, p0/m, p0/m, z0.s, z0.s; .endr";
        const STORE: &str = "smstart sm; ptrue p0.s; st1w {z0.s}, p0, [%[buffer]]; smstop sm";
        let probe = self.probe("no-op-pair", PLAIN, "smstop sm; smstop sm", 64);
        self.difference(Cost(class(Class::StreamingWrite)), probe, &[], 2);
        let probe = self.probe("pair", PLAIN, "smstart sm; smstop sm", 8);
        self.difference(Flush, probe, &["no-op-pair"], 2);
        let probe = self.probe("za-pair", PLAIN, "smstart za; smstop za", 16);
        self.difference(Cost(class(Class::ZaToggle)), probe, &[], 2);
        let probe = self.probe("short-region", PLAIN, "smstart sm; mov z0.s, #0; smstop sm", 8);
        self.difference(Machine(Setting::UnitRoundTrip), probe, &["pair"], 1);
        self.probe("products", STREAMING, PRODUCTS, 4);
        let probe = self.probe("long-region", WITH_ZA, &format!("smstart sm; ptrue p0.s; {PRODUCTS}; smstop sm"), 4);
        self.difference(Machine(Setting::UnitDrain), probe, &["pair", "products"], 1);
        self.probe("read-elsewhere", PLAIN, &format!("{STORE}; ldr x9, [%[other]]"), 8);
        let probe = self.probe("read-back", PLAIN, &format!("{STORE}; ldr x9, [%[buffer]]"), 8);
        self.difference(Machine(Setting::MemoryHazard), probe, &["read-elsewhere"], 1);
        let framed = Frame("sub sp, sp, #1024; smstart sm", "smstop sm; add sp, sp, #1024");
        self.probe("slot-apart", framed, "str d0, [sp, #8]; ldr x9, [%[other]]", 32);
        let probe = self.probe("slot-beside", framed, "str d0, [sp, #8]; ldr x9, [sp]", 32);
        self.difference(Machine(Setting::StackHazard), probe, &["slot-apart"], 1);
    }

    pub fn riscv64() -> Plan {
        use Target::*;
        let mut plan = Plan::default();
        plan.probe(CLOCK, PLAIN, "add t0, t0, %[buffer]", UNROLLED);
        plan.both("multiply", class(Class::Multiply), PLAIN, "mul x@, x@, t0", 10..18);
        plan.simple("load", Cost(class(Class::Load)), PLAIN, "ld x@, 0(%[buffer])", 10..18);
        let ring = Frame("sd %[other], 0(%[other]); mv t0, %[other]", "");
        plan.simple("load-latency", Latency(class(Class::Load)), ring, "ld t0, 0(t0)", 0..1);
        plan.simple("store", Cost(class(Class::Store)), PLAIN, "sd zero, 8 * @(%[buffer])", 0..8);
        plan.both("float", class(Class::Float), PLAIN, "fadd.s f@, f@, f31", 0..16);
        plan.both("fmadd", subclass(Subclass::FloatMultiplyAdd), PLAIN, "fmadd.s f@, f31, f31, f@", 0..16);
        plan.call(Frame("j 3f; 2: ret; 3:", ""), "jal 2b");
        let config = class(Class::VectorConfig);
        plan.simple("vsetvli", Cost(config), Frame("li t0, 4", ""), "vsetvli zero, t0, e32, m1, ta, ma", 0..1);
        plan.simple("vsetvli-latency", Latency(config), Frame("li t0, 4", ""), "vsetvli t0, t0, e32, m1, ta, ma", 0..1);
        let chained = [
            ("vadd", class(Class::Vector), "vadd.vv v@, v@, v24"),
            ("vsll", subclass(Subclass::VectorShift), "vsll.vv v@, v@, v24"),
            ("vmul", subclass(Subclass::VectorMultiply), "vmul.vv v@, v@, v24"),
            ("vfmacc", class(Class::VectorFloat), "vfmacc.vv v@, v24, v24"),
        ];
        for (name, kind, instruction) in chained {
            let frame = Frame("vsetvli t0, zero, e32, m1, ta, ma", "");
            plan.simple(&format!("{name}-latency"), Latency(kind), frame, instruction, 0..1);
            plan.by_lmul(name, kind, instruction);
        }
        plan.by_lmul("vand", subclass(Subclass::VectorLogic), "vand.vv v@, v24, v24");
        plan.by_lmul("vrgather", subclass(Subclass::VectorGather), "vrgather.vv v@, v24, v24");
        plan.by_lmul("vredsum", class(Class::VectorReduce), "vredsum.vs v@, v24, v24");
        plan.by_lmul("vle32", class(Class::VectorLoad), "vle32.v v@, (%[buffer])");
        plan.by_lmul("vse32", class(Class::VectorStore), "vse32.v v@, (%[buffer])");
        plan.by_lmul("reload", subclass(Subclass::VectorReload), "vl*r.v v@, (%[buffer])");
        plan.by_lmul("spill", subclass(Subclass::VectorSpill), "vs*r.v v@, (%[buffer])");
        plan
    }

    /// `*` in the instruction is LMUL.
    fn by_lmul(&mut self, name: &str, kind: Kind, instruction: &str) {
        let readings = [1, 2, 4, 8].map(|lmul| {
            let before = format!("vsetvli t0, zero, e32, m{lmul}, ta, ma; vmv.v.i v24, 0");
            let instruction = instruction.replace('*', &lmul.to_string());
            self.reading(&format!("{name}-m{lmul}"), Frame(&before, ""), &instruction, (0..24).step_by(lmul))
        });
        self.fits.push((Target::CostByLmul(kind), readings.into()));
    }
}
