//! Standard input and process substitutions. Plugins read a file several times, so a pipe is copied first.

use runlens_base::cleanup::TemporaryPath;
use runlens_base::{Error, Result};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

/// Returns `true` for `-`, and for what a shell passes for `<(command)`.
fn is_pipe(path: &Path) -> bool {
    let is_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd");
    is_standard_input(path) || (is_descriptor && path.exists() && !path.is_dir())
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdin")
}

/// Copies each pipe among `paths` into a temporary directory, and replaces its path by that of the
/// copy. Returns the directory, if there is a pipe.
pub fn copy_pipes(paths: &mut [PathBuf]) -> Result<Option<TemporaryPath>> {
    if !paths.iter().any(|path| is_pipe(path)) {
        return Ok(None);
    }
    let temporary_directory = TemporaryPath::create_directory()?;
    let directory = temporary_directory.path();
    if paths.iter().filter(|path| is_standard_input(path)).count() > 1 {
        return Err(Error::Usage("standard input (`-`) can be given only once".into()));
    }
    for (index, path) in paths.iter_mut().enumerate().filter(|(_, path)| is_pipe(path)) {
        let name =
            if is_standard_input(path) { "stdin".into() } else { format!("pipe{}", index + 1) };
        if is_standard_input(path) && io::stdin().is_terminal() {
            return Err(Error::Usage(
                "`-` reads standard input, which is a terminal. Pipe a file into it.".into(),
            ));
        }
        let copy_path = directory.join(name);
        let status = File::create(&copy_path).and_then(|mut copy| {
            if is_standard_input(path) {
                io::copy(&mut io::stdin().lock(), &mut copy)
            } else {
                io::copy(&mut File::open(&*path)?, &mut copy)
            }
        });
        status.map_err(|error| {
            Error::at(path, format_args!("cannot copy it to {} ({error})", directory.display()))
        })?;
        *path = copy_path;
    }
    Ok(Some(temporary_directory))
}
