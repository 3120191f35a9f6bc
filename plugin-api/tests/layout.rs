//! What version 1 fixed. Fields may be appended, and nothing else may change.

use runlens_plugin_api::abi::{self, Descriptor, HostTable};
use runlens_plugin_api::{FlowKind, State};
use std::mem::offset_of;

/// The offset of a struct's pointer with this index, after its two numbers.
const fn slot(index: usize) -> usize {
    8 + index * size_of::<usize>()
}

#[test]
fn abi_struct_layouts_are_stable() {
    let descriptor = [
        offset_of!(Descriptor, abi_version),
        offset_of!(Descriptor, size),
        offset_of!(Descriptor, run),
    ];
    assert_eq!(descriptor, [0, 4, slot(0)]);
    let host = [
        offset_of!(HostTable, abi_version),
        offset_of!(HostTable, size),
        offset_of!(HostTable, context),
        offset_of!(HostTable, send),
        offset_of!(HostTable, write_batch),
        offset_of!(HostTable, read_batch),
    ];
    assert_eq!(host, [0, 4, slot(0), slot(1), slot(2), slot(3)]);
    assert_eq!([size_of::<Descriptor>(), size_of::<HostTable>()], [slot(1), slot(4)]);
}

#[test]
fn enum_codes_are_stable() {
    use State::*;
    assert_eq!((abi::ABI_VERSION, abi::ENTRY_SYMBOL), (1, "runlens_plugin"));
    assert_eq!([abi::OK, abi::FAILED, abi::END], [0, -1, 1]);
    let states =
        [Activity, Running, Kernel, Interrupt, Hypervisor, Stolen, Runnable, Blocked, Idle];
    assert_eq!(states.map(|state| state as u8), [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(
        [FlowKind::Wakeup, FlowKind::Message, FlowKind::Spawn].map(|kind| kind as u8),
        [0, 1, 2]
    );
}
