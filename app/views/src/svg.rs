//! Converts egui shapes to SVG, and SVG to PNG.

use crate::theme;
use egui::epaint::{ClippedShape, ColorMode, Mesh, TextShape};
use egui::text::LayoutJob;
use egui::{Color32, Context, FontFamily, Pos2, Rect, Shape, Stroke};
use maud::{Markup, html};
use resvg::{tiny_skia, usvg};
use runlens_base::redact::shorten_paths_in_all;
use std::io;
use std::path::PathBuf;

/// At this scale, a panel 900 pixels wide fills the width of a page at about 400 dpi.
const PNG_SCALE: f32 = 3.0;

/// The shapes of a panel that was drawn for export.
#[derive(Clone)]
pub struct Picture {
    pub(crate) shapes: Vec<ClippedShape>,
    pub(crate) rect: Rect,
}

impl Picture {
    /// Returns the SVG, in which `input_paths` and other private paths are shortened.
    pub fn to_svg(mut self, context: &Context, input_paths: &[PathBuf]) -> String {
        let mut pending: Vec<_> =
            self.shapes.iter_mut().map(|clipped| &mut clipped.shape).collect();
        let mut text_shapes = Vec::new();
        while let Some(shape) = pending.pop() {
            match shape {
                Shape::Vec(children) => pending.extend(children),
                Shape::Text(text_shape) => text_shapes.push(text_shape),
                _ => {}
            }
        }
        let texts: Vec<_> = text_shapes.iter().map(|shape| shape.galley.text()).collect();
        let shortened = shorten_paths_in_all(&texts, input_paths);
        for (shape, text) in text_shapes.into_iter().zip(shortened) {
            // A path may be wrapped or truncated on screen, so the text needs a new layout.
            let job = &shape.galley.job;
            if text != shape.galley.text()
                && let Some(section) = job.sections.first()
            {
                let mut new_job = LayoutJob::single_section(text, section.format.clone());
                new_job.wrap = job.wrap.clone();
                new_job.halign = job.halign;
                new_job.break_on_newline = job.break_on_newline;
                shape.galley = context.fonts_mut(|fonts| fonts.layout_job(new_job));
            }
        }
        shapes_to_svg(&self.shapes, self.rect)
    }
}

fn shapes_to_svg(shapes: &[ClippedShape], page: Rect) -> String {
    let groups = shapes
        .chunk_by(|a, b| a.clip_rect == b.clip_rect)
        .filter(|group| group[0].clip_rect.intersect(page).is_positive());
    let rect_to_svg = |rect: Rect, fill| html! { rect x=(rect.left()) y=(rect.top()) width=(rect.width()) height=(rect.height()) fill=[fill] {} };
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(page.width()) height=(page.height())
            viewBox={ (page.left()) " " (page.top()) " " (page.width()) " " (page.height()) }
            font-family="Inter, Helvetica, Arial, sans-serif" xml:space="preserve" {
            (rect_to_svg(page, Some("#ffffff")))
            @for (index, group) in groups.enumerate() {
                clipPath id={ "c" (index) } { (rect_to_svg(group[0].clip_rect.intersect(page), None)) }
                g clip-path={ "url(#c" (index) ")" } { @for clipped in group { (shape_to_svg(&clipped.shape)) } } "\n"
            }
        }
    };
    picture.into_string() + "\n"
}

/// Formats `colour` blended over white, so that SVG viewers need no alpha blending.
fn to_svg_colour(colour: Color32) -> String {
    let [r, g, b, _] = Color32::WHITE.blend(colour).to_array();
    if colour.a() == 0 { "none".into() } else { format!("#{r:02x}{g:02x}{b:02x}") }
}

/// Returns the `fill` attribute and, if `colour` is translucent, `fill-opacity`.
fn to_svg_fill(colour: Color32) -> (String, Option<f32>) {
    let is_translucent = (1..255).contains(&colour.a());
    (
        to_svg_colour(if is_translucent { colour.to_opaque() } else { colour }),
        is_translucent.then(|| f32::from(colour.a()) / 255.0),
    )
}

fn path_to_svg(points: &[Pos2], is_closed: bool, fill: Color32, stroke: Stroke) -> Markup {
    let coordinates: Vec<_> = points
        .iter()
        .filter(|point| point.is_finite())
        .map(|point| format!("{:.2} {:.2}", point.x, point.y))
        .collect();
    let (fill, opacity) = to_svg_fill(fill);
    html! {
        @if !coordinates.is_empty() {
            path d={ "M" (coordinates.join("L")) @if is_closed { "Z" } } fill=(fill) fill-opacity=[opacity] stroke=(to_svg_colour(stroke.color)) stroke-width=(stroke.width) {}
        }
    }
}

fn shape_to_svg(shape: &Shape) -> Markup {
    match shape {
        Shape::Vec(children) => html! { @for child in children { (shape_to_svg(child)) } },
        Shape::Circle(circle) => html! {
            circle cx=(circle.center.x) cy=(circle.center.y) r=(circle.radius) fill=(to_svg_colour(circle.fill)) stroke=(to_svg_colour(circle.stroke.color)) stroke-width=(circle.stroke.width) {}
        },
        Shape::LineSegment { points, stroke } => {
            path_to_svg(points, false, Color32::TRANSPARENT, *stroke)
        }
        Shape::Path(path) => {
            let colour = if let ColorMode::Solid(colour) = path.stroke.color {
                colour
            } else {
                Color32::GRAY
            };
            path_to_svg(
                &path.points,
                path.closed,
                path.fill,
                Stroke::new(path.stroke.width, colour),
            )
        }
        Shape::Rect(shape)
            if shape.rect.is_finite()
                && shape.rect.is_positive()
                && (shape.fill.a() > 0 || !shape.stroke.is_empty()) =>
        {
            let (fill, opacity) = to_svg_fill(shape.fill);
            html! {
                rect x=(shape.rect.left()) y=(shape.rect.top()) width=(shape.rect.width()) height=(shape.rect.height()) rx=(shape.corner_radius.nw)
                    fill=(fill) fill-opacity=[opacity] stroke=(to_svg_colour(shape.stroke.color)) stroke-width=(shape.stroke.width) {}
            }
        }
        Shape::Mesh(mesh) => mesh_to_svg(mesh),
        Shape::Text(text) => text_to_svg(text),
        _ => html! {},
    }
}

/// Merges consecutive triangles of one colour into one path, to avoid anti-aliasing seams.
fn mesh_to_svg(mesh: &Mesh) -> Markup {
    let triangles = mesh.indices.as_chunks::<3>().0;
    let colour = |triangle: &[u32; 3]| mesh.vertices[triangle[0] as usize].color;
    let triangle_path = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|index| mesh.vertices[index as usize].pos);
        format!("M{:.1} {:.1}L{:.1} {:.1}L{:.1} {:.1}Z", a.x, a.y, b.x, b.y, c.x, c.y)
    };
    html! {
        @for group in triangles.chunk_by(|a, b| colour(a) == colour(b)) {
            @let (fill, opacity) = to_svg_fill(colour(&group[0]));
            path d=(String::from_iter(group.iter().map(triangle_path))) fill=(fill) fill-opacity=[opacity] {}
        }
    }
}

fn text_to_svg(shape: &TextShape) -> Markup {
    let Some(format) = shape.galley.job.sections.first().map(|section| &section.format) else {
        return html! {};
    };
    let colour = shape.override_text_color.unwrap_or(if format.color == Color32::PLACEHOLDER {
        shape.fallback_color
    } else {
        format.color
    });
    let rotation = (shape.angle != 0.0)
        .then(|| format!("rotate({} {} {})", shape.angle.to_degrees(), shape.pos.x, shape.pos.y));
    let weight = matches!(format.font_id.family, FontFamily::Name(_)).then_some(600);
    let family = (format.font_id.family == FontFamily::Monospace).then_some("monospace");
    // Icons are in the Private Use Area, and XML forbids control characters.
    let is_text = |c: &char| {
        !c.is_control()
            && !('\u{e000}'..='\u{f8ff}').contains(c)
            && !['\u{fffe}', '\u{ffff}'].contains(c)
    };
    html! {
        @for row in &shape.galley.rows {
            @if let Some(first) = row.glyphs.iter().find(|glyph| is_text(&glyph.chr)) {
                @let start = shape.pos + row.pos.to_vec2() + first.pos.to_vec2();
                text x=(start.x) y=(start.y) font-size=(format.font_id.size) font-weight=[weight] font-family=[family] transform=[&rotation]
                    fill=(to_svg_colour(colour.gamma_multiply(shape.opacity_factor))) {
                    (String::from_iter(row.glyphs.iter().map(|glyph| glyph.chr).filter(is_text)))
                }
            }
        }
    }
}

pub fn render_png(svg: &str) -> io::Result<Vec<u8>> {
    let mut fonts = usvg::fontdb::Database::new();
    for font in theme::TEXT_FONTS {
        fonts.load_font_data(font.to_vec());
    }
    fonts.load_system_fonts();
    let resolvers =
        usvg::Resolvers { font: &usvg::FontdbResolver::new(|| fonts), ..Default::default() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)
        .map_err(io::Error::other)?;
    let size = tree.size().to_int_size().scale_by(PNG_SCALE);
    let mut pixmap = size
        .and_then(|size| tiny_skia::Pixmap::new(size.width(), size.height()))
        .ok_or_else(|| {
            io::Error::other(
                "cannot render the panel as PNG: its size is zero or too large; resize it",
            )
        })?;
    resvg::render(
        &tree,
        tiny_skia::Transform::from_scale(PNG_SCALE, PNG_SCALE),
        &mut pixmap.as_mut(),
    );
    pixmap.encode_png().map_err(io::Error::other)
}
