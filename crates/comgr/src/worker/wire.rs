//! How jobs and answers travel: each is its length in 64 bits, and then itself in postcard's format.

use std::io::{self, BufWriter, Read, Write};

use offloadkit_core::storage::{self, Buffer, Bytes};
use offloadkit_core::{Error as CoreError, ErrorKind, Result};
use offloadkit_sys::helper::Socket;
use postcard::ser_flavors::Size;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Data, DataKind, Error, Status};

pub fn send(socket: &Socket, message: &impl Serialize) -> Result<()> {
    let length = postcard::serialize_with_flavor(message, Size::default());
    let length = length.map_err(io::Error::other)? as u64;
    let mut writer = BufWriter::new(socket);
    writer.write_all(&length.to_le_bytes())?;
    postcard::to_io(message, &mut writer).map_err(io::Error::other)?;
    Ok(writer.flush()?)
}

pub fn receive<T: DeserializeOwned>(mut socket: &Socket) -> Result<T> {
    let mut length = [0; size_of::<u64>()];
    socket.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length) as usize;
    let mut message = Buffer::zeroed(length)?;
    socket.read_exact(&mut message)?;
    postcard::from_bytes(&message).map_err(|error| match error {
        // Only a `Blob` raises this.
        postcard::Error::SerdeDeCustom => CoreError::out_of_memory(length),
        other => CoreError::internal(other),
    })
}

/// Bytes that may be too many to allocate.
#[derive(Clone, Default)]
pub struct Blob(pub Bytes);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'a> Deserialize<'a> for Blob {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let borrowed = <&[u8]>::deserialize(deserializer)?;
        storage::copy(borrowed).map(Self).map_err(de::Error::custom)
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.kind, self.name().map(Blob), self.content().map(Blob)).serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for Data {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (kind, name, content) =
            <(DataKind, Option<Blob>, Option<Blob>)>::deserialize(deserializer)?;
        let data = Self::new(kind);
        if let Some(Blob(name)) = name {
            data.set_name(name);
        }
        if let Some(Blob(content)) = content {
            data.set_content(content);
        }
        Ok(data)
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.status(), self.to_string()).serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for Error {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (status, text) = <(Status, &str)>::deserialize(deserializer)?;
        Ok(Self::detailed(status, CoreError::new(ErrorKind::Io, text)))
    }
}
