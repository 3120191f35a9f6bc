//! The CPU time of a frame of the whole window, up to its triangles, while the timeline pans.
//!
//! One trace gives both runs. Only its time slice differs, and with it the number of spans.

use crate::window::Window;
use crate::{median, time, verdict, window};
use egui::{Event, Modifiers, MouseWheelUnit, TouchPhase, pos2, vec2};
use runlens_base::TaskContext;
use runlens_engine::Engine;
use runlens_run::RunSpec;
use runlens_table::TableSource;
use runlens_test_support::Sandbox;
use std::path::Path;
use std::time::Duration;

pub const FRAMES: usize = 200;
/// A switch makes a span on the core and two on the thread.
const SPANS_PER_SWITCH: u64 = 3;

impl Window {
    fn open(sandbox: &Sandbox, trace: &Path, quantum: u64) -> Self {
        let mut spec = RunSpec::new("schedule-sim", vec![trace.into()]);
        // First in, first out, so that each preemption is a switch.
        spec.params.0.extend([
            ("sched_quantum".into(), quantum.into()),
            ("sched_order_time".into(), false.into()),
        ]);
        let (engine, mut spans) =
            (Engine::start(window::config(sandbox), &TaskContext::default()).unwrap(), 0);
        let first = time(|| {
            spans = engine
                .load_run(&spec, &TaskContext::default())
                .unwrap()
                .get_table("spans")
                .unwrap()
                .rows()
        });

        let mut window = Self::new(sandbox, Vec::new());
        window.workbench.open_run(spec);
        let reopened = time(|| _ = window.wait_until_idle());
        println!(
            "{spans} spans: simulated and indexed in {first:.2?}, reopened in the window in {reopened:.1?}"
        );
        window.frame(vec![Event::PointerMoved(pos2(780.0, 100.0))]);
        window
    }

    /// Out for half of the frames and back again, so that the view never repeats a frame.
    pub fn panning_frame(&mut self, index: usize) -> Duration {
        let delta = vec2(if index < FRAMES / 2 { 7.0 } else { -7.0 }, 0.0);
        let wheel = Event::MouseWheel {
            unit: MouseWheelUnit::Point,
            delta,
            phase: TouchPhase::Move,
            source: egui::MouseWheelSource::Trackpad,
            modifiers: Modifiers::NONE,
        };
        self.frame(vec![wheel])
    }
}

pub fn measure(sandbox: &Sandbox, trace: &Path, instructions: u64) {
    let mut windows = [100_000, 52_000_000]
        .map(|spans| Window::open(sandbox, trace, instructions * SPANS_PER_SWITCH / spans));
    let mut worst = 0.0f64;
    println!("{:>10} {:>10} {:>10}  ratio", "zoom", "small", "large");
    for level in 0..22 {
        let times: Vec<_> = (0..FRAMES)
            .map(|index| windows.each_mut().map(|window| window.panning_frame(index)))
            .collect();
        let [small, large] = [0, 1].map(|window| median(times.iter().map(|pair| pair[window])));
        let ratio = large.div_duration_f64(small);
        println!(
            "{:>10} {:>7} µs {:>7} µs  {ratio:.2}",
            1u32 << level,
            small.as_micros(),
            large.as_micros()
        );
        worst = worst.max(ratio);
        windows.iter_mut().for_each(|window| _ = window.frame(vec![Event::Zoom(2.0)]));
    }
    println!("worst ratio {worst:.2} (target 2: {})", verdict(worst <= 2.0));
}
