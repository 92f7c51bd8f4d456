//! The one protocol between a breaker and its hosts: the breaker says everything that is to be done,
//! in order, and the host does it.
//!
//! A host owns a [`Task`] for each call, permit, reading or control. It gives the breaker an
//! [`Input`] with [`Breaker::drive`](crate::Breaker::drive), lets go of the breaker, and then takes
//! [`Instruction`]s from the task. The last of them says which input comes next.
//!
//! ```
//! use libbreaker_core::options::Layer;
//! use libbreaker_core::protocol::{Input, Instruction, Task};
//! use libbreaker_core::{Breaker, Plan, Report, Status, Turn};
//!
//! let turn = &mut Turn::new(0, None);
//! let mut breaker = Breaker::new("sensor", Layer::default(), 7, turn)?;
//!
//! let (mut task, mut input) = (Task::for_call(Plan::default()), Input::Begin);
//! let ending = loop {
//!     breaker.drive(&mut task, input, 0, turn);
//!     input = match task.next_instruction() {
//!         Instruction::Run { attempt, .. } => Input::Ended { attempt, report: Report::Success },
//!         Instruction::Done(ending) => break ending,
//!         other => unreachable!("this breaker has no listener, limit or retry: {other:?}"),
//!     };
//! };
//! assert_eq!(ending.status, Status::Ok);
//! # Ok::<(), libbreaker_core::ConfigError>(())
//! ```
//!
//! A host must see a task through to `Done`, `Permit` or `Idle`, or else give it
//! [`Input::Abandon`]. Until then it may hold a slot, a storage job or the turn to deliver events.
//! If user code cancels a call while its instructions are being done, the host keeps the
//! cancellation for the next `Run` or `Wait`.

mod drive;
mod hedged;
mod input;
mod instruction;
mod next;
mod outbox;
mod record;
mod task;
mod words;

pub use input::Input;
pub use instruction::{Ending, Instruction, Notice};
pub(crate) use outbox::Outbox;
pub use record::Record;
pub use task::Task;
pub use words::*;

pub use crate::audience::Audience;
pub use crate::field::Number;
