//! The typed tree: what the checker makes of a correct program, and what lowering reads.
//!
//! Every name is resolved, and every type is known. Generics are not yet expanded. Each constant and each default is a
//! function without parameters, whose body has been folded to [`Data`] where that is possible.

mod body;
mod children;
mod format;
mod place;
mod session;
mod types;

pub(crate) use body::*;
pub(crate) use format::Format;
pub(crate) use place::PlacePath;
pub(crate) use session::{KeptLocal, SessionEntry};
pub(crate) use types::*;

use std::rc::Rc;

use crate::source::{ModuleKind, Span};

/// The hidden parameter by which the library is told the site of its call.
pub(crate) const SITE_PARAMETER: &str = "_site";

pub(crate) struct Program {
    pub(crate) types: Types,
    pub(crate) declarations: Vec<Declaration>,
    pub(crate) functions: Vec<Function>,
    pub(crate) main: Option<FunctionId>,
    /// The `test` items of the root file: pausable functions without parameters, named by their titles.
    pub(crate) tests: Vec<FunctionId>,
    /// The constants that do not fold, in the order of the source, and then the defaults that do not.
    pub(crate) computed: Vec<Computed>,
    pub(crate) exports: Exports,
    pub(crate) host_functions: Vec<HostFunction>,
    /// `enum Option<T> { None, Some(T) }`.
    pub(crate) option: DeclarationId,
    pub(crate) error: DeclarationId,
    pub(crate) session_entry: Option<SessionEntry>,
}

pub(crate) struct Computed {
    pub(crate) id: FunctionId,
    /// It is greater than the rank of each constant that this one reads, itself or in the functions that it calls.
    pub(crate) rank: usize,
}

/// The root file's `pub` functions, and its `main`.
#[derive(Default)]
pub(crate) struct Exports {
    pub(crate) callable: Vec<FunctionId>,
    /// The functions that a host cannot call, each with the reason.
    pub(crate) others: Vec<(FunctionId, &'static str)>,
}

/// A function that a host module declares without a body, with the names by which the host knows it.
pub(crate) struct HostFunction {
    pub(crate) id: FunctionId,
    pub(crate) module: String,
    /// The name without the module: `find`, `Item.total`.
    pub(crate) name: String,
    pub(crate) parameter_names: Vec<String>,
}

/// A struct, an enum or a handle.
pub(crate) struct Declaration {
    /// The name without its module, as values print it.
    pub(crate) name: String,
    /// The name of its module, which is empty for the root file and the prelude. It is not the name of any other module.
    pub(crate) module: Rc<str>,
    pub(crate) kind: DeclarationKind,
    /// The member that holds the name of an enum's variant in data formats.
    pub(crate) tag_member: Option<String>,
    /// A struct has one variant, and a handle has none.
    pub(crate) variants: Vec<Variant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeclarationKind {
    Struct,
    /// A library struct whose fields all start with `_`. To a script it is a handle.
    Opaque,
    Enum,
    /// `struct Name;` in the prelude: an object of the runtime.
    Handle,
    /// `struct Name;` in a standard module, such as a socket. A variable holds it to the end of its block.
    Resource,
}

pub(crate) struct Variant {
    pub(crate) name: String,
    pub(crate) data_name: Option<String>,
    /// The `///` comment, which is kept only for a program that reads flags.
    pub(crate) comment: String,
    pub(crate) fields: Vec<Field>,
}

pub(crate) struct Field {
    /// The name is empty for an unnamed field of a variant.
    pub(crate) name: String,
    pub(crate) data_name: Option<String>,
    /// The `///` comment, which is kept only for a program that reads flags.
    pub(crate) comment: String,
    /// Whether it is a `_name` beside the public fields of a library struct, which is not printed, compared or encoded.
    pub(crate) hidden: bool,
    pub(crate) ty: Type,
    /// The default has the type parameters of the declaration.
    pub(crate) default: Option<FunctionId>,
}

/// A value that is known at compile time. Its type says what each part is.
#[derive(Clone)]
pub(crate) enum Data {
    Scalar(Literal),
    /// A variant and its fields, or the items of a list, or the keys and values of a map in turns.
    Compound(u32, Rc<[Data]>),
}

/// An index into [`Program::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FunctionId(pub(crate) u32);

pub(crate) struct Function {
    /// The name as traces and dumps show it: `walk`, `Point.sum`, `geometry.walk`, `string.len`, `net.Conn.read`.
    pub(crate) name: String,
    /// The span of its name.
    pub(crate) span: Span,
    pub(crate) module_kind: ModuleKind,
    pub(crate) kind: FunctionKind,
    /// The type parameters of the function's `impl`, and then its own.
    pub(crate) type_parameters: u32,
    /// A method's first parameter is `self`.
    pub(crate) parameters: Vec<ParameterType>,
    /// The defaults of the last parameters. They have the type parameters of this function.
    pub(crate) defaults: Vec<FunctionId>,
    /// Whether it is a native that builds its result from outside data, and so needs the defaults of fields.
    pub(crate) decodes: bool,
    /// Whether each call passes its own site as the last argument.
    pub(crate) takes_site: bool,
    /// For a `gen fn`, the `Generator` type.
    pub(crate) result: Type,
    pub(crate) body: Body,
}

impl Function {
    pub(crate) fn in_library(&self) -> bool {
        self.module_kind == ModuleKind::Library
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FunctionKind {
    Plain,
    Pausable,
    Generator,
}

impl FunctionKind {
    pub(crate) fn pausing(self) -> Pausing {
        if self == FunctionKind::Pausable { Pausing::Always } else { Pausing::Never }
    }
}

pub(crate) enum Body {
    /// Declared without a body in the library: an instruction, or a function of the VM, found by its name.
    Native,
    /// The host writes the function in Rust. The number is an index into [`Program::host_functions`].
    Host(u32),
    /// Library code that the script cannot reach, which is not worth the time to check.
    Unchecked,
    Code(Code),
    /// A constant or a default that has been folded.
    Data(Data),
}
