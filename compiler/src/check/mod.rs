//! From source text to the typed tree.
//!
//! [`declarations`] collects items and signatures into the [`environment`], [`constants`] evaluates constants, and
//! [`inference`] checks function bodies. [`warnings`](mod@warnings) reads the finished tree. Each folder's first comment
//! says which others it may use.

mod constants;
mod declarations;
mod environment;
mod inference;
#[cfg(test)]
mod tests;
mod warnings;

use std::path::Path;

use bumpalo::Bump;

use crate::diagnostic::Diagnostic;
use crate::limits::MAX_DIAGNOSTICS;
use crate::source::Sources;
use crate::syntax::{self, Importable, Loader, ModuleId};
use crate::tree::{
    Body, Declaration, DeclarationId, Function, FunctionId, FunctionKind, HostFunction, ParameterType, Program, Types,
};
use constants::Constants;
use constants::value::Value;
use declarations::host;
use environment::items::{self, Item, Items};
use environment::terms::Terms;
use inference::body::{self, Context, Findings};
use inference::needs;
pub(crate) use warnings::warnings;

/// Returns nothing if there is any error.
pub(crate) fn check(
    root: &Path,
    loader: &dyn Loader,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Program> {
    let arena = Bump::new();
    let modules = syntax::load(&arena, root, loader, sources).map_err(|errors| diagnostics.extend(errors)).ok()?;
    let mut errors = Vec::new();
    let program = check_modules(&modules, loader, sources, &mut errors).filter(|_| errors.is_empty());
    Diagnostic::arrange(&mut errors);
    diagnostics.append(&mut errors);
    program
}

fn check_modules(
    modules: &[syntax::Module<'_>],
    loader: &dyn Loader,
    sources: &Sources,
    errors: &mut Vec<Diagnostic>,
) -> Option<Program> {
    let (mut items, mut terms, mut types) = (Items::default(), Terms::new(), Types::new());
    items.importable = Importable::new(loader);
    let known = declarations::declare(modules, &mut items, &mut terms, errors)?;
    let main = find_main(&items, errors);
    let constants = constants::evaluate(&items, known, &mut terms, errors);
    let context =
        Context { items: &items, known, constants: &constants, sources, items_have_errors: !errors.is_empty() };
    let host_functions = host::functions(&items);
    let exports = host::exports(&items, main);
    let bodies = check_bodies(context, &host_functions, &mut terms, &mut types, errors);
    let functions = functions(&items, bodies, &mut terms, &mut types);
    let tests = std::mem::take(&mut items.tests);
    let declarations = declarations(items, &constants, &mut terms, &mut types);
    Some(Program { types, declarations, functions, main, tests, exports, host_functions, option: known.option })
}

fn find_main(items: &Items<'_>, errors: &mut Vec<Diagnostic>) -> Option<FunctionId> {
    let Item::Function(id) = items.modules[ModuleId::ROOT.0].entries.get("main")?.item else { return None };
    let main = items.function(id).syntax;
    if !main.parameters.is_empty() || !main.generics.is_empty() || main.kind == FunctionKind::Generator {
        let error = Diagnostic::error("`main` must be `fn main()` or `pausable fn main()`", main.name.span);
        let wants_arguments = !main.parameters.is_empty() && items.can_import_standard(ModuleId::ROOT, "os");
        errors.push(error.maybe_help(wants_arguments.then_some("the script's arguments come from `os.args()`")));
    }
    Some(id)
}

/// Checks all of the script's and the host's functions, and those of the library that they reach.
fn check_bodies(
    context: Context<'_>,
    host_functions: &[HostFunction],
    terms: &mut Terms,
    types: &mut Types,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Body> {
    let items = context.items;
    let unchecked =
        |header: &items::Header<'_>| if header.syntax.body.is_some() { Body::Unchecked } else { Body::Native };
    let mut bodies: Vec<Body> = items.functions.iter().map(unchecked).collect();
    for (index, function) in (0..).zip(host_functions) {
        bodies[function.id.0 as usize] = Body::Host(index);
    }
    let mut pending: Vec<FunctionId> = (0..bodies.len() as u32).map(FunctionId).collect();
    pending.retain(|&id| !items.is_library(items.function(id).module));
    pending.sort_by_key(|&id| std::cmp::Reverse(items.function(id).syntax.name.span.start));
    let (mut demands, mut instantiations) = (Vec::new(), Vec::new());
    while let Some(id) = pending.pop().filter(|_| errors.len() <= MAX_DIAGNOSTICS) {
        let (Body::Unchecked, Some(syntax)) = (&bodies[id.0 as usize], items.function(id).syntax.body) else {
            continue;
        };
        let (code, findings) = body::check(context, terms, types, id, syntax);
        let Findings { errors: own_errors, demands: own_demands, instantiations: own_instantiations, callees } =
            findings;
        bodies[id.0 as usize] = Body::Code(code);
        errors.extend(own_errors);
        demands.extend(own_demands);
        instantiations.extend(own_instantiations);
        pending.extend(callees.into_iter().filter(|&callee| items.is_library(items.function(callee).module)));
    }
    needs::solve(items, terms, &demands, &instantiations, errors);
    bodies
}

fn functions(items: &Items<'_>, bodies: Vec<Body>, terms: &mut Terms, types: &mut Types) -> Vec<Function> {
    let function = |(header, body): (&items::Header<'_>, Body)| Function {
        name: header.name.clone(),
        span: header.syntax.name.span,
        module_kind: items.module_kind(header.module),
        kind: header.syntax.kind,
        type_parameters: header.generics.len() as u32,
        parameters: header
            .parameters
            .iter()
            .map(|&it| ParameterType { ty: terms.export(it.ty, types), ..it })
            .collect(),
        result: terms.export(header.result, types),
        body,
    };
    items.functions.iter().zip(bodies).map(function).collect()
}

fn declarations(items: Items<'_>, constants: &Constants, terms: &mut Terms, types: &mut Types) -> Vec<Declaration> {
    let in_library: Vec<bool> = items.declarations.iter().map(|declared| items.is_library(declared.module)).collect();
    let declaration = |(id, mut declared): (DeclarationId, items::Declared<'_>)| {
        for (index, field) in (0..).zip(declared.variants.iter_mut().flat_map(|variant| &mut variant.fields)) {
            field.ty = terms.export(field.ty, types);
            field.default = constants.defaults.get(&(id, index)).map(Value::to_default_value);
        }
        let name = declared.syntax.name;
        Declaration {
            name: name.text.into(),
            kind: declared.kind,
            in_library: in_library[id.0 as usize],
            variants: declared.variants,
        }
    };
    (0..).map(DeclarationId).zip(items.declarations).map(declaration).collect()
}
