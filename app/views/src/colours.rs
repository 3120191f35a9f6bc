//! Data colours. An entity has the same colour in every run and view.

use crate::theme::{Palette, hex};
use egui::Color32;
use egui::ecolor::HsvaGamma;
use runlens_plugin_api::State;
use runlens_table::ChangeDirection;

/// Returns the colour of run or plot series `index`, from the Okabe-Ito palette.
pub fn get_series_colour(index: usize, palette: &Palette) -> Color32 {
    let blue = if palette.is_dark { 0x56b4e9 } else { 0x0072b2 };
    let colours = [blue, 0xcc79a7, 0x009e73, 0xe69f00, 0x8f8fe8, 0xd55e00, 0xb8ad1f];
    hex(colours[index % colours.len()])
}

/// Returns the colour of `state` and its fraction of the row height. The height distinguishes
/// states without relying on hue alone.
pub fn get_state_colour(state: State, palette: &Palette) -> (Color32, f32) {
    let muted = |dark, light| hex(if palette.is_dark { dark } else { light });
    match state {
        State::Activity => (hex(0x7f9cc9), 1.0),
        State::Running => (muted(0x1f9468, 0x2aa876), 1.0),
        State::Kernel => (hex(0x3d8bd4), 1.0),
        State::Interrupt => (hex(0xcc79a7), 1.0),
        State::Hypervisor => (hex(0x8f8fe8), 0.75),
        State::Stolen => (hex(0xd55e00), 0.75),
        State::Runnable => (muted(0xd99a1c, 0xeaa81e), 0.5),
        State::Blocked => (muted(0x5a5f7d, 0xa9aec8), 0.25),
        State::Idle => (palette.control, 0.25),
    }
}

/// Hashes `name` to a colour. Names that differ only in a numeric suffix get distant hues.
pub fn get_entity_colour(name: &str, palette: &Palette) -> Color32 {
    const GOLDEN_RATIO_MULTIPLIER: u32 = 0x9e37_79b9;
    const MAX_HASHED_BYTES: usize = 1000;
    let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = name[prefix.len()..].parse::<u64>().unwrap_or(0) as u32;
    let hash = prefix
        .bytes()
        .take(MAX_HASHED_BYTES)
        .fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let hue =
        hash.wrapping_add(number).wrapping_mul(GOLDEN_RATIO_MULTIPLIER) as f32 / u32::MAX as f32;
    let (s, v) = if palette.is_dark { (0.46, 0.76) } else { (0.42, 0.86) };
    HsvaGamma {
        h: hue,
        s: s + 0.06 * (number % 3) as f32,
        v: v - 0.06 * (number % 2) as f32,
        a: 1.0,
    }
    .into()
}

/// Returns the Viridis colour for `fraction`, which ranges from 0 to 1.
pub fn get_heat_colour(fraction: f64) -> Color32 {
    let colour = colorous::VIRIDIS.eval_continuous(fraction);
    Color32::from_rgb(colour.r, colour.g, colour.b)
}

/// Returns black or white, whichever has more contrast with `fill`.
pub fn get_text_colour(fill: Color32) -> Color32 {
    if fill.intensity() > 0.52 { hex(0x101114) } else { Color32::WHITE }
}

pub fn get_change_colour(direction: ChangeDirection, palette: &Palette) -> Color32 {
    match direction {
        ChangeDirection::Worse => palette.worse,
        ChangeDirection::Better => palette.better,
        ChangeDirection::Neutral => palette.text,
    }
}
