//! Puts names, source lines and disassembly to what the rules have found.

use reports::{Finding, Names, Position, Related};
use traces::Place;

use crate::engine::Engine;

/// Generated code can have very long lines.
const LONGEST_LINE: usize = 160;

fn source_line(position: &Position) -> Option<String> {
    let line = position.source.first()?;
    let text = reports::source_text(&line.file)?;
    Some(text.lines().nth(line.line.checked_sub(1)? as usize)?.trim_end().chars().take(LONGEST_LINE).collect())
}

/// `a`, `a and b`, or `a, b and c`.
fn listed(names: &[String]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

pub fn describe(engine: &Engine, finding: &traces::Finding) -> Finding {
    let (problem, isa) = (finding.problem, engine.model.isa);
    let position = |place: &Place| engine.program.position(place.function, place.address);
    let instruction = |place: &Place, position: &Position| {
        let word = isa.fetch(&engine.core.cpu.memory, place.address);
        word.map_or_default(|word| isa.disassemble(position.address, word))
    };
    let related = finding.related.iter().filter(|&&place| place != finding.backtrace[0]).map(|place| {
        let position = position(place);
        let (instruction, source_text) = (instruction(place, &position), source_line(&position));
        Related { note: problem.note.into(), instruction, source_text, position }
    });
    let (backtrace, registers): (Vec<Position>, _) =
        (finding.backtrace.iter().map(position).collect(), isa.register_names(finding.registers));
    Finding {
        rule: problem.rule,
        severity: problem.severity,
        function: backtrace[0].function.clone(),
        count: finding.count,
        message: problem.message.replace("{}", &listed(&registers)),
        instruction: instruction(&finding.backtrace[0], &backtrace[0]),
        source_text: source_line(&backtrace[0]),
        registers,
        related: related.collect(),
        backtrace,
        fix: problem.fix.into(),
    }
}
