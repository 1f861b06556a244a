//! Pairs the objects of two sides by purpose, where their names differ.

use std::cmp::Reverse;

use super::installation::{Installation, Workload};

pub(super) enum Pair<T> {
    Both([T; 2]),
    OnlyOld(T),
    OnlyNew(T),
}

/// Pairs the items of two lists, the best `likeness` first. Two items whose likeness is None are never paired. Equal
/// likenesses are decided by `name`, so that the order of the sides does not matter.
pub(super) fn pair<T: Copy, L: Ord>(
    [old, new]: [&[T]; 2],
    name: impl Fn(T) -> String,
    likeness: impl Fn(T, T) -> Option<L>,
) -> Vec<Pair<T>> {
    let mut candidates = Vec::new();
    for (old_index, before) in old.iter().enumerate() {
        for (new_index, after) in new.iter().enumerate() {
            if let Some(likeness) = likeness(*before, *after) {
                let mut names = [name(*before), name(*after)];
                names.sort();
                candidates.push((Reverse(likeness), names, old_index, new_index));
            }
        }
    }
    candidates.sort();
    let mut old: Vec<_> = old.iter().copied().map(Some).collect();
    let mut new: Vec<_> = new.iter().copied().map(Some).collect();
    let mut pairs = Vec::new();
    for (_, _, old_index, new_index) in candidates {
        if let (Some(before), Some(after)) = (old[old_index], new[new_index]) {
            pairs.push(Pair::Both([before, after]));
            old[old_index] = None;
            new[new_index] = None;
        }
    }
    pairs.extend(old.into_iter().flatten().map(Pair::OnlyOld));
    pairs.extend(new.into_iter().flatten().map(Pair::OnlyNew));
    pairs
}

/// Returns how many bytes two names share, if they differ only by a prefix such as the release name or kustomize's
/// `namePrefix`.
pub(super) fn name_likeness(sides: [&Installation; 2], [old, new]: [&str; 2]) -> Option<usize> {
    if old == new {
        return Some(usize::MAX);
    }
    let old = sides[0].own_part(old);
    let new = sides[1].own_part(new);
    let ends_with = |name: &str, end: &str| name.strip_suffix(end).is_some_and(|rest| rest.ends_with('-'));
    // A bundle's name has an unknown prefix, so it only has to end with the own part of a chart's name.
    let is_alike = old == new
        || (sides[0].csv.is_some() && !new.is_empty() && ends_with(old, new))
        || (sides[1].csv.is_some() && !old.is_empty() && ends_with(new, old));
    is_alike.then(|| old.len().min(new.len()))
}

/// Pairs workloads by their names and images. Each side's operator is paired with the other's if nothing fits better.
pub(super) fn workloads<'a>(sides: [&Installation<'a>; 2]) -> Vec<Pair<Workload<'a>>> {
    let operators = sides.map(Installation::operator);
    let is_operator = |side: usize, workload: Workload| {
        !workload.is_optional && operators[side].is_some_and(|operator| operator.name.is(workload.name))
    };
    let likeness = |old: Workload, new: Workload| {
        if (old.kind == "DaemonSet") != (new.kind == "DaemonSet") {
            return None;
        }
        let names = name_likeness(sides, [old.name.text(), new.name.text()]);
        let images = old.main_image().zip(new.main_image());
        let has_same_image = images.is_some_and(|(old, new)| old.short_name() == new.short_name());
        let container = |workload: Workload<'_>| workload.main_container().get("name").text().to_owned();
        let has_same_container = container(old) == container(new);
        let are_operators = is_operator(0, old) && is_operator(1, new);
        let are_required = !old.is_optional && !new.is_optional;
        let is_same_name = names == Some(usize::MAX);
        (is_same_name || has_same_image || are_operators || (are_required && names.is_some())).then_some((
            is_same_name,
            has_same_image,
            are_required,
            names,
            has_same_container,
            are_operators,
        ))
    };
    let mut pairs =
        pair(sides.map(|side| side.workloads.as_slice()), |workload| workload.name.text().to_owned(), likeness);
    pairs.retain(|pair| match pair {
        Pair::Both(both) => both.iter().any(|workload| !workload.is_optional),
        Pair::OnlyOld(only) | Pair::OnlyNew(only) => !only.is_optional,
    });
    pairs
}
