//! The mappings of each process, which determine the function that an address lies in.

use super::cursor::Cursor;
use super::kallsyms::KernelSymbols;
use super::symbol_table::SymbolTable;
use super::symbols::{Binary, KERNEL, SymbolResolver};
use crate::import::aggregate::SampleAggregator;
use crate::model::{IndexMap, UNKNOWN};
use foldhash::HashMap;
use runlens_plugin_common::text::decode_lossy;
use std::collections::BTreeMap;
use std::rc::Rc;

/// In a call chain, a value of at least this marks the context of the following addresses.
const FIRST_CONTEXT_MARKER: u64 = -4095i64 as u64;
const USER_CONTEXT_MARKER: u64 = -512i64 as u64;
/// The names of mappings that have no file, and hence hold JIT code.
const ANONYMOUS_PREFIXES: [&str; 5] = ["//anon", "/anon_hugepage", "/dev/zero", "[anon", "[heap]"];
const KERNEL_PID: i32 = -1;
const KERNEL_SPACE_INDEX: usize = 0;

#[derive(Debug, Clone, Copy)]
pub struct Mapping {
    start: u64,
    end: u64,
    /// The file offset of `start`. For the kernel, the address of its reference symbol.
    offset: u64,
    binary_index: usize,
}

impl Mapping {
    pub fn new(start: u64, length: u64, offset: u64) -> Self {
        Self { start, end: start.saturating_add(length), offset, binary_index: 0 }
    }
}

#[derive(Default)]
struct AddressSpace {
    /// Keyed by start address, with no overlaps. A child shares its parent's until either maps a file.
    mappings: Rc<BTreeMap<u64, Mapping>>,
    function_by_address: HashMap<u64, Option<u32>>,
}

pub struct AddressSpaces {
    pub resolver: SymbolResolver,
    /// Keyed by pid.
    processes: IndexMap<i32, AddressSpace>,
    /// The symbols are loaded when a sample first needs them.
    binaries: IndexMap<Binary, Option<SymbolTable>>,
    kernel_image: Option<Mapping>,
    kernel_symbols: Option<KernelSymbols>,
    /// Keyed by binary index and symbol index. Many processes run the same code.
    function_by_symbol: HashMap<(usize, Option<usize>), u32>,
}

impl AddressSpaces {
    pub fn new(resolver: SymbolResolver) -> Self {
        Self {
            resolver,
            processes: IndexMap::from_iter([(KERNEL_PID, AddressSpace::default())]),
            binaries: IndexMap::default(),
            kernel_image: None,
            kernel_symbols: None,
            function_by_symbol: HashMap::default(),
        }
    }

    /// A forked process starts with the mappings of `parent`, and a new program with none.
    pub fn start_process(&mut self, pid: i32, parent: Option<i32>) {
        let parent = parent.and_then(|parent| self.processes.get(&parent));
        let mappings = parent.map(|space| space.mappings.clone()).unwrap_or_default();
        self.processes.insert(pid, AddressSpace { mappings, ..AddressSpace::default() });
    }

    pub fn add_mapping(&mut self, pid: i32, mut binary: Binary, mut new: Mapping) {
        if ANONYMOUS_PREFIXES.iter().any(|prefix| binary.path.starts_with(prefix.as_bytes())) {
            let path = format!("/tmp/perf-{pid}.map").into_bytes();
            binary = Binary { path, build_id: None, inode: None };
            new.offset = new.start;
        }
        let is_kernel_image = binary.path.starts_with(KERNEL.as_bytes());
        let entry = self.binaries.entry(binary);
        new.binary_index = entry.index();
        entry.or_default();
        if is_kernel_image {
            self.kernel_image = Some(new);
        }
        let space = self.processes.entry(pid).or_default();
        let mappings = Rc::make_mut(&mut space.mappings);
        let preceding = mappings.range(..new.end).rev().map(|(_, old)| *old);
        for old in Vec::from_iter(preceding.take_while(|old| old.end > new.start)) {
            mappings.remove(&old.start);
            let before = Mapping { end: new.start, ..old };
            let offset = old.offset.wrapping_add(new.end - old.start);
            let after = Mapping { start: new.end, offset, ..old };
            for part in [before, after].into_iter().filter(|part| part.start < part.end) {
                mappings.insert(part.start, part);
            }
        }
        mappings.insert(new.start, new);
        space.function_by_address = HashMap::default();
    }

    /// Fills `stack` with the functions of a sample at `address`, the innermost first.
    #[inline]
    pub fn resolve_stack(
        &mut self,
        pid: i32,
        address: u64,
        mut is_kernel: bool,
        mut call_chain: Cursor,
        samples: &mut SampleAggregator,
        stack: &mut Vec<u32>,
    ) {
        let entry = self.processes.entry(pid);
        let process_index = entry.index();
        entry.or_default();
        let innermost = self.find_function(process_index, address, is_kernel, samples);
        stack.clear();
        stack.push(innermost.unwrap_or_else(|| samples.intern_function(UNKNOWN, UNKNOWN)));
        let mut is_first = true;
        let mut is_return_address = false;
        while let Some(address) = call_chain.read_u64() {
            if address >= FIRST_CONTEXT_MARKER {
                is_kernel = address != USER_CONTEXT_MARKER;
                is_return_address = false;
                continue;
            }
            // The chain begins with the sample's address. A return address lies past its call.
            if !std::mem::take(&mut is_first) {
                let address = address.wrapping_sub(is_return_address.into());
                stack.extend(self.find_function(process_index, address, is_kernel, samples));
            }
            is_return_address = true;
        }
    }

    /// Returns `None` for a user address in no mapping, such as those at the end of a failed unwind.
    #[inline(always)]
    fn find_function(
        &mut self,
        process_index: usize,
        address: u64,
        is_kernel: bool,
        samples: &mut SampleAggregator,
    ) -> Option<u32> {
        let space_index = if is_kernel { KERNEL_SPACE_INDEX } else { process_index };
        let cached = self.processes[space_index].function_by_address.get(&address).copied();
        cached.unwrap_or_else(|| self.resolve_address(space_index, address, is_kernel, samples))
    }

    #[cold]
    fn resolve_address(
        &mut self,
        space_index: usize,
        address: u64,
        is_kernel: bool,
        samples: &mut SampleAggregator,
    ) -> Option<u32> {
        let preceding = self.processes[space_index].mappings.range(..=address).next_back();
        let mapping =
            preceding.map(|(_, mapping)| *mapping).filter(|mapping| address < mapping.end);
        let function = if is_kernel {
            Some(self.resolve_kernel_address(mapping, address, samples))
        } else {
            mapping.and_then(|mapping| self.resolve_user_address(mapping, address, samples))
        };
        self.processes[space_index].function_by_address.insert(address, function);
        function
    }

    fn resolve_user_address(
        &mut self,
        mapping: Mapping,
        address: u64,
        samples: &mut SampleAggregator,
    ) -> Option<u32> {
        let (binary, symbols) = self.binaries.get_index_mut(mapping.binary_index)?;
        let symbols = symbols.get_or_insert_with(|| self.resolver.load_symbols(binary));
        let symbol = symbols.find_symbol((address - mapping.start).wrapping_add(mapping.offset));
        Some(*self.function_by_symbol.entry((mapping.binary_index, symbol)).or_insert_with(|| {
            let name = symbol.map(|index| symbols.demangle_name(index));
            samples.intern_function(name.as_deref().unwrap_or(UNKNOWN), &decode_lossy(&binary.path))
        }))
    }

    fn resolve_kernel_address(
        &mut self,
        mapping: Option<Mapping>,
        address: u64,
        samples: &mut SampleAggregator,
    ) -> u32 {
        let get_binary = |mapping: Mapping| self.binaries.get_index(mapping.binary_index);
        let image = self.kernel_image.and_then(|image| Some((get_binary(image)?.0, image.offset)));
        let symbols =
            self.kernel_symbols.get_or_insert_with(|| self.resolver.load_kernel_symbols(image));
        let path = mapping.and_then(get_binary).map(|(binary, _)| decode_lossy(&binary.path));
        let (name, module) = match (mapping, path.as_deref()) {
            (_, Some(path)) if path.starts_with(KERNEL) => (symbols.find_in_image(address), KERNEL),
            (Some(mapping), Some(path)) => (symbols.find_in_module(address, mapping.start), path),
            _ => (symbols.find_unmapped(address), KERNEL),
        };
        samples.intern_function(name.unwrap_or(UNKNOWN), module)
    }
}
