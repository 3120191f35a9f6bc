//! The kernel's symbols, from a list in the format of `/proc/kallsyms`.

/// Maximum size of a function outside any mapping, such as a BPF program.
const MAX_UNMAPPED_FUNCTION_BYTES: u64 = 1 << 16;

struct KernelSymbol {
    address: u64,
    name: Box<str>,
    is_in_image: bool,
}

#[derive(Default)]
pub struct KernelSymbols {
    /// Text symbols, sorted by address.
    symbols: Vec<KernelSymbol>,
    /// The KASLR shift: the address of the image in the list minus that in the recording.
    relocation: u64,
}

impl KernelSymbols {
    /// In the recording, `reference_symbol` was at `reference_address`. Returns `None` if `list`
    /// does not have it, or hides the addresses from this user.
    pub fn parse(list: &str, reference_symbol: &str, reference_address: u64) -> Option<Self> {
        let mut symbols = Vec::new();
        let mut listed_reference_address = None;
        for line in list.lines() {
            let mut fields = line.split_ascii_whitespace();
            let Some(address) = fields.next() else { continue };
            let Some(kind) = fields.next() else { continue };
            let Some(name) = fields.next() else { continue };
            let Ok(address) = u64::from_str_radix(address, 16) else { continue };
            if name == reference_symbol {
                listed_reference_address = Some(address);
            }
            if matches!(kind, "t" | "T" | "w" | "W")
                && !name.starts_with("__pfx_")
                && !name.starts_with('$')
            {
                let is_in_image = fields.next().is_none();
                symbols.push(KernelSymbol { address, name: name.into(), is_in_image });
            }
        }
        symbols.sort_by_key(|symbol| symbol.address);
        let listed_address = listed_reference_address.filter(|address| *address > 0)?;
        Some(Self { symbols, relocation: listed_address.wrapping_sub(reference_address) })
    }

    /// Returns `true` if the list has the addresses of the recording. Only then is it valid for modules.
    pub fn is_from_recorded_boot(&self) -> bool {
        self.relocation == 0
    }

    fn find_preceding(&self, address: u64) -> Option<&KernelSymbol> {
        let count = self.symbols.partition_point(|symbol| symbol.address <= address);
        self.symbols[..count].last()
    }

    pub fn find_in_image(&self, address: u64) -> Option<&str> {
        let symbol = self.find_preceding(address.wrapping_add(self.relocation))?;
        Some(&*symbol.name)
            .filter(|name| symbol.is_in_image && !["_etext", "_einittext"].contains(name))
    }

    pub fn find_in_module(&self, address: u64, module_start: u64) -> Option<&str> {
        if !self.is_from_recorded_boot() {
            return None;
        }
        let symbol = self.find_preceding(address)?;
        (symbol.address >= module_start).then_some(&symbol.name)
    }

    pub fn find_unmapped(&self, address: u64) -> Option<&str> {
        self.find_in_module(address, address.saturating_sub(MAX_UNMAPPED_FUNCTION_BYTES))
    }
}
