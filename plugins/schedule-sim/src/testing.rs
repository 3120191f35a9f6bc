//! Configuration shared by the property tests.

use proptest::prelude::*;

pub fn create_proptest_config() -> ProptestConfig {
    let rng_seed = prop::test_runner::RngSeed::Fixed(1);
    ProptestConfig { rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}
