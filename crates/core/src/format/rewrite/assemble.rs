//! Putting each container together again around its rebuilt bundles.

use std::mem;

use super::Rebuild;
use crate::format::archive::{self, IndexedMember};
use crate::format::fat_section::{self, Replacement, SectionEdit, SectionKind};
use crate::format::{Edit, HostNode, MemberNode, Node, NodeKind, object_bundle, plain};
use crate::storage::{self, Bytes, total_size};
use crate::{Error, Result};

/// The new bytes of `root`, given each bundle's task and its result.
///
/// Gives `None` where [`rewrite`](super::rewrite) does.
pub fn file(
    root: &Node,
    tasks: &[Rebuild<'_>],
    rebuilt: Vec<Vec<Bytes>>,
) -> Result<Option<Vec<Bytes>>> {
    Assembler { tasks, rebuilt }.node(root)
}

/// Both lists are in the order of the tree's bundles.
struct Assembler<'a> {
    tasks: &'a [Rebuild<'a>],
    rebuilt: Vec<Vec<Bytes>>,
}

impl Assembler<'_> {
    fn node(&mut self, node: &Node) -> Result<Option<Vec<Bytes>>> {
        match &node.kind {
            NodeKind::Archive(members) => self.archive(node, members).map(Some),
            NodeKind::Host(host) => self.host_file(node, host),
            NodeKind::Bundles if !self.leaves_alone(node) => Ok(Some(self.run_of_bundles(node))),
            _ => Ok(Some(vec![node.bytes.clone()])),
        }
    }

    fn leaves_alone(&self, node: &Node) -> bool {
        let tasks = &self.tasks[node.bundles.clone()];
        tasks.iter().all(|task| task.is_left_alone)
    }

    /// The index is carried over, since it may list symbols that only a linker plugin can see.
    fn archive(&mut self, archive: &Node, members: &[MemberNode]) -> Result<Vec<Bytes>> {
        let mut new_members = Vec::new();
        for member in members {
            if member.is_thin {
                let cause = "a thin archive holds no code; change its members instead";
                return Err(Error::unsupported(cause));
            }
            let locate = |error: Error| {
                let name = String::from_utf8_lossy(&member.name);
                let error = error.shifted(member.node.offset - archive.offset);
                error.within(format_args!("member {name}"))
            };
            let Some(content) = self.node(&member.node).map_err(locate)? else {
                return Err(locate(Error::unsupported(
                    "its bundles would not fit their section",
                )));
            };
            new_members.push(IndexedMember {
                name: &member.name,
                content,
                symbols: member.symbols.iter().map(|symbol| &symbol[..]).collect(),
            });
        }
        archive::write_indexed(new_members)
    }

    fn host_file(&mut self, node: &Node, host: &HostNode) -> Result<Option<Vec<Bytes>>> {
        let mut pieces = vec![node.bytes.clone()];
        let edits = self.section_edits(node, host)?;
        if !edits.is_empty() {
            match fat_section::replace(&node.bytes, edits)? {
                Some(replaced) => pieces = replaced,
                None => return Ok(None),
            }
        }
        if let Some(index) = host.object_bundle
            && !self.tasks[index].is_left_alone
        {
            let file = match &pieces[..] {
                [whole] => whole.clone(),
                _ => storage::join(&pieces)?,
            };
            pieces = edit_object_bundle(&file, &self.tasks[index])?;
        }
        Ok(Some(pieces))
    }

    /// The new bytes of the bundles in those of a host file's sections that are not left alone.
    fn section_edits(&mut self, node: &Node, host: &HostNode) -> Result<Vec<SectionEdit>> {
        let mut edits = Vec::new();
        for section in &host.sections {
            let tasks = &self.tasks[section.bundles.clone()];
            if tasks.iter().all(|task| task.is_left_alone) {
                continue;
            }
            let Some(kind) = SectionKind::named(section.name) else {
                return Err(fat_section::cannot_rewrite(section.name));
            };
            let mut replacements = Vec::new();
            for index in section.bundles.clone() {
                replacements.push(Replacement {
                    old_offset: self.tasks[index].bundle.offset - node.offset,
                    pieces: mem::take(&mut self.rebuilt[index]),
                });
            }
            edits.push(SectionEdit {
                kind,
                replacements,
                may_grow: tasks.iter().any(Rebuild::replaces_any),
            });
        }
        Ok(edits)
    }

    /// Bundles that were aligned as they would be in a section stay so.
    fn run_of_bundles(&mut self, node: &Node) -> Vec<Bytes> {
        let mut pieces = Vec::new();
        let mut end: usize = 0;
        for index in node.bundles.clone() {
            let old = self.tasks[index].bundle;
            let alignment = old.container.alignment;
            let start = if (old.offset - node.offset).is_multiple_of(alignment) {
                end.next_multiple_of(alignment as usize)
            } else {
                end
            };
            let bundle = mem::take(&mut self.rebuilt[index]);
            pieces.extend(plain::zeros(start - end));
            end = start + total_size(&bundle);
            pieces.extend(bundle);
        }
        pieces
    }
}

/// `file` with the edits of `task` made to its entries' sections.
fn edit_object_bundle(file: &Bytes, task: &Rebuild<'_>) -> Result<Vec<Bytes>> {
    let edits = &task.entry_edits;
    if task.replaces_any() {
        // Sections can only be removed or appended, so all are written anew to keep their order.
        let entries = task.revision(&task.bundle.stored).new_entries();
        return object_bundle::write(file, |_| false, &entries);
    }
    let stays = |position: usize| edits.get(position) != Some(&&Edit::Drop);
    object_bundle::write(file, stays, &[])
}
