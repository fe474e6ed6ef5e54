//! The owner, mode, ACL and extended attributes of what `prune` writes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::support::{Finished, Scratch, fixture};

const ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";
const CAPABILITIES: &str = "security.capability";
/// Version 2, with `CAP_NET_RAW` permitted.
const RAW_SOCKETS: [u8; 20] = *b"\0\0\0\x02\0\x20\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

const STRANGER: u32 = 54_320;
const READ_WRITE: u16 = 6;

/// Lets the owner and user 777 read and write, gives the group `group_rights`, and others nothing.
fn acl(group_rights: u16) -> Vec<u8> {
    const VERSION: u32 = 2;
    const NO_ID: u32 = u32::MAX;
    let owner = (0x01_u16, READ_WRITE, NO_ID);
    let user = (0x02, READ_WRITE, 777);
    let group = (0x04, group_rights, NO_ID);
    let mask = (0x10, READ_WRITE, NO_ID);
    let others = (0x20, 0, NO_ID);

    let mut bytes = VERSION.to_le_bytes().to_vec();
    for (tag, rights, id) in [owner, user, group, mask, others] {
        bytes.extend(tag.to_le_bytes());
        bytes.extend(rights.to_le_bytes());
        bytes.extend(id.to_le_bytes());
    }
    bytes
}

/// A folder with a bundle called `file`, which belongs to `owner` and to the group of that number.
fn with_file(owner: Option<u32>, mode: u32) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("file", fixture("plain.hipfb"));
    chown(scratch.path("file"), owner, owner).unwrap();
    fs::set_permissions(scratch.path("file"), Permissions::from_mode(mode)).unwrap();
    scratch
}

fn set(scratch: &Scratch, file: &str, name: &str, value: &[u8]) {
    setxattr(scratch.path(file), name, value, XattrFlags::empty()).unwrap();
}

fn attribute(scratch: &Scratch, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(scratch.path("file"), name, &mut value).ok()?;
    Some(value[..length].to_vec())
}

fn mode(scratch: &Scratch, file: &str) -> u32 {
    scratch.path(file).metadata().unwrap().mode() & 0o7777
}

#[track_caller]
fn prune(scratch: &Scratch, flags: &str) -> Finished {
    let prune = scratch.command("offloadkit prune file -k gfx90a");
    prune.words(flags).succeeds()
}

#[track_caller]
fn prune_in_place_without_chown(scratch: &Scratch) -> Finished {
    let prune = scratch.command("setpriv --bounding-set=-chown --inh-caps=-chown offloadkit");
    prune.words("prune file -k gfx90a --in-place").succeeds()
}

#[test]
fn a_copy_is_never_set_user_id() {
    let scratch = with_file(None, 0o6751);
    prune(&scratch, "-o out");
    assert_eq!(mode(&scratch, "out"), 0o751);
}

#[test]
fn a_copy_does_not_give_the_group_an_acls_mask() {
    let scratch = with_file(None, 0o600);
    set(&scratch, "file", ACL, &acl(0));
    prune(&scratch, "-o out");
    assert_eq!(mode(&scratch, "out"), 0o600);
}

#[test]
fn in_place_keeps_the_acl_and_attributes() {
    let scratch = with_file(None, 0o600);
    set(&scratch, "file", "user.origin", b"build 7");
    set(&scratch, "file", ACL, &acl(0));
    prune(&scratch, "--in-place").with_stderr("");
    assert_eq!(attribute(&scratch, "user.origin").unwrap(), b"build 7");
    assert_eq!(attribute(&scratch, ACL), Some(acl(0)));
}

#[test]
fn in_place_takes_no_acl_from_the_folder() {
    let scratch = with_file(None, 0o640);
    set(&scratch, "", DEFAULT_ACL, &acl(0));
    prune(&scratch, "--in-place");
    assert_eq!(attribute(&scratch, ACL), None);
    assert_eq!(mode(&scratch, "file"), 0o640);
}

#[test]
fn in_place_says_that_hard_links_keep_the_old_bytes() {
    let scratch = with_file(None, 0o644);
    scratch.command("ln file link").succeeds();
    prune(&scratch, "--in-place")
        .with_stderr("offloadkit: warning: file: 1 other hard link keeps the old bytes\n");
    scratch.assert_holds("link", fixture("plain.hipfb"));
}

#[test]
#[ignore = "needs root"]
fn a_copy_does_not_give_our_group_the_rights_of_another() {
    let scratch = with_file(Some(STRANGER), 0o6774);
    prune(&scratch, "-o out");
    assert_eq!(mode(&scratch, "out"), 0o744);
}

#[test]
#[ignore = "needs root"]
fn in_place_keeps_privileges_along_with_the_owner() {
    let scratch = with_file(Some(STRANGER), 0o6755);
    set(&scratch, "file", CAPABILITIES, &RAW_SOCKETS);
    prune(&scratch, "--in-place").with_stderr("");
    assert_eq!(scratch.path("file").metadata().unwrap().uid(), STRANGER);
    assert_eq!(mode(&scratch, "file"), 0o6755);
    assert_eq!(attribute(&scratch, CAPABILITIES).unwrap(), RAW_SOCKETS);
}

#[test]
#[ignore = "needs root"]
fn in_place_drops_privileges_along_with_the_owner() {
    let scratch = with_file(Some(STRANGER), 0o6775);
    set(&scratch, "file", CAPABILITIES, &RAW_SOCKETS);
    prune_in_place_without_chown(&scratch)
        .with_stderr_containing("could not keep its owner")
        .with_stderr_containing("could not keep its set-user-ID")
        .with_stderr_containing(CAPABILITIES);
    assert_eq!(mode(&scratch, "file"), 0o755);
    assert_eq!(attribute(&scratch, CAPABILITIES), None);
}

#[test]
#[ignore = "needs root"]
fn another_group_does_not_inherit_the_groups_entry_in_an_acl() {
    let scratch = with_file(Some(STRANGER), 0o600);
    set(&scratch, "file", ACL, &acl(READ_WRITE));
    prune_in_place_without_chown(&scratch).with_stderr_containing("could not keep its group");
    assert_eq!(attribute(&scratch, ACL), Some(acl(0)));
}
