//! The compiler's messages, as values.

use std::fmt;
use std::sync::Arc;

use kl_compiler::{Rejected, Sources};

/// Why a script does not compile. It displays as `vm` would show it.
#[derive(Clone)]
pub struct CompileError(Vec<Diagnostic>);

/// One message of the compiler. It displays with the lines of source that it is about.
#[derive(Clone)]
pub struct Diagnostic {
    inner: kl_compiler::Diagnostic,
    sources: Arc<Sources>,
}

/// A place in a script.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The path of the file, or `<host>/name.kl` for the source of a [`Module`](crate::Module).
    pub path: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted in characters from 1.
    pub column: u32,
}

impl CompileError {
    pub(crate) fn new(diagnostics: Vec<kl_compiler::Diagnostic>, sources: Sources) -> CompileError {
        CompileError(Diagnostic::list(diagnostics, sources))
    }

    #[expect(clippy::boxed_local, reason = "the compiler returns it in a box")]
    pub(crate) fn of(rejected: Box<Rejected>) -> CompileError {
        CompileError::new(rejected.diagnostics, rejected.sources)
    }

    /// Returns the errors, of which there is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl Diagnostic {
    pub(crate) fn list(diagnostics: Vec<kl_compiler::Diagnostic>, sources: Sources) -> Vec<Diagnostic> {
        let sources = Arc::new(sources);
        diagnostics.into_iter().map(|inner| Diagnostic { inner, sources: sources.clone() }).collect()
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        self.inner.render(&self.sources, colour)
    }

    /// Returns what is wrong, in one line. The wording may change from release to release.
    pub fn message(&self) -> &str {
        self.inner.message()
    }

    /// Returns the lines of advice, of which there may be none.
    pub fn help(&self) -> &[String] {
        self.inner.help_lines()
    }

    /// Returns the place that the message is about. There is none if, for example, the script cannot be read.
    pub fn location(&self) -> Option<Location> {
        let place = self.inner.location(&self.sources)?;
        Some(Location { path: place.path.to_owned(), line: place.line, column: place.column })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.render(false).trim_end())
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Diagnostic");
        fields.field("message", &self.message()).field("location", &self.location()).field("help", &self.help());
        fields.finish()
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<String> = self.0.iter().map(ToString::to_string).collect();
        formatter.write_str(&texts.join("\n\n"))
    }
}

/// `unwrap` and a `main` that returns an error both use `Debug`, so that shows the source too.
impl fmt::Debug for CompileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the script does not compile\n{self}")
    }
}

impl std::error::Error for CompileError {}
