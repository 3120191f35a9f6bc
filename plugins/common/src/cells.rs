//! Splits one line of CSV into cells.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

pub const SEPARATORS: [u8; 4] = *b"\t;,|";

pub struct Splitter {
    pub separator: u8,
    reader: Reader,
    field: Vec<u8>,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        Self {
            separator,
            reader: ReaderBuilder::new().delimiter(separator).build(),
            field: Vec::new(),
        }
    }

    /// Returns the trimmed cells of a line, without the empty ones at its end.
    pub fn cells(&mut self, line: &str) -> Vec<String> {
        let mut rest = line.trim_matches(' ').as_bytes();
        let mut cells = Vec::new();
        let mut length = 0;
        self.reader.reset();
        self.field.resize(self.field.len().max(rest.len() + 1), 0);
        loop {
            let (result, read, written) = self.reader.read_field(rest, &mut self.field[length..]);
            (rest, length) = (&rest[read..], length + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } => {
                    let cell = String::from_utf8_lossy(&self.field[..std::mem::take(&mut length)]);
                    cells.push(cell.trim().trim_matches('"').to_owned());
                }
                ReadFieldResult::OutputFull | ReadFieldResult::End => break,
            }
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        cells
    }
}
