//! Findings that a user has chosen not to hear of, such as those in code that is not theirs.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use wildmatch::WildMatch;

use super::{Finding, Rule};

#[derive(Debug, thiserror::Error)]
pub enum SuppressionError {
    #[error("line {0}: expected RULE:PATTERN, such as `dormant-za-clobbered:libblas*`")]
    Malformed(usize),
    #[error("line {0}: {1}")]
    UnknownRule(usize, serde::de::value::Error),
}

/// Each has a rule, unless it is for all of them, and a pattern for a function, an object or a source file.
#[derive(Default)]
pub struct Suppressions(Vec<(Option<Rule>, WildMatch)>);

impl std::str::FromStr for Suppressions {
    type Err = SuppressionError;

    fn from_str(text: &str) -> Result<Suppressions, SuppressionError> {
        let lines = (1..).zip(text.split('\n').flat_map(|line| line.trim_end().split('\r')));
        let lines = lines.map(|(number, line)| (number, line.split('#').next().unwrap_or_default().trim()));
        let parse = |(number, line): (usize, &str)| {
            let parts = line.split_once(':').map(|(rule, pattern)| (rule.trim(), pattern.trim()));
            let (rule, pattern) =
                parts.filter(|(_, pattern)| !pattern.is_empty()).ok_or(SuppressionError::Malformed(number))?;
            let rule = (rule != "*").then(|| Rule::deserialize(rule.into_deserializer())).transpose();
            Ok((rule.map_err(|error| SuppressionError::UnknownRule(number, error))?, WildMatch::new(pattern)))
        };
        lines.filter(|(_, line)| !line.is_empty()).map(parse).collect::<Result<_, _>>().map(Suppressions)
    }
}

impl Suppressions {
    pub fn cover(&self, finding: &Finding) -> bool {
        let Some(at) = finding.backtrace.first() else { return false };
        let lines = at
            .source
            .iter()
            .flat_map(|line| [&line.function, &line.file, line.file.rsplit('/').next().unwrap_or_default()]);
        let names: Vec<&str> = [at.function.as_str(), &at.object].into_iter().chain(lines).collect();
        let mut applying = self.0.iter().filter(|(rule, _)| rule.is_none_or(|rule| rule == finding.rule));
        applying.any(|(_, pattern)| names.iter().any(|name| pattern.matches(name)))
    }
}
