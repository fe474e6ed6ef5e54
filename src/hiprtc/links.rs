//! The functions for a `hiprtcLinkState`. hipRTC ignores the options that come with an input.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use offloadkit_comgr::hiprtc::status::{INTERNAL_ERROR, INVALID_INPUT, LINKING};
use offloadkit_comgr::hiprtc::{Input, LinkOptions, Linker, Status};
use offloadkit_core::storage::{self, FileReader};
use parking_lot::Mutex;

use super::hip_6::{self, pass_back};
use super::{Failure, copy_text, copy_texts, guard, release};
use crate::arguments::{self, Out};
use crate::handles::{Handles, Kind};

static LINKS: Handles<Mutex<Linker>> = Handles::new(Kind::RtcLink);

fn find(link: u64) -> Result<Arc<Mutex<Linker>>, Failure> {
    LINKS.get(link).ok_or(Failure(INVALID_INPUT))
}

pub unsafe extern "C" fn create<const RELEASE: u32>(
    count: u32,
    options: *const u32,
    values: *const usize,
    link: *mut u64,
) -> Status {
    guard(|| {
        // SAFETY: `link` is null or writable.
        let out = unsafe { Out::new(link) }?;
        // SAFETY: it is null or has that many items.
        let options = unsafe { arguments::array(options, count as usize, "the options") }?;
        // SAFETY: likewise.
        let values = unsafe { arguments::array(values, count as usize, "the values") }?;
        let pairs = options.iter().copied().zip(values.iter().copied());

        let made = Linker::new(release(RELEASE), LinkOptions(pairs.collect()));
        let (status, linker) = made.map_err(|error| Failure::unanswered(INTERNAL_ERROR, &error))?;
        Failure::unless_success(status)?;
        out.set(LINKS.insert(Mutex::new(linker))?)
    })
}

pub unsafe extern "C" fn add_file(
    link: u64,
    kind: u32,
    path: *const c_char,
    count: u32,
    options: *const u32,
    values: *const usize,
) -> Status {
    pass_back!(
        LINKS,
        link,
        hiprtcLinkAddFile(link, kind, path, count, options, values)
    );
    guard(|| {
        // SAFETY: `path` is null or a C string.
        let path = unsafe { arguments::text(path, "a path") }?;
        let content = FileReader::COPYING.read(Path::new(OsStr::from_bytes(path.to_bytes())));
        add(link, kind, Input::File(content.ok()))
    })
}

pub unsafe extern "C" fn add_data(
    link: u64,
    kind: u32,
    start: *const u8,
    size: usize,
    name: *const c_char,
    count: u32,
    options: *const u32,
    values: *const usize,
) -> Status {
    pass_back!(
        LINKS,
        link,
        hiprtcLinkAddData(link, kind, start, size, name, count, options, values)
    );
    guard(|| {
        // SAFETY: `start` is null or has that many bytes.
        let content = storage::copy(unsafe { arguments::array(start, size, "the data") }?)?;
        // SAFETY: `name` is null or a C string.
        let name = unsafe { copy_text(name) }.unwrap_or_default();
        add(link, kind, Input::Data(content, name))
    })
}

fn add(link: u64, kind: u32, input: Input) -> Result<(), Failure> {
    let status = find(link)?.lock().add(kind, input);
    Failure::unless_success(status.map_err(|error| Failure::unanswered(INTERNAL_ERROR, &error))?)
}

pub unsafe extern "C" fn complete(link: u64, code: *mut *const u8, size: *mut usize) -> Status {
    pass_back!(LINKS, link, hiprtcLinkComplete(link, code, size));
    guard(|| {
        // SAFETY: each is null or writable.
        let (code, size) = unsafe { (Out::new(code)?, Out::new(size)?) };
        let linker = find(link)?;
        let mut linker = linker.lock();
        let (list, count) = linker.options().argument_list();
        // SAFETY: hipRTC reads that list only now, so its caller has kept it.
        let arguments = unsafe { copy_texts(ptr::with_exposed_provenance(list), count) }?;

        let status = linker.complete(&arguments);
        Failure::unless_success(status.map_err(|error| Failure::unanswered(LINKING, &error))?)?;
        code.set::<Failure>(linker.code().as_ptr())?;
        size.set(linker.code().len())
    })
}

pub unsafe extern "C" fn destroy(link: u64) -> Status {
    pass_back!(LINKS, link, hiprtcLinkDestroy(link));
    guard(|| {
        LINKS
            .remove(link)
            .then_some(())
            .ok_or(Failure(INVALID_INPUT))
    })
}
