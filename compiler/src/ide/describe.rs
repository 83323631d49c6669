//! Puts a declaration into words: its signature as a user would write it, its comment, and whether it may pause.

use super::Analysis;
use crate::check::comment_above;
use crate::check::environment::index::{Meaning, TypeIn};
use crate::check::environment::items::{Header, Item};
use crate::check::environment::terms::Head;
use crate::check::environment::wording::{enumerate, show};
use crate::diagnostic::cut;
use crate::source::Span;
use crate::syntax::ModuleId;
use crate::syntax::ast::{self, Name, Shape};
use crate::tree::{DeclarationId, DeclarationKind, FunctionId, FunctionKind, Pausing};

/// A longer default or value of a constant is cut.
const VALUE_BYTES: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Module,
    Function,
    Method,
    Test,
    Constant,
    Struct,
    Enum,
    Variant,
    Field,
    /// A built-in type, an alias or a type parameter.
    Type,
    Impl,
    Variable,
    Keyword,
}

pub struct Description {
    pub kind: Kind,
    /// This is kl source. That of a struct or an enum has several lines.
    pub signature: String,
    /// The `///` comment, which is Markdown.
    pub text: String,
    /// For what can be called, a sentence that says whether a call may pause.
    pub pausing: Option<String>,
}

/// A signature in parts, which are joined as `head(parameter, parameter)tail`.
pub(super) struct Callable<'a> {
    pub(super) head: String,
    pub(super) parameters: Vec<Parameter<'a>>,
    pub(super) tail: String,
}

pub(super) struct Parameter<'a> {
    /// The name by which an argument may be given for it.
    pub(super) label: Option<&'a str>,
    pub(super) text: String,
}

impl Callable<'_> {
    pub(super) fn joined(&self) -> String {
        let parameters = Vec::from_iter(self.parameters.iter().map(|parameter| parameter.text.as_str()));
        format!("{}({}){}", self.head, parameters.join(", "), self.tail)
    }
}

impl<'a> Analysis<'a> {
    /// `field_type` is the type that a field has in one use.
    pub(super) fn describe(&self, meaning: Meaning, field_type: Option<TypeIn>) -> Description {
        let name = self.declared_name(meaning);
        let mut text = name.map_or(String::new(), |name| comment_above(name, self.sources));
        let mut value_type = field_type;
        let (kind, signature) = match meaning {
            Meaning::Variable(span) => {
                let variable = self.index.variables.get(&span);
                value_type = variable.map(|variable| variable.ty);
                let ty = value_type.map_or("_".into(), |ty| self.show(ty));
                (Kind::Variable, format!("{}{}: {ty}", variable.map_or("", |it| it.mark), self.sources.text(span)))
            }
            Meaning::TypeParameter(span) => {
                text = "A type parameter.".into();
                (Kind::Type, self.sources.text(span).into())
            }
            Meaning::Loop(span) => {
                text = "The label of a loop.".into();
                (Kind::Variable, format!("{}:", self.sources.text(span)))
            }
            Meaning::Field { owner, variant, index } => {
                let field = &self.items.declaration(owner).syntax.fields(variant)[index as usize];
                let in_use = field_type.map(|ty| format!("{}: {}", field.name.text, self.show(ty)));
                (Kind::Field, in_use.unwrap_or_else(|| self.field(field)))
            }
            Meaning::Item(Item::Function(id)) => {
                let kind = if self.items.function(id).has_receiver() { Kind::Method } else { Kind::Function };
                (kind, self.function(id).joined())
            }
            Meaning::Item(Item::Constant(id)) => {
                value_type = self.index.constants.get(&id).map(|&ty| TypeIn { ty, within: id });
                let Header { name, syntax, .. } = self.items.function(id);
                let ty = value_type.map_or("_".into(), |ty| self.show(ty));
                (Kind::Constant, format!("const {name}: {ty}{}", self.value(syntax.body)))
            }
            Meaning::Item(Item::Type(Head::Declared(id))) => self.declaration_in_words(id, true),
            Meaning::Item(Item::Type(head)) => {
                let generics = [&[][..], &["T"], &["K", "V"]][self.items.arity(head)];
                let generics = if head == Head::Generator { &["Y", "R"] } else { generics };
                (Kind::Type, self.items.type_name(head, self.module()) + &angled(generics.iter().copied()))
            }
            Meaning::Item(Item::Alias(index)) => {
                let alias = &self.items.aliases[index];
                let name = self.qualified(alias.module, alias.syntax.name, alias.syntax.generics);
                (Kind::Type, format!("type {name} = {}", self.written(alias.syntax.ty.span)))
            }
            Meaning::Item(Item::Variant(id, variant)) => {
                let owner = self.items.type_name(Head::Declared(id), self.module());
                (Kind::Variant, format!("{owner}.{}", self.variant(id, variant)))
            }
            Meaning::Item(Item::Module(module)) => {
                text = self.files_of(module).next().map_or(String::new(), |file| self.about(file));
                (Kind::Module, format!("import {}", self.items.modules[module.0].name.unwrap_or_default()))
            }
        };
        let pausing = match meaning {
            Meaning::Item(Item::Function(id)) => Some(self.pausing_of(self.items.function(id))),
            _ => value_type.and_then(|it| self.terms.signature(it.ty)).map(|it| sentence(it.pausing).into()),
        };
        Description { kind, signature, text, pausing }
    }

    /// Describes an item as other files see it.
    pub(super) fn describe_public(&self, meaning: Meaning) -> Description {
        let mut description = self.describe(meaning, None);
        if let Meaning::Item(Item::Type(Head::Declared(id))) = meaning {
            description.signature = self.declaration_in_words(id, false).1;
        }
        description
    }

    fn pausing_of(&self, header: &Header<'_>) -> String {
        let decides = |(parameter, written): (&crate::tree::ParameterType, &ast::Parameter<'_>)| {
            (self.terms.head(parameter.ty) == Head::Function(Pausing::Maybe)).then(|| written.name.text.to_owned())
        };
        let deciding = Vec::from_iter(header.parameters.iter().zip(header.syntax.parameters).filter_map(decides));
        match (header.syntax.kind.pausing(), &deciding[..]) {
            (Pausing::Never, [only]) => format!("May pause if `{only}` does."),
            (Pausing::Never, [_, ..]) => format!("May pause if one of {} does.", enumerate(deciding.iter())),
            (pausing, _) => sentence(pausing).into(),
        }
    }

    pub(super) fn show(&self, TypeIn { ty, within }: TypeIn) -> String {
        show(&self.items, &self.terms, self.items.function(within).type_scope(), ty)
    }

    /// The parameters that the compiler fills in are left out.
    pub(super) fn function(&self, id: FunctionId) -> Callable<'a> {
        let header = self.items.function(id);
        let syntax = header.syntax;
        let keywords = if syntax.kind == FunctionKind::Generator { "gen fn" } else { syntax.kind.pausing().keywords() };
        let hidden = usize::from(self.items.takes_source(header) || self.items.takes_site(header));
        let parameter = |it: &ast::Parameter<'a>| {
            let ty = it.ty.map_or(String::new(), |ty| format!(": {}", self.written(ty.span)));
            let text =
                format!("{}{}{ty}{}", if it.inout { "inout " } else { "" }, it.name.text, self.value(it.default));
            Parameter { label: it.default.map(|_| it.name.text), text }
        };
        // A method's signature may use the type parameters of its `impl`.
        let outer = &header.generics[..header.generics.len().saturating_sub(syntax.generics.len())];
        let outer = angled(outer.iter().map(|it| it.text));
        let owner = header.name.rsplit_once('.').map_or(String::new(), |(owner, _)| format!("{owner}{outer}."));
        Callable {
            head: format!("{keywords} {owner}{}{}", syntax.name.text, angled(syntax.generics.iter().map(|it| it.text))),
            parameters: syntax.parameters[..syntax.parameters.len() - hidden].iter().map(parameter).collect(),
            tail: syntax.result.map_or(String::new(), |result| format!(" -> {}", self.written(result.span))),
        }
    }

    /// Returns the call that builds a struct or a variant.
    pub(super) fn constructor(&self, id: DeclarationId, variant: u32) -> Callable<'a> {
        let declared = self.items.declaration(id);
        let head = self.variants(id).get(variant as usize).map_or(declared.syntax.name, |it| it.name).text.into();
        let parameter = |field: &ast::Field<'a>| Parameter {
            label: Some(field.name.text).filter(|name| !name.is_empty()),
            text: self.field(field),
        };
        Callable { head, parameters: self.shown_fields(id, variant).map(parameter).collect(), tail: String::new() }
    }

    fn shown_fields(&self, id: DeclarationId, variant: u32) -> impl Iterator<Item = &'a ast::Field<'a>> {
        let declared = self.items.declaration(id);
        declared.syntax.fields(variant).iter().filter(|field| self.items.shows_field(declared, field, self.module()))
    }

    fn declaration_in_words(&self, id: DeclarationId, with_private: bool) -> (Kind, String) {
        let declared = self.items.declaration(id);
        let name = self.qualified(declared.module, declared.syntax.name, declared.syntax.generics);
        let members: Vec<(Name<'_>, String)> = match declared.syntax.shape {
            Shape::Enum(variants) => {
                (0..).zip(variants).map(|(index, it)| (it.name, self.variant(id, index))).collect()
            }
            _ => {
                let fields = self.shown_fields(id, 0).filter(|field| with_private || !field.private);
                fields.map(|field| (field.name, self.field(field))).collect()
            }
        };
        let is_enum = declared.kind == DeclarationKind::Enum;
        let mut text = format!("{} {name}", if is_enum { "enum" } else { "struct" });
        if !members.is_empty() {
            text += " {\n";
            for (name, member) in members {
                text.extend(comment_above(name, self.sources).lines().map(|line| format!("    /// {line}\n")));
                text += &format!("    {member},\n");
            }
            text += "}";
        }
        (if is_enum { Kind::Enum } else { Kind::Struct }, text)
    }

    fn variant(&self, id: DeclarationId, variant: u32) -> String {
        let constructor = self.constructor(id, variant);
        if constructor.parameters.is_empty() { constructor.head } else { constructor.joined() }
    }

    fn field(&self, field: &ast::Field<'_>) -> String {
        let name = if field.name.text.is_empty() { String::new() } else { format!("{}: ", field.name.text) };
        format!("{name}{}{}", self.written(field.ty.span), self.value(field.default))
    }

    fn qualified(&self, module: ModuleId, name: Name<'_>, generics: &[Name<'_>]) -> String {
        let module = self.items.modules[module.0].name.map_or(String::new(), |module| format!("{module}."));
        format!("{module}{}{}", name.text, angled(generics.iter().map(|generic| generic.text)))
    }

    /// Returns ` = value`, if there is a value.
    fn value(&self, value: Option<&ast::Expr<'_>>) -> String {
        let Some(text) = value.map(|value| self.sources.text(value.span)) else { return String::new() };
        let (line, rest) = text.split_once('\n').map_or((text, ""), |(first, _)| (first, "..."));
        format!(" = {}{rest}", cut(line, VALUE_BYTES))
    }

    /// Returns the text of a type on one line.
    fn written(&self, ty: Span) -> String {
        Vec::from_iter(self.sources.text(ty).split_whitespace()).join(" ")
    }

    pub(super) fn files_of(&self, module: ModuleId) -> impl Iterator<Item = Span> {
        let files = self.sources.files().iter().zip(&self.loaded.owners);
        files.filter(move |&(_, &owner)| owner == module).map(|(file, _)| file.span())
    }

    /// Returns the `//` comment that a file opens with.
    pub(super) fn about(&self, file: Span) -> String {
        let lines = self.sources.text(file).lines().skip_while(|line| line.starts_with("#!"));
        let comment = lines.map_while(|line| line.strip_prefix("//").filter(|text| !text.starts_with('/')));
        Vec::from_iter(comment.map(|line| line.strip_prefix(' ').unwrap_or(line))).join("\n")
    }
}

fn angled<'n>(names: impl Iterator<Item = &'n str>) -> String {
    let names = Vec::from_iter(names);
    if names.is_empty() { String::new() } else { format!("<{}>", names.join(", ")) }
}

fn sentence(pausing: Pausing) -> &'static str {
    match pausing {
        Pausing::Never => "Does not pause.",
        Pausing::Maybe => "May pause if the function that is passed for it does.",
        Pausing::Always => "May pause.",
    }
}
