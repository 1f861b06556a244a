use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::index::Index;
use super::lines::LineMap;
use super::node::Node;
use super::origin::Origin;
use super::parse::parse;
use super::tree::{Slot, Tree};
use crate::diagnostic::{Location, Problem, Span};
use crate::files;

/// A parsed YAML file, which may contain any number of YAML documents. Clones share the same tree.
#[derive(Clone, Debug)]
pub struct Document {
    path: Arc<Path>,
    pub(super) tree: Arc<Tree>,
    pub(super) origin: Option<Arc<Origin>>,
    /// Maps lines of this generated text to lines of its source. It is built when a location is first requested.
    line_map: Arc<OnceLock<LineMap>>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        Self::parse(path, files::read_text(path)?)
    }

    pub fn parse(path: impl AsRef<Path>, text: String) -> Result<Self, Problem> {
        Self::parse_from(path.as_ref(), text, None)
    }

    /// Parses generated text. Locations, including those of syntax errors, point into the source files that `origin`
    /// describes.
    pub fn generated(path: impl AsRef<Path>, text: String, origin: Origin) -> Result<Self, Problem> {
        Self::parse_from(path.as_ref(), text, Some(Arc::new(origin)))
    }

    fn parse_from(path: &Path, text: String, origin: Option<Arc<Origin>>) -> Result<Self, Problem> {
        match parse(text) {
            Ok(tree) => Ok(Self { path: path.into(), tree: Arc::new(tree), origin, line_map: Arc::default() }),
            Err((text, error)) => {
                let in_origin =
                    origin.and_then(|origin| origin.locate_span(&text, &OnceLock::new(), error.span.clone()));
                let location = in_origin.unwrap_or_else(|| Location::new(path, &text, error.span.clone()));
                Err(Problem { help: error.help.map(str::to_owned), ..Problem::input(error.message).at(location) })
            }
        }
    }

    /// Returns this document under another path, without parsing it again.
    pub fn at_path(&self, path: &Path) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    /// Returns this document under another path, with locations that point into `origin`.
    pub fn generated_at(&self, path: &Path, origin: Origin) -> Self {
        Self { origin: Some(Arc::new(origin)), line_map: Arc::default(), ..self.at_path(path) }
    }

    /// Returns a copy in which each given scalar has a new value. The source text and all locations are unchanged.
    pub fn respelled(&self, scalars: &[(Node, &str)]) -> Self {
        let mut tree = Tree { index: Index::default(), ..Tree::clone(&self.tree) };
        for (index, text) in scalars.iter().filter_map(|(node, text)| Some((node.index()?, text))) {
            let start = tree.decoded.len();
            tree.decoded.push_str(text);
            let slot = &mut tree.slots[index as usize];
            slot.decoded = true;
            slot.text = (start..start + text.len()).into();
        }
        Self { tree: Arc::new(tree), ..self.clone() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &str {
        &self.tree.source
    }

    /// Returns an ID of the parsed tree. Clones have the same ID, and it is valid as long as one of them exists.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.tree).addr()
    }

    /// Returns the root of each non-empty YAML document in the file.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.roots.iter().map(|root| Node::new(self, *root)).filter(|root| root.is_set())
    }

    /// Whether the file has at most one YAML document. Empty documents count.
    pub fn is_single(&self) -> bool {
        self.tree.roots.len() <= 1
    }

    /// Returns the root of the first non-empty YAML document, or a missing node if there is none.
    pub fn root(&self) -> Node<'_> {
        self.roots().next().unwrap_or(Node::nothing(self))
    }

    /// Returns the root node, or an error if the file has a second non-empty YAML document.
    pub fn only_root(&self) -> Result<Node<'_>, Problem> {
        match self.roots().nth(1) {
            None => Ok(self.root()),
            Some(second) => Err(second
                .problem("a second document starts here, and only the first would be read")
                .help("merge the two documents, or put each in a separate file")),
        }
    }

    /// Returns every Kubernetes object in the file. A `kind: List` is replaced by its items.
    pub fn objects(&self) -> Vec<Node<'_>> {
        fn collect<'a>(node: Node<'a>, objects: &mut Vec<Node<'a>>) {
            let kind = node.get("kind").text();
            let items = node.get("items");
            // A custom resource whose kind ends in `List`, such as AllowList, has a name. A real list has none.
            let is_list = kind == "List" || (kind.ends_with("List") && node.at("metadata.name").is_empty());
            if is_list && items.exists() && (items.is_list() || !items.is_set()) {
                items.items().for_each(|item| collect(item, objects));
            } else {
                objects.push(node);
            }
        }
        let mut objects = Vec::new();
        self.roots().for_each(|root| collect(root, &mut objects));
        objects
    }

    /// Returns the byte offset and an error for each duplicate key whose value differs from the earlier one.
    pub fn overwritten_values(&self) -> impl Iterator<Item = (usize, Problem)> {
        self.tree.overwriting_keys.iter().map(|key| {
            let mut nodes = (0..self.tree.slots.len() as u32).map(|slot| Node::new(self, slot));
            let node = nodes.find(|node| node.is_key() && node.span() == key.span());
            let location = node.map_or_else(|| self.locate(key.span()).without_excerpt(), Node::location);
            let message =
                format!("`{}` is set twice in this mapping, so the first value is lost", &self.text()[key.span()]);
            let help = "merge the two entries or remove one; if a new object starts here, put a line `---` before it";
            (key.span().start, Problem::input(message).at(location).help(help))
        })
    }

    /// Fails if a duplicate key overwrites a different value. A duplicate with the same value is allowed, because
    /// nothing is lost.
    pub fn require_every_value(&self) -> Result<(), Problem> {
        self.overwritten_values().next().map_or(Ok(()), |(_, problem)| Err(problem))
    }

    /// Returns the name and location of each key that duplicates an earlier key in the same mapping.
    pub fn repeated_keys(&self) -> impl Iterator<Item = (&str, Location)> {
        self.tree.repeated_keys.iter().map(|key| (&self.text()[key.span()], self.locate(key.span())))
    }

    pub fn locate(&self, span: Span) -> Location {
        let in_origin =
            self.origin.as_ref().and_then(|origin| origin.locate_span(self.text(), &self.line_map, span.clone()));
        in_origin.unwrap_or_else(|| self.tree.line_counts().locate(&self.path, self.text(), span))
    }

    #[inline]
    pub(super) fn slot(&self, index: u32) -> &Slot {
        &self.tree.slots[index as usize]
    }
}
