//! Groups related differences, so that a comparison fits on a screen. A group still holds each of its differences.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Drift, DriftKind};
use crate::diff::{Change, Verb};

/// The most changes that a comparison is shown as. Each kind can shrink to three changes, so this is always possible.
const MAX_CHANGES: usize = 24;
/// The most differences of one kind and one owner, or owners of one change, that are shown as separate changes.
const MAX_UNGROUPED: usize = 3;

/// One difference, or a group of them.
pub struct Summary {
    /// For a group, `before` and `after` map the subject of each member to its value.
    pub change: Change,
    /// The members of a group. It is empty for a single difference.
    pub members: Vec<Change>,
}

/// Which differences of a kind are grouped, from the fewest to all.
#[derive(Clone, Copy, Default, PartialEq)]
enum Grouping {
    #[default]
    ManyOfOneOwner,
    ByOwner,
    All,
}

pub fn summarize(drift: &[Drift]) -> Vec<Summary> {
    let mut kinds: BTreeMap<DriftKind, (Grouping, Vec<&Drift>)> = BTreeMap::new();
    for one in drift {
        kinds.entry(one.kind).or_default().1.push(one);
    }
    loop {
        let size = |(grouping, members): &(Grouping, Vec<&Drift>)| groups(members, *grouping).len();
        let total: usize = kinds.values().map(size).sum();
        let largest =
            kinds.values_mut().filter(|(grouping, _)| *grouping != Grouping::All).max_by_key(|kind| size(kind));
        match largest {
            Some((grouping, _)) if total > MAX_CHANGES => {
                *grouping = if *grouping == Grouping::ByOwner { Grouping::All } else { Grouping::ByOwner };
            }
            _ => break,
        }
    }
    kinds.values().flat_map(|(grouping, members)| groups(members, *grouping)).map(|group| summary(&group)).collect()
}

fn groups<'d, 'a>(drift: &[&'d Drift<'a>], grouping: Grouping) -> Vec<Vec<&'d Drift<'a>>> {
    let mut alike: IndexMap<_, Vec<&Drift>> = IndexMap::new();
    for one in drift.iter().filter(|_| grouping != Grouping::All) {
        alike.entry(change_of(one)).or_default().push(one);
    }
    alike.retain(|_, owners| owners.len() > MAX_UNGROUPED);
    let mut groups: IndexMap<(&str, Verb), Vec<&Drift>> = IndexMap::new();
    for one in drift.iter().filter(|one| !alike.contains_key(&change_of(one))) {
        let owner = if grouping == Grouping::All { "" } else { one.owner.as_str() };
        groups.entry((owner, one.verb())).or_default().push(one);
    }
    let split = |group: Vec<&'d Drift<'a>>| {
        let stays_apart =
            grouping == Grouping::ManyOfOneOwner && group.len() <= MAX_UNGROUPED && group[0].kind != DriftKind::Wording;
        if stays_apart { group.into_iter().map(|one| vec![one]).collect() } else { vec![group] }
    };
    groups.into_values().flat_map(split).chain(alike.into_values()).collect()
}

/// Returns what a difference changes, apart from its owner.
fn change_of<'d>(drift: &'d Drift) -> (&'d str, &'d Option<Value>, &'d Option<Value>) {
    (&drift.item, &drift.before.value, &drift.after.value)
}

fn summary(group: &[&Drift]) -> Summary {
    let first = group[0];
    if group.len() == 1 {
        return Summary { change: first.change(first.subject()), members: Vec::new() };
    }
    let has_one_owner = !first.owner.is_empty() && group.iter().all(|one| one.owner == first.owner);
    let is_one_change = !has_one_owner && group.iter().all(|one| change_of(one) == change_of(first));
    let member = |one: &&Drift| match (has_one_owner, is_one_change) {
        (true, _) => one.change(one.item.clone()),
        (_, true) => one.change(one.owner.clone()),
        _ => one.change(one.subject()),
    };
    let members: Vec<Change> = group.iter().map(member).collect();
    let noun = match first.kind {
        DriftKind::Schema | DriftKind::Wording if is_one_change => "CRDs",
        DriftKind::Permission | DriftKind::UnboundRole if is_one_change => "subjects or roles",
        DriftKind::Webhook if is_one_change => "webhooks",
        DriftKind::Workload | DriftKind::Image if is_one_change => "workloads",
        DriftKind::Permission => "permissions",
        DriftKind::Crd => "CRDs",
        DriftKind::Schema if has_one_owner => "fields",
        DriftKind::Schema => "fields of CRDs",
        DriftKind::Webhook if has_one_owner => "settings",
        DriftKind::Webhook => "webhooks or their settings",
        DriftKind::Workload if has_one_owner => "containers",
        DriftKind::Workload => "workloads or containers",
        DriftKind::Image => "images",
        DriftKind::UnboundRole if has_one_owner => "permissions",
        DriftKind::UnboundRole => "permissions of unbound roles",
        DriftKind::Wording if has_one_owner => "descriptions or display settings",
        DriftKind::Wording => "descriptions or display settings of CRDs",
    };
    let owner = if has_one_owner { format!(" of {}", first.owner) } else { String::new() };
    let item = if is_one_change { format!("{} of ", first.item) } else { String::new() };
    let values = |side: fn(&Change) -> &Option<Value>| -> Option<Value> {
        members.iter().map(|member| Some((member.subject.clone(), side(member).clone()?))).collect()
    };
    let before = values(|member| &member.before);
    let after = values(|member| &member.after);
    let change = Change { before, after, ..first.change(format!("{item}{} {noun}{owner}", members.len())) };
    Summary { change, members }
}
