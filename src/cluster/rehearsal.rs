//! Asks a cluster about what OLM would create for a bundle, as a server-side dry run.

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use kube::core::Status;

use super::api::{Cluster, Fields, refusal};
use super::creations::{Creation, creations};
use crate::bundle::{Bundle, Gvk};
use crate::diagnostic::{Problem, count};
use crate::progress;
use crate::yaml::{Node, Path};

const AT_ONCE: usize = 4;

/// What the cluster refuses, each with its place in the bundle. Nothing is stored.
pub async fn rehearse<'a>(cluster: &Cluster, bundle: &'a Bundle) -> Result<Vec<(Node<'a>, String)>> {
    let creations = creations(bundle, &cluster.namespace);
    progress::status(
        "Asking",
        format_args!("cluster `{}` about {}", cluster.context, count(creations.len(), "object")),
    );
    let answers = stream::iter(&creations).map(|creation| ask(cluster, creation)).buffered(AT_ONCE);
    let mut refusals: Vec<(Node, String)> = answers.try_concat().await?;
    // A Deployment's fault is its pod's too.
    refusals.dedup_by(|later, earlier| later.0.is(earlier.0));
    Ok(refusals)
}

async fn ask<'a>(cluster: &Cluster, creation: &Creation<'a>) -> Result<Vec<(Node<'a>, String)>> {
    let Creation { object, source, .. } = creation;
    let refused = |reason: &str| format!("cluster `{}` refuses {}: {reason}", cluster.context, object.title());
    if cluster.resource(object.kind()).await?.is_none() {
        if creation.needs_olm {
            progress::detail(format_args!("the cluster has no OLM, so the CSV itself is not sent"));
            return Ok(Vec::new());
        }
        let (api_version, kind) = object.kind();
        return Ok(vec![(source.get("kind"), refused(&format!("it does not serve {}", Gvk::new(api_version, kind))))]);
    }
    let Err(error) = cluster.dry_run(object).await else { return Ok(Vec::new()) };
    let Some(status) = refusal(&error).filter(|status| is_about_object(status)) else {
        if refusal(&error).is_some() {
            let help = "a dry run takes the right to create each object, in the context's namespace, which must exist";
            return Err(Problem::outside(format!(
                "cluster `{}` was not asked about {}: {error}",
                cluster.context,
                object.title()
            ))
            .help(help)
            .into());
        }
        return Err(error).with_context(|| format!("cannot ask cluster `{}`", cluster.context));
    };
    let causes = status.details.iter().flat_map(|details| &details.causes).filter(|cause| !cause.field.is_empty());
    let placed: Vec<_> = causes
        .map(|cause| (place(creation, &cause.field), refused(&format!("{}: {}", cause.field, cause.message))))
        .collect();
    Ok(if placed.is_empty() { vec![(*source, refused(&status.message))] } else { placed })
}

/// Otherwise it is about who asks, or where. An admission policy and a lack of rights both answer 403.
fn is_about_object(status: &Status) -> bool {
    let lacks_rights =
        status.message.contains("is forbidden: User \"") || status.message.contains("attempting to grant RBAC");
    !matches!(status.code, 401 | 404) && !lacks_rights
}

/// As near as the bundle comes to a field that the server names, such as `spec.properties[size].default`.
fn place<'a>(creation: &Creation<'a>, field: &str) -> Node<'a> {
    let (start, root) = creation.root;
    let Some(below) = field.strip_prefix(start) else { return creation.source };
    // The server gives a CRD's schemas the path that they had in v1beta1, when all versions share one.
    let below = below.replace("spec.validation.", "spec.versions[0].schema.");
    let steps = below.split(['.', '[', ']']).filter(|step| !step.is_empty());
    root.follow(&steps.fold(Path::default(), |path, step| match step.parse() {
        Ok(index) => path.index(index),
        Err(_) => path.key(step),
    }))
}
