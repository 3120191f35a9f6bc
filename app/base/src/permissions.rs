//! Files and directories that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Removes the group's and others' permissions from `path`, if it exists and this user may do so.
pub fn restrict_to_owner(_path: &Path) {
    #[cfg(unix)]
    if let Ok(metadata) = _path.metadata() {
        use std::os::unix::fs::PermissionsExt;
        let mode = metadata.permissions().mode();
        if mode & 0o077 != 0 && !is_stream(_path) {
            _ = fs::set_permissions(_path, fs::Permissions::from_mode(mode & !0o077));
        }
    }
}

pub(crate) fn get_private_directory_builder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(false);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

pub fn create_private_directories(path: &Path) -> io::Result<()> {
    get_private_directory_builder().recursive(true).create(path)
}

/// Returns options that open a file for writing, and create it with mode 0600.
pub(crate) fn get_private_file_options() -> OpenOptions {
    let mut options = File::options();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Returns `true` if `path` is a device, a pipe or a file descriptor, which a rename must not replace.
pub fn is_stream(path: &Path) -> bool {
    let descriptor_paths = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    descriptor_paths.iter().any(|prefix| path.starts_with(prefix))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
