//! Loads and validates a plugin's descriptor, from a shared library or from the executable.
#![allow(unsafe_code, reason = "loading foreign code")]

use super::{Bundled, Origin};
use runlens_base::{Error, Result};
use runlens_plugin_api::abi::{ABI_VERSION, Descriptor, ENTRY_SYMBOL, EntryPoint, HostTable};
use std::ffi::c_char;
use std::path::Path;

pub(super) type RunJob = unsafe extern "C" fn(*const HostTable, *const c_char) -> i32;

pub(super) fn load_plugin(origin: &Origin, bundled: &[Bundled]) -> Result<RunJob> {
    let entry_point = match origin {
        Origin::Library(path) => open_library(path)?,
        Origin::Bundled(id) => {
            let plugin = bundled.iter().find(|(bundled_id, _)| bundled_id == id);
            plugin.ok_or_else(|| Error::Failed("is not part of this executable".into()))?.1
        }
    };
    // SAFETY: the ABI fixes the signature of the entry point. A library that violates it crashes only
    // the worker.
    let descriptor = unsafe { entry_point() };
    if descriptor.is_null() {
        return Err(Error::Failed("returned no descriptor".into()));
    }
    // SAFETY: every version of the descriptor starts with these two fields.
    let [version, size] = unsafe { descriptor.cast::<[u32; 2]>().read() };
    if version != ABI_VERSION {
        let remedy = if version > ABI_VERSION { "Update RunLens" } else { "Rebuild the plugin" };
        let message =
            format!("has ABI version {version}, and this RunLens needs {ABI_VERSION}. {remedy}.");
        return Err(Error::Failed(message));
    }
    // SAFETY: the field is read only if the descriptor's declared size includes it.
    let run = (size as usize >= size_of::<Descriptor>()).then(|| unsafe { (*descriptor).run });
    run.flatten().ok_or_else(|| Error::Failed("has a descriptor with no `run` function".into()))
}

fn open_library(path: &Path) -> Result<EntryPoint> {
    // libloading keeps the system's explanation in the error's source.
    let describe_cause = |error: libloading::Error| {
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    };
    // SAFETY: this runs the library's initialisers. The user has installed the library or passed its path.
    let library = unsafe { libloading::Library::new(path) };
    let library = library.map_err(|error| {
        Error::Failed(format!("could not be loaded: {}", describe_cause(error)))
    })?;
    // SAFETY: the ABI fixes the symbol's type, and the library is never unloaded.
    let entry_point = unsafe { Box::leak(Box::new(library)).get::<EntryPoint>(ENTRY_SYMBOL) };
    entry_point.map(|symbol| *symbol).map_err(|error| {
        Error::Failed(format!(
            "is no RunLens plugin: it does not export `{ENTRY_SYMBOL}` ({})",
            describe_cause(error)
        ))
    })
}
