//! The window, driven without a display.

mod analyses;
mod comparing;
mod counts;
mod driver;
mod dropping;
mod exports;
mod gem5;
mod kernel;
mod panels;
mod plugins;
mod profiles;
mod runs;
mod suites;
mod tracks;
mod unsaved_changes;
mod what_if;
mod workspaces;

use driver::Driver;
use runlens_test_support::{Sandbox, sample};

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_runlens"))
}

/// The window with a real trace open.
fn with_trace(sandbox: &Sandbox) -> Driver {
    Driver::start(sandbox, &[sample("prodcons")])
}

impl Driver {
    fn has_text(&self, phrase: &str) -> bool {
        self.texts().iter().any(|text| text.contains(phrase))
    }

    #[track_caller]
    fn wait_for_texts(&mut self, phrases: &[&str]) {
        for phrase in phrases {
            self.wait_for_text(phrase);
        }
    }

    fn press(&mut self, key: egui::Key) {
        self.harness.key_press(key);
        self.harness.run_steps(3);
    }

    fn press_with(&mut self, modifiers: egui::Modifiers, key: egui::Key) {
        self.harness.key_press_modifiers(modifiers, key);
        self.harness.run_steps(3);
    }

    /// Through the palette.
    fn command(&mut self, typed: &str) {
        self.press_with(egui::Modifiers::COMMAND, egui::Key::K);
        self.enter(typed);
        self.wait_until_idle();
    }

    fn save_as(&mut self, path: &std::path::Path) {
        self.wait_for_text("Save as");
        self.enter(&path.display().to_string());
        self.wait_until_idle();
        self.wait_for_text("Saved ");
    }

    fn right_click(&mut self, name: &str) {
        self.wait_for_text(name);
        egui_kittest::kittest::Queryable::get_all_by_label(&self.harness, name)
            .next()
            .unwrap()
            .click_secondary();
        self.harness.run_steps(3);
    }

    /// Between two shares of the timeline's width.
    fn select(&mut self, [from, to]: [f32; 2]) {
        let tracks = self.rect("Timeline tracks");
        self.drag(tracks.lerp_inside([from, 0.5]), tracks.lerp_inside([to, 0.5]));
    }

    fn drag(&mut self, from: egui::Pos2, to: egui::Pos2) {
        self.harness.hover_at(from);
        self.harness.drag_at(from);
        for step in 1..=4 {
            self.harness.hover_at(from.lerp(to, step as f32 / 4.0));
            self.harness.run_steps(2);
        }
        self.harness.drop_at(to);
        self.harness.run_steps(3);
    }

    fn click_at(&mut self, at: egui::Pos2) {
        self.harness.hover_at(at);
        self.harness.drag_at(at);
        self.harness.drop_at(at);
        self.harness.run_steps(3);
    }
}
