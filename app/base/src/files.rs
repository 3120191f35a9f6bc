//! Atomic writes, and files that only their owner can read.

use crate::cleanup::TemporaryPath;
use crate::permissions::{create_private_directories, get_private_file_options, is_stream};
use crate::{Error, Result};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

/// Prefix of a temporary file or directory beside its destination.
pub const TEMPORARY_PREFIX: &str = ".runlens-";

/// Replaces `path` with what `write` produces, or leaves it unchanged on failure.
///
/// Follows a symbolic link, and keeps the permissions of a replaced file. A device or a pipe is
/// written directly, and a pipe that its reader has closed is not an error.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<()> {
    let result =
        if is_stream(path) { write_stream(path, write) } else { replace_file(path, false, write) };
    result.map_err(|error| Error::at(path, error))
}

/// Atomically replaces `path` with a file of mode 0600. Creates missing parents with mode 0700.
pub fn write_private_file(path: &Path, content: &[u8]) -> Result<()> {
    create_private_directories(path.parent().unwrap_or(path))
        .and_then(|()| replace_file(path, true, |writer| writer.write_all(content)))
        .map_err(|error| Error::at(path, error))
}

/// Returns a hash of everything in `reader` that is the same in every build and on every platform.
pub fn hash_content(mut reader: impl Read) -> io::Result<u64> {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    let mut block = Vec::new();
    while reader.by_ref().take(1 << 16).read_to_end(&mut block)? > 0 {
        hasher.update(&block);
        block.clear();
    }
    Ok(hasher.digest())
}

fn write_stream(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(File::options().append(true).open(path)?);
    match write(&mut writer).and_then(|()| writer.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn replace_file(
    path: &Path,
    is_private: bool,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> io::Result<()> {
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let old_metadata = target.metadata().ok();
    if old_metadata.is_some() {
        // A rename would also replace a read-only file.
        File::options().append(true).open(&target)?;
    }
    let mut options = if is_private { get_private_file_options() } else { File::options() };
    options.write(true).create_new(true);
    let parent = target.parent().unwrap_or(&target);
    let (temporary_file, file) =
        TemporaryPath::create(parent, TEMPORARY_PREFIX, |path| options.open(path))?;
    if !is_private && let Some(metadata) = old_metadata {
        file.set_permissions(metadata.permissions())?;
    }
    let mut writer = BufWriter::with_capacity(1 << 16, file);
    write(&mut writer)?;
    writer.into_inner()?.sync_all()?;
    fs::rename(temporary_file.path(), target)
}
