//! The `corrflow` command as a value, to which a program adds operators of its own.

use corrflow_dataflows::{Adapter, EventModule, Module, ModuleFault};

use crate::base::log::complain;
use crate::commands::cli;
use crate::config::{Operators, shadowed_key};

/// The whole command line, with the built-in operators and any that are added. [`module`](crate::api::module) shows its
/// use.
#[must_use]
pub struct Program {
    operators: Operators,
    added: Vec<String>,
}

impl Program {
    /// The program with the built-in operators.
    pub fn new() -> Self {
        Self { operators: Operators::built_in(), added: Vec::new() }
    }

    /// Lets a scope say `operator = "NAME"`. It takes the place of any other operator of that name.
    pub fn operator<M: EventModule>(self, name: &str) -> Self {
        self.module::<Adapter<M>>(name)
    }

    /// The same for an operator that is written on the full interface.
    pub fn module<M: Module>(mut self, name: &str) -> Self {
        self.operators.register::<M>(name);
        self.added.push(format!("`{name}`"));
        self
    }

    /// Runs the command with the arguments of this process, and then ends the process.
    pub fn main(self) -> ! {
        crate::base::memory::return_promptly();
        if let Some((name, key)) = shadowed_key(&self.operators) {
            complain(format_args!("the operator `{name}` has a setting `{key}`, a key of corrflow's own; rename it"));
            exit(1)
        }
        if !self.added.is_empty() {
            explain_panics(self.added.join(", "));
        }
        exit(cli::main(&self.operators))
    }
}

impl Default for Program {
    fn default() -> Self {
        Self::new()
    }
}

/// With a user's code in the dataflow, a panic is no longer sure to be corrflow's defect. To end at once is as safe as
/// any other crash.
fn explain_panics(operators: String) {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        match panic.payload().downcast_ref() {
            Some(ModuleFault(message)) => complain(message),
            None => {
                show(panic);
                complain(format_args!(
                    "the panic above has stopped the run; look for its cause in the operators that this program adds \
                     ({operators}), and report it if it is corrflow's"
                ));
            }
        }
        exit(1)
    }));
}

fn exit(status: u8) -> ! {
    crate::base::memory::remove_spilled();
    // After a failure, threads of RocksDB and librdkafka still run, and would crash on what exit handlers tear down.
    // Each output has been flushed already, at a point where a failure could still be reported.
    signal_hook::low_level::exit(status.into())
}
