//! The public API of `offloadkit-core`, and nothing that its documentation hides.

use std::fmt::Debug;

use offloadkit_core::{Binary, BundleWriter, Code, Entry, Error, ErrorKind, Kernel, code_for};

use crate::support::{Scratch, fixture, paths};

const GFX90A: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a";
const GFX1100: &str = "hipv4-amdgcn-amd-amdhsa--gfx1100";

fn sample() -> Binary {
    Binary::open(paths::fixture("sample.hipfb")).unwrap()
}

fn read_all(binary: &Binary) -> Vec<(String, Code)> {
    let read = |entry: Entry<'_>| (entry.id().into_owned(), entry.read().unwrap());
    binary.entries().map(read).collect()
}

#[test]
fn every_type_can_be_shared_and_printed() {
    fn require<T: Send + Sync + Debug>() {}
    require::<(Binary, BundleWriter, Code, Entry<'_>, Error, Kernel)>();
    assert_eq!(format!("{:?}", sample()), "Binary { entries: 5, .. }");
}

#[test]
fn one_call_takes_the_elf_out_of_a_compressed_bundle() {
    let code = code_for(&fixture("sample.hipfb"), "gfx1100").unwrap();
    assert!(*code == fixture("gfx1100.co"));
}

#[test]
fn a_path_a_mapping_and_bytes_give_the_same_entries() {
    let expected = read_all(&sample());
    // SAFETY: nothing writes to the fixtures.
    let mapped = unsafe { Binary::map(paths::fixture("sample.hipfb")) }.unwrap();
    assert_eq!(read_all(&mapped), expected);
    let in_memory = Binary::from_bytes(fixture("sample.hipfb")).unwrap();
    assert_eq!(read_all(&in_memory), expected);
}

#[test]
fn an_entry_describes_itself() {
    let binary = sample();
    let entry = binary.select("gfx90a:sramecc+:xnack-").unwrap();
    assert_eq!(entry.id(), format!("{GFX90A}:xnack-"));
    assert_eq!(entry.target(), "gfx90a:xnack-");
    assert_eq!(entry.size().unwrap(), entry.read().unwrap().len());
    assert!(entry.is_device_code());
    assert!(!binary.entries().next().unwrap().is_device_code());
}

#[test]
fn all_of_a_gpus_code_is_one_entry_of_each_bundle_that_has_some() {
    let mut other_gpu = BundleWriter::new();
    other_gpu.add(GFX90A, b"code").unwrap();
    let bundles = [
        fixture("sample.hipfb"),
        other_gpu.to_compressed_bytes().unwrap(),
        fixture("kernels.hipfb"),
    ];
    let binary = Binary::from_bytes(bundles.concat()).unwrap();

    let entries = binary.select_all("gfx1100").unwrap();
    let place = |entry: &Entry<'_>| format!("{} {}", entry.bundle(), entry.target());
    let places: Vec<String> = entries.iter().map(place).collect();
    assert_eq!(places, ["0 gfx1100", "2 gfx11-generic"]);
    let error = binary.select_all("sm_90").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
fn failures_have_kinds() {
    let bundle = fixture("sample.hipfb");
    let kind = |bundle: &[u8], target| code_for(bundle, target).unwrap_err().kind();
    assert_eq!(kind(&bundle, "gfx1201"), ErrorKind::NotFound);
    assert_eq!(kind(&bundle, "gfx90a:xnack"), ErrorKind::InvalidArgument);
    assert_eq!(kind(&bundle[..100], "gfx1100"), ErrorKind::Cut);
    assert_eq!(kind(b"some text", "gfx1100"), ErrorKind::Malformed);
    assert_eq!(Binary::open("absent").unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn an_amd_kernel_has_its_figures_and_its_metadata() {
    let code = sample().select("gfx1100").unwrap().read().unwrap();
    let kernels = code.kernels().unwrap();
    let mut names: Vec<String> = kernels.iter().map(Kernel::demangled_name).collect();
    names.sort();
    assert_eq!(names, ["mirror", "void scale<float>(float*, float)"]);

    let mirror = kernels.iter().find(|kernel| kernel.name() == "mirror");
    let mirror = mirror.unwrap();
    assert_eq!(mirror.registers(), Some(3));
    assert_eq!(mirror.shared_bytes(), 256);
    assert_eq!(mirror.stack_bytes(), Some(0));

    let metadata: serde_json::Value = code.metadata_json().unwrap().parse().unwrap();
    assert_eq!(metadata["amdhsa.kernels"][0][".name"], kernels[0].name());
}

#[test]
fn a_cubins_kernels_are_those_that_the_command_lists() {
    let scratch = Scratch::with_fixtures(&["nvidia/sm_86.cubin"]);
    let report = scratch.command("offloadkit kernels nvidia/sm_86.cubin --json");
    let report = report.json();
    let listed = report["kernels"].as_array().unwrap();

    let code = code_for(&fixture("nvidia/sm_86.cubin"), "sm_86").unwrap();
    let kernels = code.kernels().unwrap();
    assert!(!kernels.is_empty());
    assert_eq!(kernels.len(), listed.len());
    for kernel in kernels {
        let row = listed.iter().find(|row| row["name"] == kernel.name());
        let row = row.unwrap();
        assert_eq!(kernel.registers(), row["registers"].as_u64());
        assert_eq!(kernel.shared_bytes(), row["shared_bytes"]);
        assert_eq!(kernel.stack_bytes(), row["stack_bytes"].as_u64());
    }
    let error = code.metadata_json().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn code_that_is_not_compiled_has_no_kernels_to_list() {
    let mut writer = BundleWriter::new();
    writer.add(GFX90A, fixture("gfx906.bc")).unwrap();
    let code = code_for(&writer.to_bytes().unwrap(), "gfx90a").unwrap();
    assert_eq!(code.kernels().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_written_bundle_is_what_the_bundler_writes() {
    let scratch = Scratch::with_fixtures(&["gfx1100.co"]);
    let bundler = || {
        scratch
            .command("clang-offload-bundler -type=o -bundle-align=4096 -input=gfx1100.co")
            .arg(format!("-targets={GFX1100}"))
    };
    bundler().arg("-output=plain").succeeds();
    bundler()
        .words("-compress -output=compressed")
        .env("COMPRESSED_BUNDLE_FORMAT_VERSION", "2")
        .succeeds();

    let mut writer = BundleWriter::new();
    writer.add(GFX1100, fixture("gfx1100.co")).unwrap();
    scratch.assert_holds("plain", writer.to_bytes().unwrap());
    scratch.assert_holds("compressed", writer.to_compressed_bytes().unwrap());
}

#[test]
fn a_bad_or_repeated_id_is_refused() {
    let mut writer = BundleWriter::new();
    let first = format!("{GFX90A}:sramecc+:xnack-");
    writer.add(&first, b"code").unwrap();
    let before = writer.to_bytes().unwrap();

    let respelt = format!("{GFX90A}:xnack-:sramecc+");
    for id in ["gfx90a", &format!("{GFX1100}:xnack+"), &respelt] {
        let error = writer.add(id, b"code").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{id}");
    }
    assert_eq!(writer.to_bytes().unwrap(), before);
}
