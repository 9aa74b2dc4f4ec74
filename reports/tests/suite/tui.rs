use std::io::Write;

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Rect;
use ratatui::style::Color;
use sim_reports::tui::{Explorer, Figures, GuestOutput, Live, Screen, Theme};
use sim_reports::{Report, Run};
use unicode_width::UnicodeWidthStr;

use crate::*;

/// Without colour, a snapshot shows the parts of a bar.
const PLAIN: Theme = Theme { has_colour: false };

fn key(key: char) -> Event {
    Event::Key(match key {
        '\n' => KeyCode::Enter.into(),
        '\x1b' => KeyCode::Esc.into(),
        '\t' => KeyCode::Tab.into(),
        key => KeyCode::Char(key).into(),
    })
}

fn click(column: u16, row: u16) -> Event {
    let kind = MouseEventKind::Down(MouseButton::Left);
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

fn drawn(screen: &mut impl Screen, columns: u16, rows: u16) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
    screen.draw(&mut buffer);
    buffer
}

fn text(screen: &mut impl Screen) -> String {
    let buffer = drawn(screen, 80, 24);
    let lines = buffer.content.chunks(80).map(|cells| {
        let mut line = String::new();
        // The cell after a wide character is not shown.
        cells.iter().enumerate().for_each(|(x, cell)| line += if line.width() == x { cell.symbol() } else { "" });
        line.trim_end().to_owned() + "\n"
    });
    lines.collect()
}

fn explorer<'a>(reports: &[&'a Report]) -> Explorer<'a> {
    let inputs: Vec<_> = ["one.json", "two.json"].into_iter().zip(reports.iter().copied()).collect();
    let mut output = GuestOutput::default();
    write!(output, "first\r\n\ttabbed\n{AWKWARD}").unwrap();
    Explorer::new(&inputs, Some(&output), PLAIN)
}

fn after(reports: &[&Report], events: impl IntoIterator<Item = Event>) -> String {
    let mut explorer = explorer(reports);
    for event in events {
        drawn(&mut explorer, 80, 24);
        assert!(explorer.handle(&event).is_continue());
    }
    text(&mut explorer)
}

fn after_keys(json: &str, keys: &str) -> String {
    after(&[&open(json)], keys.chars().map(key))
}

#[test]
fn layout_of_each_view() {
    for (name, json, keys) in [
        ("overview", SME, "1"),
        ("sites", SME, "2"),
        ("tree", SME, "3jj"),
        ("flame", SME, "4jj"),
        ("code", SME, "2j\n"),
        ("timeline", SME, "6"),
        ("timeline_zoomed", SME, "6lllll+++++++++"),
        ("timeline_rvv", RVV, "6"),
        ("what_if", SME, "7"),
        ("output", SME, "8"),
        ("help", SME, "2?"),
    ] {
        insta::assert_snapshot!(name, after_keys(json, keys));
    }
    insta::assert_snapshot!("compare", after(&[&open(FIRST_RELEASE), &open(SME)], []));
}

#[test]
fn the_live_screen_shows_figures_and_the_end_of_the_output() {
    let mut output = GuestOutput::default();
    let live = Live::new("kernel.elf", output.clone());
    (0..500_000).for_each(|line| writeln!(output, "line {line}").unwrap());
    live.update(Figures { instructions: 1_234_567, cycles: 2, transitions: 3, function: "gemm".into() });
    for part in ["Running kernel.elf", "1,234,567", "now in gemm", "line 499999\ns stop"] {
        assert_has(&text(&mut &live), part);
    }
    assert!((&live).handle(&key('s')).is_continue() && live.stop.into_inner());
}

#[test]
fn sites_can_be_sorted_and_filtered() {
    assert_has(&after_keys(SME, "2l"), "─ _start -> main at");
    assert_has(&after_keys(SME, "2/WEIG\n"), "1 of 9 sites");
    assert_has(&after_keys(SME, "2/weig\n\x1b"), "─ kernel -> weight at");
    assert_has(&after_keys(SME, "2/q"), "No site matches");
}

#[test]
fn a_search_opens_the_way_to_a_function() {
    assert_has(&after_keys(SME, "3/system_call\n"), "Callers of system_call");
    assert_has(&after_keys(SME, "4/system_call\n"), "within system_call");
}

#[test]
fn links_lead_to_the_code_and_back() {
    let code = after_keys(SME, "2/weight\n\n");
    assert_has(&code, "mode switch for weight");
    assert_has(&code, "29▸    column = svmul_x(all, column, weight(k));");
    assert_has(&after_keys(SME, "2/weight\n\n\x1b"), "─ kernel -> weight at");
    assert_has(&after_keys(FIRST_RELEASE, "2\n"), "and not this one");
}

#[test]
fn the_mouse_chooses_tabs_and_rows() {
    assert_has(&after(&[&open(SME)], [click(15, 0), click(5, 4)]), "─ monitor -> sample at");
}

#[test]
fn a_dearer_flush_adds_its_cost_for_each_switch() {
    let mut report = open(SME);
    report.totals.cycles = 1_000_000;
    report.totals.costs.overhead_by_category[traces::Category::PipelineFlush] = 8 * 17_410;
    let screen = after(&[&report], "7+".chars().map(key));
    assert_has(&screen, "a flush of 9 instead of 8");
    assert_has(&screen, "1,017,410");
}

#[test]
fn with_no_change_chosen_nothing_is_saved() {
    let report = open(SME);
    let off = |index| format!("g{} ", "j".repeat(index));
    let keys: String = report.advice.best.changes.iter().copied().map(off).collect();
    assert!(!after_keys(SME, "7").contains(" =  "));
    assert_has(&after_keys(SME, &format!("7{keys}")), " =  ");
}

#[test]
fn any_keys_at_any_size_draw_only_plain_text() {
    let keys: Vec<char> = "123456789hjklhjklgGocsnr+- /?ea\n\n\x1b\x1b\t".chars().collect();
    let reports = [awkward(), open(RVV), open(FIRST_RELEASE), Report::empty(Run::default())];
    let mut random = fastrand::Rng::with_seed(8);
    for pair in reports.windows(2) {
        let mut explorer = explorer(&[&pair[0], &pair[1]]);
        for _ in 0..1500 {
            let (columns, rows) = if random.bool() { (80, 24) } else { (random.u16(..170), random.u16(..30)) };
            let event = if random.u8(..8) == 0 {
                click(random.u16(..90), random.u16(..30))
            } else {
                key(keys[random.usize(..keys.len())])
            };
            assert!(explorer.handle(&event).is_continue());
            for cell in drawn(&mut explorer, columns, rows).content {
                assert!(!cell.symbol().contains(['\x1b', '\n', '\u{202e}']) && [cell.fg, cell.bg] == [Color::Reset; 2]);
            }
        }
    }
}
