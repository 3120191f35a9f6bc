//! Installs the freedesktop.org menu entry and MIME type, so that a double click starts RunLens.

use runlens_base::{Error, Result, write_atomically};
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub const ICON: &[u8] = include_bytes!("../../../assets/icon.png");
const DESKTOP_ENTRY: &str = include_str!("../../../assets/desktop/runlens.desktop");
const MIME_TYPE: &[u8] = include_bytes!("../../../assets/desktop/runlens.xml");

/// Quotes `path` as an argument of `Exec`, and escapes the result as a desktop entry value.
fn quote_exec_argument(path: &str) -> String {
    let escape_character = |character: char| match character {
        '"' | '`' | '$' => format!("\\\\{character}"),
        '\\' => "\\".repeat(4),
        '%' => "%%".into(),
        '\n' => "\\n".into(),
        character => character.into(),
    };
    format!("\"{}\"", String::from_iter(path.chars().map(escape_character)))
}

/// Installs or removes the menu entry of this executable, its icon and the MIME type of workspaces.
/// Returns the path of the entry.
pub fn set_menu_entry(is_installed: bool) -> Result<PathBuf> {
    let directories = match directories::BaseDirs::new() {
        Some(directories) if cfg!(all(unix, not(target_os = "macos"))) => directories,
        _ => return Err(Error::Failed("this system has no menu of desktop entries".into())),
    };
    let root = directories.data_dir();
    let executable = std::env::current_exe()?;
    let executable = executable
        .to_str()
        .ok_or_else(|| Error::at(&executable, "a desktop entry needs a path in UTF-8"))?;
    let entry =
        DESKTOP_ENTRY.replace("Exec=runlens", &format!("Exec={}", quote_exec_argument(executable)));
    let files = [
        ("applications/runlens.desktop", entry.as_bytes()),
        ("icons/hicolor/128x128/apps/runlens.png", ICON),
        ("mime/packages/runlens.xml", MIME_TYPE),
    ];
    for (path, content) in files.map(|(name, content)| (root.join(name), content)) {
        if is_installed {
            if let Some(parent) = path.parent() {
                std::fs::create_dir_all(parent).map_err(|error| Error::at(&path, error))?;
            }
            write_atomically(&path, |writer| writer.write_all(content))?;
        } else if path.exists() {
            std::fs::remove_file(&path).map_err(|error| Error::at(&path, error))?;
        }
    }
    // Failures are ignored: a desktop without these tools has no caches to update.
    for (tool, directory) in
        [("update-mime-database", "mime"), ("update-desktop-database", "applications")]
    {
        _ = Command::new(tool)
            .arg(root.join(directory))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
    }
    Ok(root.join(files[0].0))
}
