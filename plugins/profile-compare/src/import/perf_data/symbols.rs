//! Locates the recorded binaries and their debug files. The symbols of another build would be wrong.

use super::header::Header;
use super::kallsyms::KernelSymbols;
use super::symbol_table::{ElfFile, SymbolTable};
use crate::import::context::ReaderContext;
use crate::model::{Profile, UNKNOWN};
use crate::names;
use foldhash::HashMap;
use object::{Object, ReadCache};
use runlens_plugin_api::Severity;
use runlens_plugin_api::figures::abridged;
use runlens_plugin_common::text::{self, decode_lossy};
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub const KERNEL: &str = "[kernel.kallsyms]";
const SYSTEM_DEBUG_DIRECTORY: &str = "usr/lib/debug";
/// Minimum coverage, in percent, of a module's unnamed addresses that gets a warning.
const MIN_UNNAMED_COVERAGE: f64 = 5.0;

/// A file as a mapping names it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Binary {
    pub path: Vec<u8>,
    pub build_id: Option<Vec<u8>>,
    pub inode: Option<u64>,
}

pub struct SymbolResolver {
    /// Keyed by path.
    build_ids: HashMap<Vec<u8>, Vec<u8>>,
    symfs: Option<PathBuf>,
    recording_directory: PathBuf,
    recording_time: Option<SystemTime>,
    hostname: Option<String>,
    os_release: Option<String>,
    tried_paths: Vec<PathBuf>,
    missing_binaries: Vec<String>,
    mismatched_binaries: Vec<String>,
    are_kernel_symbols_missing: bool,
}

fn get_inode(_metadata: &Metadata) -> Option<u64> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::MetadataExt::ino(_metadata));
    #[cfg(not(unix))]
    None
}

/// perf pads a short build id with zeros.
fn is_same_build_id(a: &[u8], b: &[u8]) -> bool {
    let get_byte = |id: &[u8], index: usize| id.get(index).copied().unwrap_or(0);
    (0..20).all(|index| get_byte(a, index) == get_byte(b, index))
}

/// Returns `ROOT/.build-id/ab/cdef...`.
fn get_build_id_path(root: &Path, build_id: &[u8]) -> PathBuf {
    let digits: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_at(digits.len().min(2));
    root.join(".build-id").join(first).join(rest)
}

/// Returns the entry of `build_id` in perf's build-id cache.
fn get_cache_entry(build_id: Option<&[u8]>) -> Option<PathBuf> {
    let root = std::env::var_os("PERF_BUILDID_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".debug")))?;
    Some(get_build_id_path(&root, build_id?))
}

/// Returns `true` if the running kernel's `/proc/sys/kernel/NAME` equals `value`.
fn matches_kernel_setting(name: &str, value: Option<&str>) -> bool {
    fs::read_to_string(Path::new("/proc/sys/kernel").join(name))
        .is_ok_and(|setting| Some(setting.trim()) == value)
}

impl SymbolResolver {
    /// `path` is the file that has `header`.
    pub fn new(context: &ReaderContext, path: &Path, header: &Header) -> Self {
        Self {
            build_ids: header.build_ids.clone(),
            symfs: context.options.symfs.clone(),
            recording_directory: path.parent().unwrap_or(path).into(),
            recording_time: path.metadata().and_then(|metadata| metadata.modified()).ok(),
            hostname: header.hostname.clone(),
            os_release: header.os_release.clone(),
            tried_paths: Vec::new(),
            missing_binaries: Vec::new(),
            mismatched_binaries: Vec::new(),
            are_kernel_symbols_missing: false,
        }
    }

    fn open_file(&mut self, path: &Path) -> Option<(File, Metadata)> {
        self.tried_paths.push(path.into());
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        Some((File::open(path).ok()?, metadata))
    }

    /// Returns the paths at which `symfs` may have the binary that was recorded at `path`.
    fn list_symfs_paths(&self, path: &Path) -> Vec<PathBuf> {
        let Some(root) = &self.symfs else { return Vec::new() };
        let name = path.file_name().unwrap_or_default();
        let mut paths = vec![root.join(path.strip_prefix("/").unwrap_or(path)), root.join(name)];
        if root.ends_with(name) {
            paths.push(root.clone());
        }
        paths
    }

    /// Returns the other paths at which the binary that was recorded at `path` may be.
    fn list_fallback_paths(&self, path: &Path, build_id: Option<&[u8]>) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.symfs.clone());
        if let Some(entry) = get_cache_entry(build_id) {
            paths.push(entry.join(if path.as_os_str() == "[vdso]" { "vdso" } else { "elf" }));
        }
        if path.is_absolute() {
            paths.push(path.into());
        }
        paths.push(self.recording_directory.join(path.file_name().unwrap_or_default()));
        paths
    }

    /// Returns an empty table if no file matches `binary`.
    pub fn load_symbols(&mut self, binary: &Binary) -> SymbolTable {
        let path_text = decode_lossy(&binary.path);
        let path = Path::new(&*path_text);
        let name = path.file_name().unwrap_or_default();
        if names::is_jit_map(&name.to_string_lossy()) {
            return self.load_jit_symbols(path);
        }
        let build_id = binary.build_id.as_ref().or(self.build_ids.get(&binary.path)).cloned();
        let mut candidates = self.list_symfs_paths(path);
        let symfs_count = candidates.len();
        candidates.extend(self.list_fallback_paths(path, build_id.as_deref()));

        let mut has_other_build = false;
        for (index, candidate) in candidates.iter().enumerate() {
            let Some((file, metadata)) = self.open_file(candidate) else { continue };
            let cache = ReadCache::new(file);
            let Ok(file) = ElfFile::parse(&cache) else { continue };
            let is_match = match &build_id {
                Some(expected) => {
                    file.build_id().ok().flatten().is_some_and(|id| is_same_build_id(expected, id))
                }
                // With no build id to check, only `symfs` and the unchanged file are trusted.
                None => {
                    index < symfs_count
                        || (candidate == path
                            && get_inode(&metadata)
                                .is_some_and(|inode| binary.inode == Some(inode))
                            && metadata.modified().ok() <= self.recording_time)
                }
            };
            if is_match {
                let mut symbols = SymbolTable::new(&file);
                self.add_debug_symbols(&mut symbols, &file, [candidate, path]);
                symbols.add_symbols(&file);
                return symbols;
            }
            has_other_build |= build_id.is_some() && candidate.ends_with(name);
        }
        if has_other_build {
            self.mismatched_binaries.push(path_text.into());
        } else if path.is_absolute() {
            self.missing_binaries.push(path_text.into());
        }
        SymbolTable::default()
    }

    /// Returns an empty table if the runtime wrote no map at `path`.
    fn load_jit_symbols(&mut self, path: &Path) -> SymbolTable {
        let mut candidates = self.list_symfs_paths(path);
        candidates.push(self.recording_directory.join(path.file_name().unwrap_or_default()));
        candidates.push(path.into());
        let mut files = candidates.iter().filter(|candidate| candidate.is_file());
        let map = files.find_map(|file| text::read_to_string(file).ok());
        self.tried_paths.extend(candidates);
        map.map_or_else(SymbolTable::default, |map| SymbolTable::parse_jit_map(&map))
    }

    /// Returns the paths at which a debug file may be: by `build_id`, and by the `.gnu_debuglink`
    /// name `link_name` relative to `binary_paths`.
    fn list_debug_file_paths(
        &self,
        build_id: Option<&[u8]>,
        link_name: Option<&[u8]>,
        binary_paths: [&Path; 2],
    ) -> Vec<PathBuf> {
        let roots = self.symfs.iter().map(PathBuf::as_path).chain([Path::new("/")]);
        let debug_roots: Vec<_> = roots.map(|root| root.join(SYSTEM_DEBUG_DIRECTORY)).collect();
        let mut candidates =
            Vec::from_iter(get_cache_entry(build_id).map(|entry| entry.join("debug")));
        if let Some(build_id) = build_id {
            let paths = debug_roots.iter().map(|root| get_build_id_path(root, build_id));
            candidates.extend(paths.map(|path| path.with_extension("debug")));
        }
        if let Some(link_name) = link_name
            && let Some(name) = Path::new(&*decode_lossy(link_name)).file_name()
        {
            for directory in binary_paths.iter().filter_map(|path| path.parent()) {
                candidates.extend([directory.join(name), directory.join(".debug").join(name)]);
                let relative = directory.strip_prefix("/").unwrap_or(directory);
                candidates.extend(debug_roots.iter().map(|root| root.join(relative).join(name)));
                candidates.extend(self.list_symfs_paths(&directory.join(name)));
            }
            candidates.push(self.recording_directory.join(name));
        }
        candidates
    }

    /// Adds the symbols of the debug file of `file`, if one is found.
    fn add_debug_symbols(
        &mut self,
        symbols: &mut SymbolTable,
        file: &ElfFile,
        binary_paths: [&Path; 2],
    ) {
        let build_id = file.build_id().ok().flatten();
        let debug_link = file.gnu_debuglink().ok().flatten();
        let link_name = debug_link.map(|(name, _)| name);
        for candidate in self.list_debug_file_paths(build_id, link_name, binary_paths) {
            let Some((debug_file, _)) = self.open_file(&candidate) else { continue };
            let cache = ReadCache::new(debug_file);
            let Ok(debug_file) = ElfFile::parse(&cache) else { continue };
            let is_match = match (build_id, debug_link) {
                (Some(_), _) => debug_file.build_id().ok().flatten() == build_id,
                (None, Some((_, checksum))) => {
                    fs::read(&candidate).is_ok_and(|bytes| crc32fast::hash(&bytes) == checksum)
                }
                (None, None) => false,
            };
            if is_match && debug_file.symbol_table().is_some() {
                return symbols.add_symbols(&debug_file);
            }
        }
    }

    /// `image` is the kernel's mapping, with the address of the reference symbol that ends its name.
    pub fn load_kernel_symbols(&mut self, image: Option<(&Binary, u64)>) -> KernelSymbols {
        let symbols = image.and_then(|(binary, address)| self.find_kernel_symbols(binary, address));
        self.are_kernel_symbols_missing = symbols.is_none();
        symbols.unwrap_or_default()
    }

    fn find_kernel_symbols(
        &mut self,
        image: &Binary,
        reference_address: u64,
    ) -> Option<KernelSymbols> {
        let path = decode_lossy(&image.path);
        let reference_symbol = path.strip_prefix(KERNEL).filter(|name| !name.is_empty());
        let load_list = |path: &Path| {
            let list = fs::read(path).ok()?;
            KernelSymbols::parse(
                &decode_lossy(&list),
                reference_symbol.unwrap_or("_text"),
                reference_address,
            )
        };
        let build_id = image.build_id.as_ref().or(self.build_ids.get(KERNEL.as_bytes()));
        let build_id = build_id.filter(|id| !id.is_empty()).cloned();
        let mut copies = vec![self.recording_directory.join("kcore_dir/kallsyms")];
        copies.extend(get_cache_entry(build_id.as_deref()).map(|entry| entry.join("kallsyms")));
        copies.extend(self.symfs.as_ref().map(|root| root.join("proc/kallsyms")));
        let copy = copies.iter().filter(|path| path.is_file()).find_map(|path| load_list(path));
        self.tried_paths.extend(copies);
        if copy.as_ref().is_some_and(KernelSymbols::is_from_recorded_boot) {
            return copy;
        }

        // A recording made with -z or into a pipe has no build ids.
        let is_running_kernel = match &build_id {
            Some(id) => fs::read("/sys/kernel/notes")
                .is_ok_and(|notes| memchr::memmem::find(&notes, id).is_some()),
            None => matches_kernel_setting("osrelease", self.os_release.as_deref()),
        };
        if !is_running_kernel {
            return copy;
        }
        let is_same_host = matches_kernel_setting("hostname", self.hostname.as_deref());
        load_list(Path::new("/proc/kallsyms"))
            .filter(|symbols| build_id.is_some() || is_same_host || symbols.is_from_recorded_boot())
            .or(copy)
    }

    /// Warns of the modules whose samples have no function names.
    pub fn report_missing_symbols(mut self, context: &mut ReaderContext, profile: &Profile) {
        let mut unnamed_modules = Vec::new();
        let mut jit_maps = Vec::new();
        for function in &profile.functions {
            if function.name != UNKNOWN || function.coverage < Some(MIN_UNNAMED_COVERAGE) {
                continue;
            }
            let mut reported_paths = self.missing_binaries.iter().chain(&self.mismatched_binaries);
            let is_reported = reported_paths
                .any(|path| Path::new(path).ends_with(&function.module))
                || (self.are_kernel_symbols_missing && names::is_kernel(&function.module));
            if function.module == UNKNOWN {
                unnamed_modules.push("addresses outside any mapping".into());
            } else if names::is_jit_map(&function.module) {
                jit_maps.push(function.module.clone());
            } else if !is_reported {
                unnamed_modules.push(function.module.clone());
            }
        }
        if self.are_kernel_symbols_missing {
            self.missing_binaries.push("the kernel's symbols".into());
        }
        let binary_remedy = "Give the recorded binaries with --set symfs=DIRECTORY (in the window, Binaries), or open the text of perf script.";
        let jit_remedy = "Have the runtime write that file, as node --perf-basic-prof does.";
        let mut add_warning = |problem: &str, modules: Vec<String>, remedy: &str| {
            if !modules.is_empty() {
                let message = format!(
                    "{problem} {}. Addresses with no symbol are grouped by module. {remedy}",
                    abridged(modules)
                );
                context.add_diagnostic(Severity::Warning, None, &message);
            }
        };
        add_warning("no copy was found of", self.missing_binaries, binary_remedy);
        add_warning("only another build was found of", self.mismatched_binaries, binary_remedy);
        add_warning(
            "symbols are missing for",
            unnamed_modules,
            "Install or build the debug symbols.",
        );
        add_warning("symbols of JIT code are missing from", jit_maps, jit_remedy);
        context.dependencies.extend(self.tried_paths);
    }
}
