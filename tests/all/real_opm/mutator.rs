//! Changes JSON values and their files at random. It knows none of opm's rules.

use fastrand::Rng;
use serde_json::{Value, json};

const TEXTS: [&str; 22] = [
    "",
    " ",
    "a",
    "A",
    "a b",
    "a_b",
    "a.b",
    "-a",
    "é",
    "1",
    "01",
    "1.0",
    "v1.0.0",
    "1.0.0+1",
    "1.0.0-rc.1",
    "<1.1.0",
    ">=1.x || 2.0.0",
    "~1.0.0",
    "major",
    "minor",
    "YQ==",
    "WzE=",
];
/// Optional keys that an original may lack.
const KEYS: [&str; 8] = [
    "replaces",
    "skips",
    "skipRange",
    "release",
    "icon",
    "properties",
    "relatedImages",
    "DefaultChannelTypePreference",
];
const CHARACTERS: [char; 14] = [' ', '.', '-', '_', ':', '/', '@', '+', '=', 'x', 'A', '0', '|', '\n'];

/// A value in a tree, with its JSON pointer and the key under which it stands.
pub struct Place {
    pointer: String,
    pub key: String,
    pub value: Value,
}

/// Every value below `root`. The items of a list have the key of the list.
pub fn places(root: &Value) -> Vec<Place> {
    fn collect(value: &Value, pointer: &str, key: &str, found: &mut Vec<Place>) {
        let items = value.as_array().into_iter().flatten().enumerate().map(|(at, item)| (at.to_string(), key, item));
        let fields = value.as_object().into_iter().flatten().map(|(key, field)| (escaped(key), key.as_str(), field));
        for (step, key, child) in items.chain(fields) {
            let pointer = format!("{pointer}/{step}");
            collect(child, &pointer, key, found);
            found.push(Place { pointer, key: key.to_owned(), value: child.clone() });
        }
    }
    let mut found = Vec::new();
    collect(root, "", "", &mut found);
    found
}

fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub struct Mutator(pub Rng);

impl Mutator {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.0.u8(..100) < percent
    }

    /// Makes one change below `root`, and describes it.
    pub fn change(&mut self, root: &mut Value) -> String {
        let all = places(root);
        // Half of the changes stay near the top, since most values of a real catalog are in the CSV's descriptors.
        let depth = if self.0.bool() { 5 } else { usize::MAX };
        let shallow: Vec<_> = all.iter().filter(|place| place.pointer.matches('/').count() <= depth).collect();
        let Some(place) = self.0.choice(shallow) else { return String::new() };
        let (parent, step) = place.pointer.rsplit_once('/').unwrap();
        let change = match (self.0.u8(..100), root.pointer_mut(parent).unwrap()) {
            (0..15, Value::Array(items)) => format!("removed: {}", items.remove(step.parse().unwrap())),
            (0..15, Value::Object(fields)) => format!("removed: {}", fields.shift_remove(&place.key).unwrap()),
            (15..30, Value::Array(items)) => format!("repeated: {}", items.push_mut(place.value.clone())),
            (15..25, Value::Object(fields)) => {
                let key = self.key_like(&place.key, &all);
                if self.chance(80) {
                    fields.shift_remove(&place.key);
                }
                fields.insert(key.clone(), place.value.clone());
                format!("renamed to {key}")
            }
            (25..42, Value::Object(fields)) => {
                let key = if self.0.bool() { self.0.choice(KEYS).unwrap() } else { &self.0.choice(&all).unwrap().key };
                fields.insert(key.to_owned(), self.value_for(key, &Value::Null, &all));
                format!("has a sibling {key}: {}", fields[key])
            }
            _ => {
                let value = self.value_for(&place.key, &place.value, &all);
                *root.pointer_mut(&place.pointer).unwrap() = value.clone();
                format!("= {value}")
            }
        };
        format!("{} {change:.150}", place.pointer)
    }

    fn key_like(&mut self, key: &str, all: &[Place]) -> String {
        match self.0.u8(..4) {
            0 => key.to_uppercase(),
            1 => key.to_lowercase(),
            2 => self.edited(key),
            _ => self.0.choice(all).unwrap().key.clone(),
        }
    }

    fn value_for(&mut self, key: &str, old: &Value, all: &[Place]) -> Value {
        // A value that another place has under the same key, or a name, makes a reference to something else.
        let is_related = |place: &&Place| place.key.eq_ignore_ascii_case(key) && place.value != *old;
        let related: Vec<_> = all.iter().filter(is_related).collect();
        let names: Vec<_> = all.iter().filter(|place| place.key == "name").collect();
        let borrowed = match (self.0.u8(..100), old.as_str()) {
            (0..35, _) => self.0.choice(related),
            (35..45, _) => self.0.choice(names),
            (45..50, _) => self.0.choice(all),
            (50..70, Some(text)) => return self.edited(text).into(),
            (70..85, _) => {
                let others = [
                    json!(null),
                    json!(7),
                    json!(1.5),
                    json!(true),
                    json!([]),
                    json!({}),
                    json!([old]),
                    json!(1_u64 << 31),
                ];
                return self.0.choice(others).unwrap();
            }
            _ => None,
        };
        borrowed.map_or_else(|| self.0.choice(TEXTS).unwrap().into(), |place| place.value.clone())
    }

    fn edited(&mut self, text: &str) -> String {
        let mut characters: Vec<_> = text.chars().collect();
        let at = self.0.usize(..=characters.len());
        match self.0.u8(..4) {
            0 => characters.truncate(at),
            1 if at < characters.len() => drop(characters.remove(at)),
            _ => characters.insert(at, self.0.choice(CHARACTERS).unwrap()),
        }
        String::from_iter(characters)
    }

    /// Writes objects as YAML or JSON, sometimes with what an editor or a script adds. Returns the usual extension too.
    pub fn text_of(&mut self, objects: &[Value]) -> (String, &'static str) {
        let style = self.0.u8(..10);
        let written = |object: &Value| match style {
            0 => format!("{object}\n"),
            1 => format!("{object:#}\n"),
            2 => format!("---\n{object}\n"),
            _ => format!("---\n{}", yaml_serde::to_string(object).unwrap()),
        };
        let text: String = objects.iter().map(written).collect();
        let text = match self.0.u8(..80) {
            0 => format!("# A comment\n{text}"),
            1 => format!("\n{text}"),
            2 => format!("\u{feff}{text}"),
            3 => format!("{text}---\n"),
            4 => format!("{text}---\n# A comment\n"),
            5 => format!("{text}...\n"),
            6 => text.replacen("---\n", "--- # A comment\n", 2),
            7 => text.replacen("---\n", "--- ", 2),
            8..12 => text.replace('\n', "\r\n"),
            12..24 => text.strip_prefix("---\n").unwrap_or(&text).to_owned(),
            _ => text,
        };
        (text, if style < 2 { "json" } else { "yaml" })
    }

    /// Spreads a catalog's objects over files, by name.
    pub fn files_of(&mut self, objects: &[Value]) -> Vec<(String, String)> {
        let count = self.0.choice([1, 1, 2, 3]).unwrap();
        let mut files = Vec::new();
        for (stem, part) in
            ["catalog", "more/objects", "extra"].iter().zip(objects.chunks(objects.len().div_ceil(count).max(1)))
        {
            let (mut text, usual) = self.text_of(part);
            if self.chance(3) {
                let mut lines: Vec<_> = text.split_inclusive('\n').collect();
                let at = self.0.usize(..lines.len());
                if self.0.bool() {
                    lines.remove(at);
                } else {
                    lines.insert(at, lines[at]);
                }
                text = lines.concat();
            }
            let extension = if self.chance(10) { self.0.choice(["yml", "txt"]).unwrap() } else { usual };
            files.push((format!("{stem}.{extension}"), text));
        }
        if self.chance(5) {
            let others =
                [("README.md", "# Widget\n\nAn operator.\n"), (".gitkeep", ""), ("OWNERS", "approvers: [a]\n")];
            let (name, text) = self.0.choice(others).unwrap();
            files.push((name.to_owned(), text.to_owned()));
        }
        if self.chance(if files.len() > count { 50 } else { 3 }) {
            let patterns = ["*.md\nOWNERS\n", "more/\n", "**/*\n!*.json\n!*.yaml\n", "/extra.*\n", "# Nothing\n"];
            files.push((".indexignore".to_owned(), self.0.choice(patterns).unwrap().to_owned()));
        }
        files
    }
}
