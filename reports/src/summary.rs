//! The summary that follows a run, in 80 columns.

use std::fmt::{self, Display, Formatter};

use traces::{Category, Event};

use crate::text::{cell, fit, grouped, percent, printable};
use crate::{CallSite, Costs, Report, SourceLine, Stop};

const COLUMNS: usize = 80;
const WORST_SITES: usize = 8;

fn category_name(category: Category) -> &'static str {
    match category {
        Category::PipelineFlush => "streaming-mode flush",
        Category::ModeSwitch => "mode switch",
        Category::LazySaveSetup => "lazy-save set-up",
        Category::LazySaveCommit => "lazy-save commit",
        Category::LazySaveRestore => "lazy-save restore",
        Category::Zt0Save => "ZT0 save",
        Category::ZaOnOff => "ZA on, off and zero",
        Category::StateQuery => "state query",
        Category::VectorSpill => "vector spill",
        Category::VectorArgument => "vector argument",
        Category::VectorReconfig => "repeated vsetvl",
        Category::SpillAddress => "spill address",
        Category::ScalarSave => "scalar save",
        Category::Frame => "frame",
        Category::Plt => "PLT stub",
        Category::CallReturn => "call and return",
    }
}

fn event_name(event: Event) -> &'static str {
    match event {
        Event::ModeSwitches => "mode switches",
        Event::RedundantModeSwitches => "no-op mode switches",
        Event::LazySaveSetups => "lazy saves armed",
        Event::LazySaveCommits => "lazy saves committed",
        Event::ZaBytesSaved => "ZA bytes saved",
        Event::LazySaveRestores => "lazy saves restored",
        Event::ZaBytesRestored => "ZA bytes restored",
        Event::Zt0BytesSaved => "ZT0 bytes saved",
        Event::VectorBytesSpilled => "vector bytes spilled",
        Event::VectorBytesReloaded => "vector bytes reloaded",
        Event::VectorArgumentBytes => "vector argument bytes",
        Event::VectorReconfigs => "repeated vsetvls",
    }
}

fn by_falling_cost(costs: &Costs) -> Vec<(Category, u64)> {
    let mut categories: Vec<_> = costs.overhead_by_category.into_iter().filter(|&(_, cycles)| cycles > 0).collect();
    categories.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
    categories
}

fn short(line: &SourceLine) -> String {
    format!("{}:{}", line.file.rsplit('/').next().unwrap_or_default(), line.line)
}

fn place(source: &[SourceLine], object: &str, address: u64) -> String {
    match source {
        [] => format!("{object} at {address:#x}"),
        [line] => short(line),
        [line, .., outermost] => format!("{} in {}, inlined at {}", short(line), line.function, short(outermost)),
    }
}

impl Display for Stop {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "error: {}", printable(&self.reason))?;
        if let (Some(instruction), Some(top)) = (&self.instruction, self.backtrace.first()) {
            writeln!(f, "  {:#x}: {instruction}", top.address)?;
        }
        for (depth, frame) in self.backtrace.iter().enumerate() {
            let place = place(&frame.source, &frame.object, frame.address);
            writeln!(
                f,
                "  #{depth} {} at {}",
                printable(&frame.function),
                printable(&place).replacen(" at 0x", "+0x", 1)
            )?;
        }
        Ok(())
    }
}

impl Report {
    fn heading(&self, f: &mut Formatter) -> fmt::Result {
        let run = &self.run;
        let lengths: Vec<String> =
            run.lengths.iter().map(|(name, bits)| format!("{} {bits}", name.to_uppercase())).collect();
        let ending = if run.stop.is_some() { "stopped early".to_owned() } else { format!("exit {}", run.exit_status) };
        writeln!(f, "{} on {} ({}): {ending}", fit(&run.program, 26), fit(&run.cpu, 16), lengths.join(", "))?;
        if let Some(only) = &run.only {
            writeln!(f, "Only what runs beneath {}", fit(only, COLUMNS - 23))?;
        }
        for (name, count) in &run.refused_system_calls {
            writeln!(f, "Refused system call: {} ({} times)", fit(name, 32), grouped(*count))?;
        }
        Ok(())
    }

    fn totals(&self, f: &mut Formatter) -> fmt::Result {
        let (totals, costs) = (&self.totals, &self.totals.costs);
        writeln!(f, "\nCounts (exact)\n  {:<24}{:>18}", "instructions", grouped(totals.instructions))?;
        for (event, &count) in costs.events.iter().filter(|&(_, &count)| count > 0) {
            writeln!(f, "  {:<24}{:>18}", event_name(event), grouped(count))?;
        }
        writeln!(f, "\nCycles (estimated)\n  {:<24}{:>18}", "total", grouped(totals.cycles))?;
        let mut line = |name: &str, cycles| {
            writeln!(f, "  {name:<24}{:>18}{:>8}", grouped(cycles), percent(cycles, totals.cycles))
        };
        line("call overhead", costs.overhead_cycles)?;
        by_falling_cost(costs)
            .into_iter()
            .try_for_each(|(category, cycles)| line(&format!("  {}", category_name(category)), cycles))
    }

    fn site(&self, f: &mut Formatter, site: &CallSite) -> fmt::Result {
        let overhead = site.costs.overhead_cycles;
        let ends = cell(&format!("{} -> {}", site.caller, site.callee), 38);
        writeln!(
            f,
            "  {ends}{:>15}{:>17}{:>8}",
            grouped(site.calls),
            grouped(overhead),
            percent(overhead, self.totals.cycles)
        )?;
        let largest = by_falling_cost(&site.costs).into_iter().take(2);
        let causes: Vec<String> = largest
            .map(|(category, cycles)| format!("{} {}%", category_name(category), 100 * cycles / overhead))
            .collect();
        let (usual, worst) = (grouped(site.overhead_per_call.median), grouped(site.overhead_per_call.p99));
        let range = if site.overhead_per_call.p99 > 2 * site.overhead_per_call.median {
            format!("{usual} (p99 {worst})")
        } else {
            usual
        };
        writeln!(f, "    {}", fit(&place(&site.source, &site.object, site.address), COLUMNS - 4))?;
        writeln!(f, "    {}", fit(&format!("{range} a call: {}", causes.join(", ")), COLUMNS - 4))
    }
}

/// The summary.
impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(stop) = &self.run.stop {
            writeln!(f, "{stop}")?;
        }
        self.heading(f)?;
        self.totals(f)?;
        // A site below a thousandth of the worst one is noise.
        let worst = self.call_sites.first().map_or(0, |site| site.costs.overhead_cycles);
        let mut costly =
            self.call_sites.iter().take(WORST_SITES).take_while(|site| site.costs.overhead_cycles > worst / 1000);
        if worst > 0 {
            writeln!(f, "\n{:<40}{:>15}{:>17}{:>8}", "Worst call sites", "calls", "overhead cycles", "share")?;
        }
        costly.try_for_each(|site| self.site(f, site))
    }
}
