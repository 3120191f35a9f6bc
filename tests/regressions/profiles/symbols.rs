//! The names of addresses in `perf.data`.

use super::*;
use runlens_test_support::CommandOutput;
use runlens_test_support::perf_data::*;

fn list_function_names(sandbox: &Sandbox, arguments: &str, cache: &str) -> Vec<String> {
    let mut command = sandbox.command();
    command.env("PERF_BUILDID_DIR", cache).args(["table", "functions", "--format", "json"]);
    let rows = CommandOutput::capture(command.args(arguments.split(' '))).json();
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row["function"].as_str().unwrap().into()).collect()
}

#[test]
fn kernel_and_module_symbols_resolve_with_either_reference_symbol() {
    let sandbox = create_sandbox();
    for symbol in ["text", "stext"] {
        let names = list_function_names(
            &sandbox,
            &format!("kernel_{symbol}.data"),
            &format!("buildid_{symbol}"),
        );
        assert_eq!(names, ["xfs_buf_find", "clear_page_erms"]);
    }
}

#[test]
fn symbol_list_of_another_boot_names_the_kernel_image_but_no_module() {
    let sandbox = create_sandbox();
    sandbox
        .shell("sed -i s/^ffffffff81/ffffffff9a/ buildid_text/.build-id/*/*/kallsyms")
        .assert_success();
    let names = list_function_names(&sandbox, "kernel_text.data", "buildid_text");
    assert_eq!(names, ["[unknown]", "clear_page_erms"]);
}

#[test]
fn kernel_without_a_build_id_resolves_from_symfs_or_warns() {
    let sandbox = create_sandbox();
    let start = 0xffff_ffff_8100_0000;
    let mut writer = RecordWriter::default();
    let mapping = [u64::from(u32::MAX), start, 0x1000, start];
    writer.add_record(MMAP, MISC_KERNEL, &mapping, "[kernel.kallsyms]_text\0", &[0, 0]);
    writer.add_sample(MISC_KERNEL, 7, PERIOD_NS, start + 0x110);
    let release = (FEATURE_OS_RELEASE, encode_string("0.0.0-other"));
    sandbox.write("run.data", writer.encode_file(&[release]));
    sandbox.run("report run.data").assert_status(0, &["the kernel's symbols"]);
    sandbox.write("root/proc/kallsyms", "ffffffff81000000 T _text\nffffffff81000100 T copy_page\n");
    assert_eq!(list_function_names(&sandbox, "run.data --set symfs=root", "none"), ["copy_page"]);
}

/// Has a function with an inner label, a function without a size, and a symbol without a type.
#[cfg(target_os = "linux")]
const ASSEMBLY: &str = r#"
    .text
    .type sized, %function
sized: .ascii "MARKER.."
inner_label: .skip 24
    .size sized, 32
    .type sizeless, %function
sizeless: .skip 32
untyped: .skip 32
"#;

/// Links `root/app`, and writes `run.data` with samples in each of its three functions.
#[cfg(target_os = "linux")]
fn record_assembly(sandbox: &Sandbox, build_id_style: &str) {
    sandbox.write("root/app.s", ASSEMBLY);
    let options = format!("-shared -nostdlib -Wl,--build-id={build_id_style}");
    sandbox.shell(&format!("cc {options} root/app.s -o root/app")).assert_success();
    let binary = std::fs::read(sandbox.path("root/app")).unwrap();
    let offset = binary.windows(6).position(|bytes| bytes == b"MARKER").unwrap() as u64;
    let task = pack_pair(7, 7);
    let mut writer = RecordWriter::default();
    writer.add_record(MMAP, MISC_USER, &[task, 0x1000, 0x1000, offset], "/opt/app\0", &[task, 1]);
    for (index, address) in (1..).zip([0x1010, 0x1010, 0x1010, 0x1030, 0x1030, 0x1050]) {
        writer.add_sample(MISC_USER, 7, index * PERIOD_NS, address);
    }
    sandbox.write("run.data", writer.encode_file(&[]));
}

#[test]
#[cfg(target_os = "linux")]
fn symbols_without_a_size_extend_to_the_next_symbol() {
    let sandbox = create_sandbox();
    record_assembly(&sandbox, "sha1");
    let names = list_function_names(&sandbox, "run.data --set symfs=root", "none");
    assert_eq!(names, ["sized", "sizeless", "untyped"]);
}

#[test]
#[cfg(target_os = "linux")]
fn debug_link_resolves_a_stripped_binary_by_build_id_or_checksum() {
    for build_id_style in ["sha1", "none"] {
        let sandbox = create_sandbox();
        record_assembly(&sandbox, build_id_style);
        let script = "cd root; mkdir .debug; objcopy --only-keep-debug app .debug/app.debug
                      objcopy --strip-all --add-gnu-debuglink=.debug/app.debug app";
        sandbox.shell(script).assert_success();
        let names = list_function_names(&sandbox, "run.data --set symfs=root", "none");
        assert_eq!(names, ["sized", "sizeless", "untyped"]);

        let other_build =
            "cc -shared -nostdlib -Wl,--build-id=md5 root/app.s -o root/.debug/app.debug";
        sandbox.shell(other_build).assert_success();
        sandbox
            .run("report run.data --set symfs=root")
            .assert_status(0, &["symbols are missing for app"]);
    }
}

#[test]
fn jit_code_resolves_from_a_map_beside_the_recording() {
    let sandbox = create_sandbox();
    // No system has a process with this id, so `/tmp` has no map of it.
    let pid = 99_999_999;
    let task = pack_pair(pid, pid);
    let mut writer = RecordWriter::default();
    writer.add_record(MMAP, MISC_USER, &[task, 0x5000, 0x1000, 0], "//anon\0", &[task, 1]);
    writer.add_sample(MISC_USER, pid, PERIOD_NS, 0x5110);
    sandbox.write("run.data", writer.encode_file(&[]));
    sandbox.run("report run.data").assert_status(0, &["symbols of JIT code are missing"]);
    sandbox
        .write(&format!("perf-{pid}.map"), "5100 20 JS:~old app.js:1\n5100 40 JS:*run app.js:9\n");
    assert_eq!(list_function_names(&sandbox, "run.data", "none"), ["JS:*run app.js:9"]);
}
