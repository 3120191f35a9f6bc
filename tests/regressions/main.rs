//! Inputs that are easy to get wrong, each with its correct result. The files are in
//! `tests/fixtures/regressions`.

mod archives;
mod counts;
mod gate;
mod gem5;
mod output;
mod pairing;
mod profiles;
mod traces;

use runlens_test_support::{Sandbox, repository};

/// Creates a sandbox whose working directory has a copy of the fixture directory `area`.
fn create_sandbox(area: &str) -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_runlens"));
    let source = repository().join("tests/fixtures/regressions").join(area);
    sandbox.shell(&format!("cp -R '{}/.' .", source.display())).assert_success();
    sandbox
}
