//! The subcommands and their options.

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;

/// Explains why one run differs from another. With no subcommand it opens the window.
#[derive(Debug, Parser)]
#[command(name = "runlens", version, subcommand_precedence_over_arg = true)]
#[command(
    after_help = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 a run is incomplete or unreadable, 4 a \
                        --fail-if-slower limit is passed beyond noise, 5 it is passed but inconclusive."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    /// Files and directories to open in the window
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// Neither read nor write the cache
    #[arg(long, global = true)]
    pub(crate) no_cache: bool,
}

impl Arguments {
    /// Parses the arguments of this process. Exits after printing the help or a usage error.
    pub fn from_process() -> Self {
        let arguments = Self::parse();
        // A bare word that names no file is a mistyped subcommand, and no reason for a window.
        let is_word = |path: &&PathBuf| {
            path.to_str().is_some_and(|word| word.chars().all(char::is_alphabetic))
        };
        if let Some(word) = arguments.paths.first().filter(is_word).filter(|path| !path.exists()) {
            let mut command = Self::command();
            let known: Vec<_> = command.get_subcommands().map(|known| known.get_name()).collect();
            let text =
                format!("`{}` is neither a path nor one of: {}", word.display(), known.join(", "));
            command.error(clap::error::ErrorKind::InvalidSubcommand, text).exit();
        }
        arguments
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the text report of the one run that these paths make together
    Report {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        output: Output,
    },
    /// Print one table of that run
    Table {
        /// The table, such as `metrics`. A wrong name lists those there are
        name: String,
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        output: Output,
    },
    /// Write that run in a plugin's own format
    Export {
        /// The format, as `runlens plugins` lists it
        kind: String,
        #[command(flatten)]
        input: Input,
        /// The file or directory to write. `-` is standard output
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
    },
    /// Compare the runs that these paths give. The first is the baseline, and two suites pair by name
    Compare {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        options: CompareOptions,
    },
    /// List, install, remove, switch or check plugins
    Plugins {
        #[command(subcommand)]
        action: Option<PluginAction>,
    },
    /// Add RunLens to the desktop's menu, and let it open workspaces
    MenuEntry {
        /// Take it out again
        #[arg(long)]
        remove: bool,
    },
}

#[derive(Debug, Subcommand)]
pub enum PluginAction {
    /// List the plugins with their formats, analyses and parameters
    List,
    /// Copy a plugin library into the plugin folder. It will run with your rights
    Install {
        library: PathBuf,
        /// Link to it, so that each rebuild is picked up
        #[arg(long)]
        link: bool,
    },
    /// Switch a plugin on, by its id or its file name
    Enable { name: String },
    /// Switch a plugin off, by its id or its file name
    Disable { name: String },
    /// Delete an installed plugin, by its id or its file name
    Remove { name: String },
    /// Say what is wrong with a plugin library, and with its result on a file if one is given
    Check { library: PathBuf, file: Option<PathBuf> },
}

#[derive(Debug, Args)]
pub struct Input {
    /// Files, directories and archives. The plugin is chosen by their content. `-` is standard input,
    /// and `sample:NAME` is a built-in sample
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Set a parameter. `2:KEY=VALUE` sets it for the second run alone
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_setting)]
    pub settings: Vec<Setting>,
    /// Pick the runs with this name in the files or directories
    #[arg(long, value_name = "NAME")]
    pub run: Vec<String>,
    /// Read the paths with this plugin
    #[arg(long, value_name = "ID")]
    pub plugin: Option<String>,
    /// Run this analysis too. `2:NAME` is for the second run alone
    #[arg(long, value_name = "NAME", value_parser = |text: &str| parse_setting(&format!("{text}=")))]
    pub analysis: Vec<Setting>,
    /// Take a directory as one run, or each of its entries as a run, or group the runs that are repeats
    #[arg(long = "as", value_name = "GROUPING")]
    pub grouping: Option<Grouping>,
}

#[derive(Debug, Args)]
pub struct CompareOptions {
    /// Fail if a run is slower than its baseline by more than this, such as 5%: status 4 if that is
    /// beyond noise, and 5 if it is inconclusive
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    pub fail_if_slower: Option<f64>,
    /// Compare only this part of each timeline, such as 10ms..25ms. `2:FROM..TO` is for the second run alone
    #[arg(long = "range", value_name = "FROM..TO", value_parser = parse_range)]
    pub ranges: Vec<Setting>,
    /// Compare every run with the first, instead of pairing the runs of two suites by name
    #[arg(long)]
    pub no_pairing: bool,
}

#[derive(Debug, Args)]
pub struct Output {
    /// The form of the result [default: what the output file's extension says, or else text]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// Write to this file. `-` is standard output, the default
    #[arg(short, long = "output", value_name = "FILE")]
    pub output_file: Option<PathBuf>,
    /// The absolute paths of the command line, which documents shorten.
    #[arg(skip)]
    pub input_paths: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Tsv,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "htm")]
    Html,
    Parquet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Grouping {
    One,
    Each,
    Repeats,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// The number of the run, from 1. `None` applies to every run.
    pub run: Option<usize>,
    pub key: String,
    pub value: String,
}

fn parse_setting(text: &str) -> Result<Setting, String> {
    let (target, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as cores=8")?;
    let (run, key) = match target.split_once(':') {
        Some((run, key)) => (
            Some(run.trim().parse().ok().filter(|&run| run > 0).ok_or("runs are numbered from 1")?),
            key,
        ),
        None => (None, target),
    };
    Ok(Setting { run, key: key.trim().into(), value: value.into() })
}

/// Returns the start of the range as `key`, and its end as `value`.
fn parse_range(text: &str) -> Result<Setting, String> {
    let (from, to) = text.split_once("..").ok_or("write it as FROM..TO, such as 10ms..25ms")?;
    parse_setting(&format!("{from}={to}"))
}

fn parse_percentage(text: &str) -> Result<f64, String> {
    let percent =
        text.trim_end_matches('%').trim().parse::<f64>().ok().filter(|percent| *percent >= 0.0);
    percent.ok_or_else(|| "write a percentage that is not negative, such as 5%".into())
}
