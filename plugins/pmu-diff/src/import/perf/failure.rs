//! Messages that report a workload that was killed by a signal.

use crate::model::Failure;
use runlens_plugin_common::numbers::is_digits;

/// The prefix of perf's message for a command that it could not execute.
pub const START_FAILURE_PREFIX: &str = "Workload failed: ";

/// `strsignal` descriptions that are unambiguous even without the program's name. perf prints them in
/// the user's language.
const CRASH_SIGNALS: [(&str, &str); 13] = [
    ("Segmentation fault", "SIGSEGV"),
    ("Speicherzugriffsfehler", "SIGSEGV"),
    ("Erreur de segmentation", "SIGSEGV"),
    ("Violación de segmento", "SIGSEGV"),
    ("Falha de segmentação", "SIGSEGV"),
    ("Errore di segmentazione", "SIGSEGV"),
    ("Ошибка сегментирования", "SIGSEGV"),
    ("段错误", "SIGSEGV"),
    ("Bus error", "SIGBUS"),
    ("Illegal instruction", "SIGILL"),
    ("Floating point exception", "SIGFPE"),
    ("Trace/breakpoint trap", "SIGTRAP"),
    ("Bad system call", "SIGSYS"),
];

/// `strsignal` descriptions that a program could also print as a status.
const OTHER_SIGNALS: [(&str, &str); 22] = [
    ("Aborted", "SIGABRT"),
    ("Abgebrochen", "SIGABRT"),
    ("Abandon", "SIGABRT"),
    ("Killed", "SIGKILL"),
    ("Getötet", "SIGKILL"),
    ("Processus arrêté", "SIGKILL"),
    ("Terminated", "SIGTERM"),
    ("Interrupt", "SIGINT"),
    ("Hangup", "SIGHUP"),
    ("Quit", "SIGQUIT"),
    ("Broken pipe", "SIGPIPE"),
    ("Alarm clock", "SIGALRM"),
    ("User defined signal 1", "SIGUSR1"),
    ("User defined signal 2", "SIGUSR2"),
    ("Stack fault", "SIGSTKFLT"),
    ("CPU time limit exceeded", "SIGXCPU"),
    ("File size limit exceeded", "SIGXFSZ"),
    ("Virtual timer expired", "SIGVTALRM"),
    ("Profiling timer expired", "SIGPROF"),
    ("I/O possible", "SIGIO"),
    ("Power failure", "SIGPWR"),
    ("Arithmetic exception", "SIGFPE"),
];

/// A line that may report a fatal signal. It precedes the counts of its execution.
pub struct SignalMessage {
    /// The text before the description, which ends with `argv[0]` if perf printed the line.
    prefix: String,
    is_unambiguous: bool,
    /// Whether no output of the program follows it.
    pub is_last_output: bool,
    failure: Failure,
}

impl SignalMessage {
    /// Parses perf's `./app: Aborted`, and a shell's `Aborted (core dumped)` or
    /// `run.sh: line 3: 4711 Killed    ./app`.
    pub fn parse(line: &str, line_number: u64) -> Option<Self> {
        let line = line.trim();
        let (prefix, description, is_from_shell) = match split_shell_message(line) {
            Some(description) => ("", description, true),
            None => {
                let (prefix, description) = line.rsplit_once(": ").unwrap_or(("", line));
                (prefix, description, false)
            }
        };
        let (description, has_core_dump) = match description.strip_suffix("(core dumped)") {
            Some(description) => (description.trim_end(), true),
            None => (description, false),
        };
        let find_name = |signals: &[(&str, &'static str)]| {
            signals.iter().find(|signal| signal.0 == description).map(|signal| signal.1)
        };
        let crash_name = find_name(&CRASH_SIGNALS);
        let is_real_time = description.strip_prefix("Real-time signal ").is_some_and(is_digits);
        let name = crash_name
            .or_else(|| find_name(&OTHER_SIGNALS))
            .or(is_real_time.then_some("a signal"))?;
        let is_unambiguous = crash_name.is_some() || has_core_dump || is_from_shell;
        // Interrupting `sleep` only ends a measuring window.
        if prefix.ends_with("sleep") || (prefix.is_empty() && !is_unambiguous) {
            return None;
        }
        let reason = format!("the program was killed by {name} ({description})");
        Some(Self {
            prefix: prefix.into(),
            is_unambiguous,
            is_last_output: true,
            failure: Failure::new(line_number, reason, "Fix the failure and measure again."),
        })
    }

    /// Returns the failure if the message applies to the execution of `command`, which is `None` if
    /// the output does not name the command.
    pub fn into_failure(self, command: Option<&str>) -> Option<Failure> {
        let names_program = match command {
            // Output without a final newline runs into the program's name.
            Some(command) => {
                command.starts_with(&self.prefix)
                    || command.split(' ').next().is_some_and(|name| self.prefix.ends_with(name))
            }
            None => self.is_last_output,
        };
        (self.is_unambiguous || names_program).then_some(self.failure)
    }

    pub fn is_unambiguous(&self) -> bool {
        self.is_unambiguous
    }
}

/// Returns the description in bash's `SCRIPT: line N: PID DESCRIPTION   COMMAND`.
fn split_shell_message(line: &str) -> Option<&str> {
    let (line_number, rest) = line.split_once(": line ")?.1.split_once(':')?;
    let (pid, rest) = rest.trim_start().split_once(' ')?;
    let description = rest.split("  ").next()?.split("(core dumped)").next()?.trim_end();
    (is_digits(line_number) && is_digits(pid)).then_some(description)
}
