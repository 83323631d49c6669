//! Matches each function that a host module declares with its Rust function, and compares their signatures.

use kl_compiler::Diagnostic;
use kl_compiler::bytecode::HostFunction as Declaration;

use super::module::{Definition, Module};
use crate::abi::HostFunction;
use crate::image::Image;

/// Returns the Rust function for each of the program's host functions, in order.
pub(super) fn bind_host_functions(image: &Image, modules: &[Module]) -> Result<Vec<HostFunction>, Vec<Diagnostic>> {
    let declarations = &image.program.host_functions;
    let mut functions = Vec::new();
    let mut errors = Vec::new();
    for declaration in declarations {
        let module = modules.iter().find(|module| module.name() == declaration.module);
        match bind(image, declaration, module.expect("the compiler got the module from this list")) {
            Ok(function) => functions.push(function),
            Err(error) => errors.push(error),
        }
    }
    for module in modules {
        errors.extend(undeclared(module, declarations));
    }
    if errors.is_empty() { Ok(functions) } else { Err(errors) }
}

fn bind(image: &Image, declaration: &Declaration, module: &Module) -> Result<HostFunction, Diagnostic> {
    let name = &declaration.name;
    let method = if declaration.pausable { "async_function" } else { "function" };
    let Some(definition) = module.definitions().iter().find(|definition| definition.name == *name) else {
        let error = declaration.error(format!("the host declares `{name}`, but gives no Rust function for it"));
        return Err(error.help(format!("add `.{method}(\"{name}\", …)` to the module")));
    };
    let is_async = matches!(definition.function, HostFunction::Async(_));
    if is_async != declaration.pausable {
        let (message, keyword) = if is_async {
            (format!("`{name}` is not pausable, but its Rust function is async"), "pausable fn")
        } else {
            (format!("`{name}` is pausable, but its Rust function is not async"), "fn")
        };
        return Err(declaration
            .error(message)
            .help(format!("declare it as `{keyword}`, or define it with `{method}`")));
    }
    compare_types(image, declaration, definition).map_err(|message| declaration.error(message))?;
    Ok(definition.function.clone())
}

fn compare_types(image: &Image, declaration: &Declaration, definition: &Definition) -> Result<(), String> {
    let name = &declaration.name;
    let declared = declaration.parameters.len();
    let defined = definition.parameters.len();
    if declared != defined {
        let noun = if declared == 1 { "parameter" } else { "parameters" };
        return Err(format!("`{name}` has {declared} {noun}, but its Rust function has {defined}"));
    }
    for ((parameter, ty), check) in declaration.parameters.iter().zip(definition.parameters) {
        check(image.shape(*ty)).map_err(|mismatch| {
            format!("the parameter `{parameter}` of `{name}` does not fit its Rust type: {mismatch}")
        })?;
    }
    (definition.result)(image.shape(declaration.result))
        .map_err(|mismatch| format!("the result of `{name}` does not fit its Rust type: {mismatch}"))
}

/// Returns an error for each Rust function that has no declaration, if the program uses the module's functions at all.
fn undeclared(module: &Module, declarations: &[Declaration]) -> Vec<Diagnostic> {
    let declared: Vec<&str> =
        declarations.iter().filter(|each| each.module == module.name()).map(|each| each.name.as_str()).collect();
    if declared.is_empty() {
        return Vec::new();
    }
    let error = |definition: &Definition| {
        let message =
            format!("the host defines `{}.{}`, which that module does not declare", module.name(), definition.name);
        Diagnostic::unplaced(message).help("declare it in the module's source, with a `;` in place of its body")
    };
    module.definitions().iter().filter(|definition| !declared.contains(&definition.name.as_str())).map(error).collect()
}
