//! A file for every reader, cut and changed.

use runlens_damage::cases;

#[test]
fn corrupt_file_yields_result_or_error() {
    std::thread::scope(|scope| {
        for half in 0..2 {
            scope.spawn(move || {
                cases().skip(half).step_by(2).for_each(|case| case.assert_robust(60))
            });
        }
    });
}

#[test]
fn text_variants_yield_equal_tables() {
    let misread = Vec::from_iter(cases().flat_map(|case| case.misread_forms()));
    assert!(misread.is_empty(), "{misread:#?}");
}
