//! The config's `patches`.

use serde_json::Value;

use super::manifest::Manifest;
use crate::bundle::{Object, item_key};
use crate::config::{Config, Patch};
use crate::diagnostic::Problem;

/// The key of an instruction inside a strategic patch, as in Kubernetes.
pub const DIRECTIVE: &str = "$patch";

/// Returns whether it changed anything.
pub(super) fn apply<'a>(
    manifests: impl Iterator<Item = &'a mut Manifest>,
    patch: &Patch,
    number: usize,
    config: &Config,
) -> Result<bool, Problem> {
    let failure = |reason: String| Problem::input(format!("patch {} (for {}) {reason}", number + 1, patch.kind));
    let name = patch.name.as_ref().map(|name| config.expand(name));
    let is_target =
        |object: Object| object.kind() == patch.kind && name.as_ref().is_none_or(|name| name == object.name());
    let targets: Vec<_> = manifests.filter(|manifest| is_target(manifest.object())).collect();
    if targets.is_empty() {
        return Err(failure("matches no object of the bundle".to_owned())
            .help("Deployments and their roles are inside the ClusterServiceVersion"));
    }
    let mut patch = patch.clone();
    let operands = patch.operations.iter_mut().filter_map(operand);
    for value in patch.merge.iter_mut().chain(&mut patch.strategic).chain(operands) {
        config.expand_all(value);
    }
    let mut has_changed = false;
    for target in targets {
        let value = target.value();
        let before = value.clone();
        if let Some(merge) = &patch.merge {
            json_patch::merge(value, merge);
        }
        if let Some(strategic) = &patch.strategic {
            merge_by_keys(value, strategic, "");
        }
        json_patch::patch(value, &patch.operations).map_err(|error| failure(format!("failed: {error}")))?;
        has_changed |= *value != before;
    }
    Ok(has_changed)
}

fn operand(operation: &mut json_patch::PatchOperation) -> Option<&mut Value> {
    match operation {
        json_patch::PatchOperation::Add(add) => Some(&mut add.value),
        json_patch::PatchOperation::Replace(replace) => Some(&mut replace.value),
        json_patch::PatchOperation::Test(test) => Some(&mut test.value),
        _ => None,
    }
}

/// Like a merge patch, but an item of a list such as `env` merges into the one with its name.
fn merge_by_keys(target: &mut Value, patch: &Value, field: &str) {
    match patch {
        Value::Object(fields) => {
            let mut merged = match target.take() {
                Value::Object(existing) => existing,
                _ => serde_json::Map::new(),
            };
            for (field, value) in fields {
                if value.is_null() {
                    merged.shift_remove(field);
                } else {
                    merge_by_keys(merged.entry(field).or_insert(Value::Null), value, field);
                }
            }
            *target = merged.into();
        }
        Value::Array(items) if !items.is_empty() && items.iter().all(|item| item_key(field, item).is_some()) => {
            let mut merged = target.as_array().cloned().unwrap_or_default();
            for item in items {
                let position = merged.iter().position(|existing| item_key(field, existing) == item_key(field, item));
                match (position, item[DIRECTIVE] == "delete") {
                    (Some(position), true) => _ = merged.remove(position),
                    (Some(position), false) => merge_by_keys(&mut merged[position], item, ""),
                    (None, true) => {}
                    (None, false) => merged.push(item.clone()),
                }
            }
            *target = merged.into();
        }
        Value::Array(items) => *target = items.iter().filter(|item| item[DIRECTIVE] != "replace").cloned().collect(),
        other => target.clone_from(other),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn items_merge_by_their_keys_and_other_lists_are_replaced() {
        let mut pod = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}], "args": ["a"], "volumes": [{"name": "v"}], "x": 1});
        let patch = json!({
            "env": [{"name": "B", "$patch": "delete"}, {"name": "A", "value": "2"}, {"name": "C"}],
            "args": ["b"],
            "volumes": [{"$patch": "replace"}, {"name": "w"}],
            "x": null,
        });
        super::merge_by_keys(&mut pod, &patch, "");
        assert_eq!(
            pod,
            json!({"env": [{"name": "A", "value": "2"}, {"name": "C"}], "args": ["b"], "volumes": [{"name": "w"}]})
        );
    }
}
