//! The objects that a chart or a bundle installs, in one form.

use std::collections::HashSet;

use olmship_base::yaml::{Document, Node};

use crate::bundle::{Bundle, CRD_KIND, Crd, Csv, Deployment, Object};
use crate::reference::Reference;
use crate::settings::HELM_NAMESPACE;

const WORKLOAD_KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// A Helm chart, and what `helm template` prints for it.
#[derive(Clone)]
pub struct RenderedChart {
    /// The release name that the chart was rendered with.
    pub release: String,
    pub output: Document,
    /// `Chart.yaml`.
    pub metadata: Document,
    /// `values.yaml`, if the chart has one.
    pub values: Option<Document>,
    /// The kind and name of each object that the project leaves out when it renders its bundle from this chart.
    pub left_out: HashSet<(String, String)>,
}

pub struct Installation<'a> {
    pub(super) objects: Vec<Item<'a>>,
    pub(super) workloads: Vec<Workload<'a>>,
    /// The CSV of a bundle. None for a chart.
    pub(super) csv: Option<Csv<'a>>,
    /// The release name of a chart. It is empty for a bundle.
    release: &'a str,
    /// The node that stands for the whole installation: the CSV, or `Chart.yaml`.
    pub(super) root: Node<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub object: Object<'a>,
    /// Whether the object belongs to a hook or a subchart, or is left out of the bundle on purpose. The other side need
    /// not have such an object. If the other side requires it, the two are compared.
    pub is_optional: bool,
    /// Whether the object is optional only as a hook, and stays in the cluster after the hook has run.
    pub is_lasting_hook: bool,
}

/// A Deployment, StatefulSet or DaemonSet.
#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub kind: &'a str,
    pub name: Node<'a>,
    pub spec: Deployment<'a>,
    pub is_optional: bool,
}

impl<'a> Installation<'a> {
    pub fn of_bundle(bundle: &'a Bundle, csv: Csv<'a>) -> Self {
        let objects = bundle.objects().filter(|object| !object.has_built_in_kind_name());
        let workload =
            |spec: Deployment<'a>| Workload { kind: "Deployment", name: spec.0.get("name"), spec, is_optional: false };
        Self {
            objects: objects.map(|object| Item { object, is_optional: false, is_lasting_hook: false }).collect(),
            workloads: csv.deployments().map(workload).collect(),
            csv: Some(csv),
            release: "",
            root: csv.spec(),
        }
    }

    pub fn of_chart(chart: &'a RenderedChart) -> Self {
        // Helm names each template in a comment before its output, such as `# Source: gear/charts/db/templates/a.yaml`.
        let text = chart.output.text();
        // A file that was itself made with `helm template` has such comments too, with the name of its own chart.
        let comment = format!("---\n# Source: {}/", chart.metadata.root().get("name").text());
        let sources: Vec<usize> = text.match_indices(&comment).map(|(offset, _)| offset + comment.len()).collect();
        let is_in_subchart = |object: Object| {
            let earlier = &sources[..sources.partition_point(|offset| *offset < object.0.span().start)];
            earlier.last().is_some_and(|offset| text[*offset..].starts_with("charts/"))
        };
        let item = |object: Object<'a>| {
            let is_apart = is_in_subchart(object)
                || chart.left_out.contains(&(object.kind().to_owned(), object.name().to_owned()));
            // A hook is a common way to install a CRD before the objects that need it.
            let is_hook = object.is_hook() && object.kind() != CRD_KIND;
            let is_lasting_hook = is_hook && !is_apart && !object.is_temporary_hook();
            Item { object, is_optional: is_hook || is_apart, is_lasting_hook }
        };
        let objects = chart.output.objects().into_iter().map(Object);
        let objects: Vec<_> = objects.filter(|object| !object.has_built_in_kind_name()).map(item).collect();
        let workloads = objects.iter().filter(|item| WORKLOAD_KINDS.contains(&item.object.kind()));
        let workloads = workloads.map(|&Item { object, is_optional, .. }| Workload {
            kind: object.kind(),
            name: object.0.at("metadata.name"),
            spec: Deployment(object.0),
            is_optional,
        });
        Self {
            workloads: workloads.collect(),
            objects,
            csv: None,
            release: &chart.release,
            root: chart.metadata.root().get("name"),
        }
    }

    pub(super) fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = Item<'a>> + Clone {
        self.objects.iter().copied().filter(move |item| item.object.kind() == kind)
    }

    pub(super) fn crds(&self) -> impl Iterator<Item = Crd<'a>> {
        self.of_kind(CRD_KIND).map(|item| Crd(item.object.0))
    }

    /// Returns the namespace of an object whose `metadata.namespace` is `written`. OLM puts all objects of a bundle
    /// into one namespace.
    pub(super) fn namespace(&self, written: &'a str) -> &'a str {
        if written.is_empty() || self.csv.is_some() { HELM_NAMESPACE } else { written }
    }

    pub(super) fn namespace_of(&self, object: Node<'a>) -> &'a str {
        self.namespace(object.at("metadata.namespace").text())
    }

    /// Returns the namespaces in which workloads run as this account, or else those in which it is created.
    pub(super) fn namespaces_of_account(&self, name: &str) -> Vec<&'a str> {
        let running = self.workloads.iter().filter(|workload| workload.spec.account_name() == name);
        let mut objects: Vec<_> = running.map(|workload| workload.spec.0).collect();
        if objects.is_empty() {
            let accounts = self.of_kind("ServiceAccount").filter(|item| item.object.name() == name);
            objects.extend(accounts.map(|item| item.object.0));
        }
        objects.into_iter().map(|object| self.namespace_of(object)).collect()
    }

    pub(super) fn operator_namespace(&self) -> &'a str {
        self.operator().map_or(HELM_NAMESPACE, |operator| self.namespace_of(operator.spec.0))
    }

    pub(super) fn bindings(&self) -> impl Iterator<Item = Item<'a>> {
        self.of_kind("ClusterRoleBinding").chain(self.of_kind("RoleBinding"))
    }

    /// Returns the accounts of the workloads that are not optional.
    pub(super) fn required_accounts(&self) -> impl Iterator<Item = &'a str> {
        self.workloads.iter().filter(|workload| !workload.is_optional).map(|workload| workload.spec.account_name())
    }

    /// Returns the part of an object's name that does not follow the release name.
    pub(super) fn own_part<'n>(&self, mut name: &'n str) -> &'n str {
        while let Some(rest) = name.strip_prefix(self.release).and_then(|rest| rest.strip_prefix('-')) {
            name = rest;
        }
        if name == self.release { "" } else { name }
    }

    /// Returns the workload that most likely runs the operator.
    pub(super) fn operator(&self) -> Option<Workload<'a>> {
        let rank = |workload: &Workload| {
            (
                workload.is_optional,
                workload.kind != "Deployment",
                workload.main_container().get("name").text() != "manager",
            )
        };
        self.workloads.iter().copied().min_by_key(rank)
    }
}

impl<'a> Workload<'a> {
    /// Returns the container named `manager`, or else the first that is not kube-rbac-proxy.
    pub fn main_container(self) -> Node<'a> {
        let rank = |container: &Node| match container.get("name").text() {
            "manager" => 0,
            "kube-rbac-proxy" => 2,
            _ => 1,
        };
        self.spec.containers().min_by_key(rank).unwrap_or(self.spec.pod())
    }

    pub fn main_image(self) -> Option<Reference> {
        self.main_container().get("image").text().parse().ok()
    }
}

/// Names a namespace as a chart's template does.
pub(super) fn shown_namespace(namespace: &str) -> &str {
    if namespace == HELM_NAMESPACE { "{{ .Release.Namespace }}" } else { namespace }
}

/// Chooses which of a pair's two names the messages use: the bundle's, since a chart's names follow its release. The
/// choice does not depend on the order of the sides.
pub(super) fn shown_name<'n>(sides: [&Installation; 2], [old, new]: [&'n str; 2]) -> &'n str {
    match (sides[0].csv, sides[1].csv) {
        (Some(_), None) => old,
        (None, Some(_)) => new,
        _ => old.min(new),
    }
}
