//! Model files, and what a CPU's features change.

use std::process::Command;

use traces::Category;

use crate::{Arch, Run, SIM};

const FORMAT_1_SME2: &str = include_str!("../cpus/format-1-sme2.toml");
const FORMAT_1_RVV: &str = include_str!("../cpus/format-1-rvv.toml");

fn run_on(model: impl AsRef<[u8]>, guest: &str, arch: Arch) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.toml");
    std::fs::write(&file, model).unwrap();
    Run::guest(guest, arch, &["--cpu", file.to_str().unwrap()])
}

fn flushes(run: &Run) -> u64 {
    run.report().totals.costs.overhead_by_category[Category::PipelineFlush]
}

#[test]
fn format_1_still_adds_up_its_costs() {
    let dearer = FORMAT_1_SME2.replace("cycles = 17", "cycles = 100");
    assert_eq!(flushes(&run_on(dearer, "sme_events", Arch::A64)), 14 * 100);
    // Its 4,096 rounds each load eight registers at 2.1 cycles each, and store eight at 2.4.
    let report = run_on(FORMAT_1_RVV, "rvv_filter", Arch::Rv).report();
    let spills = report.totals.costs.overhead_by_category[Category::VectorSpill];
    assert_eq!(spills, 4096 * 8 * (21 + 24) / 10);
}

#[test]
fn a_file_extends_a_model_however_it_was_saved() {
    let text = "\u{feff}extends = \"generic-sme2\"\r\nflush = 100\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let run = run_on(bytes, "sme_events", Arch::A64);
        assert_eq!((flushes(&run), run.report().run.cpu.as_str()), (14 * 100, "mine"));
    }
}

#[test]
fn a_mistake_gets_its_file_its_line_and_the_nearest_name() {
    let mistakes = [
        ("sv1 = 256", "line 2: unknown field `sv1`; did you mean `svl`?"),
        ("[costs]\nza-lod = 2", "line 3: unknown kind of instruction `za-lod`; did you mean `za-load`?"),
        ("[costs]\nload = { cylces = 2 }", "line 3: unknown field `cylces`; did you mean `cycles`?"),
        ("[costs]\nload = { cycles = 2, unit = \"lod\" }", "line 3: unknown unit `lod`; did you mean `load`?"),
        ("[machine]\nwindows = 2", "line 3: unknown name `windows`; did you mean `window`?"),
        ("features = [\"sme2p1\"]", "line 2: unknown feature `sme2p1`; did you mean `FEAT_SME2p1`?"),
        ("flush = { cycles = 9, range = [10, 20] }", "line 2: the range does not hold 9"),
        ("flush = -1", "line 2: -1 cycles is not between"),
    ];
    for (text, message) in mistakes {
        let run = run_on(format!("extends = \"apple-m4\"\n{text}\n"), "sme_events", Arch::A64);
        assert!(run.status == 125 && run.stderr.contains(&format!("mine.toml, {message}")), "{}", run.stderr);
    }
    let refusal = |text: &str| run_on(text, "sme_events", Arch::A64).stderr;
    assert!(refusal("extends = \"aple-m4\"").contains("line 1: unknown CPU `aple-m4`; did you mean `apple-m4`?"));
    assert!(refusal("extends = \"mine.toml\"").contains("in a circle"));
    assert!(refusal(&FORMAT_1_SME2.replace("\natomic", "\n#atomic")).contains("the cost of `atomic` is missing"));
}

#[test]
fn what_cpus_shows_is_the_same_model_with_every_source() {
    for (name, _) in sim::BUILT_IN_CPUS {
        let shown = String::from_utf8(Command::new(SIM).args(["cpus", name]).output().unwrap().stdout).unwrap();
        for parameter in shown.lines().filter(|line| line.contains(" = {")) {
            let source = parameter.split("source = \"").nth(1).unwrap();
            let is_known = ["measured", "derived", "compiler model"].iter().any(|kind| source.starts_with(kind));
            let cited = source.split('[').skip(1).map(|rest| rest.split(']').next().unwrap());
            assert!(cited.clone().all(|key| shown.contains(&format!("\n{key} = "))), "{name}: {parameter}");
            let has_range = parameter.contains("range = ") || parameter.contains("pipes = ");
            let is_assumed = source.starts_with("assumed") && !source.contains("no source") && has_range;
            assert!(is_known && cited.count() > 0 || is_assumed, "{name}: {parameter}");
        }
        let (guest, arch) =
            if shown.contains("riscv64") { ("rvv_events", Arch::Rv) } else { ("sme_events", Arch::A64) };
        assert_eq!(run_on(shown, guest, arch).report(), Run::guest(guest, arch, &["--cpu", name]).report(), "{name}");
    }
}

#[test]
fn calibrate_turns_the_times_of_its_probes_into_cycles() {
    let folder = tempfile::tempdir().unwrap();
    let calibrate =
        |arguments: &[&str]| Command::new(SIM).current_dir(&folder).arg("calibrate").args(arguments).output().unwrap();
    let probes = String::from_utf8(calibrate(&[]).stdout).unwrap();
    let for_arm =
        probes.lines().skip_while(|line| !line.starts_with("#define ALL")).take_while(|line| *line != "#else");
    // At 2 GHz, a pair of switches takes 82 cycles and everything else takes 2.
    let time = |name: &str| match name {
        "clock" => 0.5,
        "pair" => 41.0,
        _ => 1.0,
    };
    let names = for_arm.filter_map(|line| line.split('"').nth(1));
    let timings: Vec<String> = names.map(|name| format!("{name} {}\r\n", time(name))).collect();
    let fit = |timings: &[String]| {
        std::fs::write(folder.path().join("timings"), format!("sim-probes aarch64 512\r\n{}", timings.concat()))
            .unwrap();
        calibrate(&["timings"])
    };
    let model = String::from_utf8(fit(&timings).stdout).unwrap();
    assert!(model.contains("clock_ghz = { value = 2.0,"), "{model}");
    assert_eq!(flushes(&run_on(model, "sme_events", Arch::A64)), 14 * 40);
    let cut_short = fit(&timings[..5]);
    assert!(cut_short.status.code() == Some(125) && String::from_utf8_lossy(&cut_short.stderr).contains("is missing"));
}
