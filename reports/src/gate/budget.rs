//! A file of budgets. A key that is misspelt or misplaced is an error, since it would otherwise guard nothing.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::Path;

use serde::Deserialize;
use toml::{Spanned, Value};
use traces::Severity;

use super::did_you_mean;
use crate::metric::Metric;
use crate::read_text;

const SCOPE_KEYS: [&str; 5] = ["function", "beneath", "caller", "callee", "line"];

#[derive(Debug, thiserror::Error)]
pub enum BudgetError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("line {line}: {problem}")]
    At { line: usize, problem: String },
    #[error("it has no [[budget]] table")]
    Empty,
}

#[derive(Debug)]
pub struct Budgets {
    pub(super) exit_status: u8,
    pub(super) budgets: Vec<Budget>,
}

#[derive(Debug)]
pub(super) struct Budget {
    pub scope: Scope,
    /// The most that each figure may be.
    pub limits: Vec<(Figure, f64)>,
}

#[derive(Debug)]
pub(super) enum Scope {
    Run,
    /// The calls to a function, and everything beneath them.
    Function(String),
    /// The same without the calls to it.
    Beneath(String),
    Sites {
        caller: Option<String>,
        callee: Option<String>,
        line: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Figure {
    Metric(Metric),
    OverheadPercent,
    Findings(Severity),
}

impl Figure {
    fn all() -> impl Iterator<Item = Figure> {
        let others = [Figure::OverheadPercent, Figure::Findings(Severity::Error), Figure::Findings(Severity::Warning)];
        Metric::all().map(Figure::Metric).chain(others)
    }

    pub fn key(self) -> String {
        match self {
            Figure::Metric(metric) => metric.key(),
            Figure::OverheadPercent => "overhead_percent".to_owned(),
            Figure::Findings(severity) => format!("{severity}s"),
        }
    }
}

impl Display for Scope {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Scope::Run => write!(f, "the run"),
            Scope::Function(name) => write!(f, "function {name}"),
            Scope::Beneath(name) => write!(f, "beneath {name}"),
            Scope::Sites { caller, callee, line } => {
                write!(f, "calls")?;
                caller.iter().try_for_each(|caller| write!(f, " from {caller}"))?;
                callee.iter().try_for_each(|callee| write!(f, " to {callee}"))?;
                line.iter().try_for_each(|line| write!(f, " on line {line}"))
            }
        }
    }
}

type Entries = BTreeMap<String, Spanned<Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    exit_status: u8,
    #[serde(default)]
    budget: Vec<Spanned<Entries>>,
}

/// A position in the text, and what is wrong there.
type Problem = (usize, String);

impl Budgets {
    pub fn open(path: &Path) -> Result<Budgets, BudgetError> {
        Budgets::parse(&read_text(path)?)
    }

    pub fn parse(text: &str) -> Result<Budgets, BudgetError> {
        let locate = |(position, problem): Problem| BudgetError::At {
            line: 1 + text.bytes().take(position).filter(|&byte| byte == b'\n').count(),
            problem,
        };
        let file: File = toml::from_str(text).map_err(|error| {
            let is_toml = text.parse::<toml::Table>().is_ok();
            let hint = if is_toml { "; limits go in tables that start with [[budget]]" } else { "" };
            locate((error.span().map_or(0, |span| span.start), format!("{}{hint}", error.message())))
        })?;
        let budgets: Vec<Budget> = file.budget.into_iter().map(budget).collect::<Result<_, _>>().map_err(locate)?;
        if budgets.is_empty() {
            Err(BudgetError::Empty)
        } else {
            Ok(Budgets { exit_status: file.exit_status, budgets })
        }
    }
}

fn take<T: for<'de> Deserialize<'de>>(entries: &mut Entries, key: &str) -> Result<Option<T>, Problem> {
    let Some(value) = entries.remove(key) else { return Ok(None) };
    let position = value.span().start;
    value.into_inner().try_into().map(Some).map_err(|error| (position, format!("`{key}`: {}", error.message())))
}

fn budget(table: Spanned<Entries>) -> Result<Budget, Problem> {
    let (start, mut entries) = (table.span().start, table.into_inner());
    let (function, beneath) = (take(&mut entries, "function")?, take(&mut entries, "beneath")?);
    let sites = (take(&mut entries, "caller")?, take(&mut entries, "callee")?, take(&mut entries, "line")?);
    let scope = match (function, beneath, sites) {
        (None, None, (None, None, None)) => Scope::Run,
        (Some(name), None, (None, None, None)) => Scope::Function(name),
        (None, Some(name), (None, None, None)) => Scope::Beneath(name),
        (None, None, (None, None, Some(_))) => return Err((start, "`line` needs `caller` or `callee`".to_owned())),
        (None, None, (caller, callee, line)) => Scope::Sites { caller, callee, line },
        _ => return Err((start, "a budget has one scope: `function`, `beneath`, or `caller` and `callee`".to_owned())),
    };
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|(_, value)| value.span().start);
    let limits = entries
        .iter()
        .map(|(key, value)| limit(key, value.get_ref(), &scope).map_err(|problem| (value.span().start, problem)));
    let limits: Vec<_> = limits.collect::<Result<_, _>>()?;
    if limits.is_empty() {
        return Err((start, "this budget has no limit, such as `mode_switches = 0`".to_owned()));
    }
    Ok(Budget { scope, limits })
}

fn limit(key: &str, value: &Value, scope: &Scope) -> Result<(Figure, f64), String> {
    let Some(figure) = Figure::all().find(|figure| figure.key() == key) else {
        let keys: Vec<String> = Figure::all().map(Figure::key).chain(SCOPE_KEYS.map(String::from)).collect();
        return Err(format!("a budget has no key `{key}`{}", did_you_mean(key, keys.iter().map(String::as_str))));
    };
    match (figure, scope) {
        (Figure::Findings(_), Scope::Run) => {}
        (Figure::Findings(_), _) => return Err(format!("`{key}` can only be limited for the whole run")),
        (Figure::Metric(Metric::Instructions), Scope::Sites { .. }) => {
            return Err(format!("`{key}` can only be limited for the run or a function"));
        }
        _ => {}
    }
    let most = value.as_float().or(value.as_integer().map(|whole| whole as f64));
    let most = most.filter(|most| most.is_finite() && *most >= 0.0);
    Ok((figure, most.ok_or_else(|| format!("`{key}` must be a plain number, zero or more, and is {value}"))?))
}
