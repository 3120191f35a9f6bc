//! The C ABI, as declared in `include/runlens_plugin.h`. Plugin authors do not need this module.

use std::ffi::{c_char, c_void};

/// A host refuses any other version.
pub const ABI_VERSION: u32 = 1;

/// The one symbol that a plugin library exports, of type [`EntryPoint`].
pub const ENTRY_SYMBOL: &str = "runlens_plugin";

/// Returns a descriptor that stays valid while the library is loaded.
pub type EntryPoint = unsafe extern "C" fn() -> *const Descriptor;

/// The call succeeded.
pub const OK: i32 = 0;
/// The call failed. From the host, it means that the job will fail, and the host says why.
pub const FAILED: i32 = -1;
/// There is no batch at that index.
pub const END: i32 = 1;

/// The struct of this name in the Arrow C data interface.
pub enum ArrowArray {}
/// The struct of this name in the Arrow C data interface.
pub enum ArrowSchema {}

/// What a plugin gives the host.
#[repr(C)]
pub struct Descriptor {
    /// The ABI version as the plugin knew it.
    pub abi_version: u32,
    /// The size of this struct as the plugin knew it. Fields are only ever appended.
    pub size: u32,
    /// Runs the job in a JSON request, in a process of its own. Send an `error` message before failing.
    pub run: Option<unsafe extern "C" fn(host: *const HostTable, request: *const c_char) -> i32>,
}

/// What the host gives a plugin for the length of one job. Any thread may call these functions.
#[repr(C)]
pub struct HostTable {
    /// The ABI version as the host knows it.
    pub abi_version: u32,
    /// The size of this struct as the host knows it. Fields are only ever appended.
    pub size: u32,
    /// The first argument of each function.
    pub context: *const c_void,
    /// Takes one JSON message. The caller keeps the text.
    pub send: unsafe extern "C" fn(context: *const c_void, message: *const c_char) -> i32,
    /// Appends a struct array to a table of the current run, and releases both structs whatever the result.
    pub write_batch: unsafe extern "C" fn(
        context: *const c_void,
        table: *const c_char,
        array: *mut ArrowArray,
        schema: *mut ArrowSchema,
    ) -> i32,
    /// Fills both structs with one batch of an input's table, for the caller to release. The table
    /// `NAME/strings` holds the texts of the labels in the table `NAME`.
    pub read_batch: unsafe extern "C" fn(
        context: *const c_void,
        input: u32,
        table: *const c_char,
        index: u64,
        array: *mut ArrowArray,
        schema: *mut ArrowSchema,
    ) -> i32,
}
