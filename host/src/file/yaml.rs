//! YAML. The parser gives events; this follows their aliases and merge keys.
//!
//! Every scalar but a null goes to the core as the text that was typed. So `0.57` stays exact, and
//! `no` or `404` can be a name.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, StrInput};
use libbreaker_core::ConfigError;
use libbreaker_core::options::Value;
use libbreaker_core::registry::Draft;

use super::LARGEST;

/// Far more than a config needs, and little enough for a small stack.
const MOST_NESTED: usize = 16;

type Result<T> = std::result::Result<T, ConfigError>;

/// A node's position in [`Reader::nodes`]. An alias is the same position again.
type Id = usize;

enum Node<'a> {
    Scalar { text: Cow<'a, str>, plain: bool, line: usize },
    List(Vec<Id>),
    Table(Vec<(Id, Id)>),
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    nodes: Vec<Node<'a>>,
    /// The node of each anchor, and its size.
    anchors: HashMap<usize, (Id, u64)>,
    /// About how many bytes the nodes so far would take with every alias written out.
    size: u64,
    /// The part of that size which aliases make.
    repeated: u64,
}

pub(super) fn parse(text: &str) -> Result<Draft> {
    let limits = granit_parser::options! {
        flow_nesting_limit: MOST_NESTED,
        block_nesting_limit: MOST_NESTED,
    };
    let parser = Parser::new_from_str_with_options(text, limits);
    let mut reader =
        Reader { parser, nodes: Vec::new(), anchors: HashMap::new(), size: 0, repeated: 0 };
    let mut documents = reader.read_nodes()?;
    documents.retain(|id| reader.value(*id) != Value::Null);
    let mut draft = Draft::default();
    match documents[..] {
        [] => {}
        [root] => reader.walk(root, &mut Vec::new(), &mut draft)?,
        _ => return Err(ConfigError::new("holds several YAML documents; join them into one")),
    }
    Ok(draft)
}

fn invalid(why: &str, line: usize) -> ConfigError {
    ConfigError::new(format!("not valid YAML: {why} at line {line}"))
}

impl Reader<'_> {
    /// Reads to the end of the current list, table or stream.
    fn read_nodes(&mut self) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        while let Some(next) = self.parser.next() {
            let (event, span) =
                next.map_err(|error| invalid(&error.info(), error.marker().line()))?;
            let (line, size_before) = (span.start.line(), self.size);
            if event.tag().is_some_and(|tag| tag.is_custom()) {
                return Err(ConfigError::new(format!("the tag at line {line} is not supported")));
            }
            let (node, anchor) = match event {
                Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                    let is_text = tag.is_some_and(|tag| tag.core_suffix() == Some("str"));
                    let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_text;
                    self.size += text.len() as u64;
                    (Node::Scalar { text, plain, line }, anchor_id)
                }
                Event::SequenceStart { anchor_id, .. } => {
                    (Node::List(self.read_nodes()?), anchor_id)
                }
                Event::MappingStart { anchor_id, .. } => {
                    let keys_and_values = self.read_nodes()?;
                    (self.table(&keys_and_values, line)?, anchor_id)
                }
                Event::Alias { anchor_id, .. } => {
                    ids.push(self.follow(anchor_id, line)?);
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ => continue,
            };
            self.size += 1;
            if anchor != 0 {
                self.anchors.insert(anchor, (self.nodes.len(), self.size - size_before));
            }
            ids.push(self.nodes.len());
            self.nodes.push(node);
        }
        Ok(ids)
    }

    /// Counts what the alias stands for without copying it, so that a bomb is refused at once.
    fn follow(&mut self, anchor: usize, line: usize) -> Result<Id> {
        let found = self.anchors.get(&anchor);
        let &(id, size) = found.ok_or_else(|| invalid("an alias inside its own anchor", line))?;
        self.size += size;
        self.repeated += size;
        if self.repeated > LARGEST {
            return Err(ConfigError::new(format!(
                "its aliases come to more than 8 MiB, the limit for a config, at line {line}"
            )));
        }
        Ok(id)
    }

    /// A table's own keys win over merged ones, and those merged first over later ones.
    fn table(&self, keys_and_values: &[Id], line: usize) -> Result<Node<'static>> {
        let (mut entries, mut keys, mut merged) = (Vec::new(), HashSet::new(), &[][..]);
        for [key, value] in keys_and_values.as_chunks().0 {
            let Node::Scalar { text, plain, line } = &self.nodes[*key] else {
                return Err(invalid("a key that is not text, in the table", line));
            };
            if !keys.insert(&**text) {
                return Err(invalid(&format!("duplicate key {}", Value::Text(text)), *line));
            }
            match &self.nodes[*value] {
                _ if !(*plain && text == "<<") => entries.push((*key, *value)),
                Node::List(tables) => merged = tables,
                _ => merged = std::slice::from_ref(value),
            }
        }
        for id in merged {
            let Node::Table(more) = &self.nodes[*id] else {
                return Err(invalid("<< needs a table or a list of tables, in the table", line));
            };
            entries.extend(more.iter().filter(|(key, _)| keys.insert(self.text(*key))));
        }
        Ok(Node::Table(entries))
    }

    fn walk<'a>(&'a self, id: Id, path: &mut Vec<&'a str>, draft: &mut Draft) -> Result<()> {
        match &self.nodes[id] {
            Node::Table(entries) if !entries.is_empty() && path.len() < Draft::DEEPEST => {
                for (key, value) in entries {
                    let key = self.text(*key);
                    // As in a Compose file, these are a place to define anchors.
                    if path.is_empty() && key.starts_with("x-") {
                        continue;
                    }
                    path.push(key);
                    self.walk(*value, path, draft)?;
                    path.pop();
                }
                Ok(())
            }
            _ => draft.set(path, self.value(id)),
        }
    }

    fn value(&self, id: Id) -> Value<'_> {
        match &self.nodes[id] {
            Node::Scalar { text, plain, .. } => match &**text {
                "" | "~" | "null" | "Null" | "NULL" if *plain => Value::Null,
                text => Value::Text(text),
            },
            Node::List(_) => Value::Unsupported("a list"),
            Node::Table(entries) if entries.is_empty() => Value::Null,
            Node::Table(_) => Value::Unsupported("a table"),
        }
    }

    fn text(&self, key: Id) -> &str {
        if let Node::Scalar { text, .. } = &self.nodes[key] { text } else { "" }
    }
}
