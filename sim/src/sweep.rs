//! Runs one program on several CPUs and vector lengths at once.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use reports::{Point, Sweep};

use crate::linux::Streams;
use crate::model::{CpuOptions, Model};
use crate::program::{Elf, Machine};
use crate::run::{Options, run};

/// What is swept when no list is given: SVL on AArch64, and VLEN on RISC-V.
const USUAL_LENGTHS: [u32; 5] = [128, 256, 512, 1024, 2048];
const MOST_POINTS: usize = 4096;
/// This much of each run's output is kept, to show the first line that differs.
const KEPT_OUTPUT: usize = 1 << 20;

/// Every combination is run. An empty list leaves the choice to the CPU model.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    pub cpus: Vec<String>,
    pub svls: Vec<u32>,
    pub vls: Vec<u32>,
    pub vlens: Vec<u32>,
}

/// Each of `points` with each value of a list.
fn vary<T: Clone>(
    points: Vec<CpuOptions>,
    list: &[T],
    field: fn(&mut CpuOptions) -> &mut Option<T>,
) -> Result<Vec<CpuOptions>> {
    if list.is_empty() {
        return Ok(points);
    }
    ensure!(points.len() * list.len() <= MOST_POINTS, "the lists make more than {MOST_POINTS} combinations");
    let with = |mut point: CpuOptions, value: &T| {
        *field(&mut point) = Some(value.clone());
        point
    };
    Ok(points.iter().flat_map(|point| list.iter().map(|value| with(point.clone(), value))).collect())
}

impl Grid {
    /// The combinations that differ for this machine. A bad model fails here, before anything has run.
    fn points(&self, machine: Machine, base: &CpuOptions) -> Result<Vec<CpuOptions>> {
        let lengths = if machine == Machine::Aarch64 { self.svls.len() + self.vls.len() } else { self.vlens.len() };
        let is_open = lengths == 0 && self.cpus.len() < 2;
        let or_usual = |list: &'_ [u32]| if is_open { USUAL_LENGTHS.to_vec() } else { list.to_vec() };
        let mut points = vary(vec![base.clone()], &self.cpus, |point| &mut point.cpu)?;
        if machine == Machine::Aarch64 {
            points = vary(points, &or_usual(&self.svls), |point| &mut point.svl)?;
            points = vary(points, &self.vls, |point| &mut point.vl)?;
        } else {
            points = vary(points, &or_usual(&self.vlens), |point| &mut point.vlen)?;
        }
        let (mut seen, mut distinct) = (Vec::new(), Vec::new());
        for point in points {
            let identity = (point.cpu.clone(), Model::load(machine, &point)?.lengths());
            if !seen.contains(&identity) {
                seen.push(identity);
                distinct.push(point);
            }
        }
        Ok(distinct)
    }
}

/// Runs on the current rayon pool, with each run reading all of standard input. `on_done` hears how many runs there
/// are in all whenever one ends. After an interruption, the runs that had not started are left out.
pub fn sweep(
    program: &Path,
    arguments: &[OsString],
    options: &Options,
    grid: &Grid,
    interrupted: &AtomicBool,
    on_done: impl Fn(usize) + Sync,
) -> Result<Sweep> {
    let cpus = grid.points(Elf::open(program)?.machine, &options.cpu)?;
    let streams = Streams::side_by_side().context("cannot open the standard streams")?;
    let run_one = |cpu: &CpuOptions| {
        let output = Arc::new(Mutex::new(Vec::new()));
        let kept = output.clone();
        let keep = move |bytes: &[u8]| {
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            let room = KEPT_OUTPUT - kept.len();
            kept.extend(&bytes[..bytes.len().min(room)]);
        };
        let options =
            Options { cpu: cpu.clone(), streams: streams.clone().copied_to(Arc::new(keep)), ..options.clone() };
        let report = run(program, arguments, &options, interrupted, &mut |_| {})?;
        on_done(cpus.len());
        Ok((Point::of(report), std::mem::take(&mut *output.lock().unwrap_or_else(PoisonError::into_inner))))
    };
    // Runs differ in length, so each is a task of its own.
    let started = cpus.par_iter().with_max_len(1).filter(|_| !interrupted.load(Ordering::Relaxed));
    Ok(Sweep::new(started.map(run_one).collect::<Result<_>>()?))
}
