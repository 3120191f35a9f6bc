//! Records the `pipeline` sample through tracefs, as root: `record_pipeline FOLDER FILE`.
//!
//! A producer feeds a consumer through a pipe, and that writes to a file in FOLDER, while two more
//! threads compete for the CPUs. Each thread ends with a marker of the kernel's own account of it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const INSTANCE: &str = "/sys/kernel/tracing/instances/runlens-sample";
const ITEMS: usize = 30;
const EVENTS: &str = "sched_switch sched_waking sched_wakeup_new sched_migrate_task sched_process_fork \
    sched_process_exit irq_handler_entry irq_handler_exit softirq_entry softirq_exit block_rq_insert \
    block_rq_issue block_rq_complete sys_enter_read sys_exit_read sys_enter_write sys_exit_write \
    sys_enter_fdatasync sys_exit_fdatasync sys_enter_clock_nanosleep sys_exit_clock_nanosleep\n";

fn mark(marker: &File, text: &str) {
    { marker }.write_all(text.as_bytes()).unwrap();
}

fn compute(steps: u64) {
    (0..steps).for_each(|step| _ = std::hint::black_box(step));
}

/// Sleeps first, which brings the kernel's account up to date.
fn account(marker: &File) {
    std::thread::sleep(Duration::from_micros(200));
    let figures = fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    mark(marker, &format!("schedstat {figures}"));
}

fn work(directory: &Path, marker: &File) {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let mut output = File::create(directory.join("pipeline.out")).unwrap();
    let slice = |name: &str, steps| {
        mark(marker, &format!("B|{}|{name}", std::process::id()));
        compute(steps);
        mark(marker, "E");
    };
    let produce = || {
        for item in 0..ITEMS {
            slice("produce", 1_500_000);
            writer.write_all(&[0; 4096]).unwrap();
            mark(marker, &format!("C|{}|items|{}", std::process::id(), item + 1));
            std::thread::sleep(Duration::from_micros(800));
        }
    };
    let consume = || {
        for item in 0..ITEMS {
            let mut bytes = [0; 4096];
            reader.read_exact(&mut bytes).unwrap();
            slice("consume", 1_000_000);
            output.write_all(&bytes).unwrap();
            if item % 5 == 4 {
                output.sync_data().unwrap();
            }
        }
    };
    let hog = || compute(120_000_000);
    let threads: [(_, Box<dyn FnOnce() + Send>); 4] = [
        ("producer", Box::new(produce)),
        ("consumer", Box::new(consume)),
        ("hog a", Box::new(hog)),
        ("hog b", Box::new(hog)),
    ];
    std::thread::scope(|scope| {
        for (name, work) in threads {
            let thread = std::thread::Builder::new().name(name.into());
            thread.spawn_scoped(scope, || (work(), account(marker))).unwrap();
        }
    });
}

fn main() {
    let [directory, file] =
        [1, 2].map(|at| PathBuf::from(std::env::args_os().nth(at).expect("give FOLDER and FILE")));
    let control = |name: &str| Path::new(INSTANCE).join(name);
    fs::create_dir(INSTANCE).unwrap();
    for (name, value) in [("tracing_on", "0"), ("options/record-tgid", "1")] {
        fs::write(control(name), value).unwrap();
    }
    EVENTS.split_whitespace().for_each(|event| {
        File::options()
            .append(true)
            .open(control("set_event"))
            .unwrap()
            .write_all(format!("{event}\n").as_bytes())
            .unwrap()
    });
    fs::write(control("tracing_on"), "1").unwrap();
    work(&directory, &File::create(control("trace_marker")).unwrap());
    fs::write(control("tracing_on"), "0").unwrap();
    fs::write(file, fs::read(control("trace")).unwrap()).unwrap();
    fs::remove_dir(INSTANCE).unwrap();
}
