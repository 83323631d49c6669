//! Declares structs, enums and handles, with their fields.

use foldhash::HashMap;

use super::collect::Collector;
use crate::check::environment::items::{Declared, Role, TypeScope};
use crate::check::environment::written::TypeReader;
use crate::diagnostic::Diagnostic;
use crate::syntax::ModuleId;
use crate::syntax::ast::{self, Name, Shape};
use crate::tree::{DeclarationId, DeclarationKind, Field, Variant};

impl<'a> Collector<'_, 'a> {
    pub(super) fn declaration(&mut self, module: ModuleId, syntax: &'a ast::Declaration<'a>) -> DeclarationId {
        let in_library = self.items.is_library(module);
        let (kind, names): (_, Vec<Name<'a>>) = match syntax.shape {
            Shape::Enum(variants) => (DeclarationKind::Enum, variants.iter().map(|variant| variant.name).collect()),
            Shape::Struct(fields) => {
                let hidden = in_library && !fields.is_empty() && fields.iter().all(|it| it.name.text.starts_with('_'));
                let kind = if hidden { DeclarationKind::Opaque } else { DeclarationKind::Struct };
                (kind, fields.iter().map(|field| field.name).collect())
            }
            Shape::Handle if module == ModuleId::PRELUDE => (DeclarationKind::Handle, Vec::new()),
            Shape::Handle if in_library => (DeclarationKind::Resource, Vec::new()),
            Shape::Handle => {
                let Name { text, span } = syntax.name;
                let error = Diagnostic::error(format!("the struct `{text}` has no list of fields"), span);
                self.errors.push(error.help(format!("write `struct {text} {{}}` for one without fields")));
                (DeclarationKind::Struct, Vec::new())
            }
        };
        let (generics, members) = (self.generics(&[], syntax.generics), self.distinct(&names));
        self.items.declarations.push(Declared {
            syntax,
            module,
            kind,
            generics,
            variants: Vec::new(),
            members,
            variant_fields: HashMap::default(),
        });
        DeclarationId(self.items.declarations.len() as u32 - 1)
    }

    pub(super) fn variants(&mut self, id: DeclarationId) {
        let Declared { syntax, kind, .. } = *self.items.declaration(id);
        let variants = match syntax.shape {
            Shape::Handle if kind != DeclarationKind::Struct => Vec::new(),
            Shape::Handle | Shape::Struct(_) => {
                let fields = self.fields(id, syntax.fields(0));
                vec![Variant { name: syntax.name.text.into(), data_name: None, comment: String::new(), fields }]
            }
            Shape::Enum(variants) => {
                self.distinct_in_data(syntax.name, variants.iter().map(|variant| (variant.name, variant.data_name)));
                (0..).zip(variants).map(|(index, variant)| self.variant(id, index, variant)).collect()
            }
        };
        self.items.declarations[id.0 as usize].variants = variants;
    }

    fn variant(&mut self, id: DeclarationId, index: u32, syntax: &ast::Variant<'a>) -> Variant {
        self.errors.extend(check_variant(self.items.declaration(id).syntax, syntax).err());
        let named = self.distinct(&Vec::from_iter(syntax.fields.iter().map(|field| field.name)));
        let by_variant = named.into_iter().map(|(name, field)| ((index, name), field));
        self.items.declarations[id.0 as usize].variant_fields.extend(by_variant);
        let data_name = syntax.data_name.map(|name| name.text.into());
        Variant {
            name: syntax.name.text.into(),
            data_name,
            comment: String::new(),
            fields: self.fields(id, syntax.fields),
        }
    }

    fn fields(&mut self, id: DeclarationId, written: &[ast::Field<'a>]) -> Vec<Field> {
        let owner = self.items.declaration(id).syntax.name;
        self.distinct_in_data(owner, written.iter().map(|field| (field.name, field.data_name)));
        written.iter().map(|field| self.field(id, field)).collect()
    }

    fn field(&mut self, id: DeclarationId, written: &ast::Field<'a>) -> Field {
        let Declared { syntax, module, kind, ref generics, .. } = *self.items.declaration(id);
        let type_scope = TypeScope { module, generics };
        let ty = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope }.read(written.ty);
        let default = written.default.map(|value| {
            let generics = self.items.declaration(id).generics.clone();
            let name = self.qualified(module, syntax.name.text, written.name.text);
            let header = self.default_header(module, name, generics, written.name, value, ty);
            self.add_function(Role::FieldDefault, header)
        });
        let name = written.name.text;
        let hidden = kind == DeclarationKind::Struct && self.items.is_library(module) && name.starts_with('_');
        Field {
            name: name.into(),
            data_name: written.data_name.map(|name| name.text.into()),
            comment: String::new(),
            hidden,
            ty,
            default,
        }
    }

    /// Reports two members that `as` gives one name. Each member is its own name and the name after its `as`.
    fn distinct_in_data(
        &mut self,
        owner: Name<'a>,
        members: impl Iterator<Item = (Name<'a>, Option<Name<'a>>)> + Clone,
    ) {
        if members.clone().all(|(_, data_name)| data_name.is_none()) {
            return;
        }
        let mut seen = HashMap::default();
        for (own, data_name) in members {
            let name = data_name.unwrap_or(own);
            if let Some(first) = seen.insert(name.text, name.span) {
                let message = format!("`{}` has the name {:?} twice in data formats", owner.text, name.text);
                self.errors.push(Diagnostic::error(message, name.span).also(first, "the first is here"));
            }
        }
    }
}

fn check_variant(owner: &ast::Declaration<'_>, variant: &ast::Variant<'_>) -> Result<(), Diagnostic> {
    let name = variant.name.text;
    let unnamed = variant.fields.iter().find(|field| field.name.text.is_empty());
    if let Some(unnamed) = unnamed.filter(|_| variant.fields.iter().any(|field| !field.name.text.is_empty())) {
        let error = Diagnostic::error(format!("`{name}` has both named and unnamed fields"), unnamed.ty.span);
        return Err(error.help("name them all, or none"));
    }
    if let Some(field) = variant.fields.iter().find(|field| field.private) {
        let error = Diagnostic::error("the fields of a variant cannot be `priv`", field.name.span);
        return Err(error.help("give the variant a struct that has `priv` fields"));
    }
    let Some(tag) = owner.tag_member else { return Ok(()) };
    let because = format!("the name of the variant stands in the member {:?}, beside its fields", tag.text);
    if let Some(unnamed) = unnamed {
        let error = Diagnostic::error(format!("the fields of `{name}` need names"), unnamed.ty.span);
        return Err(error.also(tag.span, because).help(format!("write `{name}(value: …)`")));
    }
    match variant.fields.iter().map(|field| field.data_name.unwrap_or(field.name)).find(|it| it.text == tag.text) {
        Some(field) => {
            Err(Diagnostic::error(format!("a field of `{name}` takes the member {:?}", tag.text), field.span)
                .also(tag.span, because)
                .help("give the field another name in data formats, with `as \"…\"`"))
        }
        None => Ok(()),
    }
}
