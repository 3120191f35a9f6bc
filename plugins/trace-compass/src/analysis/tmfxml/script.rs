//! Evaluates the scripts of an analysis in QuickJS, without file or network access.

use super::document::Element;
use super::values::Interner;
use regex::Regex;
use rquickjs::function::Args;
use rquickjs::{
    BigInt, CatchResultExt, Coerced, Context, Ctx, Function, IntoJs, Persistent, Runtime, Value,
};
use runlens_plugin_api::{Diagnostic, Error, Result, Scalar, Severity};
use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

const MAX_MEMORY_BYTES: usize = 64 << 20;
const MAX_STACK_BYTES: usize = 256 << 10;
/// Capacity of the scripts' time budget, a token bucket that each call refills by [`BUDGET_PER_CALL`].
const MAX_TIME_BUDGET: Duration = Duration::from_secs(2);
const BUDGET_PER_CALL: Duration = Duration::from_millis(1);
/// The largest integer that a JavaScript number holds exactly. Unix times in nanoseconds exceed it.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

type CompiledFunction = Persistent<Function<'static>>;

struct Script {
    function: CompiledFunction,
    /// The same script over `BigInt` values, if it is plain integer arithmetic.
    bigint_function: Option<CompiledFunction>,
    /// QuickJS throws `null` when it cannot allocate an error, so without `throw` that means out of memory.
    contains_throw: bool,
    /// Number of calls with an argument above [`MAX_EXACT_INTEGER`] that was rounded.
    rounded_call_count: u64,
    file: Arc<Path>,
    line: u64,
    failure_count: u64,
    first_failure: String,
}

#[derive(Default)]
pub struct Scripts {
    /// Must be declared before `context`, so that the functions are dropped before the engine.
    scripts: Vec<Script>,
    /// Created with the first script.
    context: Option<Context>,
    deadline: Rc<Cell<Option<Instant>>>,
    time_budget: Duration,
}

impl Scripts {
    fn get_context(&mut self) -> Result<Context> {
        if let Some(context) = &self.context {
            return Ok(context.clone());
        }
        let runtime = Runtime::new()?;
        let deadline = self.deadline.clone();
        runtime.set_memory_limit(MAX_MEMORY_BYTES);
        runtime.set_max_stack_size(MAX_STACK_BYTES);
        runtime.set_interrupt_handler(Some(Box::new(move || {
            deadline.get().is_some_and(|deadline| Instant::now() > deadline)
        })));
        self.time_budget = MAX_TIME_BUDGET;
        Ok(self.context.insert(Context::full(&runtime)?).clone())
    }

    /// Compiles the script in `element` as a function of `parameters`, and returns its index.
    pub fn compile(&mut self, element: &Element, parameters: &[&str]) -> Result<usize> {
        let source = element.get_or_empty("value").trim_end_matches([';', ' ']);
        let parameters = parameters.join(", ");
        let context = self.get_context()?;
        self.deadline.set(Some(Instant::now() + MAX_TIME_BUDGET));
        let function =
            context.with(|ctx| compile_source(&ctx, &parameters, source)).map_err(|reason| {
                element.make_error(format_args!("the script is not valid JavaScript: {reason}"))
            })?;
        let bigint_function = rewrite_for_bigint(source)
            .and_then(|source| context.with(|ctx| compile_source(&ctx, &parameters, &source)).ok());
        self.scripts.push(Script {
            function,
            bigint_function,
            contains_throw: source.contains("throw"),
            rounded_call_count: 0,
            file: element.file.clone(),
            line: element.line,
            failure_count: 0,
            first_failure: String::new(),
        });
        Ok(self.scripts.len() - 1)
    }

    /// Returns null if the script throws, and an error if it exceeds the time or memory limit.
    pub fn call(
        &mut self,
        script: usize,
        arguments: &[Scalar],
        interner: &mut Interner,
    ) -> Result<Scalar> {
        let context = self.get_context()?;
        let start = Instant::now();
        let script = &mut self.scripts[script];
        self.deadline.set(Some(start + self.time_budget));
        let has_large_integer = arguments
            .iter()
            .any(|argument| matches!(argument, Scalar::Int(int) if int.unsigned_abs() > MAX_EXACT_INTEGER));
        let result = context.with(|ctx| {
            let mut call = |function, use_bigint| {
                invoke(&ctx, function, arguments, use_bigint, interner)
                    .catch(&ctx)
                    .map_err(|error| describe_exception(&error))
            };
            let mut exact_result = None;
            if has_large_integer {
                exact_result =
                    script.bigint_function.as_ref().and_then(|function| call(function, true).ok());
                script.rounded_call_count += u64::from(exact_result.is_none());
            }
            exact_result.map_or_else(|| call(&script.function, false), Ok)
        });
        let make_limit_error = |reason: &str| {
            Err(Error::at_line(
                &script.file,
                script.line,
                format_args!("the script {reason}, and was stopped"),
            ))
        };
        let Some(remaining) = self.time_budget.checked_sub(start.elapsed()) else {
            return make_limit_error("exceeded its time budget of 1 ms per call by 2 s");
        };
        self.time_budget = MAX_TIME_BUDGET.min(remaining + BUDGET_PER_CALL);
        match result {
            Err(reason)
                if reason.contains("out of memory")
                    || (reason == "null" && !script.contains_throw) =>
            {
                make_limit_error("exceeded the memory limit of 64 MiB")
            }
            Err(reason) => {
                if script.failure_count == 0 {
                    script.first_failure = reason;
                }
                script.failure_count += 1;
                Ok(Scalar::Null)
            }
            Ok(value) => Ok(value),
        }
    }

    pub fn list_diagnostics(&self) -> Vec<Diagnostic> {
        const ROUNDING_MESSAGE: &str = "the script received a number above 2^53, which JavaScript rounds. Only plain integer arithmetic, as in `ts + 2`, is exact.";
        let mut diagnostics = Vec::new();
        for script in &self.scripts {
            let failure_message =
                format!("the script failed, and evaluated to null: {}", script.first_failure);
            for (count, message) in [
                (script.failure_count, &*failure_message),
                (script.rounded_call_count, ROUNDING_MESSAGE),
            ] {
                if count > 0 {
                    let warning = Diagnostic::new(Severity::Warning, message).file(&script.file);
                    diagnostics.push(Diagnostic { line: Some(script.line), count, ..warning });
                }
            }
        }
        diagnostics
    }
}

/// Compiles `source`, an expression or a list of statements, into a function that returns its value.
fn compile_source(
    ctx: &Ctx,
    parameters: &str,
    source: &str,
) -> std::result::Result<CompiledFunction, String> {
    let compile_body = |body: &str| {
        let mut options = rquickjs::context::EvalOptions::default();
        options.strict = false;
        ctx.eval_with_options::<Function, _>(
            format!("(function ({parameters}) {{ {body}\n}})"),
            options,
        )
        .catch(ctx)
        .map(|function| Persistent::save(ctx, function))
        .map_err(|error| describe_exception(&error))
    };
    if let Ok(function) = compile_body(&format!("return ({source}\n)")) {
        return Ok(function);
    }
    // Statements have a value only through `eval`, which compiles them on every call. Check their
    // syntax once here.
    compile_body(source)?;
    compile_body(&format!("return eval({})", serde_json::Value::from(source)))
}

/// Converts the integer literals of `source` to `BigInt`. Returns `None` unless it is plain arithmetic.
fn rewrite_for_bigint(source: &str) -> Option<String> {
    static ARITHMETIC: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[\w\s+\-*%()<>=!?:;&|^]*$").expect("the pattern is valid"));
    static INTEGER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(0x[0-9a-fA-F]+|[0-9]+(e[0-9]+)?)\b").expect("the pattern is valid")
    });
    if !ARITHMETIC.is_match(source) {
        return None;
    }
    let convert_literal = |captures: &regex::Captures| {
        let has_exponent = captures.get(2).is_some();
        if has_exponent {
            format!("BigInt({})", &captures[0])
        } else {
            format!("{}n", &captures[0])
        }
    };
    Some(INTEGER.replace_all(source, convert_literal).into_owned())
}

fn describe_exception(error: &rquickjs::CaughtError) -> String {
    match error {
        rquickjs::CaughtError::Exception(exception) => exception.message().unwrap_or_default(),
        rquickjs::CaughtError::Value(value) => {
            value.get::<Coerced<String>>().map(|text| text.0).unwrap_or_default()
        }
        rquickjs::CaughtError::Error(error) => error.to_string(),
    }
}

fn invoke(
    ctx: &Ctx,
    function: &CompiledFunction,
    arguments: &[Scalar],
    use_bigint: bool,
    interner: &mut Interner,
) -> rquickjs::Result<Scalar> {
    let mut values = Args::new(ctx.clone(), arguments.len());
    for &argument in arguments {
        values.push_arg(match argument {
            Scalar::Null => Value::new_null(ctx.clone()),
            Scalar::Int(int) if use_bigint => BigInt::from_i64(ctx.clone(), int)?.into_value(),
            Scalar::Int(int) => Value::new_number(ctx.clone(), int as f64),
            Scalar::Real(float) => Value::new_number(ctx.clone(), float),
            Scalar::Text(label) => interner.resolve(label).into_js(ctx)?,
        })?;
    }
    let value: Value = function.clone().restore(ctx)?.call_arg(values)?;
    Ok(match (value.as_number(), value.as_big_int()) {
        _ if value.is_null() || value.is_undefined() => Scalar::Null,
        (Some(float), _) if float.fract() == 0.0 && float.abs() < 9e18 => Scalar::Int(float as i64),
        (Some(float), _) => Scalar::Real(float),
        (_, Some(int)) => Scalar::Int(int.clone().to_i64()?),
        _ => Scalar::Text(interner.intern(value.get::<Coerced<String>>()?.0)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate_script(source: &str, argument: Scalar) -> Result<String> {
        let attributes = vec![("value".into(), source.into())];
        let element = Element {
            name: String::new(),
            attributes,
            children: Vec::new(),
            file: Path::new("a").into(),
            line: 7,
            last_line: 7,
        };
        let mut scripts = Scripts::default();
        let mut interner = Interner::new(Default::default());
        let script = scripts.compile(&element, &["x"])?;
        let value = scripts.call(script, &[argument], &mut interner)?;
        Ok(interner.format_value(value)
            + &String::from_iter(
                scripts.list_diagnostics().iter().map(|diagnostic| format!(" {diagnostic}")),
            ))
    }

    #[test]
    fn script_returns_value_of_expression_or_last_statement() {
        assert_eq!(evaluate_script("x / 2", Scalar::Int(3)).unwrap(), "1.5");
        assert_eq!(
            evaluate_script("y = x * 2; if (y > 5) 'large'; else 'small';", Scalar::Int(3))
                .unwrap(),
            "large"
        );
        assert_eq!(evaluate_script("x == null", Scalar::Null).unwrap(), "true");
    }

    #[test]
    fn script_arithmetic_on_unix_nanoseconds_is_exact() {
        let time = Scalar::Int(1_412_670_961_211_367_839);
        for source in ["x + 2", "x + 2; ", "var t = x + 1e1; t - 8"] {
            assert_eq!(evaluate_script(source, time).unwrap(), "1412670961211367841");
        }
        assert!(
            evaluate_script("Math.max(x, 0)", time).unwrap().contains("which JavaScript rounds")
        );
    }

    #[test]
    fn script_has_no_io_globals() {
        let names = "['require', 'std', 'os', 'fetch', 'load', 'java', 'print', 'XMLHttpRequest'].filter(name => name in globalThis).length";
        assert_eq!(evaluate_script(names, Scalar::Null).unwrap(), "0");
    }

    #[test]
    fn script_errors_name_their_line() {
        let get_error = |source| evaluate_script(source, Scalar::Null).unwrap_err().to_string();
        assert!(get_error("x +").starts_with("a:7: the script is not valid JavaScript"));
        assert!(
            get_error("while (true) try { for (;;); } catch (e) {}")
                .starts_with("a:7: the script exceeded its time budget")
        );
        assert!(get_error("var all = []; for (;;) all.push('x'.repeat(1e6) + all.length, new ArrayBuffer(1e6))").starts_with("a:7: the script exceeded the memory limit"));
        assert!(
            evaluate_script("throw null", Scalar::Null)
                .unwrap()
                .starts_with("null a:7: the script failed")
        );
        assert!(
            evaluate_script("x.length", Scalar::Null)
                .unwrap()
                .starts_with("null a:7: the script failed")
        );
        assert!(
            evaluate_script("(function f() { return f() + 1 })()", Scalar::Null)
                .unwrap()
                .contains("stack")
        );
    }
}
