use std::fmt;

use olmship_base::yaml::Node;

/// A group, version and kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gvk<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
}

impl<'a> Gvk<'a> {
    pub fn new(api_version: &'a str, kind: &'a str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group, version, kind }
    }

    /// Reads a mapping with the fields `group`, `version` and `kind`.
    pub fn of_entry(entry: Node<'a>) -> Self {
        Self { group: entry.get("group").text(), version: entry.get("version").text(), kind: entry.get("kind").text() }
    }

    pub fn api_version(self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }
}

impl fmt::Display for Gvk<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version())
    }
}

/// Any Kubernetes object.
#[derive(Clone, Copy)]
pub struct Object<'a>(pub Node<'a>);

impl<'a> Object<'a> {
    #[inline]
    pub fn kind(self) -> &'a str {
        self.0.get("kind").text()
    }

    #[inline]
    pub fn name(self) -> &'a str {
        self.0.at("metadata.name").text()
    }

    pub fn gvk(self) -> Gvk<'a> {
        Gvk::new(self.0.get("apiVersion").text(), self.kind())
    }

    /// Whether the object is a custom resource, such as a cloud provider's `Role`, whose kind has the same name as a
    /// built-in kind that a CSV describes.
    pub fn has_built_in_kind_name(self) -> bool {
        let Gvk { group, kind, .. } = self.gvk();
        let is_described = ["Deployment", "Service", "ServiceAccount", "Role", "ClusterRole"].contains(&kind)
            || kind.ends_with("RoleBinding")
            || kind.ends_with("WebhookConfiguration");
        is_described && group.contains('.') && !group.ends_with(".k8s.io") && group != "authorization.openshift.io"
    }

    fn annotation(self, name: &str) -> &'a str {
        self.0.at("metadata.annotations").get(name).text()
    }

    pub fn is_hook(self) -> bool {
        !self.annotation("helm.sh/hook").is_empty()
    }

    /// Whether the object is a Helm hook that is deleted after it runs, or is not part of an install or upgrade.
    pub fn is_temporary_hook(self) -> bool {
        let events = self.annotation("helm.sh/hook");
        self.is_hook()
            && (!(events.contains("install") || events.contains("upgrade"))
                || self.annotation("helm.sh/hook-delete-policy").contains("hook-succeeded"))
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.kind(), self.name())
    }
}
