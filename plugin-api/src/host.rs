//! The safe side of the host's function table.
#![allow(unsafe_code, reason = "calls through the C ABI")]

use crate::abi::{self, HostTable};
use crate::protocol::Message;
use crate::{Batch, Error, Result};
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::{Array, StructArray};
use std::ffi::CString;
use std::path::Path;

/// The calls that any thread of a job may make, from [`Job::host`](crate::Job::host).
#[derive(Clone, Copy)]
pub struct Host<'a>(&'a HostTable);

// SAFETY: the ABI allows every function of the table to be called from any thread.
unsafe impl Send for Host<'_> {}
// SAFETY: as above.
unsafe impl Sync for Host<'_> {}

impl<'a> Host<'a> {
    /// # Safety
    /// `table` must be the one that a host passed to the running job.
    pub(crate) unsafe fn new(table: &'a HostTable) -> Self {
        Self(table)
    }

    /// Reports progress from 0 to 1. A job that makes no call for a minute counts as hung.
    pub fn progress(self, work: &str, fraction: f32) {
        let fraction = if fraction.is_finite() { fraction } else { 0.0 };
        // If the host cannot accept a progress message, it fails the job itself.
        let _ = self.send(&Message::Progress { work: work.into(), fraction });
    }

    /// Declares a file, or the entries of a folder, as an input. Call it before reading them.
    ///
    /// The paths of the request and of file parameters are inputs already.
    pub fn depends_on(self, path: &Path) -> Result<()> {
        self.send(&Message::DependsOn { path: path.into() })
    }

    pub(crate) fn send(self, message: &Message) -> Result<()> {
        let json = CString::new(serde_json::to_vec(message)?)?;
        // SAFETY: the table is live, and `json` is NUL-terminated and outlives the call.
        check_status(unsafe { (self.0.send)(self.0.context, json.as_ptr()) })
    }

    pub(crate) fn write(self, table: &str, batch: Batch) -> Result<()> {
        let table = CString::new(table)?;
        let (mut array, mut schema) = to_ffi(&batch.into_arrow()?.into_data())?;
        let (array, schema) = ((&raw mut array).cast(), (&raw mut schema).cast());
        // SAFETY: both structs are valid exports. The host marks them released as it takes them,
        // so dropping them afterwards does nothing.
        check_status(unsafe { (self.0.write_batch)(self.0.context, table.as_ptr(), array, schema) })
    }

    pub(crate) fn read(self, input: u32, table: &str, index: u64) -> Result<Option<Batch>> {
        let table = CString::new(table)?;
        let (mut array, mut schema) = (FFI_ArrowArray::empty(), FFI_ArrowSchema::empty());
        let (array_out, schema_out) = ((&raw mut array).cast(), (&raw mut schema).cast());
        // SAFETY: both structs are empty and writable, as the host requires.
        let status = unsafe {
            (self.0.read_batch)(self.0.context, input, table.as_ptr(), index, array_out, schema_out)
        };
        if status == abi::END {
            return Ok(None);
        }
        check_status(status)?;
        // SAFETY: on success the host has filled both structs with a valid struct array.
        let data = unsafe { from_ffi(array, &schema) }?;
        Ok(Some(Batch::from_arrow(StructArray::from(data))))
    }
}

/// The host keeps the cause of a refusal and reports that in place of this error.
fn check_status(status: i32) -> Result<()> {
    if status == abi::OK { Ok(()) } else { Err(Error::new("the host refused a call")) }
}
