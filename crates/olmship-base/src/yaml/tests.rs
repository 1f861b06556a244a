use indexmap::IndexMap;
use olmship_testing::{seeded, shared};
use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::diagnostic::Problem;

fn parse(text: &str) -> Result<Document, Problem> {
    Document::parse("test.yaml", text.to_owned())
}

fn read(text: &str) -> Value {
    parse(text).unwrap_or_else(|problem| panic!("{problem:?} in:\n{text}")).root().to_json()
}

fn edit(text: &str, change: impl FnOnce(&mut Value)) -> String {
    let document = parse(text).unwrap();
    let mut wanted = document.root().to_json();
    change(&mut wanted);
    rewrite(document.root(), &wanted).unwrap()
}

#[test]
fn scalars_are_typed_as_kubernetes_types_them() {
    let typed = read("[yes, Off, 0755, 089, 1_000, 0x1F, 4.20, 12345e6, 1.2.3, 2026-01-02, '1', ~, yEs, 1:30]");
    assert_eq!(
        typed,
        json!([
            true,
            false,
            493,
            89,
            1000,
            31,
            4.2,
            12_345_000_000_i64,
            "1.2.3",
            "2026-01-02",
            "1",
            null,
            "yEs",
            "1:30"
        ])
    );
    assert_eq!(read("on: 1\n0x10: 2\n4.20: 3"), json!({"true": 1, "16": 2, "4.2": 3}));
}

#[test]
fn a_merge_overwrites_the_keys_before_it() {
    assert_eq!(read("b: &b {p: 1, q: 1}\no:\n  p: 2\n  <<: *b\n  q: 2\n")["o"], json!({"p": 1, "q": 2}));
}

#[test]
fn block_and_quoted_scalars_fold() {
    assert_eq!(
        read("a: >\n  p\n  q\n\n   r\nb: |+\n  s\n\nc: \"t\nu\\\n  v\"\nd: w\n  x\n"),
        json!({"a": "p q\n\n r\n", "b": "s\n\n", "c": "t uv", "d": "w x"})
    );
}

#[test]
fn errors_name_their_place() {
    for (text, line, column, message) in [
        ("a: 1\n\tb: 2\n", 2, 1, "tab"),
        ("a: b: c\n", 1, 5, "without quotes"),
        ("a:\n  b: \"open\n", 2, 6, "never closed"),
        ("range: >=1.0.0\n", 1, 8, "block of text"),
        ("  a: 1\nb: 2\n", 2, 1, "outside the document"),
        ("a: *b\n", 1, 4, "no anchor"),
        ("a: {{ .Values.b }}\n", 1, 5, "must be text"),
    ] {
        let problem = parse(text).unwrap_err();
        let place = problem.location.as_deref().unwrap();
        assert_eq!((place.line, place.column), (line, column), "{text}");
        assert!(problem.message.contains(message), "{text}: {problem}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1)).collect();
    assert!(parse(&format!("a0: &a0 x\n{bomb}")).unwrap_err().message.contains("aliases expand"));
    let tower: String = (1..40).map(|n| format!("a{n}: &a{n} [[[[[[[[[[*a{}]]]]]]]]]]\n", n - 1)).collect();
    for deep in ["[".repeat(100_000), "- ".repeat(100_000), "? ".repeat(100_000), format!("a0: &a0 x\n{tower}")] {
        assert!(parse(&deep).unwrap_err().message.contains("nesting"));
    }
}

#[test]
fn streams_skip_empty_documents_and_open_lists() {
    let document =
        parse("---\n# nothing\n---\nkind: A\n---\nkind: List\nitems: [{kind: B}, {kind: C}]\n...\n").unwrap();
    assert_eq!(document.objects().iter().map(|object| object.get("kind").text()).collect::<String>(), "ABC");
    assert_eq!(document.only_root().map(drop).unwrap_err().location.unwrap().line, 6);
}

#[test]
fn a_missing_node_is_located_at_its_nearest_parent() {
    let document = parse("a: 1\nspec:\n  list:\n  - b: 2\n").unwrap();
    assert_eq!(document.root().at("spec.provider.name").location().line, 2);
    assert_eq!(document.root().at("spec.list").item(0).get("b").path().to_string(), "spec.list[0].b");
}

#[test]
fn edits_keep_comments_quotes_and_line_endings() {
    let text = "# top\r\nversion: '1.0' # why\r\ngone:\r\n- a\r\nlist: [a]\r\nmap:\r\n    k: v\r\n";
    let edited = edit(text, |value| {
        value["version"] = "1.10".into();
        value.as_object_mut().unwrap().shift_remove("gone");
        value["list"] = json!(["a", "on"]);
        value["map"]["new"] = json!({"deep": [1]});
    });
    assert_eq!(
        edited,
        "# top\r\nversion: '1.10' # why\r\nlist: [a, \"on\"]\r\nmap:\r\n    k: v\r\n    new:\r\n      deep:\r\n      - 1\r\n"
    );
    assert_eq!(
        edit("{\n  \"a\": \"1\",\n  \"b\": 2\n}\n", |value| value["a"] = "x".into()),
        "{\n  \"a\": \"x\",\n  \"b\": 2\n}\n"
    );
}

#[test]
fn an_edit_that_would_change_an_alias_too_is_refused() {
    let document = parse("a: &v one\nb: *v\n").unwrap();
    assert!(rewrite(document.root(), &json!({"a": "two", "b": "one"})).is_err());
}

#[test]
fn the_emitter_quotes_what_any_reader_could_retype() {
    for text in ["on", "4.20", "12345e6", "123e456", "1_000", "0o17", "2026-01-02", "12:30", "=", "<<", "~", "null", ""]
    {
        assert_eq!(emit(&json!([text])), format!("- \"{text}\"\n"));
    }
    assert_eq!(emit(&json!(["1.2.3", "100m", "--flag=1", "a:b"])), "- 1.2.3\n- 100m\n- --flag=1\n- a:b\n");
}

#[test]
fn tidying_keeps_comments_where_whitespace_is_all_that_is_wrong() {
    assert_eq!(tidy(&parse("\n# note \r\na: 1  \r\n\r\n\r\n\r\nb: 2").unwrap()), "# note\na: 1\n\n\nb: 2\n");
    assert_eq!(tidy(&parse("a: |\n  kept \nb: { c: 1 }\n").unwrap()), "a: \"kept \\n\"\nb:\n  c: 1\n");
}

fn any_text() -> impl Strategy<Value = String> {
    prop_oneof![
        r#"[-a-c0-9 \n\t:#'"\\.,\[\]{}&*!|>%@`?~=<_e+]{0,10}"#,
        "(?s).{0,6}",
        "on|No|null|0x1F|1e3|---|\\.\\.\\."
    ]
}

fn any_value() -> impl Strategy<Value = Value> {
    let fraction = any::<f64>().prop_filter("a fraction", |number| number.is_finite() && number.fract() != 0.0);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        fraction.prop_map(Value::from),
        any_text().prop_map(Value::from),
        any_text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        let key = prop_oneof!["[a-c]", any_text()];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn whatever_is_emitted_reads_back_the_same(value in any_value()) {
        prop_assert_eq!(read(&emit_flow(&value)), value.clone());
        let text = emit(&value);
        prop_assert_eq!(read(&text), value.clone());
        prop_assert_eq!(yaml_serde::from_str::<Value>(&text).unwrap(), value, "by a YAML 1.2 reader");
        prop_assert!(lint(&parse(&text).unwrap()).is_empty(), "{}", text);
    }

    #[test]
    fn any_edit_succeeds_and_keeps_the_comment(old in any_value(), new in any_value(), flow: bool) {
        let body = if flow { format!("v: {}\n", emit_flow(&old)) } else { emit(&json!({"v": old})) };
        let edited = edit(&format!("k: 1 # kept\n{body}"), |value| value["v"] = new.clone());
        prop_assert_eq!(&read(&edited)["v"], &new);
        prop_assert!(edited.starts_with("k: 1 # kept\n"));
    }

    #[test]
    fn the_items_that_stay_in_a_list_keep_their_comments(fates in prop::collection::vec(0..3_u8, 1..8)) {
        let text: String = (0..fates.len()).map(|n| format!("- name: v{n} # about {n}\n")).collect();
        let mut wanted = vec![json!({"name": "first"})];
        for (n, fate) in fates.iter().enumerate() {
            wanted.extend((*fate > 0).then(|| json!({"name": format!("v{n}")})));
            wanted.extend((*fate > 1).then(|| json!({"image": n})));
        }
        let edited = edit(&text, |value| *value = json!(wanted));
        prop_assert_eq!(read(&edited), json!(wanted));
        for n in (0..fates.len()).filter(|n| fates[*n] > 0) {
            let line = format!("- name: v{n} # about {n}\n");
            prop_assert!(edited.contains(&line), "{}", edited);
        }
    }

    #[test]
    fn no_text_panics_and_tidying_keeps_the_meaning(text in r#"([-?:] |[a-b1]|: |\n {0,3}|\r\n|---|&a |\*a|<<|!!str |[\[\]{},'"|>#\\\t é\u{85}\u{2028}]){0,24}"#) {
        if let Ok(document) = parse(&text) {
            document.root().descendants().for_each(|node| drop((node.location(), node.path())));
            prop_assert_eq!(read(&tidy(&document)), document.root().to_json());
        }
    }
}

#[test]
fn tidying_keeps_a_second_byte_order_mark() {
    let document = parse("\u{feff}\u{feff}---\na\n").unwrap();
    assert_eq!(read(&tidy(&document)), document.root().to_json());
}

/// Compares two JSON values, treating `1.0` and `1` as equal.
fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= a.as_f64().unwrap().abs() * 1e-15
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        _ => a == b,
    }
}

/// Describes how olmship's parse of `text` differs from Kubernetes' parse. `theirs` is `None` if Kubernetes rejects the
/// text.
fn difference(text: &str, theirs: Option<&Value>) -> Option<String> {
    let ours = parse(text).and_then(|document| Ok(document.only_root()?.to_json()));
    match (ours, theirs) {
        (Ok(ours), Some(theirs)) if same_json(&ours, theirs) => None,
        (Ok(ours), _) => Some(format!("olmship reads {ours}")),
        (Err(problem), Some(_)) => Some(format!("olmship refuses it: {problem}")),
        (Err(problem), None) => {
            assert!(problem.location.is_some(), "{text}: {problem}");
            None
        }
    }
}

/// One case of `yaml-truth.yaml`. The comment at the top of that file explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Truth {
    yaml: String,
    json: Option<String>,
    error: Option<String>,
    differs: Option<String>,
}

#[test]
fn documents_are_read_as_kubernetes_reads_them() {
    let table: IndexMap<String, Truth> = yaml_serde::from_str(include_str!("yaml-truth.yaml")).unwrap();
    let mut surprises = Vec::new();
    for (name, row) in table {
        assert_ne!(row.json.is_some(), row.error.is_some(), "{name} needs one of `json` and `error`");
        let theirs = row.json.map(|json| serde_json::from_str(&json).unwrap());
        match (difference(&row.yaml, theirs.as_ref()), row.differs) {
            (Some(difference), None) => surprises.push(format!("{name}: {difference}")),
            (None, Some(_)) => surprises.push(format!("{name}: no longer differs")),
            _ => {}
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
#[ignore = "needs OLMSHIP_SHARED"]
fn shared_truth_table() {
    let table = std::fs::read_to_string(shared().join("corpus/yaml-truth.jsonl")).unwrap();
    let mut differing = Vec::new();
    for row in table.split('\n').filter(|row| !row.is_empty()).map(|row| serde_json::from_str::<Value>(row).unwrap()) {
        if difference(row["yaml"].as_str().unwrap(), row.get("json")).is_some() {
            differing.push(row["name"].as_str().unwrap().to_owned());
        }
    }
    // The first is valid JSON, which Kubernetes hands to a JSON decoder. It loses text in the others.
    assert_eq!(
        differing,
        ["json-surrogate-pair", "json-trailing-text", "document-two", "document-dedent-after-indented-root"]
    );
}

#[test]
fn a_merge_conflict_is_named_at_its_marker() {
    let text = "a: 1\n<<<<<<< HEAD\nb: 2\n=======\nb: 3\n>>>>>>> main\n";
    let problem = Document::parse("t", text.into()).unwrap_err();
    assert_eq!(problem.message, "this file has an unresolved merge conflict");
    assert_eq!(problem.location.unwrap().line, 2);
    assert!(Document::parse("t", "a: |\n  <<<<<<< HEAD\n".into()).is_ok());
}

#[test]
fn a_wide_collection_is_searched_like_a_narrow_one() {
    for length in [63, 64, 65, 300] {
        let entries: String = (0..length).map(|number| format!("  k{number}: {{v: {number}}}\n")).collect();
        let items: String = (0..length).map(|number| format!("- [{number}]\n")).collect();
        let document = Document::parse("wide.yaml", format!("a: 1\n---\nmap:\n{entries}list:\n{items}")).unwrap();
        let root = document.roots().nth(1).unwrap();
        for number in 0..length {
            let value = root.get("map").get(&format!("k{number}"));
            assert_eq!(value.get("v").as_i64(), Some(number as i64));
            assert_eq!(value.get("v").path().to_string(), format!("map.k{number}.v"));
            assert_eq!(value.key().path(), value.path());
            assert_eq!(value.location().line, number + 4);
            let item = root.get("list").item(number).item(0);
            assert_eq!(item.as_i64(), Some(number as i64));
            assert_eq!(item.path().to_string(), format!("list[{number}][0]"));
        }
        assert!(!root.get("map").get("k").exists());
        assert!(!root.get("list").item(length).exists());
    }
}

#[test]
fn a_set_finds_values_by_their_meaning() {
    let document =
        Document::parse("t", "[[a, 1, {x: 1, z: [2]}], ['a', 0x1, {z: [2], x: 1}], ['1', {x: 1}]]".into()).unwrap();
    let set = super::ValueSet::of_items(document.root().item(0));
    assert!(document.root().item(1).items().all(|value| set.contains(value)));
    assert!(!document.root().item(2).items().any(|value| set.contains(value)));
}

#[test]
fn a_location_far_into_a_file_has_the_right_line_and_column() {
    let text: String = (0..400).map(|number| format!("key{number}: {}\n", "é".repeat(number * 7 % 900 + 1))).collect();
    let document = Document::parse("long.yaml", text.clone()).unwrap();
    for (_, value) in document.root().entries() {
        assert_eq!(value.location(), crate::diagnostic::Location::new("long.yaml".as_ref(), &text, value.span()));
    }
}
