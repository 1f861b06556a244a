use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use olmship_base::yaml::{Document, Node};

use super::{Gvk, Object};
use crate::settings::InstallMode;
use crate::version::{self, Version};

pub const SKIP_RANGE: &str = "olm.skipRange";

const FEATURES_DISCONNECTED: &str = "features.operators.openshift.io/disconnected";

/// The prefix of environment variables that contain an operand's image.
pub const RELATED_IMAGE: &str = "RELATED_IMAGE_";

/// The volumes and paths at which OLM mounts the serving certificate in a Deployment that has a webhook or an API
/// service.
pub const CERTIFICATE_MOUNTS: [CertificateMount; 2] = [
    CertificateMount { volume: "apiservice-cert", path: "/apiserver.local.config/certificates", stem: "apiserver" },
    CertificateMount { volume: "webhook-cert", path: "/tmp/k8s-webhook-server/serving-certs", stem: "tls" },
];

pub struct CertificateMount {
    pub volume: &'static str,
    pub path: &'static str,
    /// The name of the certificate's and the key's file, without `.crt` and `.key`.
    pub stem: &'static str,
}

/// A ClusterServiceVersion.
#[derive(Clone, Copy)]
pub struct Csv<'a>(pub Node<'a>);

/// An entry of `spec.install.spec.deployments`.
#[derive(Clone, Copy)]
pub struct Deployment<'a>(pub Node<'a>);

/// The parsed `alm-examples`.
#[derive(Clone, Debug, Default)]
pub struct Examples(Option<Document>);

impl<'a> Csv<'a> {
    #[inline]
    pub fn name(self) -> &'a str {
        self.0.at("metadata.name").text()
    }

    #[inline]
    pub fn spec(self) -> Node<'a> {
        self.0.get("spec")
    }

    #[inline]
    pub fn annotation(self, key: &str) -> Node<'a> {
        self.0.at("metadata.annotations").get(key)
    }

    /// Returns the annotations of the CSV and of objects nested in it, such as pod templates. It omits
    /// `containerImage`, which [`Self::images`] returns.
    pub fn other_annotations(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let all = self.0.descendants().flat_map(|node| node.get("metadata").get("annotations").entries());
        all.filter(move |(_, value)| !value.is(self.annotation("containerImage")))
    }

    pub fn version(self) -> Option<Version> {
        Version::parse(self.spec().get("version").text()).ok()
    }

    pub fn min_kube_version(self) -> Option<Version> {
        version::parse_tolerant(self.spec().get("minKubeVersion").as_typed())
    }

    #[inline]
    pub fn strategy(self) -> Node<'a> {
        self.spec().at("install.spec")
    }

    pub fn deployments(self) -> impl Iterator<Item = Deployment<'a>> + Clone {
        self.strategy().get("deployments").items().map(Deployment)
    }

    /// The containers of all deployments.
    pub fn containers(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.deployments().flat_map(Deployment::containers)
    }

    /// The entries of `permissions` and `clusterPermissions`.
    pub fn permissions(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.strategy().get("permissions").items().chain(self.strategy().get("clusterPermissions").items())
    }

    pub fn owned_crds(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.spec().at("customresourcedefinitions.owned").items()
    }

    pub fn required_crds(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.spec().at("customresourcedefinitions.required").items()
    }

    /// Returns the GVK and the CSV entry of each CRD and API service under `relation`, which is `owned` or `required`.
    pub fn apis(self, relation: &'static str) -> impl Iterator<Item = (Gvk<'a>, Node<'a>)> + Clone {
        let listed = move |key| self.spec().get(key).get(relation).items();
        let crds = listed("customresourcedefinitions").map(|entry| (Self::gvk_of_crd(entry), entry));
        crds.chain(listed("apiservicedefinitions").map(|entry| (Gvk::of_entry(entry), entry)))
    }

    /// Returns the GVK of an `owned` or `required` CRD entry. The entry has no `group` field, so the group is taken
    /// from the CRD's name.
    pub fn gvk_of_crd(entry: Node<'a>) -> Gvk<'a> {
        let name = entry.get("name").text();
        Gvk { group: name.split_once('.').map_or(name, |(_, group)| group), ..Gvk::of_entry(entry) }
    }

    pub fn webhooks(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.spec().get("webhookdefinitions").items()
    }

    pub fn webhooks_of(self, deployment: Deployment<'a>) -> impl Iterator<Item = Node<'a>> + Clone {
        self.webhooks().filter(move |webhook| webhook.get("deploymentName").text() == deployment.name())
    }

    /// Returns the webhook definitions and the owned API services.
    pub fn endpoints(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.webhooks().chain(self.spec().at("apiservicedefinitions.owned").items())
    }

    pub fn endpoints_of(self, deployment: Deployment<'a>) -> impl Iterator<Item = Node<'a>> + Clone {
        self.endpoints().filter(move |endpoint| endpoint.get("deploymentName").text() == deployment.name())
    }

    /// Whether OLM creates a Service and a serving certificate for the Deployment.
    pub fn gets_certificate(self, deployment: Deployment) -> bool {
        self.endpoints_of(deployment).next().is_some()
    }

    pub fn install_mode(self, mode: InstallMode) -> Node<'a> {
        let modes = self.spec().get("installModes");
        modes
            .items()
            .find(|entry| entry.get("type").text() == mode.name())
            .map_or(modes.get("supported"), |entry| entry.get("supported"))
    }

    /// The supported install modes, narrowest first.
    pub fn install_modes(self) -> impl Iterator<Item = InstallMode> + Clone {
        InstallMode::ALL.into_iter().filter(move |mode| self.install_mode(*mode).is_true())
    }

    /// Returns the platforms that the CSV's labels declare as supported, such as `linux/arm64`. Without an OS label,
    /// OLM assumes Linux.
    pub fn claimed_platforms(self) -> Vec<String> {
        let supported = self.0.at("metadata.labels").entries().filter(|(_, value)| value.text() == "supported");
        let labels: Vec<&str> = supported.map(|(key, _)| key).collect();
        let claimed = |prefix: &str| labels.iter().filter_map(|key| key.strip_prefix(prefix)).collect::<Vec<_>>();
        let mut systems = claimed("operatorframework.io/os.");
        if systems.is_empty() {
            systems.push("linux");
        }
        let architectures = claimed("operatorframework.io/arch.");
        let of_system = |system| architectures.iter().map(move |architecture| format!("{system}/{architecture}"));
        systems.into_iter().flat_map(of_system).collect()
    }

    /// Whether the CSV declares support for disconnected clusters, in the current annotation or in the older
    /// `infrastructure-features`.
    pub fn claims_disconnected(self) -> bool {
        let stated = self.annotation(FEATURES_DISCONNECTED);
        if stated.is_set() {
            return stated.text() == "true";
        }
        self.annotation("operators.openshift.io/infrastructure-features").text().to_lowercase().contains("disconnected")
    }

    /// Returns the operator's image: the `containerImage` annotation, or else the image of the container named
    /// `manager`, or else that of the first container.
    pub fn operator_image(self) -> Option<Node<'a>> {
        let manager = self.containers().find(|container| container.get("name").text() == "manager");
        let running = manager.or_else(|| self.containers().next()).map(|container| container.get("image"));
        Some(self.annotation("containerImage")).filter(|image| !image.is_empty()).or(running)
    }

    /// The `image` of each entry of `relatedImages`.
    pub fn related_images(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.spec().get("relatedImages").items().map(|entry| entry.get("image"))
    }

    /// Returns `spec.release`, which numbers the rebuilds of one version. Like opm, this accepts an unquoted number.
    pub fn release(self) -> Option<&'a str> {
        let release = self.spec().get("release");
        if release.is_empty() { None } else { Some(release.as_typed()) }
    }

    /// Whether the CSV suggests this namespace to the OpenShift console as the place to install the operator.
    pub fn suggests_namespace(self, namespace: &str) -> bool {
        let template = self.annotation("operatorframework.io/suggested-namespace-template");
        let template = template.as_str().and_then(|_| template.parse_embedded().ok());
        self.annotation("operatorframework.io/suggested-namespace").text() == namespace
            || template.is_some_and(|template| template.root().at("metadata.name").text() == namespace)
    }

    pub fn examples_annotation(self) -> Node<'a> {
        self.annotation("alm-examples").or(self.annotation("olm.examples"))
    }

    pub fn examples(self) -> Examples {
        Examples(self.examples_annotation().parse_embedded().ok())
    }

    /// Returns each image with its name, taken from a `relatedImages` entry, a container or a `RELATED_IMAGE_`
    /// variable.
    pub fn image_names(self) -> impl Iterator<Item = (String, Node<'a>)> {
        let entries = self.spec().get("relatedImages").items().chain(self.containers());
        let named = entries.map(|entry| (entry.get("name").text().to_owned(), entry.get("image")));
        named.chain(self.related_variables().map(|(name, image)| (name.to_lowercase(), image)))
    }

    /// Returns the name (without its prefix) and the value of each `RELATED_IMAGE_` variable.
    pub fn related_variables(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let containers = self.containers();
        let named = |variable: Node<'a>| {
            Some((variable.get("name").text().strip_prefix(RELATED_IMAGE)?, variable.get("value")))
        };
        containers
            .flat_map(|container| container.get("env").items())
            .filter_map(named)
            .filter(|(_, image)| !image.text().is_empty())
    }

    /// Returns every image field of the CSV: containers, `RELATED_IMAGE_*` variables, `relatedImages` and
    /// `containerImage`.
    pub fn images(self) -> impl Iterator<Item = Node<'a>> {
        let containers = self.containers();
        let related = self.related_variables().map(|(_, image)| image);
        containers
            .map(|container| container.get("image"))
            .chain(related)
            .chain(self.related_images())
            .chain([self.annotation("containerImage")])
            .filter(|image| !image.text().is_empty())
    }
}

impl<'a> Deployment<'a> {
    #[inline]
    pub fn name(self) -> &'a str {
        self.0.get("name").text()
    }

    /// Returns the name of the Service that OLM creates if the Deployment has a webhook or an API service.
    pub fn service_name(self) -> String {
        format!("{}-service", self.name())
    }

    /// Returns the name of the Secret in which OLM stores the Deployment's serving certificate.
    pub fn certificate_secret(self) -> String {
        self.service_name() + "-cert"
    }

    pub fn replicas(self) -> Node<'a> {
        self.0.at("spec.replicas")
    }

    pub fn selector(self) -> Node<'a> {
        self.0.at("spec.selector")
    }

    pub fn pod_labels(self) -> Node<'a> {
        self.0.at("spec.template.metadata.labels")
    }

    #[inline]
    pub fn pod(self) -> Node<'a> {
        self.0.at("spec.template.spec")
    }

    /// Returns the pod's `serviceAccountName` field, or the deprecated `serviceAccount`.
    pub fn account(self) -> Node<'a> {
        self.pod().get("serviceAccountName").or(self.pod().get("serviceAccount"))
    }

    pub fn account_name(self) -> &'a str {
        Some(self.account().text()).filter(|name| !name.is_empty()).unwrap_or("default")
    }

    pub fn ports(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.containers().flat_map(|container| container.get("ports").items())
    }

    /// Returns the items of a container's `command`, followed by those of its `args`.
    pub fn words(container: Node<'a>) -> impl Iterator<Item = Node<'a>> + Clone {
        container.get("command").items().chain(container.get("args").items())
    }

    /// Returns each `--flag=value` or `--flag value` of a container as the flag's name, its value and the node that
    /// contains the value.
    pub fn flags(container: Node<'a>) -> impl Iterator<Item = (&'a str, &'a str, Node<'a>)> + Clone {
        let following = Self::words(container).skip(1).map(Some).chain([None]);
        Self::words(container).zip(following).filter_map(|(word, next)| {
            let flag = word.text().strip_prefix('-')?.trim_start_matches('-');
            match flag.split_once('=') {
                Some((name, value)) => Some((name, value, word)),
                None => next.filter(|next| !next.text().starts_with('-')).map(|next| (flag, next.text(), next)),
            }
        })
    }

    /// Returns the Deployment's containers, followed by its init containers.
    pub fn containers(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.pod().get("containers").items().chain(self.pod().get("initContainers").items())
    }
}

impl Examples {
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> + Clone {
        self.0.iter().flat_map(|document| document.root().items()).filter(|node| node.is_map()).map(Object)
    }
}

/// Whether a `RELATED_IMAGE_` variable holds a setting for images rather than an image, as in
/// `RELATED_IMAGE_PULL_SECRET=regcred`. A value with a tag or a digest is an image whatever its name.
pub fn is_image_setting(variable: &str, value: &str) -> bool {
    const SETTINGS: [&str; 9] =
        ["SECRET", "SECRETS", "POLICY", "TAG", "VERSION", "REGISTRY", "REPO", "REPOSITORY", "PREFIX"];
    let has_version = value.rsplit('/').next().is_some_and(|name| name.contains(':'));
    !has_version
        && (variable.contains("PULL_SECRET")
            || variable.rsplit('_').next().is_some_and(|word| SETTINGS.contains(&word)))
}

/// Returns the port of the Service that OLM creates for a webhook, and the target port on the pod.
pub fn webhook_ports(webhook: Node<'_>) -> (&str, &str) {
    let port = webhook.get("containerPort");
    let target = webhook.get("targetPort");
    let port = if port.is_stated() { port.text() } else { "443" };
    (port, if target.is_stated() { target.text() } else { port })
}

/// Returns the placeholders in `text` that a release script should have replaced, such as `IMAGE_TAG_OVERRIDE`.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    const MARKS: [&str; 4] = ["_OVERRIDE", "REPLACE_", "PLACEHOLDER", "CHANGEME"];
    let candidates = if text.contains('_') || text.len() < 200 { text } else { "" };
    let words = candidates.split(|c: char| !(c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_'));
    words.filter(|word| word.len() >= 8 && MARKS.iter().any(|mark| word.contains(mark)))
}

/// Returns each `${NAME}` in `text` that `envsubst` would replace.
pub fn shell_placeholders(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    text.match_indices("${").filter_map(move |(start, _)| {
        let end = start + text[start..].find('}')?;
        is_name(&text[start + 2..end]).then(|| &text[start..=end])
    })
}

/// Whether an icon's `base64data` is base64, and not a path or a placeholder for a script to replace.
pub fn is_icon_data(text: &str) -> bool {
    let data: String = text.split_ascii_whitespace().collect();
    data.len() >= 4
        && data.len().is_multiple_of(4)
        && !matches!(STANDARD_PAD_INDIFFERENT.decode(data), Err(base64::DecodeError::InvalidByte(..)))
}

/// Whether a value is a TODO placeholder that `olmship init` wrote for the user to fill in.
pub fn is_todo(text: &str) -> bool {
    text.starts_with("TODO") || text.starts_with("todo@") || text.contains("example.com/todo")
}
