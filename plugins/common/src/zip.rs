//! Zip archives whose members are read one by one, on any thread, or salvaged from a truncated file.

use crate::compression::READ_BUFFER_BYTES;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// Where a member lies in its archive. It holds no open file.
#[derive(Debug, Clone)]
pub struct Member {
    pub name: String,
    pub is_symbolic_link: bool,
    /// Its size once inflated, as the archive claims.
    pub inflated_bytes: u64,
    data: (u64, u64),
    method: CompressionMethod,
    crc: u32,
}

/// Returns the members in archive order. Fails if the directory at the end of the file is missing.
pub fn list_members(file: &File, size: u64) -> io::Result<Vec<Member>> {
    let mut buffer = vec![0; size.clamp(1024, rawzip::RECOMMENDED_BUFFER_SIZE as u64) as usize];
    let archive =
        ZipArchive::from_file(file.try_clone()?, &mut buffer).map_err(io::Error::other)?;
    let mut entries = archive.entries(&mut buffer);
    let mut members = Vec::new();
    while let Some(entry) = entries.next_entry().map_err(io::Error::other)? {
        let local = archive.get_entry(entry.wayfinder()).map_err(io::Error::other)?;
        members.push(Member {
            name: String::from_utf8_lossy(entry.file_path().as_ref()).replace('\\', "/"),
            is_symbolic_link: entry.mode().is_symlink(),
            inflated_bytes: entry.uncompressed_size_hint(),
            data: local.compressed_data_range(),
            method: entry.compression_method(),
            crc: entry.crc32(),
        });
    }
    Ok(members)
}

impl Member {
    pub fn is_directory(&self) -> bool {
        self.name.ends_with('/')
    }

    /// Returns the content of the member, checked against its CRC at the end.
    pub fn open(&self, mut file: File) -> io::Result<Box<dyn Read + Send>> {
        file.seek(SeekFrom::Start(self.data.0))?;
        // Deflate expands so much that a small buffer is enough, and a peek reads no more than that.
        let data = BufReader::new(file.take(self.data.1.saturating_sub(self.data.0)));
        let content: Box<dyn Read + Send> = match self.method {
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(data)),
            CompressionMethod::STORE => Box::new(data),
            CompressionMethod::BZIP2 => Box::new(bzip2::bufread::BzDecoder::new(data)),
            CompressionMethod::XZ => Box::new(lzma_rust2::XzReader::new(data, false)),
            CompressionMethod::ZSTD => Box::new(zstd::Decoder::with_buffer(data)?),
            other => return Err(io::Error::other(format!("zip method {other} is not supported"))),
        };
        Ok(Box::new(Checked { content, hasher: crc32fast::Hasher::new(), crc: self.crc }))
    }
}

struct Checked {
    content: Box<dyn Read + Send>,
    /// Three times as fast as the one that comes with flate2, where the processor has wide vectors.
    hasher: crc32fast::Hasher,
    crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() && self.hasher.clone().finalize() != self.crc {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a wrong zip checksum"));
        }
        Ok(count)
    }
}

/// Returns `true` for `chunk.0001` or `1`: the names under which DynamoRIO splits one stream.
fn is_chunk_name(name: &str) -> bool {
    let number = name.strip_prefix("chunk.").unwrap_or(name);
    !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns `true` if `members` are one file, or the chunks of one stream.
pub fn is_single_stream(members: &[Member]) -> bool {
    members.len() < 2 || members.iter().all(|member| is_chunk_name(&member.name))
}

fn create_multiple_files_error() -> io::Error {
    io::Error::other("the zip archive holds several files")
}

/// Returns the members end to end. Fails unless they are a single stream.
pub(crate) fn open_concatenated(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    let mut file = File::open(path)?;
    Ok(match list_members(&file, file.metadata()?.len()) {
        Ok(members) if !is_single_stream(&members) => return Err(create_multiple_files_error()),
        Ok(members) => Box::new(Chain {
            archive: path.into(),
            members: members.into_iter(),
            current: Box::new(io::empty()),
        }),
        Err(_) => {
            file.rewind()?;
            let file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
            Box::new(Salvage {
                inflater: DeflateDecoder::new(file),
                in_member: false,
                has_read_member: false,
            })
        }
    })
}

struct Chain {
    archive: Box<Path>,
    members: std::vec::IntoIter<Member>,
    current: Box<dyn Read + Send>,
}

impl Read for Chain {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some(member) = self.members.next() else { return Ok(0) };
            self.current = member.open(File::open(&self.archive)?)?;
        }
    }
}

/// Walks the local headers of an archive that has lost its directory. A writer that was killed
/// leaves no sizes there, so each deflate stream has to find its own end.
struct Salvage {
    inflater: DeflateDecoder<BufReader<File>>,
    in_member: bool,
    has_read_member: bool,
}

impl Read for Salvage {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.in_member {
                let name = read_local_header(self.inflater.get_mut())?;
                if std::mem::replace(&mut self.has_read_member, true) && !is_chunk_name(&name) {
                    return Err(create_multiple_files_error());
                }
                self.inflater.reset_data();
                self.in_member = true;
            }
            let count = self.inflater.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.in_member = false;
        }
    }
}

/// Moves past the next local header, and past the data descriptor that may precede it. Returns
/// the name of the member.
fn read_local_header(file: &mut impl BufRead) -> io::Result<String> {
    const MAX_DESCRIPTOR_BYTES: usize = 24;
    let mut window = [0; 4];
    for _ in 0..MAX_DESCRIPTOR_BYTES + window.len() {
        window.rotate_left(1);
        file.read_exact(&mut window[3..])?;
        if window == *b"PK\x03\x04" {
            let mut fixed = [0; 26];
            file.read_exact(&mut fixed)?;
            let length_at =
                |offset: usize| u64::from(u16::from_le_bytes([fixed[offset], fixed[offset + 1]]));
            let mut name = Vec::new();
            file.take(length_at(22)).read_to_end(&mut name)?;
            io::copy(&mut file.take(length_at(24)), &mut io::sink())?;
            return Ok(String::from_utf8_lossy(&name).into_owned());
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
