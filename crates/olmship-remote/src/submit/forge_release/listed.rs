//! A release as the forge has it, and what olmship may change in it.

use olmship_base::diagnostic::Problem;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{ForgeRelease, ReleaseStage};

/// The notes end with a hidden comment that contains the hash of the title and the notes as olmship wrote them.
const MARK_START: &str = "<!-- olmship ";
const MARK_END: &str = " -->";

#[derive(Clone, Deserialize)]
pub struct Listed {
    pub id: u64,
    pub tag_name: String,
    pub html_url: String,
    pub upload_url: Option<String>,
    pub draft: bool,
    prerelease: bool,
    /// Whether GitHub has locked the assets.
    #[serde(default)]
    pub immutable: bool,
    name: Option<String>,
    body: Option<String>,
}

/// Who wrote a release's title and notes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    /// A person or another tool.
    Other,
    /// olmship wrote them, and someone edited them.
    Both,
    Olmship,
}

/// Hashes a title and notes. A browser saves text with other line endings, which is no edit.
fn hash(title: &str, notes: &str) -> String {
    let lines: Vec<_> = [title.trim()].into_iter().chain(notes.trim().lines()).collect();
    format!("{:016x}", xxh3_64(lines.join("\n").as_bytes()))
}

fn marked_notes(release: &ForgeRelease) -> String {
    format!("{}\n\n{MARK_START}{}{MARK_END}\n", release.notes.trim_end(), hash(release.title, release.notes))
}

impl Listed {
    /// Returns the request that creates the release as a draft.
    pub fn draft_for(release: &ForgeRelease) -> Value {
        json!({
            "tag_name": release.tag(),
            "name": release.title,
            "body": marked_notes(release),
            "draft": true,
            "prerelease": release.is_prerelease(),
        })
    }

    /// Returns the tag's published release, or else a draft. Of several drafts, it prefers one that someone has worked
    /// on, and then the oldest, so that all runs choose the same.
    pub fn for_tag<'a>(all: &'a [Self], tag: &str) -> Option<&'a Self> {
        all.iter()
            .filter(|release| release.tag_name == tag)
            .min_by_key(|release| (release.draft, release.author(), release.id))
    }

    pub fn stage(&self) -> ReleaseStage {
        match (self.draft, self.prerelease) {
            (true, _) => ReleaseStage::Draft,
            (false, true) => ReleaseStage::Prerelease,
            (false, false) => ReleaseStage::Published,
        }
    }

    fn title(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn notes(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn author(&self) -> Author {
        let Some((notes, mark)) = self.notes().rsplit_once(MARK_START) else { return Author::Other };
        let is_unedited = mark.trim_end().strip_suffix(MARK_END) == Some(&hash(self.title(), notes));
        if is_unedited { Author::Olmship } else { Author::Both }
    }

    /// Fails if this is someone else's draft, which may not be meant for the public yet.
    pub fn require_publishable(&self, release: &ForgeRelease) -> Result<(), Problem> {
        if !self.draft || self.author() != Author::Other || release.adopts_draft {
            return Ok(());
        }
        let message = format!("the tag {} has a draft that olmship did not make: {}", self.tag_name, self.html_url);
        Err(Problem::input(message).help(
            "delete the draft, or set `publish.release.adoptDraft: true` to have olmship add its assets and publish it with its text",
        ))
    }

    /// Returns the request that publishes a draft, or that adds what a published release lacks. Returns None if there
    /// is nothing to change.
    pub fn changes_for(&self, release: &ForgeRelease, is_backport: bool) -> Option<Value> {
        let mut changes = Map::new();
        let mut set = |key: &str, value: Value| changes.insert(key.to_owned(), value);
        let is_own_draft = self.draft && self.author() == Author::Olmship;
        if is_own_draft || self.notes().trim().is_empty() {
            set("body", marked_notes(release).into());
            if is_own_draft || self.title().trim().is_empty() {
                set("name", release.title.into());
            }
        }
        // If olmship published a prerelease that is no longer marked, then someone promoted it.
        let lacks_mark = release.is_prerelease() && !self.prerelease && self.author() == Author::Other;
        if self.draft || lacks_mark {
            set("prerelease", release.is_prerelease().into());
        }
        if self.draft {
            let is_latest = !(is_backport || release.is_prerelease());
            set("draft", false.into());
            set("make_latest", is_latest.to_string().into());
        }
        if changes.is_empty() {
            return None;
        }
        // GitHub detaches a draft from its tag if an update does not repeat the tag.
        changes.insert("tag_name".to_owned(), release.tag().into());
        Some(changes.into())
    }
}
