//! Snappy's framing format with DynamoRIO's two extra chunk types, which `snap` refuses.

use std::io::{self, BufRead, Cursor, Read};

/// The format allows no chunk to hold more than this.
const MAX_BLOCK_BYTES: usize = 1 << 16;

pub(crate) struct Frames<R> {
    input: R,
    chunk: Vec<u8>,
    block: Cursor<Vec<u8>>,
}

impl<R: BufRead> Frames<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, chunk: Vec::new(), block: Cursor::default() }
    }

    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut header = [0; 4];
        self.input.read_exact(&mut header)?;
        let kind = header[0];
        self.chunk.resize((u32::from_le_bytes(header) >> 8) as usize, 0);
        self.input.read_exact(&mut self.chunk)?;
        // Types 2 and 3 are types 0 (compressed) and 1 (stored) without the checksum.
        let (checksum, data) = match (kind, self.chunk.split_first_chunk()) {
            (0 | 1, Some((checksum, data))) => (Some(u32::from_le_bytes(*checksum)), data),
            (2 | 3, _) => (None, &self.chunk[..]),
            (0x80.., _) => return Ok(Vec::new()),
            _ => return Err(create_corruption_error("an unknown kind of Snappy chunk")),
        };
        let block = if kind % 2 == 1 {
            data.to_vec()
        } else if snap::raw::decompress_len(data)? <= MAX_BLOCK_BYTES {
            snap::raw::Decoder::new().decompress_vec(data)?
        } else {
            return Err(create_corruption_error("an oversized Snappy chunk"));
        };
        let masked = || crc32c::crc32c(&block).rotate_right(15).wrapping_add(0xa282_ead8);
        if checksum.is_some_and(|checksum| checksum != masked()) {
            return Err(create_corruption_error("a Snappy chunk with a wrong checksum"));
        }
        Ok(block)
    }
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !self.input.fill_buf()?.is_empty() {
            self.block = Cursor::new(self.read_chunk()?);
        }
        self.block.read(buffer)
    }
}

fn create_corruption_error(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}
