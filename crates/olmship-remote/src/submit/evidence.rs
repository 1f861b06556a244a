//! The results of the checks and tests that ran on a pull request's files.
//!
//! They are stored in a hidden comment in the description. A later run uses the comment to detect an outdated
//! description, and to keep the results of tests that it does not repeat.

use std::collections::BTreeMap;

use olmship_base::secret;
use olmship_olm::settings::{InstallMode, Olm};
use olmship_olm::version::Version;
use olmship_project::render::Pins;
use serde::{Deserialize, Serialize};

use crate::cluster::TestResult;

const RECORD_START: &str = "\n<!-- olmship ";
const RECORD_END: &str = " -->";

/// The results for one hub. A field is empty if its step did not run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub(super) check: Option<Checked>,
    pub(super) tests: Vec<Tested>,
    /// The digest of each image that could be pulled anonymously.
    pub(super) public: Option<BTreeMap<String, String>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub errors: usize,
    pub warnings: usize,
    /// The versions that upgrade directly to this release.
    pub direct: Vec<Version>,
    /// The upgrade verdict for classic OLM. None if the project does not target classic OLM.
    pub verdict: Option<String>,
    /// The upgrade verdict for OLM v1. None if the project does not target OLM v1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub v1_verdict: Option<String>,
    /// The rule and the reason of each waiver that matched a finding.
    pub waived: Vec<(String, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Tested {
    title: String,
    pub olm: Olm,
    pub kubernetes: String,
    pub mode: InstallMode,
    pub passed: bool,
    pub proved: Vec<String>,
}

impl Evidence {
    /// Selects the results of a run that apply to `hub`.
    pub fn new(hub: &str, check: Option<Checked>, tests: &[TestResult], public: Option<&Pins>) -> Self {
        let tests = tests.iter().filter(|test| test.hubs.iter().any(|tested| tested == hub)).map(|test| Tested {
            title: test.title.clone(),
            olm: test.olm,
            kubernetes: test.cluster.clone(),
            mode: test.install_mode,
            passed: test.passed,
            proved: test.proved.clone(),
        });
        let digests =
            |pins: &Pins| pins.iter().filter_map(|(name, image)| Some((name.clone(), image.digest.clone()?))).collect();
        Self { check, tests: tests.collect(), public: public.map(digests) }
    }

    /// Merges these results with those of an `earlier` run on the same files. Newer results win, and earlier tests are
    /// dropped if an image's digest has changed.
    pub(super) fn merged_with(&self, earlier: Self) -> Self {
        let has_other_images = self.public.is_some() && earlier.public.is_some() && self.public != earlier.public;
        let mut tests = if has_other_images { Vec::new() } else { earlier.tests };
        for test in &self.tests {
            let is_same = |other: &&mut Tested| {
                (&other.title, &other.kubernetes, other.mode) == (&test.title, &test.kubernetes, test.mode)
            };
            match tests.iter_mut().find(is_same) {
                Some(repeated) => repeated.clone_from(test),
                None => tests.push(test.clone()),
            }
        }
        Self { check: self.check.clone().or(earlier.check), tests, public: self.public.clone().or(earlier.public) }
    }
}

/// The hidden comment at the end of a pull request's description.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// The fingerprint of the change that the description is about.
    pub change: String,
    /// A hash of the description as olmship wrote it. The description is rewritten only when this hash changes, so a
    /// person's edits otherwise survive.
    pub text: String,
    pub evidence: Evidence,
}

impl Record {
    pub fn new(change: String, text: &str, evidence: Evidence) -> Self {
        Self { change, text: format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes())), evidence }
    }

    pub fn read(body: &str) -> Option<Self> {
        serde_json::from_str(body.rsplit_once(RECORD_START)?.1.split_once(RECORD_END)?.0).ok()
    }

    pub fn appended_to(&self, text: &str) -> String {
        // Escape the characters that could end the HTML comment, or form a mention or issue reference if a merge copies
        // the description into a commit message.
        let mut json = secret::redact(&serde_json::json!(self).to_string());
        for character in ['<', '>', '@', '#', '!', '-'] {
            json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
        }
        format!("{text}{RECORD_START}{json}{RECORD_END}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(test: Option<&str>, digest: &str) -> Evidence {
        let tested = |title: &str| Tested {
            title: title.into(),
            olm: Olm::Classic,
            kubernetes: "v1".into(),
            mode: InstallMode::OwnNamespace,
            passed: true,
            proved: Vec::new(),
        };
        Evidence {
            check: None,
            tests: test.into_iter().map(tested).collect(),
            public: Some([("image".into(), digest.into())].into()),
        }
    }

    #[test]
    fn a_test_is_kept_until_its_image_changes() {
        let earlier = evidence(Some("install"), "a");
        assert!(evidence(None, "a").merged_with(earlier.clone()) == earlier);
        assert!(earlier.merged_with(earlier.clone()) == earlier);
        assert!(evidence(None, "b").merged_with(earlier).tests.is_empty());
    }

    #[test]
    fn a_stored_record_without_an_olm_v1_verdict_is_read() {
        let json = r#"{"change":"c","text":"t","evidence":{
            "check":{"errors":0,"warnings":1,"direct":["1.1.0"],"verdict":"v","waived":[]},
            "tests":[{"title":"install","olm":"classic","kubernetes":"v1","mode":"OwnNamespace","passed":true,"proved":[]}],
            "public":{"image":"a"}}}"#;
        let stored = Record::read(&format!("text\n<!-- olmship {json} -->\n")).unwrap().evidence;
        assert!(stored.tests == evidence(Some("install"), "a").tests);
        assert_eq!(stored.check.unwrap().v1_verdict, None);
    }

    #[test]
    fn nothing_breaks_out_of_the_record() {
        let evidence = evidence(Some("1.0.0 --> @someone #1"), "a");
        let body = Record::new(String::new(), "text", evidence.clone()).appended_to("text");
        assert_eq!(body.matches("-->").count(), 1);
        assert!(!body.contains(['@', '#']), "{body}");
        assert!(Record::read(&body.replace('\n', "\r\n")).unwrap().evidence == evidence);
    }
}
