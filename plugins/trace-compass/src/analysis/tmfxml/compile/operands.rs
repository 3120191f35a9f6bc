//! Compiles attribute paths and operands.

use super::Compiler;
use crate::analysis::tmfxml::document::Element;
use crate::analysis::tmfxml::program::{Mapping, Operand, Path, PathStep};
use crate::analysis::tmfxml::values::{ValueKey, ValueType};
use runlens_plugin_api::{Result, Scalar};
use std::rc::Rc;

impl<'a> Compiler<'a> {
    /// Returns the `value` attribute of `element`, resolving `$NAME` through its `<definedValue>`.
    fn resolve_literal(&self, element: &'a Element) -> Result<&'a str> {
        match element.get_or_empty("value").strip_prefix('$') {
            Some(name) => {
                Ok(self.find_definition(element, "definedValue", name)?.get_or_empty("value"))
            }
            None => Ok(element.get_or_empty("value")),
        }
    }

    pub(super) fn compile_field(&mut self, name: &'a str) -> Operand {
        let next = self.fields.len();
        Operand::Field(*self.fields.entry(name).or_insert(next))
    }

    /// Compiles the `<stateAttribute>` children of `parent`.
    pub(super) fn compile_path(&mut self, parent: &'a Element) -> Result<Path> {
        let mut path = Path::default();
        self.append_steps(&mut path, parent)?;
        Ok(path)
    }

    fn append_steps(&mut self, path: &mut Path, parent: &'a Element) -> Result<()> {
        parent.find_children("stateAttribute").try_for_each(|element| {
            self.compile_nested(element, |compiler| {
                let step = match (element.get_or_empty("type"), compiler.resolve_literal(element)?)
                {
                    ("constant", "#CurrentScenario") if compiler.is_pattern => {
                        *path = Path { is_scenario_local: true, steps: Vec::new() };
                        return Ok(());
                    }
                    ("location", id) => {
                        return compiler.append_steps(
                            path,
                            compiler.find_definition(element, "location", id)?,
                        );
                    }
                    ("constant", name) => PathStep::Constant(compiler.interner.intern_key(name)),
                    ("pool", _) => PathStep::Pool,
                    _ => PathStep::Computed(compiler.compile_base_operand(element)?),
                };
                path.steps.push(step);
                Ok(())
            })
        })
    }

    /// Compiles a value or a `<segField>`, ignoring `mappingGroup` and `forcedType`.
    pub(super) fn compile_base_operand(&mut self, element: &'a Element) -> Result<Operand> {
        Ok(match element.get_or_empty("type") {
            _ if element.get("stack") == Some("peek") => Operand::Peek(self.compile_path(element)?),
            "int" | "long" => {
                let text = self.resolve_literal(element)?;
                let make_integer_error = |_| {
                    element.make_error(format_args!(
                        "the value `{text}` is no whole number: the types `int` and `long` require a 64-bit integer"
                    ))
                };
                Operand::Constant(Scalar::Int(text.trim().parse().map_err(make_integer_error)?))
            }
            "string" => Operand::Constant(Scalar::Text(
                self.interner.intern(self.resolve_literal(element)?),
            )),
            "eventField" => self.compile_field(self.resolve_literal(element)?),
            "eventName" => Operand::EventName,
            "query" => Operand::Query(self.compile_path(element)?),
            "script" => {
                let arguments: Vec<_> = element
                    .find_children("stateValue")
                    .filter(|child| child.get("id").is_some())
                    .collect();
                let script = self.scripts.compile(
                    element,
                    &Vec::from_iter(arguments.iter().map(|child| child.get_or_empty("id"))),
                )?;
                Operand::Script(
                    script,
                    arguments
                        .into_iter()
                        .map(|child| self.compile_operand(child))
                        .collect::<Result<_>>()?,
                )
            }
            _ => Operand::Constant(Scalar::Null),
        })
    }

    pub(super) fn compile_operand(&mut self, element: &'a Element) -> Result<Operand> {
        self.compile_nested(element, |compiler| {
            let mut operand = compiler.compile_base_operand(element)?;
            if let Some(id) = element.get("mappingGroup").filter(|id| !id.is_empty()) {
                operand =
                    Operand::Mapped(Box::new(operand), compiler.compile_mapping(element, id)?);
            }
            Ok(apply_conversion(operand, element.get_or_empty("forcedType")))
        })
    }

    fn compile_mapping(&mut self, element: &Element, id: &'a str) -> Result<Rc<Mapping>> {
        if let Some(mapping) = self.mappings.get(id) {
            return Ok(mapping.clone());
        }
        let mut mapping = Mapping {
            entries: Vec::new(),
            constant_keys: Default::default(),
            computed_keys: Vec::new(),
            is_scenario_independent: true,
        };
        for (index, entry) in
            self.find_definition(element, "mappingGroup", id)?.children.iter().enumerate()
        {
            let pair = [
                self.compile_operand(&entry.children[0])?,
                self.compile_operand(&entry.children[1])?,
            ];
            match pair[0] {
                Operand::Constant(Scalar::Int(key)) => {
                    _ = mapping.constant_keys.entry(ValueKey::Int(key)).or_insert(index)
                }
                Operand::Constant(Scalar::Text(key)) => {
                    _ = mapping.constant_keys.entry(ValueKey::Text(key)).or_insert(index)
                }
                _ => mapping.computed_keys.push(index),
            }
            mapping.is_scenario_independent &= pair.iter().all(Operand::is_scenario_independent);
            mapping.entries.push(pair);
        }
        Ok(self.mappings.entry(id).or_insert(Rc::new(mapping)).clone())
    }
}

pub(super) fn apply_conversion(operand: Operand, type_name: &str) -> Operand {
    match ValueType::from_name(type_name) {
        Some(value_type) => Operand::Converted(Box::new(operand), value_type),
        None => operand,
    }
}
