//! The table of the optimiser's passes, each of which can be switched off.

macro_rules! passes {
    ($($(#[$doc:meta])* $pass:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass {
            $($(#[$doc])* $pass,)*
        }

        impl Pass {
            pub const ALL: &[Pass] = &[$(Pass::$pass,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$pass => $name,)*
                }
            }
        }
    };
}

passes! {
    // These work on bytecode, for both engines.
    Characters "characters",
    Inline "inline",
    Closures "closures",
    Generators "generators",
    Records "records",
    Literals "literals",
    Reuse "reuse",
    Borrow "borrow",

    // These work on the JIT's SSA form.
    Simplify "simplify",
    Numbering "numbering",
    Ranges "ranges",
    Threading "threading",
    Hoist "hoist",
    Rotate "rotate",
    Switches "switches",
    Selects "selects",
    Polling "polling",
    DeadCode "dead-code",
}

/// A set of passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passes(u32);

impl Passes {
    pub const ALL: Passes = Passes(u32::MAX);
    pub const NONE: Passes = Passes(0);

    pub fn has(self, pass: Pass) -> bool {
        self.0 >> pass as u32 & 1 != 0
    }

    pub(crate) fn except(self, pass: Pass) -> Passes {
        Passes(self.0 & !(1 << pass as u32))
    }

    /// Returns all passes but those of a list of names with commas between, or says which names there are.
    pub fn without(names: &str) -> Result<Passes, String> {
        let mut passes = Passes::ALL;
        for name in names.split(',') {
            match Pass::ALL.iter().find(|pass| pass.name() == name) {
                Some(&pass) => passes = passes.except(pass),
                None if name == "all" => passes = Passes::NONE,
                None => {
                    let known = Vec::from_iter(Pass::ALL.iter().map(|pass| pass.name()));
                    return Err(format!("there is no pass `{name}`; write `all`, or some of {}", known.join(", ")));
                }
            }
        }
        Ok(passes)
    }
}
