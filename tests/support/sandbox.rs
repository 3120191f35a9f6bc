//! Runs the executable with a cache, plugins and settings of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub struct Sandbox {
    pub executable: PathBuf,
    directory: TempDir,
}

#[derive(Debug)]
pub struct CommandOutput {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new(executable: impl Into<PathBuf>) -> Self {
        let sandbox =
            Self { executable: executable.into(), directory: tempfile::tempdir().unwrap() };
        std::fs::create_dir(sandbox.path("plugins")).unwrap();
        sandbox
    }

    /// A path inside the sandbox, which is also the commands' working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Copies the files of `directory` to `name` in the sandbox.
    pub fn copy(&self, directory: &Path, name: &str) -> PathBuf {
        for file in directory.read_dir().unwrap().map(Result::unwrap) {
            self.write(
                &format!("{name}/{}", file.file_name().display()),
                std::fs::read(file.path()).unwrap(),
            );
        }
        self.path(name)
    }

    /// Copies the library of `example` to the plugin directory.
    pub fn with_plugin(self, example: &str) -> Self {
        let library = crate::example_library(&self.executable, example);
        std::fs::copy(&library, self.path("plugins").join(library.file_name().unwrap())).unwrap();
        self
    }

    /// Compiles a plugin of the repository's with nothing but the header. `name` lacks the extension.
    pub fn compile(&self, source: &str, name: &str, flags: &[&str]) -> PathBuf {
        let (library, mut cc) =
            (self.path(&format!("{name}{}", std::env::consts::DLL_SUFFIX)), Command::new("cc"));
        cc.current_dir(crate::repository()).args([
            "-shared",
            "-fPIC",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Iplugin-api/include",
        ]);
        CommandOutput::capture(cc.args(flags).args([source, "-o"]).arg(&library)).assert_success();
        library
    }

    /// Writes an input for the `scripted` plugin.
    pub fn script(&self, name: &str, lines: &str) -> PathBuf {
        self.write(name, format!("script\n{lines}\n"))
    }

    pub fn command(&self) -> Command {
        self.create_command(&self.executable)
    }

    /// Returns a command for `program` with the sandbox's environment.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.directory.path())
            .env("RUNLENS_CACHE_DIR", self.path("cache"))
            .env("RUNLENS_PLUGIN_PATH", self.path("plugins"))
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("XDG_DATA_HOME", self.path("data"))
            .env("XDG_STATE_HOME", self.path("state"))
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY");
        command
    }

    /// Runs a script of bash, in which `runlens` is the executable.
    pub fn shell(&self, script: &str) -> CommandOutput {
        let path = format!("{}:{}", self.executable.parent().unwrap().display(), env!("PATH"));
        CommandOutput::capture(self.create_command("bash").env("PATH", path).args(["-ec", script]))
    }

    /// Runs a command line whose arguments contain no spaces.
    pub fn run(&self, words: &str) -> CommandOutput {
        self.run_with(words.split_whitespace())
    }

    pub fn run_with(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> CommandOutput {
        CommandOutput::capture(self.command().args(arguments))
    }
}

impl CommandOutput {
    pub fn capture(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Asserts exit status 0 and returns standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert_eq!(self.status, Some(0), "{}{:.2000}", self.stderr, self.stdout);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.assert_success()).unwrap()
    }

    /// Asserts the exit status and that standard error contains each phrase.
    #[track_caller]
    pub fn assert_status(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "`{phrase}` is not in: {}", self.stderr);
        }
        self
    }
}
