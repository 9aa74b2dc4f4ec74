use fastrand::Rng;
use isa::{Access, Flow, Memory, PAGE, Values};
use traces::{Recorder, Waits};
use workloads::tools::{Arch, Target};

use super::*;
use crate::engine::Signals;

const DATA: std::ops::Range<u64> = PAGE..3 * PAGE;

fn cpu_with_data() -> Cpu {
    let mut cpu = Cpu::new(Memory::new().unwrap());
    [Access::Read, Access::Write].into_iter().for_each(|access| cpu.memory.permit(DATA, access, true));
    Rng::with_seed(1).fill(cpu.memory.unchecked(DATA));
    cpu
}

#[test]
fn steps_do_what_the_ir_does_or_leave_it_the_whole_instruction() {
    let (mut random, mut values, mut writer) = (Rng::with_seed(2), Values::default(), Writer::default());
    for isa in [Arch::A64, Arch::Rv].map(|arch| Target::usual(arch).isa()) {
        let (recorder, mut quick, mut exact) =
            (Recorder::new(isa, Waits::default()).unwrap(), cpu_with_data(), cpu_with_data());
        let (mut done, mut stopped_midway) = (0, 0);
        for _ in 0..200_000 {
            // Few registers, so that the operands of an instruction often share one.
            let word = random.u32(..) & random.choice([!0, 0xffe1_8c63, 0xfe31_f1ff]).unwrap();
            let instruction = isa.lift_word(0, word, isa::Mode::default());
            let steps = writer.block(std::slice::from_ref(&instruction));
            if matches!(instruction.flow, Flow::Trap(_))
                || steps.len() == 2 && std::ptr::fn_addr_eq(steps[0].run, step::STOP)
            {
                continue;
            }
            for reg in &mut exact.regs[1..=Reg::FLAG_RIGHT.index()] {
                let edges = [0, DATA.start, DATA.end, 1 << 31, 1 << 63, random.u64(..)];
                let edge = random.choice(edges).unwrap();
                *reg = edge.wrapping_add_signed(random.i64(-40..40));
            }
            exact[Reg::FLAG_FLIP] = random.u64(..16);
            quick.regs = exact.regs;
            let mut execute = |cpu: &mut Cpu| {
                let mut signals = Signals { recorder: &recorder, cycles: 0, raised: None };
                let outcome = isa::execute(&instruction, cpu, &mut values, &mut signals);
                outcome.map(|()| instruction.flow.operand().map(|operand| values[operand]))
            };
            let expected = execute(&mut exact);
            let found = if (steps[0].run)(&mut quick, &recorder.unit, &steps) == 1 {
                done += 1;
                Ok(instruction.flow.operand().map(|_| quick[EXIT_OPERAND]))
            } else {
                stopped_midway += 1;
                execute(&mut quick)
            };
            let text = || isa.disassemble(0, word);
            assert_eq!((found, &quick.regs[..Reg::COUNT]), (expected, &exact.regs[..Reg::COUNT]), "{}", text());
            assert!(quick.memory.unchecked(DATA) == exact.memory.unchecked(DATA), "{}", text());
        }
        assert!(done > 20_000 && stopped_midway > 2_000, "{done} were done, and {stopped_midway} stopped");
    }
}
