//! The objects of a file-based catalog, as opm v1.71.0 writes them.

mod bundle;
mod csv_metadata;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
pub use bundle::{Content, bundle_object, embedded_bundle, version_of};
pub(crate) use bundle::{GVK, METADATA, OBJECT, REQUIRED_GVK, values, with_content};
use olmship_base::yaml::Node;
use serde_json::{Value, json};

use crate::bundle::Csv;
use crate::graph::EntryEdges;

pub const PACKAGE: &str = "olm.package";
pub const CHANNEL: &str = "olm.channel";
pub const BUNDLE: &str = "olm.bundle";
pub const DEPRECATIONS: &str = "olm.deprecations";

pub fn schema<'a>(object: Node<'a>) -> &'a str {
    object.get("schema").text()
}

/// An `olm.package` object with the icon of `head`, the newest CSV of the default channel.
pub fn package_object(name: &str, default_channel: &str, head: Option<Csv>) -> Value {
    let mut object = json!({"schema": PACKAGE, "name": name, "defaultChannel": default_channel});
    if let Some(icon) = head.and_then(icon) {
        object["icon"] = icon;
    }
    object
}

/// A CSV's icon in the form that a catalog uses. None if its data is empty or is not valid base64.
pub fn icon(csv: Csv) -> Option<Value> {
    let stated = csv.spec().get("icon").item(0);
    let data: String = stated.get("base64data").text().split_whitespace().collect();
    BASE64_STANDARD.decode(&data).ok().filter(|bytes| !bytes.is_empty())?;
    Some(json!({"base64data": data, "mediatype": stated.get("mediatype").text()}))
}

pub fn channel_object(package: &str, name: &str, entries: impl IntoIterator<Item = EntryEdges>) -> Value {
    let entries: Vec<_> = entries.into_iter().collect();
    json!({"schema": CHANNEL, "package": package, "name": name, "entries": entries})
}

/// An object's schema and name.
pub type Key = (String, String);

pub fn key_of(object: Node) -> Key {
    (schema(object).to_owned(), object.get("name").text().to_owned())
}

pub(crate) fn key_of_value(object: &Value) -> Key {
    let text = |key: &str| object[key].as_str().unwrap_or_default().to_owned();
    (text("schema"), text("name"))
}

/// Names an object in a message, such as "channel `stable`".
pub fn describe((schema, name): &Key) -> String {
    match schema.strip_prefix("olm.") {
        _ if name.is_empty() => format!("`{schema}`"),
        Some(noun) => format!("{noun} `{name}`"),
        None => format!("{schema} `{name}`"),
    }
}

/// The value as a list. A value that is not a list is first replaced with an empty one.
pub fn list(value: &mut Value) -> &mut Vec<Value> {
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it was just made a list")
}
