//! The images that a device is to load from a file: the file itself, or an entry of each of its units.

use offloadkit_core::choose::{Coverage, explain_miss};
use offloadkit_core::format::select::Address;
use offloadkit_core::format::{self, Bundle, Contents, FileKind, Scope};
use offloadkit_core::storage::Bytes;
use offloadkit_core::text::printable;

use crate::raw::Device;
use crate::{Error, ErrorKind, Result};

/// The code of one source file, as a rule. It has been checked.
pub struct Image {
    /// What the back end is given.
    pub whole: Bytes,
    /// The part of that which will run. It is less only for a fatbin, and empty if unreadable.
    pub code: Bytes,
}

/// A file's images, of which the first is sound. Another is an error if its entry is damaged.
pub type Images = (Image, Vec<Result<Image>>);

fn only(bytes: &Bytes) -> Images {
    let image = Image {
        whole: bytes.clone(),
        code: bytes.clone(),
    };
    (image, Vec::new())
}

/// The entries that `bytes` hold for the device, the best first, or `bytes` if it loads them as they are.
pub fn images_for(device: &Device, bytes: &Bytes) -> Result<Images> {
    if bytes.is_empty() {
        return Err(Error::invalid_binary("the image is empty"));
    }
    let scope = Scope {
        ignores_tail: true,
        ..Scope::EVERYTHING
    };
    let contents = match format::walk(bytes, scope) {
        Ok(contents) => contents,
        Err(error) => {
            // Damaged GPU code inside a host library does not stop the host from loading it.
            if format::is_host_file(bytes) && device.backend.check_image(bytes).is_ok() {
                return Ok(only(bytes));
            }
            return Err(error.into());
        }
    };

    if let Some(reference) = &contents.kpack
        && contents.bundles.is_empty()
        && !device.is_host()
    {
        let complaints: Vec<String> = reference.complaints().collect();
        let message = format!("the image is a split library: {}", complaints.join("; "));
        return Err(Error::invalid_binary(message));
    }

    if contents.bundles.is_empty() {
        device.backend.check_image(bytes)?;
        return Ok(only(bytes));
    }
    let chosen = chosen_images(device, &contents);
    // OpenMP puts the host device's code inside the host's own file. A library without any is the
    // host's image itself.
    let has_none = matches!(&chosen, Err(error) if error.kind() == ErrorKind::InvalidBinary);
    if has_none && device.is_host() && device.backend.check_image(bytes).is_ok() {
        return Ok(only(bytes));
    }
    chosen
}

fn chosen_images(device: &Device, contents: &Contents) -> Result<Images> {
    let bundles = &contents.bundles;
    let machine = device.backend.machine();
    let coverage = Coverage::of(bundles, &contents.units(), &machine);
    if contents.is_kpack_archive() {
        let keys = coverage.entries().map(|address| &bundles[address.bundle]);
        check_has_one_key(device, &keys.collect::<Vec<_>>())?;
    }
    let Some(best) = coverage.best(bundles) else {
        let reason = explain_miss(bundles, &machine, "the image");
        return Err(Error::invalid_binary(reason));
    };
    let read = |address| read_image(device, contents, address);
    let others = coverage.entries().filter(|&address| address != best);
    Ok((read(best)?, others.map(read).collect()))
}

fn read_image(device: &Device, contents: &Contents, address: Address) -> Result<Image> {
    let (bundle, entry) = address.of(&contents.bundles);
    let code = bundle.read_one(entry);
    // NVIDIA's driver knows best what to take from a fatbin, and can also link intermediate code.
    let whole = if bundle.container.is_loaded_whole && contents.kind == FileKind::Bundles {
        bundle.stored.clone()
    } else {
        code.clone()?
    };
    device.backend.check_image(&whole)?;
    let code = code.unwrap_or_default();
    Ok(Image { whole, code })
}

/// Each key of a kpack archive is a program of its own, so only one may have code for the device.
fn check_has_one_key(device: &Device, keys: &[&Bundle]) -> Result<()> {
    let [first, second, ..] = keys else {
        return Ok(());
    };
    let name_of = |key: &Bundle| printable(key.kpack_key.as_deref().unwrap_or_default());
    Err(Error::invalid_binary(format!(
        "the kpack archive has code for {} under {} keys, such as {} and {}, but a program is one \
         code object; take one out with olk_read_entry or `offloadkit extract`",
        device.properties().name,
        keys.len(),
        name_of(first),
        name_of(second),
    )))
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use offloadkit_core::code_object::Elf;
    use offloadkit_core::format::{Named, plain};

    use super::*;
    use crate::backend::fake::Fake;

    const PTX_80: &[u8] = b".version 8.0\n.target sm_80\n.entry k() {}";
    const PTX_86: &[u8] = b".version 8.0\n.target sm_86\n.entry k() {}";

    /// A cubin that is nothing but its ELF header.
    fn cubin_80() -> Vec<u8> {
        const EM_CUDA: u8 = 190;
        let mut header = b"\x7fELF\x02\x01\x01\x41\x08".to_vec();
        header.resize(64, 0);
        header[18] = EM_CUDA;
        // The second byte of `e_flags`.
        header[49] = 80;
        header
    }

    /// What an SM 86 GPU takes from a bundle that has `older_code` for SM 80, and code for SM 86.
    fn chosen_between(older_code: &[u8], own_code: &'static [u8]) -> Bytes {
        let entries = [
            Named {
                name: b"openmp-nvptx64-nvidia-cuda--sm_80",
                content: Bytes::copy_from_slice(older_code),
            },
            Named {
                name: b"openmp-nvptx64-nvidia-cuda--sm_86",
                content: own_code.into(),
            },
        ];
        let bundle = plain::write(&entries, NonZeroU64::MIN).unwrap().concat();
        chosen_from(bundle).unwrap()
    }

    fn nvidia_fixture(name: &str) -> Vec<u8> {
        let folder = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../capi-tests/fixtures/nvidia"
        );
        std::fs::read(format!("{folder}/{name}")).unwrap()
    }

    /// What the driver of an SM 86 GPU is given for `file`.
    fn chosen_from(file: Vec<u8>) -> Result<Bytes> {
        let (_, device) = Fake::synchronous();
        Ok(images_for(device, &file.into())?.0.whole)
    }

    #[test]
    fn a_fatbin_goes_to_the_driver_whole() {
        for name in ["plain.fatbin", "lz4.fatbin", "zstd.fatbin", "groups.fatbin"] {
            let fatbin = nvidia_fixture(name);
            assert_eq!(chosen_from(fatbin.clone()).unwrap(), fatbin, "{name}");
        }
    }

    #[test]
    fn an_object_file_gives_the_gpus_own_cubin() {
        let image = chosen_from(nvidia_fixture("host.o")).unwrap();
        let target = Elf::parse(&image).unwrap().cubin_target().unwrap();
        assert_eq!(target.to_string(), "sm_86");
    }

    #[test]
    fn relocatable_device_code_is_refused_as_not_linked() {
        let error = chosen_from(nvidia_fixture("rdc.o")).unwrap_err();
        assert!(error.to_string().contains("is not linked"), "{error}");
    }

    #[test]
    fn code_with_no_function_is_passed_over() {
        let stub = b".version 8.0\n.target sm_86\n";
        let bundle_of = |code: &'static [u8]| {
            let entry = Named {
                name: b"openmp-nvptx64-nvidia-cuda--",
                content: code.into(),
            };
            plain::write(&[entry], NonZeroU64::MIN).unwrap().concat()
        };
        let file = [bundle_of(stub), bundle_of(PTX_80)].concat();
        assert_eq!(chosen_from(file).unwrap(), PTX_80);
    }

    #[test]
    fn an_older_cubin_that_runs_is_preferred_to_ptx() {
        assert_eq!(chosen_between(&cubin_80(), PTX_86), cubin_80());
    }

    #[test]
    fn the_nearest_ptx_is_preferred_to_older_ptx() {
        assert_eq!(chosen_between(PTX_80, PTX_86), PTX_86);
    }
}
