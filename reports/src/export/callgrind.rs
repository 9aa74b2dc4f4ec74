//! The Callgrind format, for KCachegrind and `callgrind_annotate`.
//!
//! The overhead and the events of a call are the caller's own cost, on the line of the call. Cycles and instructions
//! have lines in the functions that the report lists.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};

use crate::call_tree::CallTree;
use crate::metric::{Metric, every};
use crate::text::printable;
use crate::{Context, Listing, Report};

const UNKNOWN_FILE: &str = "???";

/// One figure for each metric that is written. Zeros at the end may be left out.
#[derive(Clone, Default)]
struct Figures(Vec<u64>);

impl Figures {
    /// Cycles and instructions, which come first.
    const WORK: usize = 2;

    fn add(&mut self, other: &Figures) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, figure)| *sum += figure);
    }

    /// Takes all but the work out.
    fn take_overhead(&mut self) -> Figures {
        let mut overhead = Figures(self.0.clone());
        overhead.0[..Figures::WORK].fill(0);
        self.0.truncate(Figures::WORK);
        overhead
    }
}

impl Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.iter().rposition(|&figure| figure > 0) {
            Some(last) => self.0[..=last].iter().try_for_each(|figure| write!(f, " {figure}")),
            None => f.write_str(" 0"),
        }
    }
}

#[derive(Default)]
struct Function<'a> {
    name: &'a str,
    file: Option<&'a str>,
    /// What no line is known for, and the rest.
    unplaced: Figures,
    lines: Vec<(u32, Figures)>,
    /// The sites that it calls from.
    sites: Vec<usize>,
}

#[derive(Default)]
struct Call {
    callee: usize,
    overhead: Figures,
    beneath: Figures,
}

#[derive(Default)]
struct Graph<'a> {
    functions: Vec<Function<'a>>,
    places: HashMap<&'a str, usize>,
    /// One for each site.
    calls: Vec<Call>,
    total: Figures,
}

impl<'a> Graph<'a> {
    fn place_of(&mut self, name: &'a str, file: Option<&'a str>) -> usize {
        let place = *self.places.entry(name).or_insert_with(|| {
            self.functions.push(Function { name, ..Function::default() });
            self.functions.len() - 1
        });
        self.functions[place].file = self.functions[place].file.or(file);
        place
    }

    fn new(report: &'a Report, contexts: &'a [Context], metrics: &[Metric]) -> Graph<'a> {
        let mut graph = Graph::default();
        for (index, site) in report.call_sites.iter().enumerate() {
            let caller = graph.place_of(&site.caller, site.source.last().map(|outermost| outermost.file.as_str()));
            graph.functions[caller].sites.push(index);
            let callee = graph.place_of(&site.callee, None);
            graph.calls.push(Call { callee, ..Call::default() });
        }
        let mut descendants = vec![Figures::default(); contexts.len()];
        for (node, context) in contexts.iter().enumerate().rev() {
            let mut own = Figures(metrics.iter().map(|metric| metric.of_context(context)).collect());
            let mut sum = std::mem::take(&mut descendants[node]);
            graph.total.add(&own);
            let function = match context.site.map(|site| &mut graph.calls[site]) {
                Some(call) => {
                    let overhead = own.take_overhead();
                    [&own, &sum].into_iter().for_each(|part| call.beneath.add(part));
                    call.overhead.add(&overhead);
                    sum.add(&overhead);
                    call.callee
                }
                None => graph.place_of(report.name_of(context), None),
            };
            graph.functions[function].unplaced.add(&own);
            sum.add(&own);
            context.parent.inspect(|&parent| descendants[parent].add(&sum));
        }
        report.listings.iter().for_each(|listing| graph.locate(listing));
        graph
    }

    /// Moves the work of listed instructions to their lines.
    fn locate(&mut self, listing: &'a Listing) {
        let place = self.place_of(&listing.function, listing.file.as_deref());
        let Function { unplaced, lines, .. } = &mut self.functions[place];
        for instruction in &listing.instructions {
            let Some(line) = instruction.line else { continue };
            let moved = unplaced.0.iter_mut().zip([instruction.cycles, instruction.count]).map(|(left, figure)| {
                let moved = figure.min(*left);
                *left -= moved;
                moved
            });
            lines.push((line, Figures(moved.collect())));
        }
    }
}

/// A name is spelt out once, and stands as a number from then on.
#[derive(Default)]
struct Numbering<'a>(HashMap<&'a str, usize>);

impl<'a> Numbering<'a> {
    fn refer_to(&mut self, name: &'a str) -> impl Display + use<'a> {
        let next = self.0.len() + 1;
        let number = *self.0.entry(name).or_insert(next);
        fmt::from_fn(
            move |f| if number == next { write!(f, "({number}) {}", printable(name)) } else { write!(f, "({number})") },
        )
    }
}

impl Report {
    pub fn write_callgrind(&self, writer: impl Write) -> io::Result<()> {
        let events = every().map(Metric::Event).filter(|metric| metric.of_run(self) > 0);
        let metrics: Vec<Metric> =
            [Metric::Cycles, Metric::Instructions, Metric::Overhead].into_iter().chain(events).collect();
        let keys: Vec<String> = metrics.iter().map(|metric| metric.key()).collect();
        let contexts = CallTree::contexts_of(self);
        let graph = Graph::new(self, &contexts, &metrics);

        let mut writer = BufWriter::new(writer);
        writeln!(writer, "# callgrind format\nversion: 1\ncreator: sim\ncmd: {}", printable(&self.run.program))?;
        writeln!(writer, "desc: CPU: {}\npositions: line", printable(&self.run.machine()))?;
        writeln!(writer, "events: {}\nsummary:{}", keys.join(" "), graph.total)?;
        let (mut files, mut names) = (Numbering::default(), Numbering::default());
        let mut introduce = |function: usize| {
            let Function { name, file, .. } = graph.functions[function];
            (files.refer_to(file.unwrap_or(UNKNOWN_FILE)), names.refer_to(name))
        };
        for (place, function) in graph.functions.iter().enumerate() {
            let (file, name) = introduce(place);
            writeln!(writer, "\nfl={file}\nfn={name}\n0{}", function.unplaced)?;
            function.lines.iter().try_for_each(|(line, work)| writeln!(writer, "{line}{work}"))?;
            for &index in &function.sites {
                let (site, Call { callee, overhead, beneath }) = (&self.call_sites[index], &graph.calls[index]);
                let ((file, name), line) =
                    (introduce(*callee), site.source.last().map_or(0, |outermost| outermost.line));
                writeln!(writer, "{line}{overhead}\ncfi={file}\ncfn={name}\ncalls={} 0\n{line}{beneath}", site.calls)?;
            }
        }
        writer.flush()
    }
}
