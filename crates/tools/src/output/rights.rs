//! What a new file takes over from an old one: owner, mode, ACL and extended attributes.
//!
//! Whatever cannot be carried over is dropped in such a way that nobody gains a right.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};
use rustix::io::Errno;

const ACCESS_BITS: u32 = 0o777;
const GROUP_BITS: u32 = 0o070;
const OTHER_BITS: u32 = 0o007;
/// How far the group's bits lie above the others'.
const GROUP_SHIFT: u32 = 3;
const SET_ID_BITS: u32 = 0o6000;
const MODE_BITS: u32 = 0o7777;

const ACL: &[u8] = b"system.posix_acl_access";
/// Like set-user-ID, this gives a program privileges.
const CAPABILITIES: &[u8] = b"security.capability";
/// Hashes and signatures, which would be wrong for other bytes.
const SEALS: [&[u8]; 2] = [b"security.ima", b"security.evm"];
/// Linux's bound on an attribute's value, and on the list of their names.
const MOST_ATTRIBUTE_BYTES: usize = 64 << 10;

/// An ACL is a version, and then entries: a tag and permissions of two bytes each, and an ID.
const ACL_HEADER_SIZE: usize = 4;
const ACL_ENTRY_SIZE: usize = 8;
const ACL_PERMISSIONS_OFFSET: usize = 2;
const ACL_GROUP_OBJ: u16 = 4;

/// How a new file is related to the old one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Succession {
    /// It is made from it, and belongs to whoever made it. It gets only the access bits.
    Copy,
    /// It has other content, and takes its place. It gets everything but privileges.
    Replacement,
    /// It is the same program or library, and takes its place. It gets everything.
    Revision,
    /// It is the same file, in a copy of its folder. It gets everything.
    Twin,
}

/// The rights of an old file, to be given to a new one.
pub struct Rights {
    succession: Succession,
    owner: u32,
    group: u32,
    mode: u32,
    acl: Option<Vec<u8>>,
    /// All but the ACL.
    attributes: Vec<Attribute>,
}

struct Attribute {
    name: Vec<u8>,
    /// `None` if we may not read it.
    value: Option<Vec<u8>>,
}

impl Rights {
    /// Reads the rights of the file at `path`.
    pub fn of(path: &Path, succession: Succession) -> io::Result<Self> {
        let status = path.metadata()?;
        let mut acl = None;
        let mut attributes = Vec::new();
        for name in attribute_names(path)? {
            let value = attribute(path, &name);
            if name == ACL {
                acl = Some(value?);
            } else {
                let value = value.ok();
                attributes.push(Attribute { name, value });
            }
        }
        Ok(Self {
            succession,
            owner: status.uid(),
            group: status.gid(),
            mode: status.mode() & MODE_BITS,
            acl,
            attributes,
        })
    }

    /// Gives them to `file`, whose bytes are all written, and names what it could not be given.
    pub fn give(&self, file: &File) -> io::Result<Vec<String>> {
        if self.succession == Succession::Copy {
            self.give_access_bits(file)?;
            return Ok(Vec::new());
        }

        // First, since a change of owner clears privileges. Only root may give a file away, but
        // any member may give it to the group.
        if fchown(file, Some(self.owner), Some(self.group)).is_err() {
            let _ = fchown(file, None, Some(self.group));
        }
        let status = file.metadata()?;
        let has_owner = status.uid() == self.owner;
        let has_group = status.gid() == self.group;
        let is_privileged = has_owner && has_group && self.succession != Succession::Replacement;

        let mut lost = Vec::new();
        if !has_owner {
            lost.push(format!("its owner, {}", self.owner));
        }
        if !has_group {
            lost.push(format!("its group, {}", self.group));
        }
        // Before the mode, which may forbid setting them.
        lost.extend(self.give_attributes(file, is_privileged));
        self.give_acl(file, has_group)?;

        let mut mode = self.mode;
        if !is_privileged {
            mode &= !SET_ID_BITS;
        }
        if !has_group && self.acl.is_none() {
            mode = without_group_advantage(mode);
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        if file.metadata()?.mode() & SET_ID_BITS != self.mode & SET_ID_BITS {
            lost.push("its set-user-ID or set-group-ID bit".into());
        }

        if self.succession == Succession::Revision {
            // The original is about to go, so a crash must not find the new file still unwritten.
            file.sync_all()?;
        }
        Ok(lost)
    }

    fn give_access_bits(&self, file: &File) -> io::Result<()> {
        let mut mode = self.mode & ACCESS_BITS;
        // Under an ACL, the group's bits are only a bound on the rights of those that it names.
        if self.acl.is_some() || file.metadata()?.gid() != self.group {
            mode = without_group_advantage(mode);
        }
        file.set_permissions(Permissions::from_mode(mode))
    }

    fn give_attributes(&self, file: &File, is_privileged: bool) -> Vec<String> {
        let mut lost = Vec::new();
        for Attribute { name, value } in &self.attributes {
            let name = name.as_slice();
            let is_barred = SEALS.contains(&name) || (name == CAPABILITIES && !is_privileged);
            let is_given = match value {
                Some(value) if !is_barred => {
                    fsetxattr(file, name, value, XattrFlags::empty()).is_ok()
                }
                _ => false,
            };
            if !is_given {
                lost.push(format!("its attribute {}", String::from_utf8_lossy(name)));
            }
        }
        lost
    }

    /// A failure is an error, since the mode without its ACL may grant more.
    fn give_acl(&self, file: &File, has_group: bool) -> io::Result<()> {
        let Some(mut acl) = self.acl.clone() else {
            // The folder may have given it one.
            return match fremovexattr(file, ACL) {
                Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
                Err(error) => Err(error.into()),
            };
        };
        if !has_group {
            let entries = acl.get_mut(ACL_HEADER_SIZE..).unwrap_or_default();
            for entry in entries.chunks_exact_mut(ACL_ENTRY_SIZE) {
                if entry.starts_with(&ACL_GROUP_OBJ.to_le_bytes()) {
                    entry[ACL_PERMISSIONS_OFFSET] &= (self.mode & OTHER_BITS) as u8;
                }
            }
        }
        Ok(fsetxattr(file, ACL, &acl, XattrFlags::empty())?)
    }
}

/// Clears the set-ID bits of a file that is getting new content. Writing as root leaves them set.
pub fn drop_privileges(file: &File) -> io::Result<()> {
    let mode = file.metadata()?.mode();
    if mode & SET_ID_BITS == 0 {
        return Ok(());
    }
    file.set_permissions(Permissions::from_mode(mode & MODE_BITS & !SET_ID_BITS))
}

/// `mode`, with no right for the group that everyone else lacks.
fn without_group_advantage(mode: u32) -> u32 {
    let shared = (mode & OTHER_BITS) << GROUP_SHIFT;
    mode & (!GROUP_BITS | shared)
}

fn attribute_names(path: &Path) -> io::Result<Vec<Vec<u8>>> {
    let mut list = vec![0; MOST_ATTRIBUTE_BYTES];
    let length = match listxattr(path, &mut list[..]) {
        Err(Errno::NOTSUP) => 0,
        length => length?,
    };
    let names = list[..length].split(|&byte| byte == 0);
    Ok(names
        .filter(|name| !name.is_empty())
        .map(Vec::from)
        .collect())
}

fn attribute(path: &Path, name: &[u8]) -> io::Result<Vec<u8>> {
    let mut value = vec![0; MOST_ATTRIBUTE_BYTES];
    let length = getxattr(path, name, &mut value[..])?;
    value.truncate(length);
    Ok(value)
}
