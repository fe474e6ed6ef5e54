//! One entry of a bundle: whose code it is, in what form, and where its bytes lie.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::Stream;
use super::codec::Method;
use super::kpack::Placement;
use crate::storage::Bytes;
use crate::target::{DeviceKind, EntryId, Form, TargetId, Vendor};

/// The code for one target.
pub struct Entry {
    /// Its ID, as it is stored or printed.
    pub id: Vec<u8>,
    /// `None` if the stored ID has no form that we know. Such an entry serves no request.
    pub parsed: Option<EntryId>,
    /// What sort of processor it is for.
    pub device: DeviceKind,
    /// What its container says that it holds.
    pub form: Form,
    /// What holds its bytes.
    pub storage: Storage,
    /// Where they lie in that, once it is decompressed.
    pub payload: Range<usize>,
    /// Its code object version, if its header was decompressed along with the bundle's table.
    pub(super) version_seen: Option<u8>,
}

/// What holds an entry's bytes.
pub enum Storage {
    /// Its bundle.
    Bundle,
    /// A part of its bundle that is compressed by itself.
    Stream(Arc<Stream>),
    /// A kpack archive, which may be another file.
    Kpack(Arc<Stream>, Box<Placement>),
}

/// One line of a container's table.
pub struct Record<'a> {
    /// The entry's ID, as stored.
    pub id: Cow<'a, [u8]>,
    /// Where the entry's bytes lie, from the start of the container.
    pub payload: Range<usize>,
}

/// What becomes of one entry when its file is rewritten.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// It stays as it is.
    Keep,
    /// It is left out.
    Drop,
    /// It keeps its ID, and gets these bytes.
    Replace(Bytes),
    /// It keeps its code, which is stored in this way. Only a fatbin's own entries can be.
    Repack(Repacked),
}

/// An entry's code, compressed again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repacked {
    /// How.
    pub method: Method,
    /// The compressed bytes.
    pub stored: Bytes,
    /// What they expand to.
    pub size: usize,
}

impl From<Record<'_>> for Entry {
    fn from(record: Record<'_>) -> Self {
        let parsed = EntryId::parse(&record.id);
        let (device, form) = match &parsed {
            Some(id) if id.is_for_spirv() => (id.device_kind(), Form::SpirV),
            Some(id) => (id.device_kind(), Form::Unknown),
            None => (DeviceKind::of_short_id(&record.id), Form::Unknown),
        };
        Self {
            id: record.id.into_owned(),
            parsed,
            device,
            form,
            storage: Storage::Bundle,
            payload: record.payload,
            version_seen: None,
        }
    }
}

impl Entry {
    /// An entry of a container that stores no IDs. `target` is as `vendor` spells it.
    pub fn of_gpu(vendor: Vendor, target: &str, form: Form, payload: Range<usize>) -> Self {
        let id = match (vendor, form) {
            (Vendor::Amd, Form::SpirV) => format!("hip-spirv64-amd-amdhsa--{target}"),
            (Vendor::Amd, _) => format!("hipv4-amdgcn-amd-amdhsa--{target}"),
            (Vendor::Nvidia, Form::Ptx) => format!("ptx-nvptx64-nvidia-cuda--{target}"),
            (Vendor::Nvidia, Form::Opaque(kind)) => format!("{kind}-nvptx64-nvidia-cuda--{target}"),
            (Vendor::Nvidia, _) => format!("cubin-nvptx64-nvidia-cuda--{target}"),
        };
        let id = id.into_bytes().into();
        Self {
            form,
            ..Self::from(Record { id, payload })
        }
    }

    /// The same entry, with its payload counted within `stream`.
    pub(super) fn in_stream(mut self, stream: Arc<Stream>) -> Self {
        self.storage = Storage::Stream(stream);
        self
    }

    /// Whose GPUs it is for.
    pub fn vendor(&self) -> Option<Vendor> {
        match self.device {
            DeviceKind::Gpu(vendor) => Some(vendor),
            _ => None,
        }
    }

    /// Whether it is the host's entry.
    pub fn is_host(&self) -> bool {
        self.device == DeviceKind::Host
    }

    /// Whether it is for a device, and not empty.
    pub fn is_device_code(&self) -> bool {
        !self.is_host() && !self.payload.is_empty()
    }

    /// Whether we cannot look into it, and so cannot tell who needs it.
    pub fn is_opaque(&self) -> bool {
        matches!(self.form, Form::Opaque(_))
    }

    /// The processor and features that it is labelled with.
    pub fn target(&self) -> Option<&TargetId> {
        Some(&self.parsed.as_ref()?.target)
    }

    /// Whether a person who asks for `target` means this entry.
    pub fn is_picked_by(&self, target: &TargetId) -> bool {
        let id = self.parsed.as_ref();
        id.is_some_and(|id| id.is_picked_by(target))
    }

    /// What people call its target, such as `gfx90a:xnack-`; or the whole ID, if that is unreadable.
    pub fn target_name(&self) -> String {
        match &self.parsed {
            Some(id) => id.target_name(),
            None => String::from_utf8_lossy(&self.id).into_owned(),
        }
    }

    /// Its target, with its form where one target may have several: `sm_80 (ptx)` beside `sm_80`.
    pub fn label(&self) -> String {
        let target = self.target_name();
        match self.form {
            Form::Ptx => format!("{target} (ptx)"),
            Form::Opaque(kind) => format!("{target} ({kind})"),
            _ => target,
        }
    }

    /// The stream that it lies in, unless it lies in its bundle itself.
    pub fn stream(&self) -> Option<&Arc<Stream>> {
        match &self.storage {
            Storage::Bundle => None,
            Storage::Stream(stream) | Storage::Kpack(stream, _) => Some(stream),
        }
    }

    /// Whether it is compressed along with others.
    pub fn shares_stream(&self) -> bool {
        self.stream()
            .is_some_and(|stream| stream.size() > self.payload.len())
    }

    /// What entries of one stream have in common.
    pub fn stream_address(&self) -> Option<*const Stream> {
        self.stream().map(Arc::as_ptr)
    }

    /// Whether a runtime on `gpu` gets to see it at all. In a kpack archive it may not.
    pub fn is_found_on(&self, gpu: &TargetId) -> bool {
        match &self.storage {
            Storage::Kpack(_, placement) => placement.is_found_on(gpu),
            _ => true,
        }
    }

    /// The kpack archive that it lies in, if that is another file than its bundle's.
    pub fn kpack_archive(&self) -> Option<&Path> {
        match &self.storage {
            Storage::Kpack(_, placement) => placement.archive.as_deref(),
            _ => None,
        }
    }

    /// Its part of the bundle's content. An empty entry may lie beyond what was decoded.
    pub(super) fn bytes_in<'a>(&self, content: &'a [u8]) -> &'a [u8] {
        if self.payload.is_empty() {
            return &[];
        }
        &content[self.payload.clone()]
    }
}
