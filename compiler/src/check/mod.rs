//! From source text to the typed tree.
//!
//! [`declarations`] collects items and signatures into the [`environment`]. [`bodies`] then has [`inference`] check each
//! body, and [`constants`] fold those of constants. [`warnings`](mod@warnings) reads the finished tree. Each folder's first
//! comment says which others it may use.

mod bodies;
mod comments;
mod constants;
mod declarations;
pub(crate) mod environment;
mod inference;
mod session;
#[cfg(test)]
mod tests;
mod warnings;

use std::path::Path;
use std::rc::Rc;

use bumpalo::Bump;
use foldhash::HashMap;

use crate::diagnostic::Diagnostic;
use crate::source::{ModuleKind, Sources};
use crate::syntax::{self, Extent, Importable, Loaded, Loader, ModuleId};
use crate::tree::{Body, Declaration, Function, FunctionId, FunctionKind, ParameterType, Program, Types};
pub(crate) use comments::comment_above;
use constants::Constants;
use declarations::host;
use environment::items::{self, Item, Items, Known};
pub(crate) use environment::session::KeptVariable;
use environment::terms::Terms;
use inference::needs::Format;
pub(crate) use session::{CheckedEntry, check_entry};
pub(crate) use warnings::warnings;

/// Returns nothing if there is any error.
pub(crate) fn check(
    root: &Path,
    loader: &dyn Loader,
    extent: Extent,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Program> {
    let arena = Bump::new();
    let Loaded { mut modules, library, .. } =
        syntax::load(&arena, root, loader, sources).map_err(|errors| diagnostics.extend(errors)).ok()?;
    let mut attempt = |extent| {
        library.parse(&arena, extent, &mut modules)?;
        let mut errors = Vec::new();
        let (mut items, mut terms) = (Items::default(), Terms::new());
        let program = check_modules(&arena, &modules, loader, sources, &mut items, &mut terms, &mut errors);
        program.filter(|_| errors.is_empty()).ok_or(errors)
    };
    let checked = match attempt(extent) {
        // The advice for an error may name any function of the library.
        Err(_) if extent == Extent::Reachable => attempt(Extent::Whole),
        checked => checked,
    };
    let report = |mut errors| {
        Diagnostic::arrange(&mut errors);
        diagnostics.append(&mut errors);
    };
    checked.map_err(report).ok()
}

/// Fills in the tables, which start empty. A program with errors must not be lowered as it is.
pub(crate) fn check_modules<'a>(
    arena: &'a Bump,
    modules: &[syntax::Module<'a>],
    loader: &'a dyn Loader,
    sources: &Sources,
    items: &mut Items<'a>,
    terms: &mut Terms,
    errors: &mut Vec<Diagnostic>,
) -> Option<Program> {
    let mut types = Types::new();
    items.importable = Importable::new(loader);
    let known = declarations::declare(arena, modules, items, terms, errors)?;
    let main = find_main(items, errors);
    let host_functions = host::functions(items);
    let exports = host::exports(items, main);
    let (bodies, constants) = bodies::check(items, known, sources, &host_functions, terms, &mut types, errors);
    let may_be_lowered = errors.is_empty() || items.index.is_some();
    let computed = if may_be_lowered { constants::computed(items, &bodies, errors) } else { Vec::new() };
    let functions = functions(items, bodies, &constants, terms, &mut types);
    items.note(|index| index.constants.extend(constants.checked.iter().map(|(&id, constant)| (id, constant.ty))));
    let tests = std::mem::take(&mut items.tests);
    comments::attach(items, sources);
    let declarations = declarations(items, &module_names(modules), terms, &mut types);
    let Known { option, error, .. } = known;
    Some(Program {
        types,
        declarations,
        functions,
        main,
        tests,
        computed,
        exports,
        host_functions,
        option,
        error,
        session_entry: None,
    })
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

fn functions(
    items: &Items<'_>,
    bodies: Vec<Body>,
    constants: &Constants,
    terms: &mut Terms,
    types: &mut Types,
) -> Vec<Function> {
    let function = |((id, header), body): ((FunctionId, &items::Header<'_>), Body)| Function {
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
        defaults: header.defaults.clone(),
        takes_site: items.takes_site(header),
        decodes: header.syntax.needs.iter().any(|(_, need)| Format::named(need.text).is_some())
            && terms.has_parameters(header.result),
        result: terms.export(constants.checked.get(&id).map_or(header.result, |constant| constant.ty), types),
        body,
    };
    (0..).map(FunctionId).zip(&items.functions).zip(bodies).map(function).collect()
}

/// Two files can have one name, so each further one gets a number.
fn module_names(modules: &[syntax::Module<'_>]) -> Vec<Rc<str>> {
    let mut counts = HashMap::default();
    let name = |module: &syntax::Module<'_>| {
        let Some(name) = module.name else { return "".into() };
        let is_library = module.kind == ModuleKind::Library;
        match *counts.entry((name.to_owned(), is_library)).and_modify(|count| *count += 1).or_insert(1) {
            _ if is_library => name.into(),
            1 => format!("./{name}").into(),
            count => format!("./{name}#{count}").into(),
        }
    };
    modules.iter().map(name).collect()
}

/// Moves the variants out of `items`.
fn declarations(items: &mut Items<'_>, modules: &[Rc<str>], terms: &mut Terms, types: &mut Types) -> Vec<Declaration> {
    let declaration = |declared: &mut items::Declared<'_>| {
        let items::Declared { syntax, module, kind, .. } = *declared;
        let mut variants = std::mem::take(&mut declared.variants);
        for field in variants.iter_mut().flat_map(|variant| &mut variant.fields) {
            field.ty = terms.export(field.ty, types);
        }
        let tag_member = syntax.tag_member.map(|member| member.text.into());
        Declaration { name: syntax.name.text.into(), module: modules[module.0].clone(), kind, tag_member, variants }
    };
    items.declarations.iter_mut().map(declaration).collect()
}
