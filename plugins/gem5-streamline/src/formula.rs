//! Arithmetic over stats. Names may contain `-` and `+`, so those two operators need spaces around them.

use runlens_plugin_api::Number;
use std::convert::Infallible;
use std::fmt;

const MAX_TOKEN_COUNT: usize = 4000;
/// Limits the recursion depth of parsing, evaluation and formatting.
const MAX_NESTING_DEPTH: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub enum Formula {
    Stat(String),
    Constant(f64),
    Sum(Vec<Operand>),
    Product(Vec<Operand>),
}

/// A term of a sum or a factor of a product.
#[derive(Debug, Clone, PartialEq)]
pub struct Operand {
    pub formula: Formula,
    /// Whether the term is subtracted, or the factor is a divisor.
    pub is_inverted: bool,
}

/// Returns `a + b`, as an integer if both are integers and the sum does not overflow.
pub fn add(a: Number, b: Number) -> Number {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) if a.checked_add(b).is_some() => Number::Int(a + b),
        _ => Number::Real(a.as_f64() + b.as_f64()),
    }
}

pub fn subtract(a: Number, b: Number) -> Number {
    let negated = match b {
        Number::Int(b) if b != i64::MIN => Number::Int(-b),
        _ => Number::Real(-b.as_f64()),
    };
    add(a, negated)
}

type Tokens<'a> = std::iter::Peekable<std::vec::IntoIter<&'a str>>;

fn parse_sum(tokens: &mut Tokens, depth: usize) -> Result<Formula, String> {
    let is_inverted = tokens.next_if_eq(&"-").is_some();
    let mut terms = vec![Operand { formula: parse_product(tokens, depth)?, is_inverted }];
    while let Some(operator) = tokens.next_if(|token| matches!(*token, "+" | "-")) {
        terms
            .push(Operand { formula: parse_product(tokens, depth)?, is_inverted: operator == "-" });
    }
    Ok(if terms.len() == 1 && !is_inverted { terms.remove(0).formula } else { Formula::Sum(terms) })
}

fn parse_product(tokens: &mut Tokens, depth: usize) -> Result<Formula, String> {
    let mut factors = vec![Operand { formula: parse_primary(tokens, depth)?, is_inverted: false }];
    while let Some(operator) = tokens.next_if(|token| matches!(*token, "*" | "/")) {
        factors
            .push(Operand { formula: parse_primary(tokens, depth)?, is_inverted: operator == "/" });
    }
    Ok(if factors.len() == 1 { factors.remove(0).formula } else { Formula::Product(factors) })
}

fn parse_primary(tokens: &mut Tokens, depth: usize) -> Result<Formula, String> {
    match tokens.next() {
        Some("(") if depth == MAX_NESTING_DEPTH => {
            Err(format!("parentheses are nested more than {MAX_NESTING_DEPTH} levels deep"))
        }
        Some("(") => {
            let inner = parse_sum(tokens, depth + 1)?;
            match tokens.next_if_eq(&")") {
                Some(_) => Ok(inner),
                None => Err("a parenthesis is not closed: expected `)`".into()),
            }
        }
        Some(token) if is_stat_name(token) => Ok(Formula::Stat(token.into())),
        Some(token) => token
            .parse()
            .map(Formula::Constant)
            .map_err(|_| format!("expected a stat or a number, found `{token}`")),
        None => Err("expected a stat or a number, found the end of the formula".into()),
    }
}

fn is_stat_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && token.chars().all(|c| c.is_alphanumeric() || "_.:-+#[]".contains(c))
}

impl Formula {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut padded_text = text.to_owned();
        for symbol in ["(", ")", "*", "/"] {
            padded_text = padded_text.replace(symbol, &format!(" {symbol} "));
        }
        let tokens: Vec<_> = padded_text.split_whitespace().collect();
        if tokens.len() > MAX_TOKEN_COUNT {
            return Err(format!(
                "expected at most {MAX_TOKEN_COUNT} tokens, found {}",
                tokens.len()
            ));
        }
        let mut tokens = tokens.into_iter().peekable();
        let formula = parse_sum(&mut tokens, 0)?;
        match tokens.next() {
            Some(token) => Err(format!("expected an operator, found `{token}`")),
            None => Ok(formula),
        }
    }

    pub fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        let mut terms = Vec::from_iter(
            terms.into_iter().map(|formula| Operand { formula, is_inverted: false }),
        );
        if terms.len() == 1 { terms.remove(0).formula } else { Self::Sum(terms) }
    }

    pub fn quotient(numerator: Self, denominator: Self) -> Self {
        Self::Product(vec![
            Operand { formula: numerator, is_inverted: false },
            Operand { formula: denominator, is_inverted: true },
        ])
    }

    pub fn list_stats(&self) -> Vec<&str> {
        match self {
            Self::Stat(name) => vec![name],
            Self::Constant(_) => Vec::new(),
            Self::Sum(operands) | Self::Product(operands) => {
                operands.iter().flat_map(|operand| operand.formula.list_stats()).collect()
            }
        }
    }

    /// Returns a copy in which each stat is replaced with the result of `replace`, or the first error.
    pub fn try_replace_stats<E>(
        &self,
        replace: &mut impl FnMut(&str) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let mut replace_operand = |operand: &Operand| {
            let formula = operand.formula.try_replace_stats(replace)?;
            Ok(Operand { formula, is_inverted: operand.is_inverted })
        };
        let mut replace_operands = |operands: &[Operand]| {
            operands.iter().map(&mut replace_operand).collect::<Result<_, E>>()
        };
        Ok(match self {
            Self::Sum(terms) => Self::Sum(replace_operands(terms)?),
            Self::Product(factors) => Self::Product(replace_operands(factors)?),
            Self::Stat(name) => replace(name)?,
            Self::Constant(_) => self.clone(),
        })
    }

    pub fn replace_stats(&self, replace: impl Fn(&str) -> Self) -> Self {
        let Ok(formula) = self.try_replace_stats(&mut |name| Ok::<_, Infallible>(replace(name)));
        formula
    }

    pub fn rename_stats(&self, rename: impl Fn(&str) -> String) -> Self {
        self.replace_stats(|name| Self::Stat(rename(name)))
    }

    /// Returns `true` if the formula is a linear combination of stats without a constant term.
    pub fn is_linear(&self) -> bool {
        match self {
            Self::Stat(_) => true,
            Self::Constant(_) => false,
            Self::Sum(terms) => terms.iter().all(|term| term.formula.is_linear()),
            Self::Product(factors) => {
                let variable_factors: Vec<_> = factors
                    .iter()
                    .filter(|factor| !factor.formula.list_stats().is_empty())
                    .collect();
                matches!(variable_factors[..], [factor] if !factor.is_inverted && factor.formula.is_linear())
            }
        }
    }

    /// Returns `None` if `get_stat` has no value for a stat, or the result is not finite.
    pub fn evaluate(&self, get_stat: &impl Fn(&str) -> Option<Number>) -> Option<Number> {
        let result = match self {
            Self::Stat(name) => get_stat(name)?,
            Self::Constant(value) => Number::Real(*value),
            Self::Sum(terms) => {
                let mut sum = Number::Int(0);
                for term in terms {
                    let value = term.formula.evaluate(get_stat)?;
                    sum = if term.is_inverted { subtract(sum, value) } else { add(sum, value) };
                }
                sum
            }
            Self::Product(factors) => {
                let mut product = 1.0;
                for factor in factors {
                    let value = factor.formula.evaluate(get_stat)?.as_f64();
                    product = if factor.is_inverted { product / value } else { product * value };
                }
                Number::Real(product)
            }
        };
        result.as_f64().is_finite().then_some(result)
    }

    fn needs_parentheses(&self, operand: &Operand) -> bool {
        match (self, &operand.formula) {
            (Self::Sum(_), Self::Sum(terms)) => {
                operand.is_inverted || terms.first().is_none_or(|term| term.is_inverted)
            }
            (Self::Product(_), Self::Sum(_) | Self::Product(_)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (operands, operators) = match self {
            Self::Stat(name) => return f.write_str(name),
            Self::Constant(value) => return value.fmt(f),
            Self::Sum(terms) => (terms, ["+", "-"]),
            Self::Product(factors) => (factors, ["*", "/"]),
        };
        for (index, operand) in operands.iter().enumerate() {
            if index > 0 {
                write!(f, " {} ", operators[usize::from(operand.is_inverted)])?;
            } else if operand.is_inverted {
                f.write_str("- ")?;
            }
            if self.needs_parentheses(operand) {
                write!(f, "({})", operand.formula)?;
            } else {
                operand.formula.fmt(f)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Evaluates `text` with the length of each stat's name as its value.
    fn evaluate_text(text: &str) -> Option<Number> {
        Formula::parse(text).unwrap().evaluate(&|name| Some(Number::Int(name.len() as i64)))
    }

    #[test]
    fn evaluate_respects_precedence_and_hyphenated_names() {
        assert_eq!(evaluate_text("l1d-cache-0.hits - a + bb"), Some(Number::Int(17)));
        assert_eq!(evaluate_text("100*(a + aaa)/aa - a"), Some(Number::Real(199.0)));
        assert_eq!(evaluate_text("a / (a - b)"), None);
    }

    #[test]
    fn is_linear_rejects_ratios_and_constant_terms() {
        for (text, expected) in
            [("a - b", true), ("64 * (a + b)", true), ("a / b", false), ("a + 1", false)]
        {
            assert_eq!(Formula::parse(text).unwrap().is_linear(), expected, "{text}");
        }
    }

    #[test]
    fn parse_describes_syntax_errors() {
        let deeply_nested = "(".repeat(99);
        for (text, expected_message) in [
            ("a b", "expected an operator, found `b`"),
            ("(a", "not closed"),
            ("a +", "found the end"),
            ("a + =", "found `=`"),
            (&deeply_nested, "nested"),
        ] {
            assert!(Formula::parse(text).unwrap_err().contains(expected_message), "{text}");
        }
    }

    fn generate_formula_text() -> impl Strategy<Value = String> {
        let operators = prop::sample::select(&["+", "-", "*", "/"][..]);
        let operands = prop::sample::select(&["bb", "cccc", "8"][..]);
        prop::collection::vec((operators, operands, any::<bool>()), 0..8).prop_map(|steps| {
            let mut text = "a".to_owned();
            for (operator, operand, is_prepended) in steps {
                text = if is_prepended {
                    format!("{operand} {operator} ({text})")
                } else {
                    format!("{text} {operator} {operand}")
                };
            }
            text
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn display_round_trip_preserves_value(text in generate_formula_text()) {
            let formatted = Formula::parse(&text).unwrap().to_string();
            let expected = evaluate_text(&text).map(Number::as_f64);
            let actual = evaluate_text(&formatted).map(Number::as_f64);
            let is_close = match (expected, actual) {
                (Some(a), Some(b)) => (a - b).abs() <= 1e-9 * a.abs().max(1.0),
                _ => expected == actual,
            };
            prop_assert!(is_close, "{}", text);
        }
    }
}
