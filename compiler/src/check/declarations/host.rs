//! The functions that cross between a script and its host: those that the host writes in Rust, and those that it calls.

use crate::check::environment::items::{Header, Item, Items};
use crate::diagnostic::Diagnostic;
use crate::source::ModuleKind;
use crate::syntax::ModuleId;
use crate::syntax::ast::Name;
use crate::tree::{Exports, FunctionId, FunctionKind, HostFunction};

/// Checks that a Rust function can stand behind a declaration without a body in a host module.
pub(super) fn check_form(header: &Header<'_>) -> Result<(), Diagnostic> {
    let Name { text: name, span } = header.syntax.name;
    if let Some((parameter, need)) = header.syntax.needs.first() {
        return Err(Diagnostic::error("only the standard library can use `where`", parameter.span.to(need.span)));
    }
    if !header.generics.is_empty() {
        return Err(Diagnostic::error(format!("the host function `{name}` cannot be generic"), span)
            .help("declare a function for each type, or give this one a body"));
    }
    if header.syntax.kind == FunctionKind::Generator {
        return Err(Diagnostic::error(format!("the host function `{name}` cannot be a `gen fn`"), span)
            .help("return a list, or give this function a body that calls the host for each item"));
    }
    if let Some(parameter) = header.syntax.parameters.iter().find(|parameter| parameter.inout) {
        let message = format!("the host function `{name}` cannot have an `inout` parameter");
        return Err(Diagnostic::error(message, parameter.name.span).help("return the changed value"));
    }
    Ok(())
}

/// Returns every function without a body in the host modules that the program imports.
pub(crate) fn functions(items: &Items<'_>) -> Vec<HostFunction> {
    let mut functions = Vec::new();
    for (id, header) in (0..).map(FunctionId).zip(&items.functions) {
        if items.module_kind(header.module) == ModuleKind::Host && header.syntax.body.is_none() {
            let module = items.modules[header.module.0].name.expect("a host module has a name");
            functions.push(HostFunction {
                id,
                module: module.into(),
                name: header.name[module.len() + ".".len()..].into(),
                parameter_names: header.syntax.parameters.iter().map(|parameter| parameter.name.text.into()).collect(),
            });
        }
    }
    functions
}

/// Sorts the root file's `pub` functions, and its `main`, by whether a host can call them.
pub(crate) fn exports(items: &Items<'_>, main: Option<FunctionId>) -> Exports {
    let mut exports = Exports::default();
    for (id, header) in (0..).map(FunctionId).zip(&items.functions) {
        if header.module == ModuleId::ROOT && (header.syntax.public || Some(id) == main) {
            match why_not_callable(items, id) {
                None => exports.callable.push(id),
                Some(reason) => exports.others.push((id, reason)),
            }
        }
    }
    exports
}

fn why_not_callable(items: &Items<'_>, id: FunctionId) -> Option<&'static str> {
    let header = items.function(id);
    if items.meanings(header.module, header.syntax.name.text).next() != Some(Item::Function(id)) {
        Some("it is in an `impl`")
    } else if !header.generics.is_empty() {
        Some("it is generic")
    } else if header.syntax.kind == FunctionKind::Generator {
        Some("it is a `gen fn`")
    } else if header.parameters.iter().any(|parameter| parameter.inout) {
        Some("it has an `inout` parameter")
    } else {
        None
    }
}
