//! Finds message content that the host does not recognize. The job continues; `plugins check` lists it.

use runlens_plugin_api::protocol::Message;
use serde_json::Value;

/// Serializes `message` again, and returns a warning for each part of `json` that was lost.
pub(super) fn find_unknown_fields(json: &str, message: &Message) -> Vec<String> {
    let sent = serde_json::from_str(json).unwrap_or(Value::Null);
    let mut warnings = Vec::new();
    let json_path = sent["message"].as_str().unwrap_or_default();
    compare_values(
        json_path,
        &sent,
        &serde_json::to_value(message).unwrap_or_default(),
        &mut warnings,
    );
    warnings
}

fn compare_values(json_path: &str, sent: &Value, parsed: &Value, warnings: &mut Vec<String>) {
    match (sent, parsed) {
        (Value::Object(sent), Value::Object(parsed)) => {
            let is_changed_tag =
                |tag: &&str| sent.get(*tag).is_some_and(|value| Some(value) != parsed.get(*tag));
            // If the tag is unknown, the other fields belong to that unknown variant and are not reported.
            let tag = ["message", "kind", "type"].into_iter().find(is_changed_tag);
            for (key, value) in sent.iter().filter(|(key, _)| tag.is_none_or(|tag| tag == *key)) {
                match parsed.get(key) {
                    Some(parsed) => {
                        compare_values(&format!("{json_path}.{key}"), value, parsed, warnings)
                    }
                    None => warnings.push(format!("`{json_path}` has no field `{key}`")),
                }
            }
        }
        (Value::Array(sent), Value::Array(parsed)) => {
            for (sent, parsed) in sent.iter().zip(parsed) {
                compare_values(json_path, sent, parsed, warnings);
            }
        }
        (Value::String(_), _) if sent != parsed => {
            warnings.push(format!("`{json_path}` cannot be {sent}"))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    fn find_unknown_fields(json: &str) -> Vec<String> {
        super::find_unknown_fields(json, &serde_json::from_str(json).unwrap())
    }

    #[test]
    fn reports_unknown_messages_kinds_fields_and_values() {
        assert_eq!(
            find_unknown_fields(r#"{"message":"pannel","id":"a"}"#),
            ["`pannel.message` cannot be \"pannel\""]
        );
        let check_panel = |rest: &str| {
            find_unknown_fields(&format!(r#"{{"message":"panel","id":"a","title":"A",{rest}}}"#))
        };
        assert_eq!(
            check_panel(r#""view":{"kind":"tabel","table":"t"}"#),
            ["`panel.view.kind` cannot be \"tabel\""]
        );
        assert_eq!(
            check_panel(r#""place":"left","view":{"kind":"table","table":"t","tme":"x"}"#),
            ["`panel.place` cannot be \"left\"", "`panel.view` has no field `tme`"]
        );
        assert!(check_panel(r#""place":"main","view":{"kind":"timeline"}"#).is_empty());
    }
}
