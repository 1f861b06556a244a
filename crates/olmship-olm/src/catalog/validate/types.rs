//! The Go types that opm decodes a catalog's objects into. Go's decoder ignores unknown keys and the case of known
//! ones, and reads null as the empty value of any type.

use std::collections::HashSet;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use olmship_base::diagnostic::Problem;
use olmship_base::yaml::{Document, Kind, Node};

use super::{Refusal, Validated, require};
use crate::catalog::fbc;
use crate::settings::TemplateKind;

use Type::{Boolean, Bytes, Integer, List, Struct, Text};

type Fields = &'static [(&'static str, Type)];

enum Type {
    Text,
    Boolean,
    /// A whole number with this many bits.
    Integer(i32),
    /// Base64 text, or a list of bytes.
    Bytes,
    /// Like [`Type::Bytes`], and the bytes must be JSON or YAML.
    Manifest,
    TextMap,
    List(&'static Type),
    Struct(Fields),
    /// A bundle's property, whose `type` decides the type of its `value`.
    Property,
    Any,
}

const TEXTS: Type = List(&Text);
const PROPERTY: Fields = &[("type", Text), ("value", Type::Any)];
const PROPERTIES: Type = List(&Struct(PROPERTY));
/// The fields that must be text in an object of any schema. Null is not allowed for them.
const COMMON: Fields = &[("schema", Text), ("package", Text), ("name", Text)];

const PACKAGE: Fields = &[
    ("defaultChannel", Text),
    ("icon", Struct(&[("base64data", Bytes), ("mediatype", Text)])),
    ("description", Text),
    ("properties", PROPERTIES),
];
const ENTRY: Type = Struct(&[("name", Text), ("replaces", Text), ("skips", TEXTS), ("skipRange", Text)]);
const CHANNEL: Fields = &[("entries", List(&ENTRY)), ("properties", PROPERTIES)];
const BUNDLE: Fields = &[
    ("image", Text),
    ("properties", List(&Type::Property)),
    ("relatedImages", List(&Struct(&[("name", Text), ("image", Text)]))),
];
const NOTICE: Type = Struct(&[("reference", Struct(&[("schema", Text), ("name", Text)])), ("message", Text)]);
const DEPRECATIONS: Fields = &[("entries", List(&NOTICE))];

const GVK: Type = Struct(&[("group", Text), ("version", Text), ("kind", Text)]);
const LINK: Type = Struct(&[("name", Text), ("url", Text)]);
const RESOURCES: Type = List(&Struct(&[("name", Text), ("kind", Text), ("version", Text)]));
const DESCRIPTORS: Type =
    List(&Struct(&[("path", Text), ("displayName", Text), ("description", Text), ("x-descriptors", TEXTS)]));
const CRDS: Type = List(&Struct(&[
    ("name", Text),
    ("version", Text),
    ("kind", Text),
    ("displayName", Text),
    ("description", Text),
    ("resources", RESOURCES),
    ("specDescriptors", DESCRIPTORS),
    ("statusDescriptors", DESCRIPTORS),
    ("actionDescriptors", DESCRIPTORS),
]));
const API_SERVICES: Type = List(&Struct(&[
    ("name", Text),
    ("group", Text),
    ("version", Text),
    ("kind", Text),
    ("deploymentName", Text),
    ("containerPort", Integer(32)),
    ("displayName", Text),
    ("description", Text),
    ("resources", RESOURCES),
    ("specDescriptors", DESCRIPTORS),
    ("statusDescriptors", DESCRIPTORS),
    ("actionDescriptors", DESCRIPTORS),
]));
const CSV_METADATA: Type = Struct(&[
    ("annotations", Type::TextMap),
    ("apiServiceDefinitions", Struct(&[("owned", API_SERVICES), ("required", API_SERVICES)])),
    ("crdDescriptions", Struct(&[("owned", CRDS), ("required", CRDS)])),
    ("description", Text),
    ("displayName", Text),
    ("installModes", List(&Struct(&[("type", Text), ("supported", Boolean)]))),
    ("keywords", TEXTS),
    ("labels", Type::TextMap),
    ("links", List(&LINK)),
    ("maintainers", List(&Struct(&[("name", Text), ("email", Text)]))),
    ("maturity", Text),
    ("minKubeVersion", Text),
    ("nativeAPIs", List(&GVK)),
    ("provider", LINK),
]);

fn fields_of_schema(schema: &str) -> Fields {
    match schema {
        fbc::PACKAGE => PACKAGE,
        fbc::CHANNEL => CHANNEL,
        fbc::BUNDLE => BUNDLE,
        fbc::DEPRECATIONS => DEPRECATIONS,
        _ => &[],
    }
}

fn type_of_property(name: &str) -> &'static Type {
    match name {
        fbc::PACKAGE => &Struct(&[("packageName", Text), ("version", Text), ("release", Text)]),
        "olm.package.required" => &Struct(&[("packageName", Text), ("versionRange", Text)]),
        fbc::GVK | fbc::REQUIRED_GVK => &GVK,
        fbc::OBJECT => &Struct(&[("data", Type::Manifest)]),
        fbc::METADATA => &CSV_METADATA,
        fbc::CHANNEL => &Struct(&[("channelName", Text), ("priority", Integer(64))]),
        _ => &Type::Any,
    }
}

fn field(fields: Fields, key: &str) -> Option<&'static (&'static str, Type)> {
    fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))
}

/// Checks one object of a catalog or of a basic template.
pub(super) fn check_object(object: Node) -> Validated {
    expect(object, Kind::Map)?;
    let mut keys = HashSet::new();
    for (key, value) in object.entries() {
        require(keys.insert(key.to_lowercase()), value.key(), || {
            format!("another key differs from `{key}` only in case")
        })?;
        if field(COMMON, key).is_some() {
            let is_channel_name = key == "name" && fbc::schema(object) == fbc::CHANNEL;
            require(value.as_str().is_some(), value, || match value.kind() {
                Kind::Number | Kind::Bool if is_channel_name => "a channel's name must be text; quote it".to_owned(),
                other => format!("`{key}` must be a string, not {}", other.noun()),
            })?;
        }
    }
    require(!fbc::schema(object).is_empty(), object, || "this entry has no `schema`".to_owned())?;
    check(object, &Struct(fields_of_schema(fbc::schema(object))))
}

/// Fails unless the node is null or of this kind.
pub(super) fn expect(node: Node, kind: Kind) -> Validated {
    require(!node.is_set() || node.kind() == kind, node, || {
        let subject = if node.key().is(node) { "this item".to_owned() } else { node.key().to_string() };
        format!("{subject} must be {}, not {}", kind.noun(), node.kind().noun())
    })
}

fn check(node: Node, expected: &Type) -> Validated {
    match expected {
        Type::Any => Ok(()),
        Text => expect(node, Kind::String),
        Boolean => expect(node, Kind::Bool),
        Integer(bits) => {
            let limit = 2_f64.powi(bits - 1);
            let fits = node.as_f64().is_some_and(|number| number.fract() == 0.0 && (-limit..limit).contains(&number));
            require(fits || !node.is_set(), node, || format!("{} must be a whole number of {bits} bits", node.key()))
        }
        Bytes => require(bytes(node).is_some(), node, || format!("{} is not valid base64", node.key())),
        Type::Manifest => check_manifest(node),
        Type::TextMap => {
            expect(node, Kind::Map)?;
            node.entries().try_for_each(|(_, value)| expect(value, Kind::String))
        }
        List(item) => {
            expect(node, Kind::List)?;
            node.items().try_for_each(|node| check(node, item))
        }
        Struct(fields) => {
            expect(node, Kind::Map)?;
            node.entries().try_for_each(|(key, value)| field(fields, key).map_or(Ok(()), |(_, of)| check(value, of)))
        }
        Type::Property => {
            check(node, &Struct(PROPERTY))?;
            let value = node.get("value");
            require(value.exists(), node, || "a bundle's property needs a `value`".to_owned())?;
            check(value, type_of_property(node.get("type").text()))
        }
    }
}

/// Decodes a value into Go's `[]byte`. None if Go cannot.
fn bytes(node: Node) -> Option<Vec<u8>> {
    const BASE64: GeneralPurpose =
        GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
    let byte = |item: Node| if item.is_set() { u8::try_from(item.as_i64()?).ok() } else { Some(0) };
    match node.kind() {
        Kind::Null | Kind::String => BASE64.decode(node.text().replace(['\r', '\n'], "")).ok(),
        Kind::List => node.items().map(byte).collect(),
        _ => None,
    }
}

fn check_manifest(node: Node) -> Validated {
    if node.as_str().is_some_and(is_encoded_json_object) {
        return Ok(());
    }
    let bytes = bytes(node).ok_or_else(|| Refusal::at(node, "`data` is not valid base64"))?;
    // opm does not parse what starts like JSON.
    let is_readable = bytes.trim_ascii_start().starts_with(b"{")
        || String::from_utf8(bytes).is_ok_and(|text| Document::parse("", text).is_ok());
    require(is_readable, node, || "`data` holds neither JSON nor YAML".to_owned())
}

/// Whether the text is base64 on one line, of bytes that start with `{`. Most of a hub's catalogs is such text, so it
/// is not decoded.
fn is_encoded_json_object(text: &str) -> bool {
    let digits = text.strip_suffix("==").or(text.strip_suffix('=')).unwrap_or(text);
    // The loop has no early exit, so that the compiler can vectorize it.
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/');
    text.starts_with("ey")
        && text.len().is_multiple_of(4)
        && digits.bytes().fold(true, |all, byte| all & is_digit(byte))
}

/// Returns a catalog's file or a basic template with the usual case in each key that opm reads, so that other code can
/// look up `replaces` and need not think of `Replaces`. Every position in the file stays the same.
pub(crate) fn with_usual_keys(file: Document) -> Result<Document, Problem> {
    let mut keys = Vec::new();
    for root in file.roots() {
        let mut objects = vec![root];
        match root.get_in_any_case("schema").text() {
            schema if schema == TemplateKind::Semver.schema() => continue,
            schema if schema == TemplateKind::Basic.schema() => {
                find_unusual_keys(root, &Struct(&[("entries", Type::Any)]), &mut keys);
                objects = root.get_in_any_case("entries").items().collect();
            }
            _ => {}
        }
        for object in objects {
            for fields in [COMMON, fields_of_schema(object.get_in_any_case("schema").text())] {
                find_unusual_keys(object, &Struct(fields), &mut keys);
            }
        }
    }
    if keys.is_empty() {
        return Ok(file);
    }
    let mut text = file.text().to_owned();
    for (key, usual) in keys {
        text.replace_range(key.span(), &key.source().replacen(key.text(), usual, 1));
    }
    Document::parse(file.path(), text)
}

fn find_unusual_keys<'a>(node: Node<'a>, expected: &Type, found: &mut Vec<(Node<'a>, &'static str)>) {
    match expected {
        List(item) => node.items().for_each(|node| find_unusual_keys(node, item, found)),
        Struct(fields) => {
            for (key, value) in node.entries() {
                let Some((usual, of)) = field(fields, key) else { continue };
                if key != *usual && !node.get(usual).exists() && node.get_in_any_case(usual).is(value) {
                    found.push((value.key(), usual));
                }
                find_unusual_keys(value, of, found);
            }
        }
        Type::Property => {
            find_unusual_keys(node, &Struct(PROPERTY), found);
            // The CSV's metadata is large, and olmship looks nothing up in it.
            let name = node.get_in_any_case("type").text();
            if name != fbc::METADATA {
                find_unusual_keys(node.get_in_any_case("value"), type_of_property(name), found);
            }
        }
        _ => {}
    }
}
