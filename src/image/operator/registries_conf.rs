//! What Docker assumes of registries, and buildah and podman must be told.

use std::collections::BTreeSet;
use std::fs;

use crate::config::Config;
use crate::http_client;
use crate::reference::Reference;

/// The user's `registries.conf` with what the build lacks; none when it lacks nothing.
pub(super) fn for_build(config: &Config, dockerfile: &str) -> Option<String> {
    let existing = users_own().unwrap_or_default();
    let mut text = existing.clone();
    // Without it, a base image such as `golang:1.26` names nothing.
    if !existing.lines().any(|line| !line.trim_start().starts_with('#') && line.contains("search")) {
        text.insert_str(0, "unqualified-search-registries = [\"docker.io\"]\n");
    }
    for host in plain_hosts(config, dockerfile).iter().filter(|host| !existing.contains(host.as_str())) {
        text += &format!("\n[[registry]]\nlocation = \"{host}\"\ninsecure = true\n");
    }
    (text != existing).then_some(text)
}

fn users_own() -> Option<String> {
    let places = [
        std::env::var_os("CONTAINERS_REGISTRIES_CONF").map(Into::into),
        std::env::home_dir().map(|home| home.join(".config/containers/registries.conf")),
        Some("/etc/containers/registries.conf".into()),
    ];
    places.iter().flatten().find_map(|path| fs::read_to_string(path).ok())
}

/// The base images' registries that speak plain HTTP.
fn plain_hosts(config: &Config, dockerfile: &str) -> BTreeSet<String> {
    let is_plain = |host: &String| {
        config.registries.get(host).is_some_and(|settings| settings.plain_http)
            || format!("http://{host}").parse().is_ok_and(|url| http_client::is_loopback(&url))
    };
    let words = dockerfile
        .split([' ', '\t', '\r', '\n', '=', '"'])
        .chain(config.images.operator.build_args.values().map(String::as_str));
    let hosts = words.filter_map(|word| {
        Some(format!("{}/image", word.split_once('/')?.0).parse::<Reference>().ok()?.registry().to_owned())
    });
    hosts.filter(is_plain).collect()
}
