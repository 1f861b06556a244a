//! Turns the registries' answers about a bundle's images into findings.

use olmship_base::diagnostic::{Location, listed};
use olmship_olm::container::ImageAvailability;
use olmship_olm::reference::Reference;

use crate::Findings;
use crate::rule::rules;

rules! {
    family: Install;

    /// `check --online` cannot pull an image that the bundle refers to, or the image lacks an architecture that the
    /// CSV's labels declare. oc-mirror skips the whole bundle if it cannot copy one related image.
    pub IMAGE_UNAVAILABLE: Error "install/image-unavailable", "correct the name, or push the image";
}

/// An image that a bundle refers to, with the result of looking it up in its registry.
pub struct CheckedImage {
    pub image: Reference,
    pub location: Location,
    pub availability: ImageAvailability,
}

pub fn check(images: Vec<CheckedImage>) -> Findings {
    let mut report = Findings::default();
    for CheckedImage { image, location, availability } in images {
        match availability {
            ImageAvailability::Pullable { .. } => {}
            ImageAvailability::Missing => {
                report.add_at(&IMAGE_UNAVAILABLE, location, format!("`{image}` does not exist"));
            }
            ImageAvailability::NeedsLogin => {
                report
                    .add_at(&IMAGE_UNAVAILABLE, location, format!("`{image}` needs another login, or does not exist"))
                    .help(format!("log in to {}, or correct the name", image.registry()));
            }
            ImageAvailability::Lacks(platforms) => {
                report.add_at(&IMAGE_UNAVAILABLE, location, format!("`{image}` lacks {}", listed(platforms))).help(
                    "build the image for each architecture, or change the CSV's `operatorframework.io/arch.` labels",
                );
            }
        }
    }
    report
}
