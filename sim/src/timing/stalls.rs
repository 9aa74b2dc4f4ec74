//! What `--caches` adds. Accesses and branches get a kernel that drives the models, so both tiers run them alike.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use isa::{Flow, Instruction, Isa, Kernel, Op, Reg, Signal, Size, Target};
use reports::CacheCounts;

use super::branches::Predictor;
use super::caches::{Access, Caches};
use super::{CYCLE, ticks};
use crate::model::{Description, Setting};

struct State {
    caches: Caches,
    predictor: Predictor,
    mispredict_ticks: u64,
    mispredicted: u64,
    /// Ticks that go on the clock at the next branch, and those that have.
    pending: u64,
    charged: u64,
}

#[derive(Clone)]
pub struct Stalls {
    state: Arc<Mutex<State>>,
    isa: Isa,
}

fn loads_own_base(instruction: &Instruction) -> bool {
    let loads = instruction.ops.iter().any(|op| matches!(op, Op::Load(Size::D, _))) && instruction.writes.bits() == 0;
    let overwrites = |written| instruction.registers_read().any(|read| read == written);
    // A load that steps its base on has another result, which it does not read.
    loads && instruction.registers_written().all(overwrites)
}

impl Stalls {
    pub fn new(description: &Description, isa: Isa) -> Result<Stalls> {
        let (caches, predictor) = (Caches::new(description)?, Predictor::new());
        let mispredict_ticks = ticks(description.setting(Setting::Mispredict)).into();
        let state = State { caches, predictor, mispredict_ticks, mispredicted: 0, pending: 0, charged: 0 };
        Ok(Stalls { state: Arc::new(Mutex::new(state)), isa })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn counts(&self) -> CacheCounts {
        let state = self.state();
        let [l1_misses, l2_misses] = state.caches.misses();
        CacheCounts {
            l1_misses,
            l2_misses,
            mispredicted_branches: state.mispredicted,
            stall_cycles: state.charged / CYCLE,
        }
    }

    pub fn instrument(&self, instructions: &mut [Instruction]) {
        for instruction in instructions {
            self.watch_access(instruction);
            self.watch_branch(instruction);
        }
    }

    fn watch_access(&self, instruction: &mut Instruction) {
        let Some(footprint) = instruction.footprint() else { return };
        let access = Access {
            instruction: instruction.address,
            is_store: footprint.is_store,
            chases: loads_own_base(instruction),
            skips_l1: instruction.work.is_offloaded,
        };
        let vlmax = match self.isa {
            Isa::Riscv(riscv) if instruction.work.follows_vl => Some(riscv.vlmax(instruction.next_mode).max(1) as u64),
            _ => None,
        };
        let (stalls, most) = (self.clone(), u64::from(footprint.bytes));
        let kernel = Kernel::new(move |cpu, address, cycles| {
            let (mut state, bytes) = (stalls.state(), vlmax.map_or(most, |vlmax| most * cpu[Reg::VL] / vlmax));
            let now = cycles * CYCLE + state.pending;
            state.pending += state.caches.stall(access, address, bytes, now);
        });
        let cycles = instruction.push(Op::Cycles);
        instruction.push(Op::Kernel(Box::new(kernel), [footprint.address, cycles]));
    }

    fn watch_branch(&self, instruction: &mut Instruction) {
        let (stalls, address, flow) = (self.clone(), instruction.address, instruction.flow);
        if !matches!(flow, Flow::Branch { .. } | Flow::Jump(_) | Flow::Call(_) | Flow::Return(_)) {
            return;
        }
        let kernel = Kernel::new(move |_, operand, _| {
            let mut state = stalls.state();
            let is_foreseen = match flow {
                Flow::Branch { .. } => state.predictor.foresees_direction(address, operand != 0),
                Flow::Jump(Target::Indirect(_)) | Flow::Call(Target::Indirect(_)) => {
                    state.predictor.foresees_target(address, operand)
                }
                _ => true,
            };
            let stall = std::mem::take(&mut state.pending) + if is_foreseen { 0 } else { state.mispredict_ticks };
            state.mispredicted += u64::from(!is_foreseen);
            state.charged += stall;
            stall
        });
        let operand = flow.operand().unwrap_or_else(|| instruction.push(Op::Const(0)));
        let stall = instruction.push(Op::Kernel(Box::new(kernel), [operand; 2]));
        instruction.push(Op::Signal(Signal::Surcharge, stall));
    }
}
