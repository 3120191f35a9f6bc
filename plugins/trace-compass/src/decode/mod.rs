//! Decodes an event's name and fields into a [`KernelEvent`], independently of tracer and format.

mod architecture;
mod decoder;
mod event;
mod keys;
mod kinds;
mod prev_state;

pub use architecture::Architecture;
pub use decoder::{EventDecoder, is_known_event};
pub use event::{
    BlockEvent, InterruptCause, IoDirection, KernelEvent, MessageKey, Syscall, TaskRef, WakeupStage,
};
pub use keys::FieldKey;
pub use kinds::strip_subsystem_prefix;
pub use prev_state::{PrevState, WaitKind};
