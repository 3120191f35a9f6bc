//! Normalizes function and module names, so that they pair across builds and tools.

use crate::model::{Function, UNKNOWN};
use regex::Regex;
use std::sync::LazyLock;

/// Matches the suffixes of clones and outlined regions, symbol versions, and Rust's symbol hashes.
static SYMBOL_SUFFIXES: LazyLock<Regex> = LazyLock::new(|| {
    let words = "_omp_fn|omp_outlined\\w*|constprop|isra|part|cold|extracted|lto_priv|llvm|localalias|specialized|__uniq|\\d+";
    Regex::new(&format!(
        r"(?:\s*\[clone [^\]]*\]|\.(?:{words})|@@?[A-Z_]+[\d.]+|::h[0-9a-f]{{16}})+$"
    ))
    .expect("the pattern is valid")
});

/// Returns `true` if `name` is an address, or a tool's placeholder for a missing symbol.
pub fn is_unknown(name: &str) -> bool {
    let is_address =
        name.strip_prefix("0x").unwrap_or(name).bytes().all(|byte| byte.is_ascii_hexdigit());
    [UNKNOWN, "unknown_function", "Unknown function", "unknown_kernel_region"].contains(&name)
        || (is_address && (name.starts_with("0x") || name.len() == 16))
}

pub fn is_kernel(module: &str) -> bool {
    module == "kernel"
        || module.starts_with("[kernel")
        || module.starts_with("vmlinux")
        || module.contains(".ko")
}

/// Returns `true` for `perf-PID.map`, which is how perf names a process's anonymous code.
pub fn is_jit_map(module: &str) -> bool {
    module.starts_with("perf-") && module.ends_with(".map")
}

/// Returns `libc` for `libc-2.31.so` and `libc.so.6`. All executables normalize to one name, since
/// two builds often have different file names.
pub fn normalize_module(module: &str) -> &str {
    if is_kernel(module) {
        "the kernel"
    } else if let Some((library, _)) = module.split_once(".so") {
        strip_library_version(library)
    } else if module.is_empty() || module == UNKNOWN {
        "no known module"
    } else if is_jit_map(module) {
        "JIT code"
    } else if module.starts_with('[') {
        module
    } else {
        "the program"
    }
}

fn strip_library_version(library: &str) -> &str {
    let is_version = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    match library.rsplit_once('-') {
        Some((name, suffix)) if is_version(suffix) => name,
        _ => library,
    }
}

/// Returns `name` without symbol suffixes, and without the parts of a C++ signature that only some
/// tools print.
fn normalize_function_name(name: &str) -> &str {
    let name = match SYMBOL_SUFFIXES.find(name) {
        Some(suffixes) if suffixes.start() > 0 => &name[..suffixes.start()],
        _ => name,
    };
    let name = name.strip_suffix(" const").unwrap_or(name);
    match strip_parameter_list(name) {
        Some(name) => strip_return_type(name),
        None => strip_fortran_underscore(name),
    }
}

/// Returns `None` if `signature` does not end in a parameter list.
fn strip_parameter_list(signature: &str) -> Option<&str> {
    if !signature.ends_with(')') {
        return None;
    }
    let mut depth = 0;
    let list_offset = signature.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    Some(&signature[..list_offset]).filter(|name| !name.is_empty() && !name.ends_with("operator"))
}

/// Only the signature of a function template starts with its return type.
fn strip_return_type(name: &str) -> &str {
    if !name.ends_with('>') || name.contains("operator") {
        return name;
    }
    let mut depth = 0;
    let space_offset = name.bytes().rposition(|byte| {
        depth += i32::from(b">)".contains(&byte)) - i32::from(b"<(".contains(&byte));
        depth == 0 && byte == b' '
    });
    space_offset.map_or(name, |offset| &name[offset + 1..])
}

/// MAQAO drops the trailing underscore of a Fortran routine, but not that of its clones.
fn strip_fortran_underscore(name: &str) -> &str {
    match name.strip_suffix('_') {
        Some(routine) if !routine.is_empty() && !routine.ends_with('_') => routine,
        _ => name,
    }
}

/// Returns the name by which `function` pairs with those of other runs. All clones and outlined
/// regions of a function have the same key.
pub fn get_pairing_key(function: &Function) -> String {
    if is_unknown(&function.name) {
        format!("{UNKNOWN} in {}", normalize_module(&function.module))
    } else {
        normalize_function_name(&function.name).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalize_function_name_strips_suffixes_and_signatures() {
        let cases = [
            ("f(int, p*) [clone .extracted.18]", "f"),
            ("f._omp_fn.0", "f"),
            ("f.constprop.1.isra.0.cold", "f"),
            ("rhs_._omp_fn.0", "rhs"),
            ("int next<int>(int, t<int>*)", "next<int>"),
            ("(anonymous namespace)::a<b, c>::get() const", "(anonymous namespace)::a<b, c>::get"),
            ("a::operator()(int)", "a::operator()"),
            ("a::operator()", "a::operator()"),
            ("runtime.(*heap).alloc.func1", "runtime.(*heap).alloc.func1"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
        ];
        for (name, expected) in cases {
            assert_eq!(normalize_function_name(name), expected);
        }
    }

    #[test]
    fn normalize_module_strips_versions_and_merges_executables() {
        assert_eq!(
            ["libc-2.31.so", "libc.so.6", "a.out"].map(normalize_module),
            ["libc", "libc", "the program"]
        );
    }
}
