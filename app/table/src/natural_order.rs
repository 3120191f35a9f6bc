//! Natural sort order of strings.

use std::cmp::Ordering;

/// Compares case-insensitively and with digit sequences as numbers: `Core 2` precedes `core 10`.
pub fn compare_naturally(a: &str, b: &str) -> Ordering {
    // Skip the common prefix, except for a number that may continue after it.
    let prefix_length =
        a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b && a.is_ascii()).count();
    let start = a[..prefix_length].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let suffix_a = &a[start..];
    let suffix_b = &b[start..];
    let ordering = if suffix_a.is_ascii() && suffix_b.is_ascii() {
        let [chars_a, chars_b] = [suffix_a, suffix_b]
            .map(|suffix| suffix.bytes().map(|byte| char::from(byte.to_ascii_lowercase())));
        natord::compare_iter(
            chars_a,
            chars_b,
            |c| c.is_whitespace(),
            char::cmp,
            |c| c.to_digit(10).map(|digit| digit as isize),
        )
    } else {
        natord::compare_ignore_case(suffix_a, suffix_b)
    };
    ordering.then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn common_prefix_does_not_change_order(prefix in "[aA01 é]{0,4}", a in "[aB012 é]{0,4}", b in "[Ab012 É]{0,4}") {
            let [a, b] = [a, b].map(|suffix| prefix.clone() + &suffix);
            assert_eq!(compare_naturally(&a, &b), natord::compare_ignore_case(&a, &b).then(a.cmp(&b)));
        }
    }
}
