//! Compares the workloads, and the images that they run or pass to the operator.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use olmship_base::yaml::Node;

use super::installation::{Installation, Workload, shown_name};
use super::pairing::{self, Pair, pair};
use super::{Drift, DriftKind, Found};
use crate::bundle::{CRD_KIND, RELATED_IMAGE, is_image_setting, mentions_in_container, words};
use crate::reference::Reference;

/// Which images differ if only their tags do.
#[derive(Clone, Copy, PartialEq)]
pub enum Tags {
    /// Only other organisations' images. In a repository, the tags of the project's own images are
    /// often placeholders that a release replaces.
    OfOthers,
    All,
}

/// An image that a container runs, or has in a variable or an argument.
struct Use<'a> {
    node: Node<'a>,
    image: Reference,
    variable: Option<&'a str>,
}

impl<'a> Use<'a> {
    fn found(&self) -> Found<'a> {
        Found::at(self.node, self.image.to_string())
    }
}

/// Returns the images in a container's variables and arguments.
fn passed_to(container: Node<'_>) -> Vec<Use<'_>> {
    let mut uses = Vec::new();
    let mut mentions = mentions_in_container(container);
    for variable in container.get("env").items() {
        let name = variable.get("name").text();
        let node = variable.get("value");
        let is_whole_value =
            mentions.extract_if(.., |found| found.node.is(node) && found.text == node.text()).count() > 0;
        if (is_whole_value || (name.starts_with(RELATED_IMAGE) && !is_image_setting(name, node.text())))
            && let Ok(image) = node.text().parse()
        {
            uses.push(Use { node, image, variable: Some(name) });
        }
    }
    uses.extend(mentions.into_iter().map(|mention| Use { node: mention.node, image: mention.image, variable: None }));
    uses
}

fn run_by(container: Node<'_>) -> Option<Use<'_>> {
    let node = container.get("image");
    Some(Use { node, image: node.text().parse().ok()?, variable: None })
}

/// Pairs two workloads' containers by name or by image. Their main containers are paired if nothing fits better.
fn containers<'a>(workloads: [Workload<'a>; 2]) -> Vec<Pair<Node<'a>>> {
    let [old, new] = workloads.map(|workload| workload.spec.containers().collect::<Vec<_>>());
    let name = |container: Node| container.get("name").text().to_owned();
    pair([&old, &new], name, |old, new| {
        let images = run_by(old).zip(run_by(new));
        let has_same_image = images.is_some_and(|(old, new)| old.image.short_name() == new.image.short_name());
        let are_main = old.is(workloads[0].main_container()) && new.is(workloads[1].main_container());
        Some((name(old) == name(new), has_same_image, are_main)).filter(|likeness| *likeness != (false, false, false))
    })
}

struct Comparison<'s, 'a> {
    sides: [&'s Installation<'a>; 2],
    tags: Tags,
    /// Each side's image of the operator.
    operators: Vec<Reference>,
    /// Each side's images in variables and arguments that have no counterpart with the same name.
    unpaired: [Vec<Use<'a>>; 2],
    found: Vec<Drift<'a>>,
}

pub(super) fn compare<'a>(
    sides: [&Installation<'a>; 2],
    workloads: &[Pair<Workload<'a>>],
    tags: Tags,
) -> Vec<Drift<'a>> {
    let operators = sides.iter().filter_map(|side| side.operator()?.main_image()).collect();
    let mut comparison = Comparison { sides, tags, operators, unpaired: Default::default(), found: Vec::new() };
    let only = |workload: &Workload<'a>, other: &Installation<'a>| {
        let image = Found::at(workload.name, workload.main_container().get("image").text());
        let item = format!("{} `{}`", workload.kind, workload.name.text());
        Drift::new(DriftKind::Workload, item, "", [image, Found::absent(other.root)])
    };
    for pair in workloads {
        match pair {
            Pair::Both(both) => comparison.workloads(*both),
            Pair::OnlyOld(old) => comparison.found.push(only(old, sides[1])),
            Pair::OnlyNew(new) => comparison.found.push(only(new, sides[0]).mirrored()),
        }
    }
    comparison.finish()
}

impl<'a> Comparison<'_, 'a> {
    fn differ(&self, old: &Reference, new: &Reference) -> bool {
        let has_other_version = match (&old.digest, &new.digest, &old.tag, &new.tag) {
            (_, _, Some(old), Some(new)) if old != new => true,
            (Some(old), Some(new), ..) => old != new,
            _ => false,
        };
        // A placeholder such as `controller:latest` does not make Docker Hub's official images the project's own.
        let is_own = |operator: &Reference| {
            operator.same_repository(old) || (operator.owner() == old.owner() && old.owner() != "library")
        };
        !old.same_repository(new)
            || (has_other_version && (self.tags == Tags::All || !self.operators.iter().any(is_own)))
    }

    fn workloads(&mut self, both: [Workload<'a>; 2]) {
        let kind = both[0].kind.min(both[1].kind);
        let owner = format!("{kind} `{}`", shown_name(self.sides, both.map(|workload| workload.name.text())));
        let only = |container: Node<'a>, other: Workload<'a>| {
            let image = container.get("image");
            let both = [Found::at(image, image.text()), Found::absent(other.spec.pod().get("containers"))];
            Drift::new(DriftKind::Workload, format!("container `{}`", container.get("name").text()), &owner, both)
        };
        for pair in containers(both) {
            match pair {
                Pair::Both(containers) => self.containers(containers, &owner),
                Pair::OnlyOld(old) => self.found.push(only(old, both[1])),
                Pair::OnlyNew(new) => self.found.push(only(new, both[0]).mirrored()),
            }
        }
    }

    fn containers(&mut self, both: [Node<'a>; 2], owner: &str) {
        let images = both.map(|container| container.get("image"));
        let differs = match both.map(run_by) {
            [Some(old), Some(new)] => self.differ(&old.image, &new.image),
            _ => images[0].text() != images[1].text(),
        };
        let name = shown_name(self.sides, both.map(|container| container.get("name").text()));
        if differs {
            let images = images.map(|image| Found::at(image, image.text()));
            self.found.push(Drift::new(DriftKind::Image, format!("image of container `{name}`"), owner, images));
        }
        let [old_uses, mut new_uses] = both.map(passed_to);
        for old in old_uses {
            let position = new_uses.iter().position(|new| new.variable.is_some() && new.variable == old.variable);
            let Some((variable, position)) = old.variable.zip(position) else {
                self.unpaired[0].push(old);
                continue;
            };
            let new = new_uses.remove(position);
            if self.differ(&old.image, &new.image) {
                let item = format!("image in variable `{variable}` of container `{name}`");
                self.found.push(Drift::new(DriftKind::Image, item, owner, [old.found(), new.found()]));
            }
        }
        self.unpaired[1].extend(new_uses);
    }

    /// Compares the unpaired images by repository, because one side may pass in an argument what the other side has
    /// in a variable.
    fn finish(mut self) -> Vec<Drift<'a>> {
        let mut by_repository: BTreeMap<String, [Vec<&Use<'a>>; 2]> = BTreeMap::new();
        for (side, uses) in self.unpaired.iter().enumerate() {
            for used in uses {
                let (registry, path) = used.image.location();
                by_repository.entry(format!("{registry}/{path}")).or_default()[side].push(used);
            }
        }
        if by_repository.is_empty() {
            return self.found;
        }
        let words = self.sides.map(all_words);
        let mut found = Vec::new();
        for (repository, uses) in &by_repository {
            let unmatched = [0, 1].map(|own| {
                let others = &uses[1 - own];
                let is_unmatched = |used: &&&Use| others.iter().all(|other| self.differ(&used.image, &other.image));
                uses[own]
                    .iter()
                    .find(is_unmatched)
                    .filter(|used| !others.is_empty() || !names(&words[1 - own], &used.image))
            });
            if unmatched.iter().any(Option::is_some) {
                let both = [0, 1].map(|side| match unmatched[side] {
                    Some(used) => used.found(),
                    None => Found::absent(
                        self.sides[side].operator().map_or(self.sides[side].root, Workload::main_container),
                    ),
                });
                found.push(Drift::new(DriftKind::Image, format!("image `{repository}`"), "", both));
            }
        }
        self.found.extend(found);
        self.found
    }
}

/// Returns the words of all texts outside the CRDs. A word that is an image counts as its repository.
fn all_words(side: &Installation) -> HashSet<String> {
    let objects = side.objects.iter().map(|item| item.object).filter(|object| object.kind() != CRD_KIND);
    let texts = objects.flat_map(|object| object.0.descendants()).filter_map(Node::as_str);
    let word = |(_, word): (usize, &str)| match word.parse::<Reference>() {
        Ok(image) if word.contains(':') => image.name,
        _ => word.to_owned(),
    };
    texts.flat_map(words).map(word).collect()
}

/// Whether the words name the image's repository, whole or in two parts. A chart often gives an operand's image in a
/// custom resource, with separate fields for its registry and its name.
fn names(words: &HashSet<String>, image: &Reference) -> bool {
    let (registry, path) = image.location();
    let name = format!("{registry}/{path}");
    let is_split_at = |(slash, _): (usize, &str)| words.contains(&name[..slash]) && words.contains(&name[slash + 1..]);
    words.contains(&image.name) || words.contains(&name) || name.match_indices('/').any(is_split_at)
}

/// Returns each place in the chart that names another operator image than `release`, which the bundle runs. That is
/// another version of the same repository, or another repository in the container that corresponds to the bundle's.
pub fn other_operator_images<'a>(
    chart: &Installation<'a>,
    bundle: &Installation<'a>,
    release: &Reference,
) -> Vec<(Node<'a>, String)> {
    let is_release = |image: &Reference| {
        image.is_pulled_like(release)
            || (image.same_repository(release) && image.digest.is_none() && image.tag == release.tag)
    };
    let uses = |workload: Workload<'a>| {
        workload.spec.containers().flat_map(|container| run_by(container).into_iter().chain(passed_to(container)))
    };
    // The bundle may run an older version on purpose, such as for a migration.
    let shared: BTreeSet<_> = bundle.workloads.iter().copied().flat_map(uses).map(|used| used.image).collect();
    let is_outdated = |used: &Use| {
        let has_version = used.image.tag.is_some() || used.image.digest.is_some();
        has_version && used.image.same_repository(release) && !is_release(&used.image) && !shared.contains(&used.image)
    };
    let mut found = Vec::new();
    for pair in pairing::workloads([chart, bundle]) {
        let workload = match pair {
            Pair::Both(both) => {
                for pair in containers(both) {
                    if let Pair::Both([own, other]) = pair
                        && run_by(other).is_some_and(|used| is_release(&used.image))
                        && !run_by(own).is_some_and(|used| is_release(&used.image))
                    {
                        found.push((own.get("image"), own.get("image").text().to_owned()));
                    }
                }
                both[0]
            }
            Pair::OnlyOld(workload) => workload,
            Pair::OnlyNew(_) => continue,
        };
        found.extend(uses(workload).filter(is_outdated).map(|used| (used.node, used.image.to_string())));
    }
    let mut seen = HashSet::new();
    found.retain(|(_, image)| seen.insert(image.clone()));
    found
}

/// Whether a container of the installation runs any version of the image.
pub fn runs_repository(side: &Installation, image: &Reference) -> bool {
    let containers = side.workloads.iter().flat_map(|workload| workload.spec.containers());
    containers.filter_map(run_by).any(|used| used.image.same_repository(image))
}
