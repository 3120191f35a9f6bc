//! The trait that a plugin implements, and its bridge to the C descriptor.
#![allow(unsafe_code, reason = "the C entry point")]

use crate::abi::{self, Descriptor, HostTable};
use crate::protocol::{Message, Request};
use crate::{AnalysisRequest, Error, ExportRequest, Host, Job, Manifest, Params, Result};
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

/// A plugin. Each call is one job, and runs in a process of its own.
#[allow(unused_variables, reason = "the names document the arguments")]
pub trait Plugin {
    /// Says what the plugin is and what it offers.
    fn manifest() -> Manifest;

    /// How sure it is, from 0 to 100, that this file or folder is its own. Judge by content.
    fn probe(job: &mut Job, path: &Path) -> Result<u8> {
        Ok(0)
    }

    /// Reads paths that belong together into the tables of one or more runs.
    fn import(job: &mut Job, paths: &[PathBuf], params: &Params) -> Result<()> {
        Err(Error::new("this plugin imports nothing"))
    }

    /// Runs one of the manifest's analyses.
    fn analyse(job: &mut Job, request: &AnalysisRequest) -> Result<()> {
        Err(Error::new("this plugin has no analyses"))
    }

    /// Runs one of the manifest's exports.
    fn export(job: &mut Job, request: &ExportRequest) -> Result<()> {
        Err(Error::new("this plugin has no exports"))
    }

    /// Writes the files of one of the manifest's samples into an empty folder.
    fn sample(name: &str, directory: &Path) -> Result<()> {
        Err(Error::new("this plugin has no samples"))
    }
}

/// The [`EntryPoint`](abi::EntryPoint) of a plugin, for a program that links it in.
pub extern "C" fn descriptor<P: Plugin>() -> *const Descriptor {
    const {
        &Descriptor {
            abi_version: abi::ABI_VERSION,
            size: size_of::<Descriptor>() as u32,
            run: Some(run::<P>),
        }
    }
}

/// Exports a [`Plugin`] from a `cdylib`.
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty) => {
        /// The entry point that RunLens looks for.
        #[allow(unsafe_code, reason = "the ABI's one symbol must keep its name")]
        #[unsafe(no_mangle)]
        pub extern "C" fn runlens_plugin() -> *const $crate::abi::Descriptor {
            $crate::descriptor::<$plugin>()
        }
    };
}

unsafe extern "C" fn run<P: Plugin>(host: *const HostTable, request: *const c_char) -> i32 {
    // SAFETY: the ABI promises a live host table and a NUL-terminated request for this call.
    let (host, request) = unsafe { (Host::new(&*host), CStr::from_ptr(request)) };
    let text = match catch_unwind(AssertUnwindSafe(|| dispatch::<P>(host, request))) {
        Ok(Ok(())) => return abi::OK,
        Ok(Err(error)) => error.to_string(),
        Err(panic) => {
            let owned = panic.downcast_ref::<String>().map(String::as_str);
            let text = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            format!("panicked ({text}). This is a fault in the plugin: tell its author.")
        }
    };
    // If the host rejects this message, only the status reports the failure.
    let _ = host.send(&Message::Error { text });
    abi::FAILED
}

fn dispatch<P: Plugin>(host: Host, request: &CStr) -> Result<()> {
    let mut job = Job::new(host);
    match serde_json::from_slice(request.to_bytes())? {
        Request::Describe => host.send(&Message::Manifest(P::manifest())),
        Request::Probe { path } => {
            host.send(&Message::Confidence { score: P::probe(&mut job, &path)? })
        }
        Request::Import { paths, params } => P::import(&mut job, &paths, &params),
        Request::Analyse(request) => P::analyse(&mut job, &request),
        Request::Export(request) => P::export(&mut job, &request),
        Request::Sample { name, folder: directory } => P::sample(&name, &directory),
    }?;
    job.finish_run()
}
