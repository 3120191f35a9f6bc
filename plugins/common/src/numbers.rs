//! Numbers in any locale. Only a number such as `25.661` is ambiguous without context.

use runlens_plugin_api::Number;

/// Characters that only ever separate groups of digits.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\u{2019}', '\''];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    /// A value, with the decimal mark that it proves.
    Unambiguous(Number, Option<char>),
    /// A single mark before three digits, with the value that results if the mark separates groups.
    Ambiguous(char, i64),
}

fn get_other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the digits of an integer that is written in groups of three, or of two and three as in India.
fn remove_group_marks(text: &str, marks: &[char]) -> Option<String> {
    let groups: Vec<_> = text.split(marks).collect();
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            first.len() <= 3
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        _ => true,
    };
    (is_grouped && groups.iter().all(|group| is_digits(group))).then(|| groups.concat())
}

impl Figure {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(int) = text.parse() {
            return Some(Self::Unambiguous(Number::Int(int), None));
        }
        let (sign, text) = text.strip_prefix(['-', '−']).map_or(("", text), |rest| ("-", rest));
        let (text, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let number = |integer: &str, fraction: &str| {
            let is_integer = exponent.is_empty() && fraction.bytes().all(|byte| byte == b'0');
            let int = is_integer.then(|| format!("{sign}{integer}").parse().ok()).flatten();
            let parse_as_float = || {
                format!("{sign}{integer}.{fraction}0{exponent}")
                    .parse()
                    .ok()
                    .filter(|float: &f64| float.is_finite())
            };
            int.map(Number::Int).or_else(|| parse_as_float().map(Number::Real))
        };
        let Some(offset) = text.rfind(['.', ',']) else {
            return Some(Self::Unambiguous(
                number(&remove_group_marks(text, &GROUP_MARKS)?, "")?,
                None,
            ));
        };
        let (mark, before, after) =
            (char::from(text.as_bytes()[offset]), &text[..offset], &text[offset + 1..]);
        if before.contains(mark) {
            return Some(Self::Unambiguous(
                number(&remove_group_marks(text, &[mark])?, "")?,
                Some(get_other_mark(mark)),
            ));
        } else if !is_digits(after) {
            return None;
        } else if is_digits(before)
            && before.len() <= 3
            && !before.starts_with('0')
            && after.len() == 3
            && exponent.is_empty()
        {
            return Some(Self::Ambiguous(mark, format!("{sign}{before}{after}").parse().ok()?));
        }
        let integer = remove_group_marks(before, &[get_other_mark(mark)])
            .or_else(|| remove_group_marks(before, &GROUP_MARKS))?;
        Some(Self::Unambiguous(number(&integer, after)?, Some(mark)))
    }

    pub fn proven_mark(self) -> Option<char> {
        if let Self::Unambiguous(_, mark) = self { mark } else { None }
    }

    /// Returns `None` if the number is ambiguous and `decimal_mark` is unknown.
    pub fn resolve(self, decimal_mark: Option<char>) -> Option<Number> {
        match self {
            Self::Unambiguous(number, _) => Some(number),
            Self::Ambiguous(mark, integer) if mark != decimal_mark? => Some(Number::Int(integer)),
            Self::Ambiguous(_, thousandths) if thousandths % 1000 == 0 => {
                Some(Number::Int(thousandths / 1000))
            }
            Self::Ambiguous(_, thousandths) => Some(Number::Real(thousandths as f64 / 1000.0)),
        }
    }

    /// Returns the value of a count, which has no fraction.
    pub fn as_count(self) -> Number {
        match self {
            Self::Unambiguous(number, _) => number,
            Self::Ambiguous(_, integer) => Number::Int(integer),
        }
    }

    /// Returns the value of a number whose digits are never grouped.
    pub fn ungrouped(self) -> Number {
        match self {
            Self::Ambiguous(mark, _) => self.resolve(Some(mark)).unwrap_or(self.as_count()),
            Self::Unambiguous(number, _) => number,
        }
    }

    /// Returns the message for a failure of [`Figure::resolve`].
    pub fn format_ambiguity_error(self) -> String {
        let integer = self.as_count();
        let fraction = self.ungrouped();
        format!(
            "a number here may be {integer} or {fraction}, and the file does not settle the decimal mark. Write it without group marks, or with another number of decimals."
        )
    }
}

/// Parses a number whose digits are never grouped, with either decimal mark.
pub fn parse_float(text: &str) -> Option<f64> {
    let plain = text.parse().ok().filter(|float: &f64| float.is_finite());
    plain.or_else(|| Some(Figure::parse(text.trim())?.ungrouped().as_f64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_accepts_every_locale() {
        for text in [
            "144849250",
            "144,849,250",
            "14,48,49,250",
            "144.849.250",
            "144\u{202f}849\u{202f}250",
            "144 849 250",
            "144’849’250",
            "144849250.000000",
            "144.849.250,00",
        ] {
            assert_eq!(
                Figure::parse(text).unwrap().resolve(None),
                Some(Number::Int(144_849_250)),
                "{text}"
            );
        }
        for text in
            ["1234.5", "1,234.50", "1.234,5", "1 234,500", "1’234.5", "1.2345e3", "1,2345E+03"]
        {
            assert_eq!(
                Figure::parse(text).unwrap().resolve(None),
                Some(Number::Real(1234.5)),
                "{text}"
            );
        }
    }

    #[test]
    fn single_mark_before_three_digits_needs_decimal_mark() {
        let resolved =
            [None, Some('.'), Some(',')].map(|mark| Figure::parse("25.661").unwrap().resolve(mark));
        assert_eq!(resolved, [None, Some(Number::Real(25.661)), Some(Number::Int(25_661))]);
        assert_eq!(Figure::parse("0,661").unwrap().resolve(None), Some(Number::Real(0.661)));
    }

    #[test]
    fn parse_rejects_non_numbers() {
        for text in [
            "",
            "-",
            "1.2.3",
            "1,23,4",
            "12 34",
            "1.",
            "nan",
            "inf",
            "1e999",
            "0x10",
            "2027-01-02",
            "e5",
        ] {
            assert_eq!(Figure::parse(text), None, "{text}");
        }
    }
}
