//! The names that a model file can give values to.

use std::fmt;
use std::sync::LazyLock;

use enum_map::{Enum, EnumMap};
use isa::{Class, Size, Subclass};
use serde::{Deserialize, Serialize};

/// The figures of `[machine]`. Times are in cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setting {
    /// Without it, nothing overlaps and costs add up.
    IssueWidth,
    /// The instructions in flight on an out-of-order core. 0 makes it in order.
    Window,
    /// The least time for a round of a loop.
    TakenBranch,
    /// How much later than others an in-order core's ALUs, branches and stores can take an integer result.
    LateAlu,
    /// 1 if an in-order core holds an instruction back so that it does not finish before an earlier one.
    FinishesInOrder,
    /// 1 if vector instructions skip the elements beyond `vl`.
    FollowsVl,
    UnitRoundTrip,
    UnitDrain,
    MemoryHazard,
    StackHazard,
    LineTransfer,
    L1Kib,
    /// The last level, whatever its number.
    L2Kib,
    LineBytes,
    L2Latency,
    MemoryLatency,
    /// What a prefetched stream gets.
    L2BytesPerCycle,
    MemoryBytesPerCycle,
    Mispredict,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a cost is for. A subclass that has none of its own has that of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum, Serialize)]
#[serde(untagged)]
pub enum Kind {
    Class(Class),
    Subclass(Subclass),
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

static KIND_NAMES: LazyLock<EnumMap<Kind, String>> = LazyLock::new(|| EnumMap::from_fn(|kind: Kind| kind.to_string()));

/// The name of a kind, and perhaps a width of element that it is limited to: `vector-multiply-64`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key {
    pub kind: Kind,
    pub element: Option<Size>,
}

impl From<Kind> for Key {
    fn from(kind: Kind) -> Key {
        Key { kind, element: None }
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Key, String> {
        let sized = |size: Size| Some((text.strip_suffix(&format!("-{}", size.bits()))?, Some(size)));
        let width = [Size::B, Size::H, Size::S, Size::D].into_iter().find_map(sized);
        let (name, element) = width.unwrap_or((&text, None));
        match KIND_NAMES.iter().find(|(_, known)| *known == name) {
            Some((kind, _)) => Ok(Key { kind, element }),
            None => Err(unknown("kind of instruction", name, KIND_NAMES.values().map(String::as_str))),
        }
    }
}

impl From<Key> for String {
    fn from(key: Key) -> String {
        let width = key.element.map(|size| format!("-{}", size.bits()));
        format!("{}{}", key.kind, width.unwrap_or_default())
    }
}

/// By name, which keeps like instructions together in a listing.
impl Ord for Key {
    fn cmp(&self, other: &Key) -> std::cmp::Ordering {
        (&KIND_NAMES[self.kind], self.element).cmp(&(&KIND_NAMES[other.kind], other.element))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// The message for a misspelt name.
pub fn unknown<'a>(what: &str, name: &str, valid: impl Iterator<Item = &'a str>) -> String {
    let nearest = valid.min_by_key(|valid| strsim::damerau_levenshtein(&name.to_lowercase(), &valid.to_lowercase()));
    let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?"));
    format!("unknown {what} `{}`{}", name.escape_debug(), hint.unwrap_or_default())
}
