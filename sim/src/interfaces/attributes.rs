//! Reads an interface from the keywords of a declaration, in today's spelling and in the older ones.

use isa::Registers;
use traces::{Interface, ModeInterface, ZaInterface};

use super::source::Declaration;

/// What may follow a parameter list and says nothing of SME.
const HARMLESS: [&str; 10] =
    ["const", "volatile", "noexcept", "override", "final", "throw", "__attribute__", "asm", "__asm", "__asm__"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Declared {
    pub interface: Interface,
    pub has_scalable_signature: bool,
}

/// Replaces each macro whose body is known, through a few levels.
fn expanded<'a>(words: &'a [String], body_of: &impl Fn(&str) -> Option<&'a [String]>, levels: u8) -> Vec<&'a str> {
    let expand = |word: &'a String| match body_of(word).filter(|_| levels > 0) {
        Some(body) => expanded(body, body_of, levels - 1),
        None => vec![word.as_str()],
    };
    words.iter().flat_map(expand).take(4096).collect()
}

fn is_scalable_type(word: &str) -> bool {
    let kind = word.strip_circumfix("sv", "_t").unwrap_or_default();
    ["bool", "count", "int", "uint", "float", "bfloat", "mfloat"].iter().any(|start| kind.starts_with(start))
}

/// The states that the parenthesis at the start of `words` names.
fn named_states(words: &[&str]) -> Registers {
    let state = |word: &&str| match *word {
        "\"za\"" => Registers::ZA,
        "\"zt0\"" => Registers::ZT0,
        _ => Registers::NONE,
    };
    words.iter().take_while(|&&word| word != ")").map(state).collect()
}

impl Declared {
    pub fn of<'a>(declaration: &'a Declaration, body_of: &impl Fn(&str) -> Option<&'a [String]>) -> Declared {
        let [before, after] = [&declaration.before, &declaration.after].map(|words| expanded(words, body_of, 4));
        if before.contains(&"#") || after.contains(&"#") {
            return Declared::default();
        }
        // Keywords within the parameter list belong to a callback's type. Before it, only the first spelling can stand.
        let early = before.iter().copied().filter(|word| word.starts_with("arm_"));
        let words: Vec<&str> = after.iter().copied().chain(early).collect();
        let (mut interface, mut is_understood, mut depth) = (Interface::default(), true, 0);
        let mut is_in_macro = false;
        for (index, &word) in words.iter().enumerate() {
            let keyword = word.trim_matches('_').strip_prefix("arm_").unwrap_or_default();
            if depth == 0 && word != "(" {
                is_in_macro = keyword.is_empty() && !HARMLESS.contains(&word);
            }
            depth += i32::from(word == "(") - i32::from(word == ")");
            // An unknown macro may drop its arguments.
            if is_in_macro {
                is_understood = false;
                continue;
            }
            match keyword {
                "streaming" => interface.mode = Some(ModeInterface::Streaming),
                "streaming_compatible" => interface.mode = Some(ModeInterface::Compatible),
                "agnostic" => interface.za = Some(ZaInterface::Agnostic),
                "in" | "preserves" => interface.preserves |= named_states(&words[index..]),
                "in_za" | "preserves_za" => interface.preserves |= Registers::ZA,
                _ => {}
            }
            if let "in" | "out" | "inout" | "preserves" | "in_za" | "out_za" | "inout_za" | "shared_za" = keyword {
                interface.za = Some(ZaInterface::Shared);
            }
        }
        // The old `__arm_preserves_za` could stand on a private-ZA function, so alone it settles nothing.
        if is_understood && (interface.za.is_some() || interface.preserves.is_empty()) {
            interface.za.get_or_insert(ZaInterface::Private);
        }
        if is_understood {
            interface.mode.get_or_insert(ModeInterface::NonStreaming);
        }
        let by_value = |run: &[&str]| {
            is_scalable_type(run[0])
                && !run[1..].iter().take_while(|word| !",(".contains(**word)).any(|word| "*&".contains(*word))
        };
        let has_scalable_signature = (0..before.len()).any(|index| by_value(&before[index..]));
        Declared { interface, has_scalable_signature }
    }
}

#[cfg(test)]
mod tests {
    use super::super::source::SourceFile;
    use super::*;
    use {ModeInterface::*, ZaInterface::*};

    fn declared(text: &str) -> Declared {
        let file = SourceFile::parse(text);
        Declared::of(&file.declarations["f"][0], &|name| file.macros.get(name)?.as_deref())
    }

    fn parts(text: &str) -> (Option<ModeInterface>, Option<ZaInterface>, Registers) {
        let Interface { mode, za, preserves, .. } = declared(text).interface;
        (mode, za, preserves)
    }

    #[test]
    fn both_spellings_give_the_same_interface() {
        let expected = (Some(Streaming), Some(Shared), Registers::ZA);
        assert_eq!(parts("void f(void) __arm_streaming __arm_in(\"za\");"), expected);
        assert_eq!(parts("void f(void) __arm_streaming __arm_shared_za __arm_preserves_za {}"), expected);
        assert_eq!(parts("__attribute__((arm_streaming, arm_shared_za, arm_preserves_za)) void f(void);"), expected);
    }

    #[test]
    fn what_a_function_does_inside_is_not_its_interface() {
        let text = "__arm_new(\"za\") __arm_locally_streaming void f(void (*g)(void) __arm_streaming) { g(); }";
        assert_eq!(parts(text), (Some(NonStreaming), Some(Private), Registers::NONE));
    }

    #[test]
    fn a_macro_counts_only_when_its_body_is_certain() {
        let unknown = (None, None, Registers::NONE);
        assert_eq!(parts("#define S __arm_streaming\r\nvoid f(void) S;").0, Some(Streaming));
        assert_eq!(parts("#ifdef SME\n#define S __arm_streaming\n#else\n#define S\n#endif\nvoid f(void) S;"), unknown);
        assert_eq!(parts("void f(void)\n#if SME\n__arm_streaming\n#endif\n{}"), unknown);
        assert_eq!(parts("void f(void) IF_SME(__arm_streaming __arm_preserves(\"za\")) {}"), unknown);
        assert_eq!(
            parts("void f(void) IF_SME(__arm_inout(\"za\")) __arm_streaming {}"),
            (Some(Streaming), None, unknown.2)
        );
    }

    #[test]
    fn comments_literals_and_bodies_declare_nothing() {
        let text =
            "/* void f(void); */ char *s = \"\\\" f();\"; void g(void) { f(); '}'; }\nvoid f(void) __arm_out(\"zt0\");";
        assert_eq!(parts(text), (Some(NonStreaming), Some(Shared), Registers::NONE));
    }

    #[test]
    fn a_pointer_to_a_vector_is_no_scalable_argument() {
        assert!(declared("svfloat32_t f(float *x);").has_scalable_signature);
        assert!(!declared("void f(svfloat32_t const *x, int n);").has_scalable_signature);
    }
}
