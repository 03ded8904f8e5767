//! Facts about a module or a function. Nothing here changes either.

mod call_graph;
mod flow;
mod handlers;
mod liveness;
mod local_set;
mod operands;
mod scans;

pub use call_graph::{CallGraph, Summary};
pub use handlers::Handlers;
pub use liveness::Liveness;
pub use local_set::LocalSet;
pub use operands::stack_effect;
pub use scans::find_scans;
