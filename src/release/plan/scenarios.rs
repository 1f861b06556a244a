//! Which installs and upgrades a test goes through.

use std::str::FromStr;

use crate::bundle::Bundle;
use crate::cluster::Scenario;
use crate::config::{Approval, InstallMode, TestConfig};
use crate::diagnostic::{Problem, did_you_mean, listed};
use crate::graph::{Catalog, Channel, Entry, Routes};
use crate::hub::Package;
use crate::version::{self, Version};

const START_CHANNEL: &str = "olmship-start";

/// Where an upgrade starts.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// The newest version that upgrades straight to the one under test.
    Previous,
    Oldest,
    Version(Version),
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "oldest" {
            Ok(Self::Oldest)
        } else {
            version::parse(text).map(Self::Version).map_err(|_| "expected `oldest` or a version".to_owned())
        }
    }
}

/// The package as a whole, or with file-based catalogs the newest OpenShift's that holds a CSV.
pub(super) fn catalog_with<'c, 'a>(catalogs: &'c [Catalog<'a>], csv_name: &str) -> Option<&'c Catalog<'a>> {
    let holding =
        catalogs.iter().filter(|catalog| catalog.channels.iter().any(|channel| channel.position(csv_name).is_some()));
    holding.max_by_key(|catalog| (catalog.openshift.is_empty(), catalog.openshift.last()))
}

/// One version of a package, with the channel that leads to it.
pub(super) struct BundleUnderTest<'a> {
    pub package: &'a Package,
    pub bundle: &'a Bundle,
    /// Ends at `bundle`, as it did or will when that is the newest.
    pub channel: Channel<'a>,
}

impl<'a> BundleUnderTest<'a> {
    pub fn new(package: &'a Package, bundle: &'a Bundle, wanted: Option<&str>) -> Result<Self, Problem> {
        let name = bundle.require_csv()?.name();
        let catalogs = package.catalogs();
        let catalog = catalog_with(&catalogs, name)
            .ok_or_else(|| Problem::operator(format!("{name} is in no channel, so OLM cannot install it")))?;
        let holding = catalog.channels.iter().filter(|channel| channel.position(name).is_some());
        let chosen = holding
            .clone()
            .filter(|channel| wanted.is_none_or(|wanted| wanted == channel.name))
            .max_by_key(|channel| (channel.name == catalog.default_channel, channel.entries.len()));
        let unknown = || {
            Problem::input(format!("{name} is not in channel `{}`", wanted.unwrap_or_default()))
                .help(did_you_mean(wanted.unwrap_or_default(), holding.clone().map(|channel| channel.name.as_str())))
        };
        let chosen = chosen.ok_or_else(unknown)?;
        Ok(Self {
            package,
            bundle,
            channel: Channel::new(&chosen.name, chosen.entries[..=chosen.position(name).unwrap_or_default()].to_vec()),
        })
    }

    /// The bundles that OLM goes through from `start`; none when nothing comes before this version.
    pub fn path(&self, start: &Start) -> Result<Option<Vec<&'a Bundle>>, Problem> {
        let (channel, last) = (&self.channel, self.channel.entries.len() - 1);
        let bundle = |position: usize| self.package.bundle(channel.entries[position].name);
        let from = match start {
            Start::Previous => (0..last).rfind(|from| {
                bundle(*from).is_some() && Routes::classic(channel).next(*from).is_some_and(|edge| edge.to == last)
            }),
            Start::Oldest => (0..last).find(|from| bundle(*from).is_some()),
            Start::Version(version) => {
                let unknown = || {
                    Problem::input(format!("channel `{}` has no {version} to start from", channel.name))
                        .help(format!("it has {}", listed(channel.entries[..last].iter().map(|entry| &entry.version))))
                };
                Some(channel.find(version).filter(|from| *from < last).ok_or_else(unknown)?)
            }
        };
        let Some(from) = from else { return Ok(None) };
        let positions: Vec<usize> =
            [from].into_iter().chain(Routes::classic(channel).path(from).map(|edge| edge.to)).collect();
        let version = |position: &usize| &channel.entries[*position].version;
        if let Some(end) = positions.last().filter(|end| **end != last) {
            return Err(Problem::operator(format!(
                "OLM takes {} no further than {}, and never to {}",
                version(&from),
                version(end),
                version(&last)
            ))
            .help("`olmship graph` shows why"));
        }
        positions
            .iter()
            .map(|position| {
                bundle(*position)
                    .ok_or_else(|| Problem::input(format!("the package's folder lacks {}", version(position))))
            })
            .collect::<Result<_, _>>()
            .map(Some)
    }

    /// One scenario for each install mode that is asked for.
    pub fn scenarios(
        &self,
        upgrade_path: Vec<&'a Bundle>,
        hubs: Vec<String>,
        config: &TestConfig,
        every_mode: bool,
    ) -> Result<Vec<Scenario>, Problem> {
        let first = upgrade_path[0].require_csv()?;
        let supported: Vec<InstallMode> = first.install_modes().collect();
        let modes = if config.install_modes.is_empty() || every_mode {
            &supported[..if every_mode { supported.len() } else { supported.len().min(1) }]
        } else {
            &config.install_modes
        };
        if modes.is_empty() || modes.iter().any(|mode| !supported.contains(mode)) {
            return Err(Problem::input(format!(
                "{} supports only these install modes: {}",
                first.name(),
                listed(supported.iter().map(|mode| mode.name()))
            )));
        }
        let versions: Vec<_> = upgrade_path.iter().filter_map(|bundle| Some(bundle.version()?.to_string())).collect();
        let title = if upgrade_path.len() == 1 {
            format!("install {}", listed(&versions))
        } else {
            format!("upgrade {} -> {}", versions[0], versions[versions.len() - 1])
        };
        // OLM installs no skipped or superseded version, and with automatic approval it would not wait for the samples.
        let is_offered = self.channel.position(first.name()).is_some_and(|start| {
            self.channel.skipped_by(start).is_none() && !self.channel.off_chain().contains(&start)
        });
        let start_channel = (!is_offered || (config.approval == Approval::Automatic && upgrade_path.len() > 1))
            .then_some(START_CHANNEL);
        let scenario = |mode: &InstallMode| Scenario {
            title: title.clone(),
            hubs: hubs.clone(),
            package: self.bundle.package().to_owned(),
            channel: self.channel.name.clone(),
            start_channel,
            upgrade_path: upgrade_path.iter().copied().cloned().collect(),
            mode: *mode,
        };
        Ok(modes.iter().map(scenario).collect())
    }

    /// The channel in which a scenario starts, if that is not the real one.
    pub fn start_channel(&self, scenario: &'a Scenario) -> Option<Channel<'a>> {
        let csv = scenario.upgrade_path[0].csv()?;
        Some(Channel::new(scenario.start_channel?, vec![Entry::unlinked(csv.name(), csv.version()?, csv.0)]))
    }
}
