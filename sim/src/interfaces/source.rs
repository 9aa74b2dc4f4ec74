//! Finds the declarations of functions in C and C++ source, without preprocessing it.
//!
//! Which side of an `#if` was compiled is unknown, so whatever depends on one is marked as doubtful.

use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub struct Declaration {
    /// The words before the name and within the parameter list, and those after it, where SME attributes stand.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// For a definition, its lines.
    pub lines: Option<std::ops::RangeInclusive<u32>>,
    pub is_conditional: bool,
}

#[derive(Default)]
pub struct SourceFile {
    pub declarations: FxHashMap<String, Vec<Declaration>>,
    /// Macros without parameters. One that is defined conditionally or twice has no body here.
    pub macros: FxHashMap<String, Option<Vec<String>>>,
    /// As `#include "..."` names them.
    pub includes: Vec<String>,
}

/// Stands in a declaration for a directive that interrupts it.
const DIRECTIVE: &str = "#";

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Words, literals, single marks and line ends, without comments and spaces. Each comes with its line.
fn tokens(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let (mut rest, mut line) = (text, 1);
    let pieces = std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let length = match first {
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '\\' if rest.starts_with("\\\n") || rest.starts_with("\\\r\n") => rest.find('\n')? + 1,
            '"' | '\'' => {
                let mut is_escaped = true;
                let ends = |letter| {
                    !std::mem::replace(&mut is_escaped, false) && {
                        is_escaped = letter == '\\';
                        letter == first || letter == '\n'
                    }
                };
                rest.find(ends).map_or(rest.len(), |end| end + 1)
            }
            _ if is_word(first) => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (piece, start) = (&rest[..length], line);
        (rest, line) = (&rest[length..], line + piece.matches('\n').count() as u32);
        Some((piece, start))
    });
    let is_blank =
        |piece: &str| ["//", "/*", "\\"].iter().any(|start| piece.starts_with(start)) || piece.trim().is_empty();
    pieces.filter(move |&(piece, _)| piece == "\n" || !is_blank(piece))
}

#[derive(Default)]
struct Parser<'a> {
    file: SourceFile,
    /// For each open `#if`, whether it is more than an include guard.
    conditions: Vec<bool>,
    /// The name that the last directive tested with `#ifndef`.
    guard: Option<&'a str>,
    /// What has been read of a declaration, and its first line.
    header: Vec<&'a str>,
    first_line: u32,
    /// The braces that are open within a function's body.
    depth: usize,
}

impl<'a> Parser<'a> {
    fn is_conditional(&self) -> bool {
        self.conditions.contains(&true)
    }

    fn directive(&mut self, words: &[&'a str]) {
        match (words, self.guard.take()) {
            (["ifndef", name], _) => {
                self.conditions.push(true);
                self.guard = Some(name);
            }
            (["if" | "ifdef" | "ifndef", ..], _) => self.conditions.push(true),
            (["endif", ..], _) => drop(self.conditions.pop()),
            (["include", path], _) if path.starts_with('"') => self.file.includes.push(path.trim_matches('"').into()),
            (["define", name], Some(guard))
                if *name == guard && self.conditions.len() == 1 && self.file.declarations.is_empty() =>
            {
                self.conditions = vec![false];
            }
            (["define" | "undef", name, body @ ..], _) => {
                let is_certain =
                    !self.is_conditional() && !self.file.macros.contains_key(*name) && body.first() != Some(&"(");
                let body = body.iter().map(|&word| word.to_owned()).collect();
                self.file.macros.insert((*name).to_owned(), is_certain.then_some(body));
            }
            _ => {}
        }
        if self.depth == 0 && !self.header.is_empty() {
            self.header.push(DIRECTIVE);
        }
    }

    /// Whether a brace here starts a function's body, and not that of a namespace or a class.
    fn opens_body(&self) -> bool {
        self.header.contains(&"(")
            && !matches!(self.header[..], ["struct" | "class" | "namespace", "alignas" | "__attribute__", ..])
    }

    fn token(&mut self, token: &'a str, line: u32) {
        match token {
            "{" if self.depth > 0 || self.opens_body() => self.depth += 1,
            "}" if self.depth > 0 => {
                self.depth -= 1;
                if self.depth == 0 {
                    self.finish(Some(line));
                }
            }
            _ if self.depth > 0 => {}
            "{" | "}" => self.header.clear(),
            ";" => self.finish(None),
            _ => {
                self.first_line = if self.header.is_empty() { line } else { self.first_line };
                self.header.push(token);
            }
        }
    }

    /// Any word before an outer parenthesis may be the name. Nobody looks up the others, such as `__attribute__`.
    fn finish(&mut self, last_line: Option<u32>) {
        let (header, mut depth, mut name) = (std::mem::take(&mut self.header), 0usize, 0);
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        for (index, &token) in header.iter().enumerate() {
            match (token, depth) {
                ("=", 0) => return,
                ("(", 0) => name = index.saturating_sub(1),
                (")", 1) => {
                    let declaration = Declaration {
                        before: owned(&header[..index]),
                        after: owned(&header[index + 1..]),
                        lines: last_line.map(|last| self.first_line..=last),
                        is_conditional: self.is_conditional(),
                    };
                    self.file.declarations.entry(header[name].to_owned()).or_default().push(declaration);
                }
                _ => {}
            }
            depth = (depth + usize::from(token == "(")).saturating_sub(usize::from(token == ")"));
        }
    }
}

impl SourceFile {
    pub fn parse(text: &str) -> SourceFile {
        /// Longer than any declaration, which keeps generated tables from costing quadratic time.
        const LONGEST_HEADER: usize = 1000;
        let (mut parser, mut tokens) = (Parser::default(), tokens(text));
        while let Some((token, line)) = tokens.next() {
            match token {
                "#" => parser.directive(
                    &tokens.by_ref().map(|(word, _)| word).take_while(|&word| word != "\n").collect::<Vec<_>>(),
                ),
                "\n" => {}
                _ if parser.header.len() > LONGEST_HEADER => parser.header.clear(),
                _ => parser.token(token, line),
            }
        }
        parser.file
    }
}
