//! The CPU architectures whose system call numbers are known.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Architecture {
    X86_64,
    Aarch64,
    X86,
    Arm,
    Riscv64,
}

impl Architecture {
    pub const ALL: [Self; 5] = [Self::X86_64, Self::Aarch64, Self::X86, Self::Arm, Self::Riscv64];

    /// Returns the architecture whose name is a prefix of `machine`, the output of `uname -m`.
    pub fn from_machine(machine: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|architecture| machine.starts_with(architecture.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
            Self::X86 => "i686",
            Self::Arm => "arm",
            Self::Riscv64 => "riscv64",
        }
    }

    pub fn get_syscall_name(self, number: i64) -> Option<&'static str> {
        let number = usize::try_from(number).ok()?;
        Some(match self {
            Self::X86_64 => syscalls::x86_64::Sysno::new(number)?.name(),
            Self::Aarch64 => syscalls::aarch64::Sysno::new(number)?.name(),
            Self::X86 => syscalls::x86::Sysno::new(number)?.name(),
            Self::Arm => syscalls::arm::Sysno::new(number)?.name(),
            Self::Riscv64 => syscalls::riscv64::Sysno::new(number)?.name(),
        })
    }
}
