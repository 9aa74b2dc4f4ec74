//! What `sim scan` finds in a file. Everything here counts instructions in the code, and none of it how often they run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};
use traces::SiteKind;

use crate::text::{fit, grouped, lengths_text, printable, short};
use crate::{SCHEMA_VERSION, SourceLine};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub schema_version: u32,
    pub file: String,
    /// The vector lengths in bits that the sizes of spills are for.
    pub lengths: BTreeMap<String, u32>,
    pub code_bytes: u64,
    /// In the order of the file.
    pub functions: Vec<ScannedFunction>,
    pub skipped: Vec<SkippedMember>,
}

/// A member of an archive that is no object file for these machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedMember {
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScannedFunction {
    pub name: String,
    /// In an archive.
    pub member: Option<String>,
    /// In an object file, whose addresses count from the start of their section.
    pub section: Option<String>,
    pub address: u64,
    pub source: Option<SourceLine>,
    /// It calls nothing but the SME ABI's support routines.
    pub is_leaf: bool,
    pub enters_streaming: bool,
    pub uses_za: bool,
    /// By address.
    pub sites: Vec<ScannedSite>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScannedSite {
    pub kind: SiteKind,
    pub section: Option<String>,
    pub address: u64,
    /// Of anything but a call.
    pub instruction: Option<String>,
    pub in_loop: bool,
    pub bytes: u32,
    /// Of the call that this is or that it serves. Without one it serves the call that enters the function.
    pub callee: Option<String>,
    /// It turns ZA on, and the function has not looked for a caller's lazy save.
    pub za_not_committed: bool,
    pub source: Vec<SourceLine>,
}

/// The lines of the totals.
const TOTALS: [(SiteKind, &str); 7] = [
    (SiteKind::ModeSwitch, "mode switches"),
    (SiteKind::ZaToggle, "ZA on or off"),
    (SiteKind::LazySaveSetup, "lazy-save set-ups"),
    (SiteKind::Zt0Save, "ZT0 saves"),
    (SiteKind::Spill, "vector spills"),
    (SiteKind::Reload, "vector reloads"),
    (SiteKind::VectorArgument, "vector arguments"),
];

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

impl ScannedSite {
    fn is_call(&self) -> bool {
        matches!(self.kind, SiteKind::Call | SiteKind::SupportCall)
    }

    /// The noun for a site that moves vectors. Those that serve one call share a line.
    fn movement(&self) -> Option<&'static str> {
        match self.kind {
            SiteKind::Spill => Some("spill"),
            SiteKind::Reload => Some("reload"),
            SiteKind::VectorArgument => Some("argument move"),
            _ => None,
        }
    }

    fn line(&self, f: &mut Formatter, what: &str) -> fmt::Result {
        let call = self.callee.as_ref().filter(|_| !self.is_call()).map(|callee| format!("for {}", fit(callee, 40)));
        // Compilers give line 0 to code that belongs to no one statement.
        let line = self.source.iter().find(|line| line.line != 0);
        let notes = [call, self.in_loop.then(|| "in a loop".into()), line.map(|line| printable(&short(line)))];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        writeln!(f, "{}", format!("  {:>#10x}  {:<26}  {}", self.address, printable(what), notes.join(", ")).trim_end())
    }
}

impl ScannedFunction {
    fn place(&self) -> String {
        let member = self.member.as_ref().map_or_default(|member| format!("{member}, "));
        printable(&match (&self.source, &self.section) {
            (Some(source), _) => short(source),
            (None, Some(section)) if self.address > 0 || !section.ends_with(&self.name) => {
                format!("{member}{section}+{:#x}", self.address)
            }
            (None, Some(section)) => format!("{member}{section}"),
            (None, None) => format!("{:#x}", self.address),
        })
    }

    /// What costs most comes last, where it stays on the screen.
    fn weight(&self) -> (bool, bool, usize) {
        let overhead = || self.sites.iter().filter(|site| !site.is_call());
        let is_sme = self.uses_za || overhead().any(|site| site.movement().is_none());
        (is_sme, overhead().any(|site| site.in_loop), overhead().count())
    }
}

impl Display for ScannedFunction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let calls = || self.sites.iter().filter(|site| site.kind == SiteKind::Call);
        let calls = match (calls().count(), calls().filter(|call| call.in_loop).count()) {
            (0, _) => "leaf".to_owned(),
            (all, 0) => counted(all, "call"),
            (all, in_loops) => format!("{} ({in_loops} in loops)", counted(all, "call")),
        };
        let notes = [(self.enters_streaming, ", entered streaming"), (self.uses_za, ", uses ZA")];
        let notes: String = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
        writeln!(f, "{} ({}): {calls}{notes}", printable(&self.name), self.place())?;

        let group = |site: &'_ ScannedSite| (site.kind, site.callee.clone(), site.in_loop);
        let mut groups = BTreeMap::<_, (usize, u64)>::new();
        for site in &self.sites {
            let (count, bytes) = groups.entry(group(site)).or_default();
            (*count, *bytes) = (*count + 1, *bytes + u64::from(site.bytes));
        }
        self.sites.iter().try_for_each(|site| match (site.kind, site.movement()) {
            (SiteKind::Call, _) => Ok(()),
            (SiteKind::SupportCall, _) => site.line(f, &format!("call {}", site.callee.as_deref().unwrap_or_default())),
            (SiteKind::LazySaveSetup, _) => site.line(f, "lazy-save set-up"),
            (_, Some(noun)) => groups.remove(&group(site)).map_or(Ok(()), |(count, bytes)| {
                site.line(f, &format!("{}, {} bytes", counted(count, noun), grouped(bytes)))
            }),
            _ => site.line(f, site.instruction.as_deref().unwrap_or_default()),
        })
    }
}

impl Scan {
    pub fn new(file: String) -> Scan {
        let (lengths, functions, skipped) = Default::default();
        Scan { schema_version: SCHEMA_VERSION, file, lengths, code_bytes: 0, functions, skipped }
    }

    fn sites(&self) -> impl Iterator<Item = (&ScannedFunction, &ScannedSite)> {
        self.functions.iter().flat_map(|function| function.sites.iter().map(move |site| (function, site)))
    }

    /// Functions may share code, which counts once.
    fn count(&self, is_counted: impl Fn(&ScannedSite) -> bool) -> u64 {
        let sites = self.sites().filter(|(_, site)| is_counted(site));
        let places = sites.map(|(function, site)| (&function.member, &site.section, site.address));
        places.collect::<BTreeSet<_>>().len() as u64
    }

    fn totals(&self, f: &mut Formatter) -> fmt::Result {
        let (bytes, listed) = (grouped(self.code_bytes), counted(self.functions.len(), "function"));
        writeln!(
            f,
            "{} ({}): {bytes} bytes of code, {listed} listed",
            printable(&self.file),
            lengths_text(&self.lengths)
        )?;
        let is_start = |site: &ScannedSite| site.instruction.as_ref().is_some_and(|text| text.starts_with("smstart"));
        let mut line = |name: &str, is_counted: &dyn Fn(&ScannedSite) -> bool| match self.count(is_counted) {
            0 => Ok(()),
            all => {
                let in_loops = grouped(self.count(|site| is_counted(site) && site.in_loop));
                writeln!(f, "  {name:<22}{:>10}{in_loops:>10} in loops", grouped(all))
            }
        };
        line("smstart instructions", &is_start)?;
        TOTALS.into_iter().try_for_each(|(kind, name)| line(name, &|site| site.kind == kind))
    }

    fn warnings(&self, f: &mut Formatter) -> fmt::Result {
        for member in &self.skipped {
            writeln!(f, "\nwarning: skipped {}: {}", printable(&member.name), printable(&member.reason))?;
        }
        let mut faults = self.sites().filter(|(_, site)| site.za_not_committed).peekable();
        if faults.peek().is_none() {
            return Ok(());
        }
        writeln!(f, "\nwarning: ZA is turned on with no commit of a caller's lazy save")?;
        for (function, site) in faults {
            let instruction = site.instruction.as_deref().unwrap_or_default();
            writeln!(
                f,
                "  --> {} ({}): {instruction} at {:#x}",
                printable(&function.name),
                function.place(),
                site.address
            )?;
        }
        writeln!(f, "  = note: unless every caller has done so, this destroys dormant ZA (dormant-za-clobbered)")?;
        writeln!(f, "  = help: call __arm_za_disable first, or declare the function __arm_new(\"za\")")
    }
}

impl Display for Scan {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut functions: Vec<&ScannedFunction> = self.functions.iter().collect();
        functions.sort_by_cached_key(|function| function.weight());
        functions.into_iter().try_for_each(|function| writeln!(f, "{function}"))?;
        self.totals(f)?;
        self.warnings(f)
    }
}
