//! `install.yaml`: the objects that OLM v1 creates for a bundle, as one file for clusters without OLM.

mod objects;
mod obstacles;
mod prerequisites;

use objects::{BUNDLE_LABEL, Objects, PACKAGE_LABEL, REPLACED_KINDS};
use olmship_base::diagnostic::Problem;
use olmship_base::names::is_dns_label;
use olmship_base::yaml::{Node, emit};
pub use prerequisites::Prerequisite;
use serde_json::Value;

use crate::bundle::{Bundle, CSV_KIND, Object};
use crate::settings::InstallMode;

/// The API server's limit on the total size of an object's annotations.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// Room for the name of kubectl's annotation, and for the annotations that controllers add.
const ANNOTATION_MARGIN: usize = 1 << 10;

#[derive(Debug)]
pub struct InstallManifest {
    /// The whole file, which starts with a comment that repeats the other fields.
    pub text: String,
    /// AllNamespaces if the bundle supports it, or else OwnNamespace.
    pub mode: InstallMode,
    pub prerequisites: Vec<Prerequisite>,
    pub apply: Apply,
    /// The command that deletes the Deployments, roles and webhooks that only other versions have.
    pub cleanup: String,
}

/// How the file must be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Apply {
    ClientSide,
    /// An object is too large for the annotation in which client-side apply stores a copy of it.
    ServerSide,
}

impl Apply {
    fn of(objects: &[Value]) -> Self {
        let is_too_large = |object: &Value| {
            let copy = object.to_string();
            // Go writes each of these characters as an escape of six bytes.
            let escapes = 5 * copy.matches(['<', '>', '&']).count();
            let annotations = object["metadata"]["annotations"].to_string();
            copy.len() + escapes + annotations.len() + ANNOTATION_MARGIN > MAX_ANNOTATION_BYTES
        };
        if objects.iter().any(is_too_large) { Self::ServerSide } else { Self::ClientSide }
    }

    /// Returns the command without its last argument, which is the file or its URL.
    pub fn command(self) -> &'static str {
        match self {
            Self::ClientSide => "kubectl apply -f",
            Self::ServerSide => "kubectl apply --server-side --force-conflicts -f",
        }
    }
}

impl InstallManifest {
    /// Fails if the operator cannot work without OLM. `unknown_fields` are the values to leave out, because their API
    /// does not define them. `olmship_check::install_manifest` finds those.
    pub fn new(bundle: &Bundle, namespace: &str, unknown_fields: &[Node]) -> Result<Self, Problem> {
        if !is_dns_label(namespace) {
            let problem = Problem::input(format!("`{}` is not a namespace's name", namespace.escape_debug()));
            return Err(problem.help("use at most 63 lower-case letters, digits and inner dashes"));
        }
        bundle.require_comparable()?;
        let csv = bundle.require_csv()?;
        let mode = obstacles::install_mode(csv)?;
        obstacles::require_none(bundle, csv, namespace)?;

        let objects = Objects { bundle, csv, namespace, mode, unknown_fields }.in_order();
        let mut manifest = Self {
            text: String::new(),
            mode,
            prerequisites: Prerequisite::of(bundle, csv),
            apply: Apply::of(&objects),
            cleanup: format!(
                "kubectl delete {} -n {namespace} -l '{PACKAGE_LABEL}={},{BUNDLE_LABEL}!={}'",
                REPLACED_KINDS.join(",").to_lowercase(),
                bundle.package(),
                csv.name()
            ),
        };
        manifest.text = manifest.header(csv.name(), namespace);
        manifest.text.extend(objects.iter().map(|object| format!("---\n{}", emit(object))));
        Ok(manifest)
    }

    fn header(&self, name: &str, namespace: &str) -> String {
        let watched = if self.mode == InstallMode::AllNamespaces { "all namespaces" } else { "only that namespace" };
        let mut text = format!("# Installs {name} in the namespace {namespace}, without OLM. It watches {watched}.\n");
        if !self.prerequisites.is_empty() {
            text += "#\n# The cluster must already have:\n";
            text.extend(self.prerequisites.iter().map(|prerequisite| format!("# - {prerequisite}\n")));
        }
        text += &format!("#\n# To install or upgrade:\n#   {} install.yaml\n", self.apply.command());
        if self.apply == Apply::ServerSide {
            text += "# The file contains an object that is too large for `kubectl apply` without --server-side.\n";
        }
        text + &format!("#\n# After an upgrade, to delete what only the earlier version had:\n#   {}\n", self.cleanup)
    }
}

/// Returns the bundle's objects other than the CSV. Like OLM v1, this reads every YAML document of a file.
fn shipped_objects(bundle: &Bundle) -> impl Iterator<Item = Object<'_>> {
    let objects = bundle.documents("manifests/").flat_map(|(_, document)| document.objects()).map(Object);
    objects.filter(|object| !matches!(object.kind(), "" | CSV_KIND))
}
