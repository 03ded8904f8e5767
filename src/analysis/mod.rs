//! Facts about a module or a function. Nothing here changes either.
//!
//! Walks through a function build on [`Nesting`], on [`OperandStack`] if they follow values, and
//! on `dataflow` if they follow control.

mod argument_lists;
mod call_graph;
mod convention;
mod dataflow;
mod flow;
mod frame;
mod handlers;
mod liveness;
mod local_set;
mod nesting;
mod operands;
mod scans;
mod spans;
mod summary;
mod values;
mod variadic_traces;
mod verify;

pub use argument_lists::calls_with_list;
pub use call_graph::{CallGraph, Node};
pub use convention::Convention;
pub use frame::{Address, STACK_ALIGNMENT, lowers_bottom, trace_frame};
pub use handlers::Handlers;
pub use liveness::Liveness;
pub use local_set::LocalSet;
pub use nesting::Nesting;
pub use operands::{OperandStack, stack_effect};
pub use scans::find_scans;
pub use spans::{Span, find_spans};
pub use summary::Summary;
pub use values::Values;
pub use verify::verify;
