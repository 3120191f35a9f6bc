//! The fixed words and handles of the shared tables, which let any plugin read another's.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A row of the run's string table, from [`Job::label`](crate::Job::label).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// A row of the `tracks` table, from [`Job::track`](crate::Job::track).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TrackId(pub u32);

/// A measured value. Integers stay exact.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Number {
    /// A count, or a time in whole units.
    Int(i64),
    /// Anything else.
    Real(f64),
}

/// A cell of a column that mixes numbers and texts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Scalar {
    /// Missing.
    #[default]
    Null,
    /// A whole number.
    Int(i64),
    /// Any other number.
    Real(f64),
    /// A text.
    Text(Label),
}

impl Number {
    /// The nearest floating-point value.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
        }
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Real(value as f64), Self::Int)
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Real(value)
    }
}

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// Every value, in the order of their codes.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word that stands for this value in tables.
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            /// The value that a word stands for.
            pub fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.word() == word)
            }
        }
    };
}

words! {
    /// What a thread or CPU does during a span. Stored as its `u8` code.
    State {
        /// Not a scheduling state: a function call, a marker, a request.
        Activity = "activity",
        /// On a CPU, in user code or wherever the input does not tell.
        Running = "running",
        /// On a CPU, in a system call.
        Kernel = "kernel",
        /// On a CPU that serves an interrupt.
        Interrupt = "interrupt",
        /// A guest's time that the hypervisor used.
        Hypervisor = "hypervisor",
        /// A guest's time that the host gave to something else.
        Stolen = "stolen",
        /// Ready, and waiting for a CPU.
        Runnable = "runnable",
        /// Waiting for anything but a CPU.
        Blocked = "blocked",
        /// A CPU with nothing to do.
        Idle = "idle",
    }
}

impl State {
    /// The state with this code. Codes from a later vocabulary read as [`State::Activity`].
    pub fn from_code(code: u8) -> Self {
        Self::ALL.get(usize::from(code)).copied().unwrap_or(Self::Activity)
    }
}

words! {
    /// What a track stands for.
    TrackKind {
        /// A heading over other tracks.
        Group = "group",
        /// A CPU. Its spans are labelled with what ran there.
        Cpu = "cpu",
        /// A thread. Its spans are its states.
        Thread = "thread",
        /// A value over time.
        Counter = "counter",
    }
}

words! {
    /// How the source of a flow caused its target.
    FlowKind {
        /// One thread made another runnable.
        Wakeup = "wakeup",
        /// Data was sent and received.
        Message = "message",
        /// One thread created another.
        Spawn = "spawn",
    }
}

words! {
    /// Which direction of a metric is good.
    Better {
        /// As for times and misses.
        Lower = "lower",
        /// As for throughput.
        Higher = "higher",
    }
}

words! {
    /// What a sentence of a comparison has to do with the difference in time.
    Bearing {
        /// Why the time differs, as with lock contention.
        Cause = "cause",
        /// Where the time went, as into one function.
        Place = "place",
        /// What follows from a cause, as waiting does.
        Effect = "effect",
        /// What the evidence cannot account for.
        Unexplained = "unexplained",
        /// Anything else.
        Remark = "remark",
    }
}

words! {
    /// How much a diagnostic matters.
    Severity {
        /// Worth knowing.
        Note = "note",
        /// The result may not be what the user meant.
        Warning = "warning",
        /// The input was cut short or damaged, so the result covers only part of it.
        Incomplete = "incomplete",
    }
}
