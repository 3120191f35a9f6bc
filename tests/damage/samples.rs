//! The repository's own samples, cut and changed.

#[test]
fn corrupt_sample_yields_result_or_error() {
    runlens_damage::cases()
        .filter(|case| !case.needs_corpus())
        .for_each(|case| case.assert_robust(10));
}
