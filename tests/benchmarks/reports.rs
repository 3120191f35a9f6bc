//! `runlens report` from an empty cache and after a change of parameters.

use crate::{median, time, verdict};
use runlens_test_support::{CommandOutput, Sandbox};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const REPEATS: u32 = 15;
/// With less to inflate than this, a report is mostly the starting of processes and opening of files.
const LARGE_MEMBER_BYTES: usize = 20 << 20;

pub fn measure(sandbox: &Sandbox, name: &str, trace: &Path) {
    let report = |seed: u32| {
        let mut command = sandbox.command();
        command
            .arg("report")
            .arg(trace)
            .args(["--set=cores=8", &format!("--set=sched_random_initial_layout={seed}")]);
        time(|| drop(CommandOutput::capture(&mut command).assert_success()))
    };
    let mut baseline = Inflation::of(trace);
    // In turns, so that all three meet the same load on the machine.
    let rounds = (0..REPEATS).map(|_| {
        let _ = std::fs::remove_dir_all(sandbox.path("cache"));
        [report(1), report(2), baseline.time()]
    });
    let rounds: Vec<_> = rounds.collect();
    let [first, changed, inflate] =
        [0, 1, 2].map(|part| median(rounds.iter().map(|round| round[part])));
    let share = first.div_duration_f64(inflate);
    // The target against inflating stands in for the peer where that is not at hand.
    let launcher = std::env::var_os("RUNLENS_PEER");
    let target = if launcher.is_none() && baseline.buffer.len() >= LARGE_MEMBER_BYTES {
        format!(" (target 2: {})", verdict(share <= 2.0))
    } else {
        String::new()
    };
    println!("{name}, 8 cores");
    println!("  first report        {first:>9.1?}");
    println!("  changed parameter   {changed:>9.1?}");
    println!(
        "  libdeflate alone    {inflate:>9.1?}   first report {share:.2} times as long{target}"
    );
    match launcher.map(|launcher| peer(launcher.as_ref(), trace)) {
        Some(Ok(peer)) => {
            let (first, changed) = (peer.div_duration_f64(first), peer.div_duration_f64(changed));
            println!(
                "  schedule_stats      {peer:>9.1?}   first report {first:.0} times faster (target 40: {})",
                verdict(first >= 40.0)
            );
            println!(
                "{:34}changed parameter {changed:.0} times faster (target 200: {})",
                "",
                verdict(changed >= 200.0)
            );
        }
        Some(Err(message)) => println!("  schedule_stats failed: {message}"),
        None => {}
    }
    println!();
}

pub fn peer(launcher: &Path, trace: &Path) -> Result<Duration, String> {
    let mut peer = Command::new(launcher);
    peer.args(["-tool", "schedule_stats", "-core_sharded", "-cores", "8", "-indir"]).arg(trace);
    let start = Instant::now();
    let finished = CommandOutput::capture(&mut peer);
    if finished.status == Some(0) {
        Ok(start.elapsed())
    } else {
        Err(finished.stderr.lines().next().unwrap_or_default().into())
    }
}

/// Inflates every member on one thread, from memory into a buffer that is already in use.
struct Inflation {
    members: Vec<Vec<u8>>,
    buffer: Vec<u8>,
}

impl Inflation {
    fn of(trace: &Path) -> Self {
        let (mut members, mut largest) = (Vec::new(), 0);
        let paths = trace.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.to_string_lossy().ends_with(".trace.zip")) {
            let archive = rawzip::ZipArchive::from_slice(std::fs::read(path).unwrap()).unwrap();
            let mut entries = archive.entries();
            while let Some(entry) = entries.next_entry().unwrap() {
                members.push(archive.get_entry(entry.wayfinder()).unwrap().data().to_vec());
                largest = largest.max(entry.uncompressed_size_hint() as usize);
            }
        }
        Self { members, buffer: vec![1; largest] }
    }

    fn time(&mut self) -> Duration {
        let mut inflater = libdeflater::Decompressor::new();
        time(|| {
            for member in &self.members {
                inflater.deflate_decompress(member, &mut self.buffer).unwrap();
            }
        })
    }
}
