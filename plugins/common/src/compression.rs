//! Detects the compression of a file by its first bytes, and decompresses it.

use crate::snappy;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

/// Big enough that system calls do not show, small enough to stay in the cache.
pub(crate) const READ_BUFFER_BYTES: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Plain,
    Bzip2,
    Gzip,
    Lz4,
    Snappy,
    Xz,
    Zip,
    Zstd,
}

impl Compression {
    /// Reads the first bytes.
    pub fn detect(mut file: &File) -> io::Result<Self> {
        let mut magic = [0; 6];
        let (length, status) = fill(&mut file, &mut magic);
        status?;
        Ok(match magic[..length] {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Lz4,
            [0xff, 0x06, 0x00, 0x00, ..] => Self::Snappy,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0] => Self::Xz,
            // The level is followed by the magic of a block, or of the end of the stream.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72] => Self::Bzip2,
            _ => Self::Plain,
        })
    }
}

/// Returns the decompressed content of a file. A zip archive must have one member, or numbered
/// chunks of one stream.
///
/// A truncated file yields its content, then [`io::ErrorKind::UnexpectedEof`].
pub fn decompress(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let mut file = File::open(path)?;
    let compression = Compression::detect(&file)?;
    file.rewind()?;
    let file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    Ok(match compression {
        Compression::Plain => Box::new(file),
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        Compression::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(file)),
        Compression::Snappy => Box::new(snappy::Frames::new(file)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        Compression::Xz => Box::new(lzma_rust2::XzReader::new(file, true)),
        Compression::Zip => crate::zip::open_concatenated(path)?,
    })
}

/// All the bytes of a file.
pub type Content = Box<dyn AsRef<[u8]> + Send + Sync>;

/// Returns all content of a file, with the error that ended reading early, if any. A plain file
/// is mapped. Any other is unpacked into memory, up to `max_bytes`.
pub fn content(path: &Path, max_bytes: u64) -> io::Result<(Content, io::Result<()>)> {
    let file = File::open(path)?;
    if Compression::detect(&file)? == Compression::Plain {
        #[allow(unsafe_code, reason = "the memory map")]
        // SAFETY: the map is only read, by parsers that check every offset. If the file shrinks
        // meanwhile, the worker process ends and the host reports that.
        let map = unsafe { memmap2::Mmap::map(&file) }?;
        return Ok((Box::new(map), Ok(())));
    }
    let mut bytes = Vec::new();
    let status = decompress(path)?.take(max_bytes + 1).read_to_end(&mut bytes);
    if bytes.len() as u64 > max_bytes {
        let mib = max_bytes >> 20;
        return Err(io::Error::other(format!(
            "it unpacks to more than {mib} MiB. Unpack it first."
        )));
    }
    Ok((Box::new(bytes), status.map(drop)))
}

/// Reads until `buffer` is full or the input ends. Unlike `read_exact`, it keeps what came before
/// an error, which is how a truncated file is read as far as it goes.
pub fn fill(reader: &mut (impl Read + ?Sized), buffer: &mut [u8]) -> (usize, io::Result<()>) {
    let mut length = 0;
    while length < buffer.len() {
        match reader.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(count) => length += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return (length, Err(error)),
        }
    }
    (length, Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn content() -> Vec<u8> {
        (0..150_000u32).flat_map(|n| (n * 7 % 5003).to_le_bytes()).collect()
    }

    fn compress(compression: Compression) -> Vec<u8> {
        let mut bytes = Vec::new();
        match compression {
            Compression::Plain => bytes = content(),
            Compression::Bzip2 | Compression::Xz => {
                unreachable!("the regression suite has these files")
            }
            Compression::Gzip => flate2::write::GzEncoder::new(&mut bytes, Default::default())
                .write_all(&content())
                .unwrap(),
            Compression::Lz4 => {
                let info = lz4_flex::frame::FrameInfo::new()
                    .block_size(lz4_flex::frame::BlockSize::Max64KB);
                lz4_flex::frame::FrameEncoder::with_frame_info(info, &mut bytes)
                    .auto_finish()
                    .write_all(&content())
                    .unwrap()
            }
            Compression::Snappy => {
                snap::write::FrameEncoder::new(&mut bytes).write_all(&content()).unwrap()
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(&mut bytes, 3).unwrap();
                encoder.include_checksum(true).and(encoder.window_log(12)).unwrap();
                encoder.auto_finish().write_all(&content()).unwrap()
            }
            Compression::Zip => {
                let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
                for (index, part) in content().chunks(100_001).enumerate() {
                    let name = format!("chunk.{index:04}");
                    let member = archive.new_file(name.as_str());
                    let member = member.compression_method(rawzip::CompressionMethod::DEFLATE);
                    let (mut entry, config) = member.start().unwrap();
                    let deflate =
                        flate2::write::DeflateEncoder::new(&mut entry, Default::default());
                    let mut writer = config.wrap(deflate);
                    writer.write_all(part).unwrap();
                    let (deflate, descriptor) = writer.finish().unwrap();
                    deflate.finish().unwrap();
                    entry.finish(descriptor).unwrap();
                }
                archive.finish().unwrap();
            }
        }
        bytes
    }

    fn read(bytes: &[u8]) -> (Compression, Vec<u8>, io::Result<()>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut output = vec![0; 1 << 20];
        let (length, status) = fill(&mut decompress(file.path()).unwrap(), &mut output);
        output.truncate(length);
        (Compression::detect(file.as_file()).unwrap(), output, status)
    }

    const COMPRESSED: [Compression; 5] = [
        Compression::Gzip,
        Compression::Lz4,
        Compression::Snappy,
        Compression::Zip,
        Compression::Zstd,
    ];

    #[test]
    fn every_compression_is_detected_and_read() {
        for compression in COMPRESSED.into_iter().chain([Compression::Plain]) {
            let (detected, output, status) = read(&compress(compression));
            assert_eq!(detected, compression);
            assert!(status.is_ok() && output == content(), "{compression:?}: {status:?}");
        }
    }

    #[test]
    fn truncated_file_yields_prefix_then_error() {
        for compression in COMPRESSED {
            let bytes = compress(compression);
            let (_, output, status) = read(&bytes[..bytes.len() * 3 / 4]);
            assert!(output.len() > 100_001 && content().starts_with(&output), "{compression:?}");
            assert_eq!(status.unwrap_err().kind(), io::ErrorKind::UnexpectedEof, "{compression:?}");
        }
    }

    #[test]
    fn checksums_detect_changed_byte() {
        for compression in
            [Compression::Gzip, Compression::Snappy, Compression::Zip, Compression::Zstd]
        {
            let mut bytes = compress(compression);
            bytes[700] ^= 0x10;
            assert!(read(&bytes).2.is_err(), "{compression:?}");
        }
    }

    #[test]
    fn snappy_chunks_need_no_checksum() {
        let block = snap::raw::Encoder::new().compress_vec(b"packed ").unwrap();
        let mut bytes = b"\xff\x06\0\0sNaPpY".to_vec();
        bytes.extend([2, block.len() as u8, 0, 0].into_iter().chain(block));
        bytes.extend(b"\xfe\x01\0\0-\x03\x05\0\0plain");
        assert_eq!(read(&bytes).1, b"packed plain");
    }
}
