//! Classifies functions by the rules in `categories.tsv`.

use crate::model::Function;
use crate::names;
use regex::bytes::{RegexSet, RegexSetBuilder};
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    Work,
    Waiting,
    Dispatch,
    /// An OpenMP runtime without symbols, which is either `Waiting` or `Dispatch`.
    Unnamed,
    Runtime,
    Mpi,
    Locks,
    Faults,
    Kernel,
}

struct Rules {
    /// Each pattern matches `MODULE\nFUNCTION`.
    patterns: RegexSet,
    /// The category of each pattern.
    categories: Vec<Category>,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let lines = include_str!("categories.tsv").lines().filter(|line| !line.starts_with('#'));
    let (categories, patterns): (_, Vec<_>) = lines.map(parse_rule).unzip();
    let patterns = RegexSetBuilder::new(patterns).unicode(false).build();
    Rules { patterns: patterns.expect("categories.tsv has valid patterns"), categories }
});

/// Returns the category and the pattern of a line of `categories.tsv`.
fn parse_rule(line: &str) -> (Category, String) {
    let [keyword, module, function] = Vec::from_iter(line.split('\t'))[..] else {
        panic!("`{line}` of categories.tsv does not have three fields");
    };
    let category = match keyword {
        "work" => Category::Work,
        "waiting" => Category::Waiting,
        "dispatch" => Category::Dispatch,
        "unnamed" => Category::Unnamed,
        "runtime" => Category::Runtime,
        "mpi" => Category::Mpi,
        "locks" => Category::Locks,
        "faults" => Category::Faults,
        "kernel" => Category::Kernel,
        _ => panic!("unknown category `{keyword}` in categories.tsv"),
    };
    (category, format!("^(?:{module})\n(?:{function})$"))
}

impl Category {
    /// In the order of the discriminants.
    pub const ALL: [Self; 9] = [
        Self::Work,
        Self::Waiting,
        Self::Dispatch,
        Self::Unnamed,
        Self::Runtime,
        Self::Mpi,
        Self::Locks,
        Self::Faults,
        Self::Kernel,
    ];

    pub fn classify(function: &Function) -> Self {
        let module = names::normalize_module(&function.module);
        let text = format!("{module}\n{}", names::get_pairing_key(function));
        let first_match = RULES.patterns.matches(text.as_bytes()).iter().next();
        first_match.map_or(Self::Work, |index| RULES.categories[index])
    }

    /// Returns the noun phrase that tables and findings use.
    pub fn get_label(self) -> &'static str {
        match self {
            Self::Work => "the program's work",
            Self::Waiting => "waiting at barriers",
            Self::Dispatch => "handing out work",
            Self::Unnamed => "waiting or handing out work",
            Self::Runtime => "other OpenMP overhead",
            Self::Mpi => "MPI calls and waiting",
            Self::Locks => "locks",
            Self::Faults => "page faults",
            Self::Kernel => "the kernel",
        }
    }

    /// Returns `true` if time in the category is an effect of another cause, such as imbalance.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Waiting | Self::Unnamed)
    }

    /// Returns `true` for the categories of OpenMP and MPI runtimes.
    pub fn is_parallel_runtime(self) -> bool {
        matches!(self, Self::Waiting | Self::Dispatch | Self::Unnamed | Self::Runtime | Self::Mpi)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classify_recognizes_shared_and_static_runtimes() {
        let cases = [
            ("gomp_team_barrier_wait_end", "a.out", Category::Waiting),
            ("kmp_flag_64<false, true>::wait(kmp_info*, int)", "libiomp5.so", Category::Waiting),
            ("int __kmp_dispatch_next_algorithm<int>(int)", "libomp.so.5", Category::Dispatch),
            ("gomp_iter_dynamic_next", "a.out", Category::Dispatch),
            ("omp_get_num_procs", "libgomp.so.1.0.0", Category::Unnamed),
            ("[unknown]", "libgomp.so.1", Category::Unnamed),
            ("mpirinitf_", "libmpich.so.12.1.8", Category::Mpi),
            ("pthread_mutex_lock@@GLIBC_2.2.5", "libc.so.6", Category::Locks),
            ("do_wait", "[kernel.kallsyms]", Category::Kernel),
            ("do_user_addr_fault", "[kernel.kallsyms]", Category::Faults),
            ("solve._omp_fn.0", "a.out", Category::Work),
        ];
        for (name, module, expected) in cases {
            let function =
                Function { name: name.into(), module: module.into(), ..Function::default() };
            assert_eq!(Category::classify(&function), expected, "{name}");
        }
    }
}
