//! The function symbols of an ELF file and its debug file, or of a JIT map.

use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SectionKind, SymbolKind,
};
use std::cmp::Reverse;
use std::fs::File;

pub type ElfFile<'a> = object::File<'a, &'a ReadCache<File>>;

struct Segment {
    file_offset: u64,
    file_size: u64,
    address: u64,
}

struct Symbol {
    start: u64,
    /// For a symbol without a size, the end of its section. The next symbol ends it earlier.
    end: u64,
    has_size: bool,
    name: Box<str>,
}

#[derive(Default)]
pub struct SymbolTable {
    segments: Vec<Segment>,
    /// Sorted by address.
    symbols: Vec<Symbol>,
}

impl SymbolTable {
    /// Creates a table with the segments of `file` and no symbols.
    pub fn new(file: &ElfFile) -> Self {
        let segments = file.segments().map(|segment| {
            let (file_offset, file_size) = segment.file_range();
            Segment { file_offset, file_size, address: segment.address() }
        });
        Self { segments: segments.collect(), symbols: Vec::new() }
    }

    /// Parses the lines `START SIZE NAME` of a `perf-PID.map`. Its file offsets are addresses.
    pub fn parse_jit_map(text: &str) -> Self {
        let parse_number = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
        let parse_line = |line: &str| {
            let mut fields = line.splitn(3, ' ');
            let start = parse_number(fields.next()?)?;
            let end = start.checked_add(parse_number(fields.next()?)?)?;
            Some(Symbol { start, end, has_size: true, name: fields.next()?.into() })
        };
        // Where an address was reused, the last entry is kept.
        let mut symbols: Vec<_> = text.lines().rev().filter_map(parse_line).collect();
        symbols.sort_by_key(|symbol| symbol.start);
        symbols.dedup_by_key(|symbol| symbol.start);
        let segments = vec![Segment { file_offset: 0, file_size: u64::MAX, address: 0 }];
        Self { segments, symbols }
    }

    /// Returns the index of the function at `file_offset`.
    pub fn find_symbol(&self, file_offset: u64) -> Option<usize> {
        let segment = (self.segments.iter())
            .find(|segment| file_offset.wrapping_sub(segment.file_offset) < segment.file_size)?;
        let address = file_offset.wrapping_sub(segment.file_offset).wrapping_add(segment.address);
        let index =
            self.symbols.partition_point(|symbol| symbol.start <= address).checked_sub(1)?;
        (address < self.symbols[index].end).then_some(index)
    }

    /// Returns the name as perf prints it: with no arguments, and for C++ with no clone suffix.
    pub fn demangle_name(&self, index: usize) -> String {
        let name = &*self.symbols[index].name;
        if (name.starts_with("_R") || name.contains("17h"))
            && let Ok(demangled) = rustc_demangle::try_demangle(name)
        {
            return format!("{demangled:#}");
        }
        if !name.starts_with("_Z") {
            return name.into();
        }
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        let mangled = name.split(['.', '@']).next();
        let symbol = mangled.and_then(|mangled| cpp_demangle::Symbol::new(mangled).ok());
        symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or(name.into())
    }

    /// Adds the symbols of `file`. Of several names for one address, the public one is kept.
    pub fn add_symbols(&mut self, file: &ElfFile) {
        let mut ranked = Vec::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let is_function = symbol.kind() == SymbolKind::Text;
            // Assembly code often has symbols with neither a type nor a size.
            if !is_function && !matches!(symbol.kind(), SymbolKind::Unknown | SymbolKind::Label) {
                continue;
            }
            let section =
                symbol.section_index().and_then(|index| file.section_by_index(index).ok());
            let Some((section, name)) = section.zip(symbol.name().ok()) else { continue };
            // In a debug file, the code sections have no content and hence another kind.
            let is_code = || {
                section.kind() == SectionKind::Text
                    || section.name().is_ok_and(|name| name.starts_with(".text"))
            };
            if name.is_empty()
                || name.starts_with(['$', '.']) && !is_function
                || !(is_function || is_code())
            {
                continue;
            }
            let start = symbol.address();
            let has_size = symbol.size() > 0;
            let end = if has_size {
                start.saturating_add(symbol.size())
            } else {
                section.address().saturating_add(section.size())
            };
            let underscore_count = name.bytes().take_while(|&byte| byte == b'_').count();
            let rank =
                (symbol.is_weak(), !symbol.is_global(), underscore_count, Reverse(name.len()));
            if start < end {
                ranked.push((rank, Symbol { start, end, has_size, name: name.into() }));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        self.symbols.extend(ranked.into_iter().map(|(_, symbol)| symbol));
        self.symbols.sort_by_key(|symbol| (symbol.start, !symbol.has_size));
        // A label inside a function belongs to that function.
        self.symbols.dedup_by(|symbol, previous| {
            symbol.start == previous.start
                || (!symbol.has_size && previous.has_size && symbol.start < previous.end)
        });
    }
}
