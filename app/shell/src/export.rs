//! Exports panels and comparisons to files.

use crate::comparison::ComparisonInput;
use egui::Context;
use runlens_base::{Result, TaskContext, write_atomically};
use runlens_table::print::{Style, print};
use runlens_table::query::RowSelection;
use runlens_table::{ShortenedPaths, TableSource};
use runlens_views::picture;
use runlens_views::requests::Content;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone)]
pub enum ExportTarget {
    Table {
        table: Arc<dyn TableSource>,
        rows: Arc<RowSelection>,
        input_paths: Vec<PathBuf>,
    },
    /// An SVG document.
    Picture(Arc<str>),
    Report(ComparisonInput),
}

pub struct ExportFormat {
    pub extension: &'static str,
    pub name: &'static str,
    pub hint: &'static str,
}

impl ExportTarget {
    /// The export shortens `input_paths` and other private paths.
    pub fn from_panel(context: &Context, content: Content, input_paths: Vec<PathBuf>) -> Self {
        match content {
            Content::Table(table, rows) => Self::Table { table, rows, input_paths },
            Content::Picture(picture) => {
                Self::Picture(picture.to_svg(context, &input_paths).into())
            }
        }
    }

    pub fn list_formats(&self) -> &'static [ExportFormat] {
        match self {
            Self::Table { .. } => &[
                ExportFormat { extension: "csv", name: "CSV", hint: "For spreadsheets" },
                ExportFormat { extension: "json", name: "JSON", hint: "An array of objects" },
                ExportFormat {
                    extension: "parquet",
                    name: "Parquet",
                    hint: "For pandas, DuckDB and Spark",
                },
            ],
            Self::Picture(_) => &[
                ExportFormat {
                    extension: "svg",
                    name: "SVG",
                    hint: "Vectors and text, for a paper",
                },
                ExportFormat {
                    extension: "png",
                    name: "PNG",
                    hint: "Three times the size on screen",
                },
            ],
            Self::Report(_) => &[
                ExportFormat { extension: "html", name: "HTML", hint: "One file with charts" },
                ExportFormat { extension: "md", name: "Markdown", hint: "For a pull request" },
            ],
        }
    }

    /// Writes the format that the extension of `path` names, or else that of `default_extension`.
    pub fn write(
        &self,
        path: &Path,
        default_extension: &str,
        task_context: &TaskContext,
    ) -> Result<()> {
        let path_extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let mut extensions = self.list_formats().iter().map(|format| format.extension);
        let extension =
            extensions.find(|extension| path_extension == *extension).unwrap_or(default_extension);
        match self {
            Self::Table { table, rows, input_paths } => {
                let style = match extension {
                    "json" => Style::Json,
                    "parquet" => Style::Parquet,
                    _ => Style::Csv,
                };
                let table = ShortenedPaths::new(&**table, rows.iter(), input_paths);
                write_atomically(path, |writer| print(&table, rows.iter(), style, writer))
            }
            Self::Picture(svg) if extension == "png" => {
                write_atomically(path, |writer| writer.write_all(&picture::render_png(svg)?))
            }
            Self::Picture(svg) => write_atomically(path, |writer| writer.write_all(svg.as_bytes())),
            Self::Report(input) => input.write_report(task_context, |report| {
                write_atomically(path, |writer| match extension {
                    "md" => report.write_markdown(writer),
                    _ => writer.write_all(report.render_html().as_bytes()),
                })
            }),
        }
    }
}
