//! The editors colour the words that the lexer knows. `editors/vscode/test/` runs the grammar itself.

use std::collections::BTreeSet;

use regex::Regex;

use crate::process::repository;

/// Returns the words in the first group of each match in a file.
fn words(path: &str, pattern: &str) -> BTreeSet<String> {
    let text = std::fs::read_to_string(repository().join(path)).unwrap();
    let pattern = Regex::new(pattern).unwrap();
    let groups = pattern.captures_iter(&text).map(|found| found.get(1).unwrap().as_str());
    groups.flat_map(|group| group.split([' ', '|'])).map(String::from).collect()
}

/// Returns the reserved words, and the contextual ones.
fn keywords() -> [BTreeSet<String>; 2] {
    let reserved = words("compiler/src/syntax/token.rs", r#"#\[token\("([a-z]\w*)"#);
    let contextual = &words("compiler/src/syntax/contextual.rs", r#""([a-z]\w*)""#) - &reserved;
    assert!(reserved.contains("while") && contextual.contains("gen"));
    [reserved, contextual]
}

#[test]
fn the_textmate_grammar_has_the_keywords_of_the_lexer() {
    let rule =
        |end| format!(r#""name": "(?:keyword|storage|\w+\.language)[\w.]*",\s*"match": "\\\\b\(([\w|]+)\){end}"#);
    let grammar = "editors/vscode/syntaxes/kl.tmLanguage.json";
    assert_eq!([r#"[^("]*""#, r"[\\b]*\(\?="].map(|end| words(grammar, &rule(end))), keywords());
}

#[test]
fn the_syntax_file_of_neovim_has_the_keywords_of_the_lexer() {
    let rules = [r"syntax keyword \w+ (.*)", r"syntax match klKeyword /\\v<\(([\w|]+)\)"];
    assert_eq!(rules.map(|rule| words("editors/neovim/README.md", rule)), keywords());
}
