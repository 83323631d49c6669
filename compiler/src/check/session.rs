//! Checks the newest entry of a session, and finds which variables it takes over and which it leaves.

use bumpalo::Bump;
use foldhash::HashMap;

use super::check_modules;
use super::environment::items::{Items, Role};
use super::environment::session::{KeptType, KeptVariable};
use super::environment::terms::Terms;
use crate::diagnostic::Diagnostic;
use crate::source::Sources;
use crate::syntax::{self, EntrySource, Extent, Loaded, LoadedEntry, ast};
use crate::tree::{Body, Code, ExprKind, FunctionId, KeptLocal, LocalId, Program, SessionEntry, Statement, Type};

pub(crate) struct CheckedEntry {
    pub(crate) tree: Program,
    /// The variables that the entry leaves to later ones.
    pub(crate) bound: Vec<KeptVariable>,
    /// Whether it declares or loads anything, and so must be loaded again with later entries.
    pub(crate) is_kept: bool,
}

/// `variables` are those that the entries before the last have left.
pub(crate) fn check_entry(
    entries: &[EntrySource<'_>],
    variables: &[KeptVariable],
    sources: &mut Sources,
) -> Result<CheckedEntry, Vec<Diagnostic>> {
    let arena = Bump::new();
    let (Loaded { mut modules, library, .. }, loaded) = syntax::load_session(&arena, entries, sources)?;
    let (loader, last) = (entries[loaded.len() - 1].loader, &loaded[loaded.len() - 1]);
    let is_kept = last.has_items || modules.len() > last.module.0 + 1;
    let mut attempt = |extent| {
        library.parse(&arena, extent, &mut modules)?;
        let (mut items, mut terms, mut errors) = (Items::default(), Terms::new(), Vec::new());
        items.session.loaded = &loaded;
        items.session.variables = variables.iter().filter(|it| !last.declared.contains(&&*it.name)).collect();
        let tree = check_modules(&arena, &modules, loader, sources, &mut items, &mut terms, &mut errors);
        Diagnostic::arrange(&mut errors);
        let mut tree = tree.filter(|_| errors.is_empty()).ok_or(errors)?;
        let bound = describe_entry(&mut tree, &items, last, variables);
        Ok(CheckedEntry { tree, bound, is_kept })
    };
    // The advice for an error may name any function of the library.
    attempt(Extent::Reachable).or_else(|_| attempt(Extent::Whole))
}

/// Gives the tree its [`SessionEntry`], and returns the variables that the entry binds.
fn describe_entry(
    tree: &mut Program,
    items: &Items<'_>,
    entry: &LoadedEntry<'_>,
    variables: &[KeptVariable],
) -> Vec<KeptVariable> {
    let own = || (0..).map(FunctionId).zip(&items.functions).filter(|(_, header)| header.module == entry.module);
    let constants = own().filter(|(_, header)| header.role == Role::Constant).map(|(id, _)| id).collect();
    let (function, _) = own().find(|(_, it)| items.session.are_statements(it.syntax)).expect("it was declared");
    let declared = &mut tree.functions[function.0 as usize];
    // The lowered function says whether it has reached its end.
    declared.result = Type::BOOL;
    let Body::Code(code) = &declared.body else { unreachable!("the last entry is always checked") };

    let visible = (0..).map(LocalId).zip(&items.session.variables);
    let named = visible.filter(|(_, variable)| entry.names.contains(&*variable.name));
    let named = named.map(|(local, it)| KeptLocal { local, place: it.place, is_mutable: it.is_mutable }).collect();

    // An entry that fails must leave the earlier variables as they are, so no new one takes the place of an old one.
    let first_free = variables.iter().map(|variable| variable.place + 1).max().unwrap_or(0);
    let outermost = outermost_variables(code, entry.statements);
    let is_hidden = |it: &&KeptVariable| outermost.contains_key(&*it.name) || entry.declared.contains(&&*it.name);
    let hidden = variables.iter().filter(is_hidden).map(|variable| variable.place).collect();
    let mut bound = Vec::from_iter(outermost.into_values());
    bound.sort_by_key(|(local, _)| local.0);
    let placed = |((local, is_mutable), place)| KeptLocal { local, place, is_mutable };
    let bound = Vec::from_iter(bound.into_iter().zip(first_free..).map(placed));

    let keep = |&KeptLocal { local, place, is_mutable }: &KeptLocal| {
        let local = &code.locals[local.0 as usize];
        KeptVariable { name: local.name.clone(), ty: KeptType::of(local.ty, &tree.types), is_mutable, place }
    };
    let kept = bound.iter().map(keep).collect();
    tree.session_entry = Some(SessionEntry { function, constants, named, bound, hidden });
    kept
}

/// Returns the variables that the statements bind and that are still in scope at their end, each with whether it is a `var`.
fn outermost_variables<'c>(code: &'c Code, written: &ast::Function<'_>) -> HashMap<&'c str, (LocalId, bool)> {
    let (ExprKind::Block(statements, _), Some(ast::ExprKind::Block(written, _))) =
        (&code.value.kind, written.body.map(|body| body.kind))
    else {
        unreachable!("an entry is a block")
    };
    let mut variables = HashMap::default();
    for pair in statements.iter().zip(written) {
        if let (Statement::Let { pattern, .. }, ast::Statement::Let(binding)) = pair {
            pattern.for_each_binding(&mut |local| {
                variables.insert(&*code.locals[local.0 as usize].name, (local, binding.mutable));
            });
        }
    }
    variables
}
