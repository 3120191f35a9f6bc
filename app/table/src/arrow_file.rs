//! Arrow IPC files: streaming writes and memory-mapped reads.

use arrow_array::cast::AsArray;
use arrow_array::{ArrowPrimitiveType, PrimitiveArray, RecordBatch};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, Field, Schema};
use rayon::prelude::*;
use runlens_base::directories::create_storage_error;
use runlens_base::{Error, Result};
use std::fs::File;
use std::io::BufWriter;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Reports file system errors as [`Error::Storage`].
pub struct Writer {
    file: FileWriter<BufWriter<File>>,
    path: PathBuf,
}

impl Writer {
    pub fn create(path: &Path, schema: &Schema) -> Result<Self> {
        let file = File::create(path).map_err(|error| create_storage_error(path, error))?;
        let file = FileWriter::try_new_buffered(file, schema);
        Ok(Self { file: file.map_err(|error| convert_error(path, error))?, path: path.into() })
    }

    pub fn schema(&self) -> &Arc<Schema> {
        self.file.schema()
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.file.write(batch).map_err(|error| convert_error(&self.path, error))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.file.finish().map_err(|error| convert_error(&self.path, error))
    }
}

fn convert_error(path: &Path, error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, cause) => create_storage_error(path, cause),
        error => error.into(),
    }
}

/// A file that contains a sequence of primitive arrays of type `T`.
pub struct ArrayFile<T> {
    writer: Writer,
    element_type: PhantomData<fn(T)>,
}

impl<T: ArrowPrimitiveType> ArrayFile<T> {
    pub fn create(path: &Path) -> Result<Self> {
        let schema = Schema::new(vec![Field::new("value", T::DATA_TYPE, false)]);
        Ok(Self { writer: Writer::create(path, &schema)?, element_type: PhantomData })
    }

    pub fn push(&mut self, values: Vec<T::Native>) -> Result<()> {
        let array = Arc::new(PrimitiveArray::<T>::new(values.into(), None));
        self.writer.write(&RecordBatch::try_new(self.writer.schema().clone(), vec![array])?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.finish()
    }

    pub fn map_batches(path: &Path) -> Result<Vec<ScalarBuffer<T::Native>>> {
        let get_values = |batch: &RecordBatch| {
            Some(batch.columns().first()?.as_primitive_opt::<T>()?.values().clone())
        };
        map_batches(path)?
            .iter()
            .map(get_values)
            .collect::<Option<_>>()
            .ok_or_else(|| create_corrupt_file_error(path))
    }
}

fn create_corrupt_file_error(path: &Path) -> Error {
    Error::at(path, "the cache file is truncated or corrupt")
}

/// Memory-maps the file at `path`, and returns its batches without copying them.
pub fn map_batches(path: &Path) -> Result<Vec<RecordBatch>> {
    let file = File::open(path)?;
    #[allow(unsafe_code, reason = "the memory map")]
    // SAFETY: the store never modifies a finished file, and unlinking it leaves the mapping valid.
    let map = unsafe { memmap2::Mmap::map(&file) }?;
    let buffer = Buffer::from(bytes::Bytes::from_owner(map));
    // arrow panics on some corrupt offsets.
    let decoded =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| decode_batches(&buffer)));
    decoded.ok().flatten().ok_or_else(|| create_corrupt_file_error(path))
}

fn decode_batches(buffer: &Buffer) -> Option<Vec<RecordBatch>> {
    let (body, trailer) = buffer.split_last_chunk()?;
    let footer_start = body.len().checked_sub(read_footer_length(*trailer).ok()?)?;
    let footer = arrow_ipc::root_as_footer(&body[footer_start..]).ok()?;
    let schema = Arc::new(arrow_ipc::convert::try_fb_to_schema(footer.schema()?).ok()?);
    let decoder = FileDecoder::new(schema, footer.version());
    // Decoding validates every offset of a batch, so batches are decoded in parallel.
    let blocks = Vec::from_iter(footer.recordBatches()?);
    let batches = blocks.into_par_iter().with_min_len(64).map(|block| {
        let start = usize::try_from(block.offset()).ok()?;
        let length =
            usize::try_from(block.bodyLength().checked_add(block.metaDataLength().into())?).ok()?;
        body.get(start..start.checked_add(length)?)?;
        decoder.read_record_batch(block, &buffer.slice_with_length(start, length)).ok()?
    });
    batches.collect()
}
