//! Fonts, spacing and semantic colours for the dark and light themes.

use egui::epaint::text::{FontData, FontDefinitions, FontTweak};
use egui::{
    Color32, Context, CornerRadius, FontFamily, FontId, Margin, Shadow, Stroke, Style, TextStyle,
    Theme, Ui, vec2,
};
use std::sync::Arc;

pub const ROW_HEIGHT: f32 = 22.0;
pub const PADDING: f32 = 12.0;
pub const BODY: FontId = FontId::proportional(12.5);
pub const SMALL: FontId = FontId::proportional(11.0);
pub const MONOSPACE: FontId = FontId::monospace(12.0);

pub(crate) static TEXT_FONTS: [&[u8]; 2] = [
    include_bytes!("../../../assets/fonts/Inter-Regular.otf"),
    include_bytes!("../../../assets/fonts/Inter-SemiBold.otf"),
];

pub fn strong_font(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("strong".into()))
}

pub struct Palette {
    pub is_dark: bool,
    /// Background of the top bar, the sidebar and the tabs.
    pub chrome: Color32,
    /// Background of panel content.
    pub panel: Color32,
    /// Background of table headers, group rows and cards.
    pub raised: Color32,
    /// Background of fields and buttons.
    pub control: Color32,
    pub hover: Color32,
    pub line: Color32,
    pub faint_text: Color32,
    pub text: Color32,
    pub strong_text: Color32,
    pub accent: Color32,
    pub on_accent: Color32,
    /// Translucent accent colour, drawn over selected content.
    pub selected: Color32,
    pub worse: Color32,
    pub better: Color32,
    pub warning: Color32,
    pub error: Color32,
}

pub const fn hex(rgb: u32) -> Color32 {
    Color32::from_rgb((rgb >> 16) as u8, (rgb >> 8) as u8, rgb as u8)
}

const DARK: Palette = Palette {
    is_dark: true,
    chrome: hex(0x1a1c20),
    panel: hex(0x111215),
    raised: hex(0x1c1e23),
    control: hex(0x292c33),
    hover: hex(0x32363f),
    line: hex(0x2a2d34),
    faint_text: hex(0x9097a3),
    text: hex(0xd0d4db),
    strong_text: hex(0xffffff),
    accent: hex(0x3d7eeb),
    on_accent: hex(0xffffff),
    selected: Color32::from_rgba_premultiplied(14, 29, 54, 58),
    worse: hex(0xe69f00),
    better: hex(0x56b4e9),
    warning: hex(0xe6b450),
    error: hex(0xf27c6e),
};

const LIGHT: Palette = Palette {
    is_dark: false,
    chrome: hex(0xf1f2f5),
    panel: hex(0xffffff),
    raised: hex(0xf5f6f8),
    control: hex(0xe3e5ea),
    hover: hex(0xd7dae1),
    line: hex(0xdfe1e6),
    faint_text: hex(0x626a77),
    text: hex(0x282c34),
    strong_text: hex(0x000000),
    accent: hex(0x2563d6),
    on_accent: hex(0xffffff),
    selected: Color32::from_rgba_premultiplied(5, 14, 31, 36),
    worse: hex(0xb34d00),
    better: hex(0x0072b2),
    warning: hex(0x8f6200),
    error: hex(0xbf3025),
};

impl Palette {
    pub fn from_ui(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    pub fn hairline(&self) -> Stroke {
        Stroke::new(1.0, self.line)
    }
}

/// Sets the fonts and both styles. The fonts take effect in the next frame.
pub fn install(context: &Context) {
    let mut fonts = FontDefinitions::default();
    let bundled: [(&str, &'static [u8]); 3] = [
        ("regular", TEXT_FONTS[0]),
        ("strong", TEXT_FONTS[1]),
        ("icons", include_bytes!("../../../assets/fonts/Phosphor.ttf")),
    ];
    // The thin space that groups digits is too narrow to see at its default width.
    let tweak = FontTweak { thin_space_width: 0.9, ..FontTweak::default() };
    let font = |bytes| Arc::new(FontData::from_static(bytes).tweak(tweak.clone()));
    fonts.font_data.extend(bundled.map(|(name, bytes)| (name.into(), font(bytes))));
    let fallbacks = fonts.families.get(&FontFamily::Proportional).cloned().unwrap_or_default();
    for (family, primary_font) in
        [(FontFamily::Proportional, "regular"), (strong_font(0.0).family, "strong")]
    {
        fonts.families.insert(
            family,
            [vec![primary_font.into(), "icons".into()], fallbacks.clone()].concat(),
        );
    }
    context.set_fonts(fonts);
    context.style_mut_of(Theme::Dark, |style| apply_palette(style, &DARK));
    context.style_mut_of(Theme::Light, |style| apply_palette(style, &LIGHT));
}

fn apply_palette(style: &mut Style, palette: &Palette) {
    style.text_styles.extend([
        (TextStyle::Small, SMALL),
        (TextStyle::Body, BODY),
        (TextStyle::Button, BODY),
        (TextStyle::Heading, strong_font(16.0)),
        (TextStyle::Monospace, MONOSPACE),
    ]);
    style.interaction.selectable_labels = false;
    style.interaction.tooltip_delay = 0.3;
    let spacing = &mut style.spacing;
    spacing.item_spacing = vec2(8.0, 6.0);
    spacing.button_padding = vec2(8.0, 3.0);
    spacing.interact_size = vec2(22.0, ROW_HEIGHT);
    spacing.indent = 14.0;
    spacing.menu_margin = Margin::same(6);
    spacing.window_margin = Margin::same(8);
    spacing.tooltip_width = 360.0;
    spacing.scroll.bar_width = 6.0;

    let visuals = &mut style.visuals;
    // A blinking cursor would repaint an idle window continuously.
    visuals.text_cursor.blink = false;
    visuals.text_cursor.stroke = Stroke::new(1.5, palette.accent);
    visuals.panel_fill = palette.chrome;
    visuals.window_fill = if palette.is_dark { palette.raised } else { palette.panel };
    visuals.window_stroke = Stroke::new(1.0, palette.hover);
    visuals.extreme_bg_color = palette.panel;
    visuals.text_edit_bg_color = Some(palette.control);
    visuals.faint_bg_color = palette.raised;
    visuals.weak_text_color = Some(palette.faint_text);
    visuals.hyperlink_color = palette.accent;
    visuals.warn_fg_color = palette.warning;
    visuals.error_fg_color = palette.error;
    visuals.selection.bg_fill = palette.accent.gamma_multiply(0.4);
    visuals.selection.stroke = Stroke::new(1.0, palette.strong_text);
    visuals.indent_has_left_vline = false;
    visuals.window_corner_radius = CornerRadius::same(6);
    visuals.menu_corner_radius = CornerRadius::same(6);
    let colour = Color32::from_black_alpha(if palette.is_dark { 110 } else { 36 });
    visuals.popup_shadow = Shadow { offset: [0, 6], blur: 24, spread: 0, color: colour };
    visuals.window_shadow = visuals.popup_shadow;
    let widgets = &mut visuals.widgets;
    for (widget, fill, text) in [
        (&mut widgets.noninteractive, palette.panel, palette.text),
        (&mut widgets.inactive, palette.control, palette.text),
        (&mut widgets.hovered, palette.hover, palette.strong_text),
        (&mut widgets.active, palette.hover, palette.strong_text),
        (&mut widgets.open, palette.control, palette.strong_text),
    ] {
        widget.bg_fill = fill;
        widget.weak_bg_fill = fill;
        widget.bg_stroke = Stroke::NONE;
        widget.fg_stroke = Stroke::new(1.2, text);
        widget.corner_radius = CornerRadius::same(4);
        widget.expansion = 0.0;
    }
    widgets.noninteractive.bg_stroke = palette.hairline();
}
