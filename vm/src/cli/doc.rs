//! `vm doc`: prints signatures with their `///` comments.

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use kl_vm::tooling::ide::{Description, Focus, Overlay, WHOLE_LIBRARY, module_names};

use crate::load::new_stack;
use crate::report::{print, refuse, say};

/// Prints the signature and the text of a module, a type or a function.
#[derive(Parser)]
#[command(name = "vm doc", bin_name = "vm doc", override_usage = "vm doc [NAME]\n       vm doc FILE [NAME]")]
struct DocCli {
    /// A name in the library, such as `http`, `http.get`, `List.map` or `sleep`; or a script, for its `pub` items
    #[arg(value_name = "NAME")]
    subject: Option<String>,

    /// A name in that script
    #[arg(value_name = "NAME", hide = true)]
    member: Option<String>,
}

/// Returns the exit status.
pub(crate) fn command(words: Vec<OsString>) -> u8 {
    let DocCli { subject, member } = DocCli::parse_from(words);
    let Some(subject) = subject else {
        let modules = Vec::from_iter(module_names()).join(", ");
        return print(&format!("Without an import: prelude\nThe standard modules: {modules}\n\nTry `vm doc json`.\n"));
    };
    let is_script = subject.ends_with(".kl") || subject.contains('/');
    let root = Path::new(if is_script { subject.as_str() } else { WHOLE_LIBRARY });
    let page = Overlay::default().analyse(root, Focus::default(), new_stack, |analysis| match &member {
        _ if is_script => {
            if !analysis.is_sound() {
                say(format_args!("warning: {subject} has errors, which may hide items; `vm check` shows them"));
            }
            analysis.script_manual(member.as_deref())
        }
        Some(member) => analysis.library_manual(&format!("{subject}.{member}")),
        None => analysis.library_manual(&subject),
    });
    match page.flatten() {
        Ok(page) => print(&Vec::from_iter(page.iter().map(paragraph)).join("\n")),
        Err(reason) => refuse(reason),
    }
}

fn paragraph(Description { signature, text, .. }: &Description) -> String {
    let indented = text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") });
    format!("{signature}\n{}", String::from_iter(indented))
}
