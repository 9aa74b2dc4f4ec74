//! A screen of the TUI as a picture.

use reports::Report;
use reports::tui::ratatui::buffer::{Buffer, Cell};
use reports::tui::ratatui::crossterm::event::{Event, KeyCode};
use reports::tui::ratatui::layout::Rect;
use reports::tui::ratatui::style::{Color, Modifier};
use reports::tui::{Explorer, Screen, Theme};

/// Of a cell, in pixels.
const WIDTH: usize = 9;
const HEIGHT: usize = 19;
const MARGIN: usize = 12;
const INK: &str = "#dde2e8";
const PAPER: &str = "#15181d";

pub fn key_press(key: char) -> Event {
    let code = match key {
        '\n' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    Event::Key(code.into())
}

/// xterm's colour cube.
fn css(colour: Color, default: &str) -> String {
    let Color::Indexed(index @ 16..232) = colour else { return default.to_owned() };
    let levels = [36, 6, 1].map(|place| (index - 16) / place % 6);
    let [red, green, blue] = levels.map(|level| if level == 0 { 0 } else { 55 + 40 * level });
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// The eighths of its width and height that a block character fills. Fonts leave gaps between blocks.
fn block(cell: &Cell) -> Option<(usize, usize)> {
    let position = |blocks: &str| blocks.chars().position(|block| cell.symbol().starts_with(block));
    position("▏▎▍▌▋▊▉█").map(|across| (across + 1, 8)).or(position("▁▂▃▄▅▆▇").map(|up| (8, up + 1)))
}

/// Cells of one style, which are all text or all the same block.
fn draw_run(run: &[Cell], x: usize, y: usize) -> String {
    let (cell, length) = (&run[0], WIDTH * run.len());
    let (mut ink, mut paper) = (css(cell.fg, INK), css(cell.bg, PAPER));
    if cell.modifier.contains(Modifier::REVERSED) {
        std::mem::swap(&mut ink, &mut paper);
    }
    let rectangle = |width: usize, height: usize, fill: &str| {
        format!(r#"<rect x="{x}" y="{}" width="{width}" height="{height}" fill="{fill}"/>"#, y + HEIGHT - height)
    };
    let background = if paper == PAPER { String::new() } else { rectangle(length, HEIGHT - 1, &paper) };
    let text: String = run.iter().map(Cell::symbol).collect();
    let foreground = match block(cell) {
        Some((across, up)) => rectangle(length * across / 8, (HEIGHT - 1) * up / 8, &ink),
        None if text.trim().is_empty() => String::new(),
        None => {
            let looks = [(Modifier::BOLD, r#" font-weight="bold""#), (Modifier::DIM, r#" opacity=".6""#)];
            let looks: String =
                looks.iter().filter(|(look, _)| cell.modifier.contains(*look)).map(|look| look.1).collect();
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace(' ', "\u{a0}");
            format!(r#"<text x="{x}" y="{}" textLength="{length}" fill="{ink}"{looks}>{text}</text>"#, y + HEIGHT - 4)
        }
    };
    let underline =
        if cell.modifier.contains(Modifier::UNDERLINED) { rectangle(length, 1, &ink) } else { String::new() };
    background + &foreground + &underline
}

pub fn take(reports: &[Report], keys: &str, columns: u16, rows: u16) -> String {
    let inputs: Vec<_> = reports.iter().map(|report| (report.run.program.as_str(), report)).collect();
    let mut explorer = Explorer::new(&inputs, None, Theme { has_colour: true });
    let mut screen = Buffer::empty(Rect::new(0, 0, columns, rows));
    explorer.draw(&mut screen);
    for key in keys.chars() {
        let _quit = explorer.handle(&key_press(key));
        screen.reset();
        explorer.draw(&mut screen);
    }
    let (width, height) = (usize::from(columns) * WIDTH + 2 * MARGIN, usize::from(rows) * HEIGHT + 2 * MARGIN);
    let mut picture = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"
font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="15">
<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>
"#
    );
    for (row, cells) in screen.content.chunks(columns.into()).enumerate() {
        let mut x = MARGIN;
        let is_alike = |a: &Cell, b: &Cell| {
            a.style() == b.style() && block(a) == block(b) && block(a).is_none_or(|(across, _)| across == 8)
        };
        for run in cells.chunk_by(is_alike) {
            picture += &draw_run(run, x, MARGIN + row * HEIGHT);
            x += WIDTH * run.len();
        }
        picture.push('\n');
    }
    picture + "</svg>\n"
}
