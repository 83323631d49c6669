//! Finds `///` comments. Structs, variants and fields keep theirs, from which the module `flags` makes its help.

use super::environment::items::Items;
use crate::source::{ModuleKind, Sources};
use crate::syntax::ast::{Name, Shape};

/// Does nothing for a program that does not import `flags`.
pub(super) fn attach(items: &mut Items<'_>, sources: &Sources) {
    if !items.modules.iter().any(|module| module.kind == ModuleKind::Library && module.name == Some("flags")) {
        return;
    }
    for declared in &mut items.declarations {
        for (index, variant) in (0..).zip(&mut declared.variants) {
            let name = match declared.syntax.shape {
                Shape::Enum(variants) => variants[index as usize].name,
                Shape::Struct(_) | Shape::Handle => declared.syntax.name,
            };
            variant.comment = comment_above(name, sources);
            for (field, written) in variant.fields.iter_mut().zip(declared.syntax.fields(index)) {
                field.comment = comment_above(written.name, sources);
            }
        }
    }
}

/// Returns the comment on the lines above a name, unless more than keywords stand before the name on its line.
pub(crate) fn comment_above(name: Name<'_>, sources: &Sources) -> String {
    let mut before = sources.text_before(name.span).trim_end_matches([' ', '\t']);
    for keyword in ["struct", "enum", "type", "const", "fn", "pausable", "gen", "priv", "pub"] {
        before = before.strip_suffix(keyword).unwrap_or(before).trim_end_matches([' ', '\t']);
    }
    let Some(above) = before.strip_suffix('\n') else { return String::new() };
    let comment = above.rsplit('\n').map_while(|line| line.trim().strip_prefix("///"));
    let mut lines: Vec<&str> = comment.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.reverse();
    lines.join("\n")
}
