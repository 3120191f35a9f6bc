//! Extraction of zip and tar archives. A tar archive may have any compression that [`decompress`] reads.

use crate::{Compression, decompress, fill, zip};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

const MAX_MEMBER_COUNT: usize = 100_000;
const TAR_MAGIC_OFFSET: usize = 257;
const TAR_MAGIC: &[u8] = b"ustar";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArchiveFormat {
    Zip,
    Tar,
}

impl ArchiveFormat {
    /// Returns `None` if the file at `path` is not an archive, or cannot be read.
    pub fn detect(path: &Path) -> Option<Self> {
        if Compression::detect(&File::open(path).ok()?).ok()? == Compression::Zip {
            return Some(Self::Zip);
        }
        let mut head = [0; TAR_MAGIC_OFFSET + TAR_MAGIC.len() + 3];
        let (length, _) = fill(&mut decompress(path).ok()?, &mut head);
        is_tar(&head[..length]).then_some(Self::Tar)
    }
}

/// Returns `true` if `head`, the first decompressed bytes of a file, is a POSIX or GNU tar header.
pub fn is_tar(head: &[u8]) -> bool {
    let suffix = head.get(TAR_MAGIC_OFFSET..).and_then(|magic| magic.strip_prefix(TAR_MAGIC));
    suffix.is_some_and(|suffix| suffix.starts_with(b"\0") || suffix.starts_with(b"  \0"))
}

/// The result of [`extract`].
#[derive(Debug, Default)]
pub struct Extraction {
    pub byte_count: u64,
    /// One message for each member that is missing from the output directory.
    pub errors: Vec<String>,
}

/// Why extraction stopped.
enum Failure {
    /// The archive is truncated or corrupt. Earlier members are kept.
    Input(io::Error),
    /// A limit is exceeded, the output cannot be written, or the caller cancelled.
    Fatal(io::Error),
}

/// Extracts the regular files of `archive` into `output_directory`, and nowhere else: no symbolic
/// link is created, and a member whose path contains `..` is skipped. Fails before it writes more
/// than `max_bytes`, or as soon as `is_cancelled` returns `true`.
pub fn extract(
    archive: &Path,
    format: ArchiveFormat,
    output_directory: &Path,
    max_bytes: u64,
    is_cancelled: &dyn Fn() -> bool,
) -> io::Result<Extraction> {
    let mut extractor = Extractor {
        output_directory,
        max_bytes,
        is_cancelled,
        member_count: 0,
        symbolic_links: Vec::new(),
        result: Extraction::default(),
    };
    let status = match format {
        ArchiveFormat::Zip => extractor.extract_zip(archive),
        ArchiveFormat::Tar => extractor.extract_tar(archive),
    };
    match status {
        Ok(()) => {}
        Err(Failure::Fatal(error)) => return Err(error),
        Err(Failure::Input(error)) => extractor.result.errors.push(format!(
            "the archive is truncated or corrupt ({error}), so members may be missing. Copy or create it again."
        )),
    }
    extractor.resolve_symbolic_links();
    Ok(extractor.result)
}

struct Extractor<'a> {
    output_directory: &'a Path,
    max_bytes: u64,
    is_cancelled: &'a dyn Fn() -> bool,
    member_count: usize,
    /// The output path and the target of each symbolic link.
    symbolic_links: Vec<(PathBuf, PathBuf)>,
    result: Extraction,
}

impl Extractor<'_> {
    fn extract_zip(&mut self, archive: &Path) -> Result<(), Failure> {
        let open_archive = || File::open(archive).map_err(Failure::Fatal);
        let file = open_archive()?;
        let size = file.metadata().map_err(Failure::Fatal)?.len();
        let members = zip::list_members(&file, size).map_err(Failure::Input)?;
        self.check_size(
            members.iter().fold(0, |sum, member| member.inflated_bytes.saturating_add(sum)),
        )?;
        for member in &members {
            let Some(path) = self.prepare_output_path(Path::new(&member.name))? else { continue };
            let status = match member.open(open_archive()?) {
                _ if member.is_directory() => create_directory(&path),
                Ok(content) if member.is_symbolic_link => {
                    const MAX_TARGET_BYTES: u64 = 4096;
                    let target = io::read_to_string(content.take(MAX_TARGET_BYTES));
                    target
                        .map(|target| self.symbolic_links.push((path, target.into())))
                        .map_err(Failure::Input)
                }
                Ok(content) => self.write_file(&path, content, None),
                Err(error) => Err(Failure::Input(error)),
            };
            // Members are independent, so the others are still extracted.
            match status {
                Err(Failure::Input(error)) => self.result.errors.push(format!(
                    "member `{}` cannot be read ({error}). Create the archive again, without encryption.",
                    member.name
                )),
                status => status?,
            }
        }
        Ok(())
    }

    fn extract_tar(&mut self, archive: &Path) -> Result<(), Failure> {
        // Headers and skipped members count too, since they are decompressed.
        const MAX_HEADER_BYTES: u64 = 2048 * MAX_MEMBER_COUNT as u64;
        let max_stream_bytes = self.max_bytes.saturating_add(MAX_HEADER_BYTES);
        let stream = decompress(archive).map_err(Failure::Fatal)?.take(max_stream_bytes);
        let mut reader = tar::Archive::new(stream);
        for entry in reader.entries().map_err(Failure::Input)? {
            let entry = entry.map_err(Failure::Input)?;
            let size = entry.size();
            self.check_size(size)?;
            let Some(path) = self.prepare_output_path(&entry.path().map_err(Failure::Input)?)?
            else {
                continue;
            };
            let kind = entry.header().entry_type();
            let target =
                entry.link_name().map_err(Failure::Input)?.unwrap_or_default().into_owned();
            if kind.is_dir() {
                create_directory(&path)?;
            } else if kind.is_symlink() {
                self.symbolic_links.push((path, target));
            } else if kind.is_hard_link() {
                let source = self.prepare_output_path(&target)?;
                if let Some(Err(error)) = source.map(|source| fs::hard_link(source, &path)) {
                    let target = target.display();
                    self.result.errors.push(format!("a link to `{target}` is skipped ({error})."));
                }
            } else if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
                self.write_file(&path, entry, Some(size))?;
            }
        }
        // The checksum of a compressed stream is at its end. A whole archive ends in two zero blocks.
        match io::copy(&mut reader.into_inner(), &mut io::sink()).map_err(Failure::Input)? {
            0 => Err(Failure::Input(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    fn check_size(&self, additional_bytes: u64) -> Result<(), Failure> {
        if self.result.byte_count.saturating_add(additional_bytes) <= self.max_bytes {
            return Ok(());
        }
        Err(Failure::Fatal(io::Error::other(format!(
            "the archive expands to more than the limit of {} MiB. Unpack it yourself, and open the directory.",
            self.max_bytes >> 20
        ))))
    }

    /// Returns the output path of the member `name`, or `None` if it is skipped.
    fn prepare_output_path(&mut self, name: &Path) -> Result<Option<PathBuf>, Failure> {
        self.member_count += 1;
        if self.member_count > MAX_MEMBER_COUNT {
            return Err(Failure::Fatal(io::Error::other(format!(
                "the archive has more than the limit of {MAX_MEMBER_COUNT} members. Unpack it yourself, and open a narrower directory."
            ))));
        }
        let mut path = self.output_directory.to_owned();
        for component in name.components() {
            match component {
                // macOS stores extended attributes there.
                Component::Normal(part) if part == "__MACOSX" => return Ok(None),
                Component::Normal(part) => path.push(part),
                Component::ParentDir => {
                    let name = name.display();
                    self.result.errors.push(format!(
                        "member `{name}` is skipped, because its path contains `..`. Create the archive from a directory above its files."
                    ));
                    return Ok(None);
                }
                Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
            }
        }
        if path == self.output_directory {
            return Ok(None);
        }
        create_directory(path.parent().unwrap_or(self.output_directory))?;
        Ok(Some(path))
    }

    /// Removes the file again if `content` is corrupt, or shorter than `expected_bytes`.
    fn write_file(
        &mut self,
        path: &Path,
        mut content: impl Read,
        expected_bytes: Option<u64>,
    ) -> Result<(), Failure> {
        // A later member replaces an earlier one of the same name, which may be a hard link.
        _ = fs::remove_file(path);
        let mut file = File::create(path).map_err(Failure::Fatal)?;
        let mut buffer = vec![0; crate::compression::READ_BUFFER_BYTES];
        let initial_byte_count = self.result.byte_count;
        let error = loop {
            if (self.is_cancelled)() {
                return Err(Failure::Fatal(io::ErrorKind::Interrupted.into()));
            }
            let (length, status) = fill(&mut content, &mut buffer);
            self.check_size(length as u64)?;
            self.result.byte_count += length as u64;
            io::Write::write_all(&mut file, &buffer[..length]).map_err(Failure::Fatal)?;
            let written_bytes = self.result.byte_count - initial_byte_count;
            match status {
                Err(error) => break error,
                Ok(()) if length == buffer.len() => {}
                Ok(()) if expected_bytes.is_none_or(|bytes| bytes == written_bytes) => {
                    return Ok(());
                }
                Ok(()) => break io::ErrorKind::UnexpectedEof.into(),
            }
        };
        _ = fs::remove_file(path);
        Err(Failure::Input(error))
    }

    /// Replaces each link to a member file in another directory by a hard link. A link to a sibling or
    /// to a directory, such as `latest`, would only repeat a run.
    fn resolve_symbolic_links(&mut self) {
        let Ok(root) = self.output_directory.canonicalize() else { return };
        for (path, target) in std::mem::take(&mut self.symbolic_links) {
            let directory = path.parent().unwrap_or(self.output_directory);
            let source = directory.join(&target).canonicalize().ok();
            match source.filter(|source| source.starts_with(&root)) {
                Some(source) if source.is_file() && target.components().count() > 1 => {
                    _ = fs::hard_link(source, &path);
                }
                Some(_) => {}
                None => self.result.errors.push(format!(
                    "member `{}` is skipped, because it links to `{}`, which is not in the archive. Create the archive with `tar -h`.",
                    path.strip_prefix(self.output_directory).unwrap_or(&path).display(),
                    target.display()
                )),
            }
        }
    }
}

fn create_directory(path: &Path) -> Result<(), Failure> {
    fs::create_dir_all(path).map_err(Failure::Fatal)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_BYTES: u64 = 1 << 20;

    /// Returns the number of bytes in the files below `directory`, which must hold no symbolic link.
    fn measure_directory(directory: &Path) -> u64 {
        let measure_entry = |entry: fs::DirEntry| {
            let metadata = entry.metadata().unwrap();
            assert!(!metadata.is_symlink());
            if metadata.is_dir() { measure_directory(&entry.path()) } else { metadata.len() }
        };
        directory.read_dir().unwrap().map(|entry| measure_entry(entry.unwrap())).sum()
    }

    #[test]
    fn corrupt_archives_are_reported_and_stay_within_bounds() {
        let fixtures =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/regressions/input");
        for name in ["run-folder.zip", "two.tar.gz", "two.tar.xz", "two.tar.bz2", "two.tar.zst"] {
            let original = fs::read(fixtures.join(name)).unwrap();
            let format = ArchiveFormat::detect(&fixtures.join(name)).unwrap();
            for seed in 0..40 {
                let mut random = fastrand::Rng::with_seed(seed);
                let mut bytes = original.clone();
                let offset = random.usize(8..bytes.len());
                let is_truncated = seed % 2 == 0;
                if is_truncated {
                    bytes.truncate(offset);
                } else {
                    bytes[offset] ^= random.u8(1..);
                }
                let root = tempfile::tempdir().unwrap();
                let (archive, output) = (root.path().join(name), root.path().join("output"));
                fs::write(&archive, bytes).unwrap();
                fs::create_dir(&output).unwrap();
                let result = extract(&archive, format, &output, MAX_BYTES, &|| false);
                assert!(measure_directory(&output) <= MAX_BYTES, "{name}, seed {seed}");
                assert_eq!(root.path().read_dir().unwrap().count(), 2, "{name}, seed {seed}");
                let is_clean = result.is_ok_and(|extraction| extraction.errors.is_empty());
                assert!(!(is_truncated && is_clean), "{name}, seed {seed}");
            }
        }
    }
}
