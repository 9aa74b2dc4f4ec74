//! Times the commands that read reports, on reports of many call sites.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use reports::tui::ratatui::buffer::Buffer;
use reports::tui::ratatui::layout::Rect;
use reports::tui::{Explorer, Screen, Theme};
use reports::{CallSite, Context, Costs, Report};

use super::screenshot::key_press;

const ROUNDS: usize = 3;
const COMMANDS: [&str; 11] = [
    "report a.json",
    "report a.json -f markdown",
    "report a.json -f csv",
    "report a.json -f html",
    "report a.json -f folded",
    "report a.json -f callgrind",
    "report a.json -f perfetto",
    "compare a.json b.json",
    "gate a.json --budget budget.toml",
    "gate b.json --baseline a.json",
    "merge a.json b.json",
];
/// In each view: move, sort or fold, search, and follow a link.
const KEYS: &str =
    "2jGgllll/kernel_9\n\x1b\n3Ggoohl/kernel_77\nn\x1b\n4jlo\n/kernel_5\nn\x1bc5lo6+l7 +8G/kernel_3\n\x1b";

/// The example's sites again and again, under other names, in a random tree. `scale` multiplies their calls.
fn enlarged(example: &Report, sites: usize, scale: u64) -> Report {
    let (mut report, mut random) = (example.clone(), fastrand::Rng::with_seed(1));
    (report.call_sites, report.listings, report.totals.costs) = (Vec::new(), Vec::new(), Costs::default());
    report.call_tree = vec![Context { function: Some("main".to_owned()), ..Context::default() }];
    for (index, model) in example.call_sites.iter().cycle().take(sites).enumerate() {
        let parent = random.usize(..=index / 4);
        let mut site = CallSite {
            caller: report.name_of(&report.call_tree[parent]).to_owned(),
            callee: format!("library::detail::kernel_{index}"),
            address: 4 * index as u64,
            calls: model.calls * scale,
            costs: Costs::default(),
            // Only the costly sites of a real report have any.
            advice: if index < 1000 { model.advice.clone() } else { Vec::new() },
            ..model.clone()
        };
        (0..scale).for_each(|_| site.costs.add(&model.costs));
        report.totals.costs.add(&site.costs);
        report.totals.cycles += site.own_cycles + site.costs.overhead_cycles;
        report.call_tree.push(Context {
            parent: Some(parent),
            site: Some(index),
            calls: site.calls,
            instructions: site.own_cycles,
            cycles: site.own_cycles + site.costs.overhead_cycles,
            overhead: site.costs.by_falling_cost().into_iter().collect(),
            events: site.costs.events.into_iter().filter(|&(_, count)| count > 0).collect(),
            ..Context::default()
        });
        report.call_sites.push(site);
    }
    report
}

/// The least of a few rounds, in milliseconds.
fn best_time(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..ROUNDS).try_fold(f64::MAX, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(1000.0 * start.elapsed().as_secs_f64()))
    })
}

/// Opening one report, and the slowest key with two open.
fn time_tui(folder: &Path) -> Result<[f64; 2]> {
    let (theme, screen) = (Theme { has_colour: true }, || Buffer::empty(Rect::new(0, 0, 200, 50)));
    let start = Instant::now();
    let first = Report::open(&folder.join("a.json"))?;
    let mut explorer = Explorer::new(&[("a", &first)], None, theme);
    explorer.draw(&mut screen());
    let opening = 1000.0 * start.elapsed().as_secs_f64();

    let mut times = vec![f64::MAX; KEYS.len()];
    for _ in 0..ROUNDS {
        explorer = Explorer::new(&[("a", &first), ("b", &first)], None, theme);
        for (key, best) in KEYS.chars().zip(&mut times) {
            let start = Instant::now();
            ensure!(explorer.handle(&key_press(key)).is_continue(), "the keys must not quit");
            explorer.draw(&mut screen());
            *best = best.min(1000.0 * start.elapsed().as_secs_f64());
        }
    }
    Ok([opening, times.into_iter().fold(0.0, f64::max)])
}

pub fn run(sim: &Path, example: &Report, sizes: &[usize], folder: &Path) -> Result<()> {
    std::fs::write(
        folder.join("budget.toml"),
        "[[budget]]\nbeneath = 'main'\nmode_switches = 0\noverhead_percent = 5",
    )?;
    let mut columns: Vec<Vec<f64>> = Vec::new();
    for &sites in sizes {
        for (name, scale) in [("a.json", 1), ("b.json", 2)] {
            enlarged(example, sites, scale).write_json(std::fs::File::create(folder.join(name))?)?;
        }
        let time = |line: &str| {
            best_time(|| {
                let mut command = Command::new(sim);
                command.current_dir(folder).args(line.split(' ')).stdout(Stdio::null()).stderr(Stdio::null());
                // Both gates are meant to fail, since saying why is the longer job.
                ensure!(command.status()?.code() == Some(line.starts_with("gate").into()), "sim {line} went wrong");
                Ok(())
            })
        };
        let commands: Vec<f64> = COMMANDS.into_iter().map(time).collect::<Result<_>>()?;
        columns.push([commands, time_tui(folder)?.into()].concat());
    }
    let titles: String = sizes.iter().map(|sites| format!(" {sites} sites (ms) |")).collect();
    println!("| Command |{titles}\n|---|{}", "--:|".repeat(sizes.len()));
    let names = COMMANDS.map(|line| format!("`{line}`")).into_iter();
    for (row, name) in names.chain(["Opening the TUI".to_owned(), "Its slowest key".to_owned()]).enumerate() {
        println!("| {name} |{}", columns.iter().map(|times| format!(" {:.0} |", times[row])).collect::<String>());
    }
    Ok(())
}
