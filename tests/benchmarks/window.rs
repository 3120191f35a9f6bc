//! The whole window with no display, frame by frame.

use egui::{
    Context, Event, Key, Modifiers, PlatformOutput, PointerButton, Pos2, RawInput, Rect, pos2, vec2,
};
use runlens_engine::Config;
use runlens_shell::Workbench;
use runlens_test_support::Sandbox;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// That of a screen at 60 Hz.
pub const FRAME: Duration = Duration::from_millis(16);

pub struct Window {
    context: Context,
    pub workbench: Workbench,
}

pub fn config(sandbox: &Sandbox) -> Config {
    Config {
        cache_directory: Some(sandbox.path("cache")),
        ..Config::new(sandbox.executable.clone(), runlens_test_support::bundled_plugins())
    }
}

/// Views sort, filter and sum on threads of this name.
fn has_task() -> bool {
    let mut threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    threads
        .any(|thread| std::fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"task\n"))
}

impl Window {
    pub fn new(sandbox: &Sandbox, paths: Vec<PathBuf>) -> Self {
        // Its threads would take the name of the task that first used them.
        _ = rayon::ThreadPoolBuilder::new().build_global();
        let context = Context::default();
        Self { workbench: Workbench::new(&context, config(sandbox), None, paths), context }
    }

    fn draw(&mut self, events: Vec<Event>) -> PlatformOutput {
        let screen_rect = Some(Rect::from_min_size(pos2(0.0, 0.0), vec2(1440.0, 900.0)));
        let input = RawInput { screen_rect, events, ..RawInput::default() };
        let mut output = self.context.run_ui(input, |ui| self.workbench.ui(ui));
        output.textures_delta.clear();
        std::hint::black_box(self.context.tessellate(output.shapes, output.pixels_per_point));
        output.platform_output
    }

    /// Gives its CPU time, up to its triangles.
    pub fn frame(&mut self, events: Vec<Event>) -> Duration {
        crate::time(|| _ = self.draw(events))
    }

    /// The names of the controls on screen, each with its middle.
    pub fn controls(&mut self) -> Vec<(String, Pos2)> {
        self.context.enable_accesskit();
        let nodes = self.draw(Vec::new()).accesskit_update.unwrap().nodes;
        self.context.disable_accesskit();
        let named = nodes.iter().filter_map(|(_, node)| {
            let (name, place) = (node.label().or(node.value())?, node.bounds()?);
            let middle =
                pos2((place.x0 + place.x1) as f32 / 2.0, (place.y0 + place.y1) as f32 / 2.0);
            Some((name.to_owned(), middle))
        });
        named.collect()
    }

    /// The titles of those that the palette offers.
    pub fn panels(&mut self) -> Vec<String> {
        self.press(Key::K, Modifiers::COMMAND);
        let names = self.controls().into_iter();
        let mut titles: Vec<_> = names
            .filter_map(|(name, _)| Some(name.strip_prefix("Show the panel ")?.into()))
            .collect();
        self.press(Key::Escape, Modifiers::NONE);
        titles.sort();
        titles
    }

    /// Gives the longest frame.
    pub fn press(&mut self, key: Key, modifiers: Modifiers) -> Duration {
        let event =
            |pressed| Event::Key { key, physical_key: None, pressed, repeat: false, modifiers };
        [vec![event(true)], vec![event(false)], vec![]]
            .map(|events| self.frame(events))
            .into_iter()
            .max()
            .unwrap()
    }

    /// Gives the longest frame.
    pub fn drag(&mut self, from: Pos2, to: Pos2) -> Duration {
        let button = |pos, pressed| Event::PointerButton {
            pos,
            button: PointerButton::Primary,
            pressed,
            modifiers: Modifiers::NONE,
        };
        let moves = [0.0, 0.5, 1.0].map(|share| Event::PointerMoved(from.lerp(to, share)));
        let [start, middle, end] = moves;
        let events = [start, button(from, true), middle, end, button(to, false)];
        events.map(|event| self.frame(vec![event])).into_iter().max().unwrap()
    }

    /// Draws frames at about the rate of a screen until no job is left. Gives the longest.
    pub fn wait_until_idle(&mut self) -> Duration {
        let mut longest = self.frame(Vec::new()).max(self.frame(Vec::new()));
        std::thread::sleep(Duration::from_millis(1));
        while self.workbench.is_busy() || has_task() {
            std::thread::sleep(Duration::from_millis(8));
            longest = longest.max(self.frame(Vec::new()));
        }
        longest.max(self.frame(Vec::new()))
    }

    /// Exports a panel, or the comparison, in the first of some formats that it offers, if any. Gives the
    /// longest frame.
    pub fn export(&mut self, title: &str, stem: &Path) -> Duration {
        let dialog_duration = self.command(&format!("Export {title}"));
        let controls = self.controls();
        let button = |format: &'static str| {
            controls
                .iter()
                .find(|(name, _)| *name == format!("{format}…"))
                .map(|control| (format, control.1))
        };
        let Some((format, at)) = ["HTML", "PNG", "CSV"].into_iter().find_map(button) else {
            self.press(Key::Escape, Modifiers::NONE);
            return dialog_duration;
        };
        let (selection_duration, file) =
            (self.drag(at, at), stem.with_extension(format.to_lowercase()));
        while self.controls().iter().all(|(name, _)| !name.contains("Save as")) {
            self.wait_until_idle();
        }
        self.frame(vec![Event::Text(file.display().to_string())]);
        let longest = self.press(Key::Enter, Modifiers::NONE).max(self.wait_until_idle());
        std::fs::remove_file(file).unwrap();
        longest.max(dialog_duration).max(selection_duration)
    }

    /// Through the palette. Gives the longest frame from then on, until no job is left.
    pub fn command(&mut self, typed: &str) -> Duration {
        self.press(Key::K, Modifiers::COMMAND);
        self.frame(vec![Event::Text(typed.into())]);
        self.press(Key::Enter, Modifiers::NONE).max(self.wait_until_idle())
    }
}
