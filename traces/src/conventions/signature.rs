//! The vector parameters and result of a function.

use std::str::FromStr;

/// What a calling convention needs to know of an RVV type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorType {
    /// LMUL, or 1 for a fraction or a mask.
    pub group: u8,
    /// NFIELDS of a tuple, or 1.
    pub fields: u8,
    pub is_mask: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// As it was declared.
    pub text: String,
    pub kind: VectorType,
}

/// Scalars are left out, since every convention treats them alike.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: Option<Parameter>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("`{0}` is not an RVV type")]
    NoSuchType(String),
    #[error("its parentheses do not match")]
    Parentheses,
    #[error("it has no RVV type, such as `vfloat32m2_t` or `m2`")]
    NoVectors,
}

const ELEMENTS: [&str; 4] = ["int", "uint", "float", "bfloat"];

impl VectorType {
    pub const MASK: VectorType = VectorType { group: 1, fields: 1, is_mask: true };

    pub fn registers(self) -> u8 {
        self.group * self.fields
    }

    /// Reads `vint32m2x3_t`, the compiler's own `__rvv_int32m2x3_t`, or just `m2x3`; and `vbool8_t` or `mask`.
    pub fn named(name: &str) -> Option<VectorType> {
        let Some(full) = name.strip_suffix("_t") else {
            return if name == "mask" {
                Some(VectorType::MASK)
            } else {
                VectorType::shaped(8, name.strip_prefix('m')?)
            };
        };
        let full = full.strip_prefix("__rvv_").or(full.strip_prefix('v'))?;
        if let Some(ratio) = full.strip_prefix("bool") {
            return matches!(ratio, "1" | "2" | "4" | "8" | "16" | "32" | "64").then_some(VectorType::MASK);
        }
        let (bits, shape) = ELEMENTS.iter().find_map(|element| full.strip_prefix(element))?.split_once('m')?;
        VectorType::shaped(bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?, shape)
    }

    fn shaped(element_bits: u32, shape: &str) -> Option<VectorType> {
        let (lmul, fields) = match shape.split_once('x') {
            Some((lmul, fields)) => (lmul, fields.parse().ok().filter(|fields| (2..=8).contains(fields))?),
            None => (shape, 1),
        };
        let group = match (lmul, element_bits) {
            ("f8", 8) | ("f4", ..=16) | ("f2", ..=32) | ("1", _) => 1,
            ("2" | "4" | "8", _) => lmul.parse().ok()?,
            _ => return None,
        };
        (group * fields <= 8).then_some(VectorType { group, fields, is_mask: false })
    }
}

/// The words of a declaration. In a C prototype, `m1` and `mask` are only names.
fn declared(text: &str, is_prototype: bool) -> Result<Option<Parameter>, SignatureError> {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let is_rvv = |word: &&str| {
        let element = word.strip_prefix('v').filter(|_| word.ends_with("_t"));
        let is_type = element.is_some_and(|rest| ELEMENTS.iter().chain(&["bool"]).any(|start| rest.starts_with(start)));
        is_type || !is_prototype || words.len() == 1 && VectorType::named(word).is_some()
    };
    let Some(name) = words.iter().copied().find(is_rvv).filter(|_| !text.contains(['*', '&', '['])) else {
        return Ok(None);
    };
    let kind = VectorType::named(name).ok_or_else(|| SignatureError::NoSuchType(name.to_owned()))?;
    Ok(Some(Parameter { text: text.split_whitespace().collect::<Vec<_>>().join(" "), kind }))
}

/// Splits a prototype into what stands before its name, and its parameters. Attributes have parentheses too.
fn split_prototype(text: &str) -> Result<(&str, Vec<&str>), SignatureError> {
    let (mut depth, mut cuts) = (0u32, Vec::new());
    for (index, character) in text.char_indices() {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1).ok_or(SignatureError::Parentheses)?,
            _ => {}
        }
        cuts.extend(matches!((character, depth), ('(' | ',', 1) | (')', 0)).then_some(index));
        if (character, depth) == (')', 0) {
            let before = text[..cuts[0]].trim_end();
            if !before.ends_with("__attribute__") {
                let head = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == ':');
                let head = head.rsplit([')', ']']).next().unwrap_or(head);
                return Ok((head, cuts.array_windows().map(|&[start, end]| &text[start + 1..end]).collect()));
            }
            cuts.clear();
        }
    }
    Err(SignatureError::Parentheses)
}

/// A C prototype, or a list of types such as `m4, mask -> m8`.
impl FromStr for Signature {
    type Err = SignatureError;

    fn from_str(text: &str) -> Result<Signature, SignatureError> {
        let is_prototype = text.contains(['(', ')']);
        let (result, parameters) = if is_prototype {
            split_prototype(text)?
        } else {
            let (list, result) = text.split_once("->").or(text.split_once("returning")).unwrap_or((text, ""));
            (result, list.split(',').collect())
        };
        let parameters = parameters.into_iter().filter_map(|text| declared(text, is_prototype).transpose());
        let signature =
            Signature { parameters: parameters.collect::<Result<_, _>>()?, result: declared(result, is_prototype)? };
        if signature == Signature::default() { Err(SignatureError::NoVectors) } else { Ok(signature) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn registers(text: &str) -> (Vec<u8>, Option<u8>) {
        let signature: Signature = text.parse().unwrap();
        let count = |parameter: &Parameter| parameter.kind.registers();
        (signature.parameters.iter().map(count).collect(), signature.result.as_ref().map(count))
    }

    #[test]
    fn a_prototype_keeps_only_its_vectors() {
        let text = "__attribute__((noinline)) static vfloat64m8_t f(vbool4_t m, size_t m4, const vint8m2x3_t t,
            vint8m8_t *out, void (*done)(vint8m1_t, int), vuint16mf4_t);";
        assert_eq!(registers(text), (vec![1, 6, 1], Some(8)));
    }

    #[test]
    fn a_list_of_shapes_will_do() {
        assert_eq!(registers("m4, mask, mf8 -> m2x2"), (vec![4, 1, 1], Some(4)));
    }

    #[test]
    fn types_that_do_not_exist_are_named() {
        for name in ["vint8m3_t", "vint64mf2_t", "vfloat32m4x3_t", "vbool3_t", "vint8m8x32_t"] {
            assert_eq!(format!("void f({name} a)").parse::<Signature>(), Err(SignatureError::NoSuchType(name.into())));
        }
        assert_eq!("void f(vint8m1_t a".parse::<Signature>(), Err(SignatureError::Parentheses));
        assert_eq!("int f(int)".parse::<Signature>(), Err(SignatureError::NoVectors));
    }
}
