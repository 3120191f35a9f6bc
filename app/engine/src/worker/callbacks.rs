//! The host's side of the C ABI.
#![allow(unsafe_code, reason = "called through the C ABI")]

use super::Task;
use super::heartbeat::HeartbeatState;
use super::loader::RunJob;
use super::output::Output;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::DataType;
use runlens_base::{Error, Progress, Result};
use runlens_plugin_api::abi;
use runlens_plugin_api::abi::HostTable;
use runlens_plugin_api::protocol::{Message, Request};
use runlens_plugin_api::schema::STRINGS;
use runlens_run::ADDITIVE_TABLES;
use runlens_run::store::Layer;
use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// The state that the callbacks of one job share.
pub(super) struct Session<'a> {
    heartbeat: &'a HeartbeatState,
    is_library: bool,
    inputs: Vec<Vec<Layer>>,
    output: Mutex<Output>,
    /// The first validation error or error message. It fails the job even if the plugin continues.
    failure: OnceLock<Error>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        (job, fingerprints): Task,
        staging: &Path,
        heartbeat: &'a HeartbeatState,
    ) -> Result<Self> {
        let inputs = job.inputs.iter().map(|layers| layers.iter().map(Layer::reopen).collect());
        Ok(Self {
            heartbeat,
            is_library: job.origin.is_library(),
            inputs: inputs.collect::<Result<_>>()?,
            output: Mutex::new(Output::new(staging, fingerprints)),
            failure: OnceLock::new(),
        })
    }

    pub(super) fn run_request(&self, run_job: RunJob, request: &Request) -> Result<()> {
        let request = CString::new(serde_json::to_vec(request)?).map_err(std::io::Error::from)?;
        let table = HostTable {
            abi_version: abi::ABI_VERSION,
            size: size_of::<HostTable>() as u32,
            context: std::ptr::from_ref(self).cast(),
            send,
            write_batch,
            read_batch,
        };
        // SAFETY: the table, the session behind it and the request all outlive the call.
        let status = unsafe { run_job(&table, request.as_ptr()) };
        self.lock_output().finish_response();
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None if status != abi::OK => {
                Err(Error::Failed(format!("failed with status {status} and no message")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn into_output(self) -> Output {
        self.output.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle_json_message(&self, json: &str) -> Result<i32> {
        let message = serde_json::from_str(json).map_err(|error| {
            Error::Failed(format!("sent a malformed message ({error}): {json:.400}"))
        })?;
        if self.is_library {
            for warning in super::unknown_fields::find_unknown_fields(json, &message) {
                self.lock_output().add_protocol_warning(warning);
            }
        }
        match message {
            Message::Progress { work, fraction } => {
                self.heartbeat
                    .set_progress(Progress { work, fraction: Some(fraction.clamp(0.0, 1.0)) });
            }
            Message::Error { text } => drop(self.failure.set(Error::Failed(text))),
            message => self.lock_output().handle_message(message),
        }
        Ok(abi::OK)
    }

    /// Returns batch `index` of the table `name` of run `input`. The name `TABLE/strings` selects the
    /// string table of the layer that contains `TABLE`.
    fn find_input_batch(&self, input: u32, name: &str, index: u64) -> Result<Option<&RecordBatch>> {
        let labelled_table = name.strip_suffix(STRINGS).and_then(|name| name.strip_suffix('/'));
        let layers = self.inputs.get(input as usize).into_iter().flatten();
        let layers: Vec<_> = layers
            .filter(|layer| layer.get_table(labelled_table.unwrap_or(name)).is_some())
            .collect();
        if layers.is_empty() {
            return Err(Error::Failed(format!("asked for `{name}`, which input {input} lacks")));
        }
        let first_layer_index = if ADDITIVE_TABLES.contains(&name) { 0 } else { layers.len() - 1 };
        let table_name = if labelled_table.is_some() { STRINGS } else { name };
        let tables =
            layers[first_layer_index..].iter().filter_map(|layer| layer.get_table(table_name));
        Ok(usize::try_from(index)
            .ok()
            .and_then(|index| tables.flat_map(|table| table.iter_batches()).nth(index)))
    }
}

/// # Safety
/// `context` must be the one in the table of a running job.
unsafe fn run_callback(
    context: *const c_void,
    callback: impl FnOnce(&Session) -> Result<i32>,
) -> i32 {
    // SAFETY: by the contract above, it points to the live session.
    let session = unsafe { &*context.cast::<Session>() };
    session.heartbeat.with_watchdog_suspended(|| callback(session)).unwrap_or_else(|error| {
        let _ = session.failure.set(error);
        abi::FAILED
    })
}

/// # Safety
/// `pointer` must be null, or a NUL-terminated string that outlives the callback.
unsafe fn read_c_string<'a>(pointer: *const c_char) -> Result<&'a str> {
    // SAFETY: by the contract above.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str().ok());
    text.flatten().ok_or_else(|| Error::Failed("passed text that is null or not UTF-8".into()))
}

unsafe extern "C" fn send(context: *const c_void, message: *const c_char) -> i32 {
    // SAFETY: the ABI makes the plugin pass the job's context and a NUL-terminated message.
    unsafe { run_callback(context, |session| session.handle_json_message(read_c_string(message)?)) }
}

unsafe extern "C" fn write_batch(
    context: *const c_void,
    table: *const c_char,
    array: *mut abi::ArrowArray,
    schema: *mut abi::ArrowSchema,
) -> i32 {
    let write = |session: &Session| {
        // SAFETY: the ABI makes the plugin pass a NUL-terminated name and give up an exported array
        // with its schema. `from_raw` leaves the plugin's structs marked as released.
        let (table, data) = unsafe {
            let array = FFI_ArrowArray::from_raw(array.cast());
            let schema = FFI_ArrowSchema::from_raw(schema.cast());
            (read_c_string(table)?, from_ffi(array, &schema))
        };
        let create_error = |reason: &dyn std::fmt::Display| {
            Error::Failed(format!("wrote a bad batch to `{table}`: {reason}"))
        };
        let data = data
            .and_then(|data| data.validate_full().map(|()| data))
            .map_err(|error| create_error(&error))?;
        if !matches!(data.data_type(), DataType::Struct(_)) || data.null_count() > 0 {
            return Err(create_error(&"it must be a struct array with no null rows"));
        }
        let batch = StructArray::from(data).into();
        let file = session.lock_output().get_or_create_file(table, &batch)?;
        file.write(table, &batch)?;
        Ok(abi::OK)
    };
    // SAFETY: the ABI makes the plugin pass the job's context.
    unsafe { run_callback(context, write) }
}

unsafe extern "C" fn read_batch(
    context: *const c_void,
    input: u32,
    table: *const c_char,
    index: u64,
    array: *mut abi::ArrowArray,
    schema: *mut abi::ArrowSchema,
) -> i32 {
    let read = |session: &Session| {
        // SAFETY: the ABI makes the plugin pass a NUL-terminated name.
        let Some(batch) =
            session.find_input_batch(input, unsafe { read_c_string(table) }?, index)?
        else {
            return Ok(abi::END);
        };
        let (exported_array, exported_schema) =
            to_ffi(&StructArray::from(batch.clone()).into_data())?;
        // SAFETY: the ABI makes the plugin pass writable memory for both structs. `write` drops nothing.
        unsafe {
            array.cast::<FFI_ArrowArray>().write(exported_array);
            schema.cast::<FFI_ArrowSchema>().write(exported_schema);
        }
        Ok(abi::OK)
    };
    // SAFETY: the ABI makes the plugin pass the job's context.
    unsafe { run_callback(context, read) }
}
