//! The Callgrind format, for KCachegrind and `callgrind_annotate`.
//!
//! The overhead and the events of a call are the caller's own cost, on the line of the call. Cycles and instructions
//! have lines in the functions that the report lists.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::call_tree::{CallTree, inclusive};
use crate::metric::{Metric, every};
use crate::text::printable;
use crate::{ListedInstruction, Report};

const UNKNOWN_FILE: &str = "???";

/// One figure for each metric that is written.
type Costs = Vec<u64>;

#[derive(Default)]
struct Function<'a> {
    file: Option<&'a str>,
    /// Line 0 has what no line is known for.
    own: BTreeMap<u32, Costs>,
    /// The sites that it calls from.
    sites: Vec<usize>,
}

/// A name is spelt out once, and stands as a number from then on.
#[derive(Default)]
struct Numbering<'a>(HashMap<&'a str, usize>);

impl<'a> Numbering<'a> {
    fn refer_to(&mut self, name: &'a str) -> String {
        let next = self.0.len() + 1;
        match *self.0.entry(name).or_insert(next) {
            number if number == next => format!("({number}) {}", printable(name)),
            number => format!("({number})"),
        }
    }
}

fn add(sum: &mut Costs, figures: impl ExactSizeIterator<Item = u64>) {
    sum.resize(figures.len(), 0);
    sum.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
}

fn spaced(costs: &Costs) -> impl Display {
    fmt::from_fn(move |f| costs.iter().try_for_each(|figure| write!(f, " {figure}")))
}

impl Function<'_> {
    /// Moves the cost of a listed instruction to its line.
    fn locate(&mut self, instruction: &ListedInstruction, metrics: &[Metric]) {
        let (Some(line), Some(unplaced)) = (instruction.line, self.own.get_mut(&0)) else { return };
        let moved = metrics.iter().zip(unplaced).map(|(metric, unplaced)| {
            let figure = match metric {
                Metric::Cycles => instruction.cycles.min(*unplaced),
                Metric::Instructions => instruction.count.min(*unplaced),
                _ => 0,
            };
            *unplaced -= figure;
            figure
        });
        let moved: Costs = moved.collect();
        add(self.own.entry(line).or_default(), moved.into_iter());
    }
}

impl Report {
    fn line_of(&self, site: usize) -> u32 {
        self.call_sites[site].source.last().map_or(0, |outermost| outermost.line)
    }

    /// The functions, and for each site the cost of all that runs beneath it.
    fn call_graph<'a>(
        &'a self,
        tree: &'a CallTree,
        metrics: &[Metric],
    ) -> (BTreeMap<&'a str, Function<'a>>, Vec<Costs>) {
        let mut functions: BTreeMap<&str, Function> = BTreeMap::new();
        let mut beneath = vec![Costs::new(); self.call_sites.len()];
        let sums: Vec<Vec<u64>> =
            metrics.iter().map(|metric| inclusive(tree.contexts(), |context| metric.of_context(context))).collect();
        for (node, context) in tree.contexts().iter().enumerate() {
            let is_callers = |metric: &Metric| context.site.is_some() && !metric.is_work();
            let callers = |metric: &Metric| if is_callers(metric) { metric.of_context(context) } else { 0 };
            let own = metrics.iter().map(|metric| metric.of_context(context) - callers(metric));
            add(functions.entry(tree.name(node)).or_default().own.entry(0).or_default(), own);
            if let Some(site) = context.site {
                let caller = functions.entry(&self.call_sites[site].caller).or_default();
                add(caller.own.entry(self.line_of(site)).or_default(), metrics.iter().map(callers));
                add(&mut beneath[site], metrics.iter().zip(&sums).map(|(metric, sums)| sums[node] - callers(metric)));
            }
        }
        for (index, site) in self.call_sites.iter().enumerate() {
            let caller = functions.entry(&site.caller).or_default();
            caller.file = caller.file.or(site.source.last().map(|outermost| outermost.file.as_str()));
            caller.sites.push(index);
        }
        for listing in &self.listings {
            let function = functions.entry(&listing.function).or_default();
            function.file = function.file.or(listing.file.as_deref());
            listing.instructions.iter().for_each(|instruction| function.locate(instruction, metrics));
        }
        (functions, beneath)
    }

    pub fn write_callgrind(&self, mut writer: impl Write) -> io::Result<()> {
        let tree = CallTree::new(self);
        let total = |metric: &Metric| tree.contexts().iter().map(|context| metric.of_context(context)).sum::<u64>();
        let counts = [Metric::Instructions].into_iter().chain(every().map(Metric::Event));
        let metrics: Vec<Metric> =
            [Metric::Cycles, Metric::Overhead].into_iter().chain(counts.filter(|metric| total(metric) > 0)).collect();
        let keys: Vec<String> = metrics.iter().map(|metric| metric.key()).collect();
        writeln!(writer, "# callgrind format\nversion: 1\ncreator: sim\ncmd: {}", printable(&self.run.program))?;
        writeln!(writer, "desc: CPU: {}\npositions: line\nevents: {}", printable(&self.run.machine()), keys.join(" "))?;
        writeln!(writer, "summary:{}", spaced(&metrics.iter().map(total).collect()))?;

        let (functions, beneath) = self.call_graph(&tree, &metrics);
        let file_of = |name: &str| functions.get(name).and_then(|function| function.file).unwrap_or(UNKNOWN_FILE);
        let (mut files, mut names) = (Numbering::default(), Numbering::default());
        for (name, function) in &functions {
            writeln!(
                writer,
                "\nfl={}\nfn={}",
                files.refer_to(function.file.unwrap_or(UNKNOWN_FILE)),
                names.refer_to(name)
            )?;
            for (line, costs) in function.own.iter().filter(|(_, costs)| costs.iter().any(|&figure| figure > 0)) {
                writeln!(writer, "{line}{}", spaced(costs))?;
            }
            for &index in function.sites.iter().filter(|&&site| !beneath[site].is_empty()) {
                let site = &self.call_sites[index];
                writeln!(
                    writer,
                    "cfi={}\ncfn={}",
                    files.refer_to(file_of(&site.callee)),
                    names.refer_to(&site.callee)
                )?;
                writeln!(writer, "calls={} 0\n{}{}", site.calls, self.line_of(index), spaced(&beneath[index]))?;
            }
        }
        Ok(())
    }
}
