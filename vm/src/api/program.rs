//! A compiled script, and the functions of it that a host can call.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use kl_compiler::bytecode::FunctionId;
use kl_runtime::bridge::{self, Direction};
use kl_runtime::value::ShapeRef;
use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Error;
use crate::abi::HostFunction;
use crate::engines::Executable;

/// A compiled script. Any number of [runs](crate::Run) may use it at once, and they share its machine code.
///
/// A clone is another reference to the same program. The program is freed once its clones, its runs, and the
/// mailboxes and calls of those runs have all been dropped.
#[derive(Clone)]
pub struct Program(Arc<Parts>);

struct Parts {
    /// For each name, one export for each number of arguments that the function takes, from the most to the fewest.
    exports: HashMap<String, Vec<Export>>,
    /// The host's closures may hold mailboxes, which hold the executable. So the closures are not part of that.
    host_functions: Vec<HostFunction>,
    /// Whether the host lets the script import `fs`.
    allows_files: bool,
    /// The exports point into the executable, so this field must be dropped last.
    executable: Arc<Executable>,
}

/// A function that a host can call.
pub(super) struct Export {
    pub(super) name: Arc<str>,
    pub(super) function: FunctionId,
    pub(super) parameters: Vec<ShapeRef>,
    result: ShapeRef,
    /// The Rust types that have been found to fit the result.
    fitting_results: RwLock<Vec<TypeId>>,
}

impl Program {
    pub(super) fn new(executable: Arc<Executable>, host_functions: Vec<HostFunction>, allows_files: bool) -> Program {
        let image = executable.image();
        let mut exports: HashMap<String, Vec<Export>> = HashMap::default();
        for &id in &image.program.roots {
            let function = &image.program.functions[id];
            let export = Export {
                name: function.name.as_str().into(),
                function: id,
                parameters: function
                    .parameters
                    .iter()
                    .map(|each| image.shape(function.registers[each.reg].ty))
                    .collect(),
                result: image.shape(function.result),
                fitting_results: RwLock::default(),
            };
            exports.entry(function.name.clone()).or_default().push(export);
        }
        Program(Arc::new(Parts { exports, host_functions, allows_files, executable }))
    }

    pub(super) fn executable(&self) -> &Arc<Executable> {
        &self.0.executable
    }

    pub(super) fn host_functions(&self) -> &[HostFunction] {
        &self.0.host_functions
    }

    pub(super) fn allows_files(&self) -> bool {
        self.0.allows_files
    }

    /// Returns the form of a function that takes as many arguments as the host has.
    pub(super) fn export(&self, name: &str, arguments: &impl Serialize) -> Result<&Export, Error> {
        let forms = self.forms(name)?;
        let [most, .., fewest] = forms else { return Ok(&forms[0]) };
        // The conversion reports arguments that are not a tuple.
        let Some(count) = bridge::count_arguments(arguments) else { return Ok(most) };
        forms.iter().find(|form| form.parameters.len() == count).ok_or_else(|| {
            let noun = if count == 1 { "argument" } else { "arguments" };
            let range = format!("{} to {}", fewest.parameters.len(), most.parameters.len());
            Error::Mismatch(format!("cannot call `{name}`: Rust passes {count} {noun}, where the script takes {range}"))
        })
    }

    fn forms(&self, name: &str) -> Result<&[Export], Error> {
        self.0.exports.get(name).map(Vec::as_slice).ok_or_else(|| {
            let unexported = &self.0.executable.image().program.unexported;
            Error::NoFunction(match unexported.iter().find(|(other, _)| other == name) {
                Some((_, reason)) => format!("a host cannot call `{name}`, because {reason}"),
                None => format!("the script has no `pub` function `{name}`"),
            })
        })
    }
}

impl Export {
    /// Checks the type of the result before the call is made, so that a call which cannot be answered has no effects.
    pub(super) fn check_result<R: DeserializeOwned + 'static>(&self) -> Result<(), Error> {
        if !self.fitting_results.read().contains(&TypeId::of::<R>()) {
            bridge::check::<R>(self.result, Direction::ScriptToRust)
                .map_err(|mismatch| Error::mismatch(format_args!("the result of `{}`", self.name), &mismatch))?;
            self.fitting_results.write().push(TypeId::of::<R>());
        }
        Ok(())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("functions", &self.0.exports.keys()).finish_non_exhaustive()
    }
}
