//! Bytes of an entry that are not simply a part of its bundle: they are compressed by themselves or
//! with a few neighbours, or they lie in another file.

use super::codec::{Extent, Method};
use crate::storage::Bytes;
use crate::{Error, ErrorKind, Result, limits};

/// How a stream's bytes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// As they are.
    Plain,
    /// Compressed.
    Compressed(Method),
    /// In some way that we cannot undo.
    Unknown,
}

/// The stored bytes of one entry or of several. An entry's payload is a part of what they expand to.
pub struct Stream {
    packing: Packing,
    stored: Bytes,
    size: usize,
    /// What it expands to, if reading its container's table took that anyway.
    expanded: Option<Bytes>,
}

impl Stream {
    /// Bytes that need no expanding.
    pub fn plain(stored: Bytes) -> Self {
        Self {
            packing: Packing::Plain,
            size: stored.len(),
            stored,
            expanded: None,
        }
    }

    /// Bytes that are said to expand to `size`. Fails if that is more than they can.
    pub fn packed(packing: Packing, stored: Bytes, size: u64) -> Result<Self> {
        limits::DECOMPRESSED_SIZE.check(size)?;
        let length = stored.len();
        if let Packing::Compressed(method) = packing
            && size / method.best_ratio() > length as u64
        {
            let cause = format!("{length} compressed bytes cannot hold the {size} that are stated");
            return Err(Error::new(ErrorKind::Malformed, cause));
        }
        Ok(Self {
            packing,
            stored,
            size: size as usize,
            expanded: None,
        })
    }

    /// The same stream, expanded once and for all.
    pub fn kept_expanded(self) -> Result<Self> {
        Ok(Self {
            expanded: Some(self.expand()?),
            ..self
        })
    }

    /// Whether expanding it again costs nothing.
    pub fn is_kept(&self) -> bool {
        self.expanded.is_some()
    }

    /// How it is stored.
    pub fn packing(&self) -> Packing {
        self.packing
    }

    /// Its bytes as they are stored.
    pub fn stored(&self) -> &Bytes {
        &self.stored
    }

    /// Its size once it is expanded.
    pub fn size(&self) -> usize {
        self.size
    }

    /// At least its first `length` bytes, if it has so many.
    pub fn expand_start(&self, length: usize) -> Result<Bytes> {
        let Packing::Compressed(method) = self.packing else {
            return self.expand();
        };
        let extent = Extent::Part(0..length.min(self.size));
        Ok(method.decode(&self.stored, self.size, extent)?.share())
    }

    /// All of it, which must come to exactly its stated size.
    pub fn expand(&self) -> Result<Bytes> {
        if let Some(expanded) = &self.expanded {
            return Ok(expanded.clone());
        }
        match self.packing {
            Packing::Plain => Ok(self.stored.clone()),
            Packing::Compressed(method) => {
                let buffer = method.decode(&self.stored, self.size, Extent::Whole)?;
                Ok(buffer.share())
            }
            Packing::Unknown => Err(Error::unsupported(
                "the entry is compressed in a way that OffloadKit does not know",
            )),
        }
    }
}
