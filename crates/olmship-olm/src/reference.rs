//! Container image references.

use std::fmt;
use std::str::FromStr;

pub const DOCKER_HUB: &str = "docker.io";
/// Tags that usually move to the most recent build.
pub const FLOATING_TAGS: [&str; 8] = ["latest", "main", "master", "dev", "devel", "develop", "nightly", "edge"];

/// An image reference of the form `[registry/]repository[:tag][@digest]`. `Display` prints it as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    /// The registry and repository, without the tag or digest.
    pub name: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Reference {
    /// Returns the registry and the repository, expanding Docker Hub short names such as `busybox` to
    /// `library/busybox`.
    pub fn location(&self) -> (&str, String) {
        match split_registry(&self.name) {
            (None | Some(DOCKER_HUB | "index.docker.io"), path) if !path.contains('/') => {
                (DOCKER_HUB, format!("library/{path}"))
            }
            (None | Some("index.docker.io"), path) => (DOCKER_HUB, path.to_owned()),
            (Some(registry), path) => (registry, path.to_owned()),
        }
    }

    pub fn registry(&self) -> &str {
        self.location().0
    }

    /// Returns the AWS region if the image is in a private ECR registry.
    pub fn ecr_region(&self) -> Option<&str> {
        match self.registry().split('.').collect::<Vec<_>>()[..] {
            [_, "dkr", "ecr" | "ecr-fips", region, "amazonaws", ..] => Some(region),
            _ => None,
        }
    }

    pub fn is_on_ecr(&self) -> bool {
        self.ecr_region().is_some() || self.registry() == "public.ecr.aws"
    }

    pub fn same_repository(&self, other: &Self) -> bool {
        self.location() == other.location()
    }

    /// Whether pulling either reference makes the same request: the same repository, and the same digest or tag.
    pub fn is_pulled_like(&self, other: &Self) -> bool {
        self.same_repository(other) && self.selector() == other.selector()
    }

    /// Returns the digest if there is one, or else the tag, which defaults to `latest`.
    pub fn selector(&self) -> &str {
        self.digest.as_deref().or(self.tag.as_deref()).unwrap_or("latest")
    }

    /// Returns the name under which a container runtime stores the image, such as `docker.io/library/busybox:latest`.
    pub fn fully_qualified(&self) -> String {
        let (registry, repository) = self.location();
        let separator = if self.digest.is_some() { '@' } else { ':' };
        format!("{registry}/{repository}{separator}{}", self.selector())
    }

    /// Whether the registry runs on the machine that pulls the image.
    pub fn is_on_loopback(&self) -> bool {
        let registry = self.registry();
        olmship_base::names::is_loopback_host(registry.rsplit_once(':').map_or(registry, |(host, _)| host))
    }

    pub fn has_floating_tag(&self) -> bool {
        FLOATING_TAGS.contains(&self.selector())
    }

    /// Returns the user or organization that owns the image: `acme` for `quay.io/acme/operator`.
    pub fn owner(&self) -> String {
        self.location().1.split('/').next().unwrap_or_default().to_owned()
    }

    pub fn with_tag(&self, tag: impl Into<String>) -> Self {
        Self { name: self.name.clone(), tag: Some(tag.into()), digest: None }
    }

    pub fn with_digest(&self, digest: &str) -> Self {
        Self { name: self.name.clone(), tag: None, digest: Some(digest.to_owned()) }
    }

    /// Returns the last component of the repository: `operator` for `quay.io/acme/operator`.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(&self.name)
    }
}

fn split_registry(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((first, path)) if first.contains(['.', ':']) || first == "localhost" => (Some(first), path),
        _ => (None, name),
    }
}

pub fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

pub fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    matches!(text.split_once(':'), Some((algorithm, hex)) if is_hex(hex) && matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128)))
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = rest
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let (registry, path) = split_registry(name);
        let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(is_edge)
                && part.ends_with(is_edge)
                && part.chars().all(|c| is_edge(c) || "._-".contains(c))
        };
        let fault = if !registry
            .is_none_or(|host| host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c)))
        {
            "its registry is not a host name"
        } else if !path.split('/').all(is_part) {
            "a repository takes only lower-case letters, digits and inner `._-`, and no `https://`"
        } else if !tag.is_none_or(is_tag) {
            "a tag takes up to 128 letters, digits and `._-`"
        } else if !digest.is_none_or(is_digest) {
            "a digest is `sha256:` and 64 hexadecimal digits"
        } else {
            return Ok(Self { name: name.to_owned(), tag: tag.map(str::to_owned), digest: digest.map(str::to_owned) });
        };
        Err(format!("`{text}` is not an image name: {fault}"))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

impl serde::Serialize for Reference {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn docker_hub_short_names_are_spelt_out() {
        for (text, registry, repository) in [
            ("busybox:1", "docker.io", "library/busybox"),
            ("docker.io/busybox", "docker.io", "library/busybox"),
            ("acme/operator", "docker.io", "acme/operator"),
            ("localhost:5000/a/b:c", "localhost:5000", "a/b"),
            ("localhost/a", "localhost", "a"),
        ] {
            let reference: Reference = text.parse().unwrap();
            assert_eq!(reference.location(), (registry, repository.to_owned()));
            assert_eq!(reference.to_string(), text);
        }
    }

    #[test]
    fn refuses_what_no_registry_takes() {
        for text in
            ["", "https://quay.io/a", "quay.io/Acme/a", "a:1.0+build", "a@sha256:12", "a/../b", "user:pass@host/a"]
        {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
