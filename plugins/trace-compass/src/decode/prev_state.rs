//! Decodes the `prev_state` field of `sched_switch`, whose bits changed in Linux 4.14.

use runlens_plugin_api::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum WaitKind {
    Sleeping,
    Uninterruptible,
    Stopped,
    Parked,
    /// A kernel worker without work (`TASK_IDLE`).
    Idle,
    Forking,
    Unknown,
}

impl WaitKind {
    pub const ALL: [Self; 7] = [
        Self::Sleeping,
        Self::Uninterruptible,
        Self::Stopped,
        Self::Parked,
        Self::Idle,
        Self::Forking,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sleeping => "sleeping",
            Self::Uninterruptible => "uninterruptible",
            Self::Stopped => "stopped",
            Self::Parked => "parked",
            Self::Idle => "idle worker",
            Self::Forking => "forking",
            Self::Unknown => "unknown wait",
        }
    }
}

/// The state of a thread that is not on a CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PrevState {
    Runnable,
    Blocked(WaitKind),
    Exited,
    /// Ambiguous, because the kernel release is unknown.
    ExitedOrParked,
}

/// A kernel's encoding of `prev_state`, derived from its release or else from the values seen so far.
#[derive(Debug, Clone, Copy, Default)]
pub struct PrevStateEncoding {
    release: Option<(u32, u32)>,
    /// Whether the encoding is that of Linux 4.14 and later, if known.
    is_since_4_14: Option<bool>,
    /// Whether a preemption flag above 512 has occurred. In that case (Linux 3.9 to 4.13), 512 is
    /// `TASK_PARKED`. In earlier releases, it is the preemption flag.
    has_high_preemption_flag: bool,
}

impl PrevStateEncoding {
    pub fn new(release: Option<&str>) -> Self {
        let release = release.and_then(parse_release);
        Self {
            release,
            is_since_4_14: release.map(|release| release >= (4, 14)),
            has_high_preemption_flag: false,
        }
    }

    pub fn is_since_4_14(&self) -> bool {
        self.is_since_4_14 == Some(true)
    }

    #[inline]
    pub fn decode(&mut self, state: Value) -> Option<PrevState> {
        let Value::Text(letters) = state else { return Some(self.decode_bits(state.as_int()?)) };
        Some(PrevState::Blocked(match letters.first()? {
            b'R' => return Some(PrevState::Runnable),
            b'X' | b'Z' | b'x' => return Some(PrevState::Exited),
            b'0'..=b'9' => return Some(self.decode_bits(parse_decimal(letters)?)),
            b'S' => WaitKind::Sleeping,
            b'D' if !letters.ends_with(b"N") => WaitKind::Uninterruptible,
            // trace-cmd prints `W` for `I`.
            b'D' | b'I' | b'W' => WaitKind::Idle,
            b'T' | b't' => WaitKind::Stopped,
            b'P' => WaitKind::Parked,
            _ => WaitKind::Unknown,
        }))
    }

    #[inline]
    fn decode_bits(&mut self, bits: i64) -> PrevState {
        match bits {
            0 => return PrevState::Runnable,
            128 | 256 => self.is_since_4_14 = self.is_since_4_14.or(Some(true)),
            130 | 512 | 1024 | 1026 | 2048 => {
                self.is_since_4_14 = self.is_since_4_14.or(Some(false))
            }
            _ => {}
        }
        self.has_high_preemption_flag |= matches!(bits, 1024 | 2048 | 4096);
        PrevState::Blocked(match bits {
            1026 | 128 => WaitKind::Idle,
            _ if bits & 1 != 0 => WaitKind::Sleeping,
            _ if bits & 2 != 0 => WaitKind::Uninterruptible,
            _ if bits & (4 | 8) != 0 => WaitKind::Stopped,
            _ if bits & (16 | 32) != 0 => return PrevState::Exited,
            _ if bits & 64 != 0 => match self.is_since_4_14 {
                Some(true) => WaitKind::Parked,
                Some(false) => return PrevState::Exited,
                None => return PrevState::ExitedOrParked,
            },
            512 if self
                .release
                .map_or(self.has_high_preemption_flag, |release| release >= (3, 9)) =>
            {
                WaitKind::Parked
            }
            256 | 512 | 1024 | 2048 | 4096 => return PrevState::Runnable,
            _ => WaitKind::Unknown,
        })
    }
}

/// Returns the major and the minor version of a release such as `3.10.31-ltsi`.
fn parse_release(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|character: char| !character.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[inline]
fn parse_decimal(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0i64, |number, &digit| {
        number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
    })
}

#[cfg(test)]
mod tests {
    use super::PrevState::*;
    use super::*;

    fn decode_last_state(release: Option<&str>, states: &[i64]) -> PrevState {
        let mut encoding = PrevStateEncoding::new(release);
        states.iter().map(|&bits| encoding.decode(Value::Int(bits)).unwrap()).last().unwrap()
    }

    #[test]
    fn encoding_follows_release_or_previous_values() {
        assert_eq!(decode_last_state(Some("3.10.31-ltsi"), &[64]), Exited);
        assert_eq!(decode_last_state(Some("4.14.0"), &[64]), Blocked(WaitKind::Parked));
        assert_eq!(decode_last_state(Some("7.3"), &[256]), Runnable);
        assert_eq!(decode_last_state(Some("7.3"), &[32]), Exited);
        assert_eq!(decode_last_state(Some("3.2.0"), &[512]), Runnable);
        assert_eq!(decode_last_state(Some("4.4.0"), &[512]), Blocked(WaitKind::Parked));
        assert_eq!(decode_last_state(None, &[1, 64]), ExitedOrParked);
        assert_eq!(decode_last_state(None, &[128, 64]), Blocked(WaitKind::Parked));
        assert_eq!(decode_last_state(None, &[1024, 64]), Exited);
        assert_eq!(decode_last_state(None, &[130]), Blocked(WaitKind::Uninterruptible));
    }
}
