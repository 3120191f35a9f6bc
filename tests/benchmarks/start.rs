//! From the start of the process to its first frame on an X server, beside Hotspot's window.

use crate::{median, time, verdict};
use runlens_test_support::{CommandOutput, Sandbox};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

const REPEATS: usize = 9;

pub fn measure(sandbox: &Sandbox) {
    let mut server = Command::new("Xvfb")
        .args(["-displayfd", "1", "-screen", "0", "1440x900x24", "-nolisten", "tcp", "-noreset"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let display = format!(
        ":{}",
        BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap()
    );
    // eframe maps its window only once the first frame is drawn.
    let start = |mut command: Command, title: &str| {
        let mut search = Command::new("xdotool");
        search.env("DISPLAY", &display).args(["search", "--onlyvisible", "--name", title]);
        let mut child = None;
        let taken = time(|| {
            child = command.env("DISPLAY", &display).stderr(Stdio::null()).spawn().ok();
            while child.is_some() && CommandOutput::capture(&mut search).stdout.is_empty() {}
        });
        let mut child = child?;
        child.kill().and_then(|()| child.wait()).unwrap();
        Some(taken)
    };
    let source =
        std::fs::read_to_string(runlens_test_support::repository().join("tests/plugins/plain.c"))
            .unwrap();
    for plugins in [0, 50] {
        for index in 0..plugins {
            let source_path =
                sandbox.write("own.c", source.replace("plain-c", &format!("plain-{index}")));
            sandbox.compile(source_path.to_str().unwrap(), &format!("plugins/plain-{index}"), &[]);
        }
        let rounds: Vec<_> = (0..REPEATS)
            .map(|_| {
                [
                    start(sandbox.command(), "^RunLens$"),
                    start(sandbox.create_command("hotspot"), "Hotspot"),
                ]
            })
            .collect();
        let [startup_duration, peer] = [0, 1].map(|side| {
            rounds.iter().map(|round| round[side]).collect::<Option<Vec<_>>>().map(median)
        });
        let peer = peer.map_or("Hotspot is not installed".into(), |peer| {
            format!("Hotspot {peer:.0?} ({})", verdict(startup_duration <= Some(peer)))
        });
        println!(
            "first frame with {plugins} more plugins: {:.0?}, {peer}",
            startup_duration.unwrap()
        );
    }
    sandbox
        .path("plugins")
        .read_dir()
        .unwrap()
        .for_each(|file| std::fs::remove_file(file.unwrap().path()).unwrap());
    server.kill().unwrap();
    server.wait().unwrap();
}
