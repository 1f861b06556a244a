//! Draws random upgrades from `tests/data/generated-upgrades.yaml`. It knows no rule of OLM or of `check`.

use fastrand::Rng;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Edits, apply, widget};

pub const CSV: &str = "manifests/NAME.clusterserviceversion.yaml";

const TEXTS: [&str; 14] = [
    "",
    "plain",
    "plain",
    "NAME-other",
    "NAME-other",
    "Plain",
    "two words",
    "a_b",
    "NAME.example.org",
    "example.com/NAME",
    "v2",
    "7",
    "-a",
    "NAME-with-a-name-that-is-far-too-long-to-be-a-label-in-kubernetes",
];

/// The keys that blind changes leave alone. With another value there, the outcome would depend on the operator's code,
/// on the size of the node, or on how long the test waits.
const KEPT: [&str; 9] = [
    "image",
    "command",
    "containerPort",
    "hostPort",
    "requests",
    "replicas",
    "periodSeconds",
    "terminationGracePeriodSeconds",
    "replaces",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Part {
    edits: Edits,
    fields: IndexMap<String, Vec<Value>>,
    /// The part often stalls an upgrade by itself. Added at random, it would hide the effect of other changes.
    only_with_its_fields: bool,
    /// With this part, the old version would never finish installing, because busybox does not serve it.
    only_in_new: bool,
}

/// The files of two consecutive versions, with NAME, IMAGE and PORT still to be filled in.
pub struct Upgrade {
    pub old: Edits,
    pub new: Edits,
    pub changes: Vec<String>,
}

impl Upgrade {
    pub fn unchanged() -> Self {
        let [old, mut new] = ["1.0.0", "1.1.0"].map(|version| {
            let mut files = widget(version);
            set(&mut files, "pod#/containers/0/command", json!(["sleep", "9999"]));
            files
        });
        set(&mut new, "csv#/spec/replaces", json!("NAME.v1.0.0"));
        Self { old, new, changes: Vec::new() }
    }
}

pub struct Generator {
    parts: IndexMap<String, Part>,
    random: Rng,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let parts = yaml_serde::from_str(include_str!("../../../data/generated-upgrades.yaml")).unwrap();
        Self { parts, random: Rng::with_seed(seed) }
    }

    pub fn draw(&mut self) -> Upgrade {
        let mut upgrade = Upgrade::unchanged();
        let all_fields: Vec<_> = (self.parts.iter())
            .flat_map(|(part, Part { fields, .. })| fields.keys().map(move |place| (part.clone(), place.clone())))
            .collect();
        let mut fields = Vec::new();
        let mut blind_changes = 0;
        for _ in 0..self.random.choice([1, 1, 1, 2]).unwrap() {
            match self.random.u8(..100) {
                0..75 => fields.push(self.random.choice(&all_fields).unwrap().clone()),
                _ => blind_changes += 1,
            }
        }
        self.add_parts(&mut upgrade, &fields);
        for (part, place) in fields {
            let value = self.random.choice(&self.parts[&part].fields[&place]).unwrap().clone();
            let texts = texts_of(&upgrade.new);
            let object = self.random.choice(manifests(&upgrade.new)).unwrap();
            let key = self.text(&texts).replace('/', "~1");
            let place = place.replace("OBJECT", &object).replace("ANY", &key);
            let value = self.filled(value, &texts);
            upgrade.changes.push(format!("{place} = {value}"));
            set(&mut upgrade.new, &place, value);
        }
        for _ in 0..blind_changes {
            let change = self.change_blindly(&mut upgrade.new);
            upgrade.changes.push(change);
        }
        upgrade
    }

    /// Adds the parts that the fields belong to, and a few others. A part may be in only one of the two versions.
    fn add_parts(&mut self, upgrade: &mut Upgrade, fields: &[(String, String)]) {
        for (name, part) in self.parts.iter().filter(|(_, part)| !part.edits.is_empty()) {
            let is_needed = fields.iter().any(|(part, _)| part == name);
            if !is_needed && (part.only_with_its_fields || self.random.u8(..100) >= 9) {
                continue;
            }
            let (is_in_old, is_in_new, change) = match self.random.u8(..100) {
                _ if part.only_in_new => (false, true, "adds"),
                0..30 => (false, true, "adds"),
                30..45 if !is_needed => (true, false, "removes"),
                _ => (true, true, "keeps"),
            };
            if is_in_old {
                apply(&mut upgrade.old, &part.edits);
            }
            if is_in_new {
                apply(&mut upgrade.new, &part.edits);
            }
            upgrade.changes.push(format!("{change} {name}"));
        }
    }

    /// Removes, repeats or replaces one value of a manifest, or renames one word in all manifests.
    fn change_blindly(&mut self, files: &mut Edits) -> String {
        let texts = texts_of(files);
        // Most of what OLM acts on is in the CSV.
        let file = if self.random.bool() { CSV.to_owned() } else { self.random.choice(manifests(files)).unwrap() };
        let mut pointers = Vec::new();
        collect_pointers(&files[&file], "", &mut pointers);
        if file == CSV {
            // The name and the version place the bundle in the upgrade graph, which other tests cover.
            let is_applied = |pointer: &String| ["install", "definitions"].iter().any(|word| pointer.contains(word));
            pointers.retain(is_applied);
        }
        let Some(pointer) = self.random.choice(pointers) else { return format!("{file} has nothing to change") };
        let value = files[&file].pointer_mut(&pointer).unwrap();
        match (self.random.u8(..100), value) {
            (0..40, Value::Array(items)) if !items.is_empty() => {
                items.push(items[self.random.usize(..items.len())].clone());
                format!("{file}#{pointer} repeats an item")
            }
            (0..30, Value::String(word)) if word.len() > 1 && word != "NAME" => {
                let word = word.clone();
                let renamed = format!("{word}{}", self.random.choice(["2", "s", "-next"]).unwrap());
                files.values_mut().for_each(|content| rename(content, &word, &renamed));
                format!("renames {word} to {renamed}")
            }
            (0..85, value) if !value.is_object() && !value.is_array() => {
                *value = match value {
                    Value::Bool(flag) => json!(!*flag),
                    Value::Number(_) => json!(self.random.choice([-1, 0, 2, 8080, 70000])),
                    _ => json!(self.text(&texts)),
                };
                format!("{file}#{pointer} = {value}")
            }
            _ => {
                let (parent, last) = pointer.rsplit_once('/').unwrap();
                match files[&file].pointer_mut(parent).unwrap() {
                    Value::Array(items) => drop(items.remove(last.parse().unwrap())),
                    parent => drop(parent.as_object_mut().unwrap().shift_remove(&last.replace("~1", "/"))),
                }
                format!("{file}#{pointer} removed")
            }
        }
    }

    /// Replaces each ANY in a value's strings and keys.
    fn filled(&mut self, value: Value, texts: &[String]) -> Value {
        match value {
            Value::String(text) if text == "ANY" => self.text(texts).into(),
            Value::Array(items) => items.into_iter().map(|item| self.filled(item, texts)).collect(),
            Value::Object(fields) => (fields.into_iter())
                .map(|(key, field)| (if key == "ANY" { self.text(texts) } else { key }, self.filled(field, texts)))
                .collect(),
            value => value,
        }
    }

    /// Returns an arbitrary string, or one of the bundle, which creates duplicates and references between objects.
    fn text(&mut self, texts: &[String]) -> String {
        if self.random.bool() {
            self.random.choice(texts).unwrap().clone()
        } else {
            self.random.choice(TEXTS).unwrap().to_owned()
        }
    }
}

fn set(files: &mut Edits, place: &str, value: Value) {
    apply(files, &Edits::from([(place.to_owned(), value)]));
}

fn manifests(files: &Edits) -> Vec<String> {
    files.keys().filter(|file| file.starts_with("manifests/")).cloned().collect()
}

fn collect_pointers(value: &Value, pointer: &str, pointers: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.replace('/', "~1"), field)).collect(),
        _ => Vec::new(),
    };
    for (step, child) in children.into_iter().filter(|(step, _)| !KEPT.contains(&step.as_str())) {
        let below = format!("{pointer}/{step}");
        collect_pointers(child, &below, pointers);
        pointers.push(below);
    }
}

/// Returns the names that the bundle uses.
fn texts_of(files: &Edits) -> Vec<String> {
    let mut texts = Vec::new();
    for content in files.values() {
        let mut pointers = Vec::new();
        collect_pointers(content, "", &mut pointers);
        pointers.retain(|pointer| pointer.to_lowercase().contains("name") || pointer.ends_with("kind"));
        texts.extend(pointers.iter().filter_map(|pointer| content.pointer(pointer)?.as_str()).map(str::to_owned));
    }
    texts
}

/// Renames a word wherever it is a whole string, or the part of a string before its first dot.
fn rename(value: &mut Value, word: &str, renamed: &str) {
    match value {
        Value::String(text) if text == word || text.split_once('.').is_some_and(|(first, _)| first == word) => {
            *text = text.replacen(word, renamed, 1);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, word, renamed)),
        Value::Object(fields) => {
            for (_, field) in fields.iter_mut().filter(|(key, _)| !KEPT.contains(&key.as_str())) {
                rename(field, word, renamed);
            }
        }
        _ => {}
    }
}

#[test]
fn a_seed_always_draws_the_same_upgrades() {
    let draw = |seed| {
        let mut generator = Generator::new(seed);
        (0..100).map(|_| generator.draw().new).collect::<Vec<_>>()
    };
    let drawn = draw(1);
    assert!(drawn == draw(1) && drawn != draw(2));
}
