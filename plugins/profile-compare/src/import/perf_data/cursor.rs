//! Bounds-checked reading of numbers in a recording's byte order.

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub is_little_endian: bool,
}

macro_rules! define_readers {
    ($($name:ident $integer:ty),*) => {
        $(#[inline]
        pub fn $name(&mut self) -> Option<$integer> {
            let (&bytes, rest) = self.bytes.split_first_chunk()?;
            self.bytes = rest;
            Some(if self.is_little_endian {
                <$integer>::from_le_bytes(bytes)
            } else {
                <$integer>::from_be_bytes(bytes)
            })
        })*
    };
}

impl<'a> Cursor<'a> {
    define_readers!(read_u16 u16, read_u32 u32, read_u64 u64);

    /// Returns a cursor over the next `length` bytes, and advances past them.
    #[inline]
    pub fn split_off(&mut self, length: u64) -> Option<Self> {
        let bytes = self.bytes.split_off(..usize::try_from(length).ok()?)?;
        Some(Self { bytes, ..*self })
    }

    /// Returns a cursor over `length` bytes at `offset`.
    pub fn get_range(mut self, offset: u64, length: u64) -> Option<Self> {
        self.split_off(offset)?;
        self.split_off(length)
    }

    /// Returns the bytes before the first NUL.
    pub fn get_c_string(self) -> &'a [u8] {
        self.bytes.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// Reads a `perf_header_string`: a length, then a NUL-padded string.
    pub fn read_string(&mut self) -> Option<String> {
        let length = self.read_u32()?;
        Some(String::from_utf8_lossy(self.split_off(length.into())?.get_c_string()).into())
    }
}
