//! Findings, written as a compiler's diagnostics.

use std::fmt::{self, Display, Formatter};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Finding, Severity};
use crate::Position;
use crate::text::{grouped, printable};

const COLUMNS: usize = 80;
/// The callers that are shown. The JSON has more.
const CALLERS: usize = 4;

/// Adds the source line of an instruction with the instruction beneath it, or without source its address.
fn with_excerpt<'a>(group: Group<'a>, at: &Position, source_text: Option<&str>, instruction: &str) -> Group<'a> {
    let (instruction, line) = (printable(instruction), at.source.first().filter(|line| line.line > 0));
    let Some((line, text)) = line.zip(source_text) else {
        let origin = match line {
            Some(line) => Origin::path(printable(&line.file)).line(line.line as usize),
            None => Origin::path(format!("{}+{:#x}", printable(&at.object), at.address)),
        };
        let text = format!("`{instruction}` in {}", printable(&at.function));
        return group.element(origin).element(Level::NOTE.with_name("at").message(text));
    };
    let text = printable(&text.replace('\t', "    "));
    let span = AnnotationKind::Primary.span(text.len() - text.trim_start().len()..text.len());
    let label = span.label(format!("`{instruction}` in {}", printable(&at.function)));
    group.element(Snippet::source(text).line_start(line.line as usize).path(printable(&line.file)).annotation(label))
}

fn wrapped(text: &str) -> String {
    textwrap::fill(&printable(text), COLUMNS - 12)
}

fn caller(at: &Position) -> String {
    printable(&match at.source.first() {
        Some(line) => format!("{} at {}:{}", at.function, line.file.rsplit('/').next().unwrap_or_default(), line.line),
        None => format!("{} at {}+{:#x}", at.function, at.object, at.address),
    })
}

impl Finding {
    fn render(&self, renderer: &Renderer) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let repeats = if self.count > 1 { format!(" ({} times)", grouped(self.count)) } else { String::new() };
        let mut first =
            Group::with_title(level.primary_title(printable(&self.message) + &repeats).id(self.rule.to_string()));
        if let [at, callers @ ..] = &self.backtrace[..] {
            first = with_excerpt(first, at, self.source_text.as_deref(), &self.instruction);
            let callers: Vec<String> = callers.iter().take(CALLERS).map(caller).collect();
            first = first
                .elements((!callers.is_empty()).then(|| Level::NOTE.with_name("from").message(callers.join("\n"))));
        }
        let first = first
            .element(Level::NOTE.with_name("rule").message(wrapped(self.rule.statement())))
            .element(Level::HELP.message(wrapped(&self.fix)));
        let related = self.related.iter().map(|related| {
            let title = Group::with_title(Level::NOTE.secondary_title(printable(&related.note)));
            with_excerpt(title, &related.position, related.source_text.as_deref(), &related.instruction)
        });
        renderer.render(&[first].into_iter().chain(related).collect::<Vec<_>>())
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

/// All the findings of a run, and their tally.
pub struct Diagnostics<'a> {
    pub findings: &'a [Finding],
    pub is_coloured: bool,
}

impl Display for Diagnostics<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let renderer = if self.is_coloured { Renderer::styled() } else { Renderer::plain() };
        self.findings.iter().try_for_each(|finding| writeln!(f, "{}\n", finding.render(&renderer)))?;
        let tally =
            |severity: Severity| match self.findings.iter().filter(|finding| finding.severity == severity).count() {
                0 => format!("no {severity}s"),
                1 => format!("1 {severity}"),
                count => format!("{count} {severity}s"),
            };
        write!(f, "{}, {}", tally(Severity::Error), tally(Severity::Warning))
    }
}
