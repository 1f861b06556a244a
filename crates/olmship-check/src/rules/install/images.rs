//! Rules about the image references in a CSV.

use olmship_base::diagnostic::listed;
use olmship_olm::bundle::Csv;
use olmship_olm::reference::Reference;

use super::image_names::pulled_images;
use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// The image of a container or of a `relatedImages` entry is not a valid image reference, so it cannot be pulled.
    pub INVALID_IMAGE: Error "install/invalid-image", "write the image as registry/repository:tag, or with a digest";
    /// The `containerImage` annotation names an image that no container runs. Either the annotation or the Deployment
    /// is left over from an earlier release, or the annotation lacks its tag. Users get the container's image, and
    /// OperatorHub.io's test looks for a pod that runs the annotation's.
    pub CONTAINER_IMAGE_NOT_RUN: Warning "install/container-image-not-run", "make sure that the operator's container runs this release's image, and then name that image in the annotation";
    /// The image of a container or an operand comes from a registry that is shut down, frozen or not public, such as
    /// gcr.io/kubebuilder in older scaffolds, or its pull policy is `Never`. Nodes may be unable to get the image.
    pub IMAGE_NOT_PULLED: Warning "install/image-not-pulled", "use an image that is still published, and a pull policy other than `Never`";
}

const CLOSED_REGISTRIES: [(&str, &str); 6] = [
    ("gcr.io/kubebuilder/", "is retired"),
    ("k8s.gcr.io/", "is retired"),
    ("docker.io/bitnami/", "no longer has versioned images"),
    ("brew.registry.redhat.io/", "is internal to Red Hat"),
    ("registry-proxy.engineering.redhat.com/", "is internal to Red Hat"),
    ("registry.stage.redhat.io/", "is internal to Red Hat"),
];

pub fn check(csv: Csv, report: &mut Findings) {
    for (node, image) in pulled_images(csv) {
        if let Some((prefix, state)) = CLOSED_REGISTRIES.iter().find(|(prefix, _)| image.starts_with(prefix)) {
            report.add(&IMAGE_NOT_PULLED, node, format!("{} {state}", prefix.trim_end_matches('/'))).cause(*prefix);
        }
    }
    for container in csv.containers() {
        let policy = container.get("imagePullPolicy");
        report.require(policy.text() != "Never", &IMAGE_NOT_PULLED, policy, || {
            "with `imagePullPolicy: Never`, no node pulls the image".to_owned()
        });
    }
    let running = csv.containers().map(|container| container.get("image")).filter(|image| !image.is_empty());
    for image in running.clone().chain(csv.related_images()) {
        if let Err(reason) = image.text().parse::<Reference>() {
            report.add(&INVALID_IMAGE, image, reason);
        }
    }
    let named = csv.annotation("containerImage");
    // A tag and a digest in the same repository may refer to the same image, so they count as a match.
    let may_be_same = |image: &str| match (image.parse::<Reference>(), named.text().parse::<Reference>()) {
        (Ok(run), Ok(named)) => {
            run.same_repository(&named)
                && (run.selector() == named.selector()
                    || (run.digest.is_some() != named.digest.is_some()
                        && (named.tag.is_some() || named.digest.is_some())))
        }
        _ => image == named.text(),
    };
    if !named.is_empty() && running.clone().next().is_some() && !running.clone().any(|image| may_be_same(image.text()))
    {
        report.add(&CONTAINER_IMAGE_NOT_RUN, named, format!("no container runs {named}")).help(format!(
            "the containers run {}; {}",
            listed(running),
            CONTAINER_IMAGE_NOT_RUN.fix
        ));
    }
}
