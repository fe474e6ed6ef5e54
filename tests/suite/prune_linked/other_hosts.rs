//! Libraries and programs for AArch64 Linux and for Windows, loaded under qemu-user and wine.

use super::cuda::fatbin_for_three_gpus;
use super::{LEAST_SAVING, large_bundle};
use crate::support::code_objects::code_for;
use crate::support::paths::{client_source, in_peers};
use crate::support::{Scratch, fixture, read_all};

const ERROR: i32 = 2;
const KEEP: &str = "--keep gfx90a,sm_86";
const DROPPED: [&str; 5] = ["gfx906", "gfx9-generic", "gfx1100", "sm_75", "sm_90"];

struct Host {
    compiler: &'static str,
    emulator: &'static str,
    library: &'static str,
    program: &'static str,
}

const AARCH64: Host = Host {
    compiler: "aarch64-linux-gnu-g++ -std=c++17 -fPIC",
    emulator: "qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=.",
    library: "libsubject.so",
    program: "program",
};
const WINDOWS: Host = Host {
    compiler: "x86_64-w64-mingw32-g++ -std=c++17 -static",
    emulator: "wine",
    library: "libsubject.dll",
    program: "program.exe",
};

/// Two units with AMD's bundles and one with NVIDIA's fatbins, compiled for one host.
struct Project {
    scratch: Scratch,
    host: Host,
}

impl Project {
    fn new(host: Host, cuda_flags: &str) -> Self {
        let project = Self {
            scratch: Scratch::new(),
            host,
        };
        project.scratch.write("1.bin", large_bundle());
        project.scratch.write("2.bin", fixture("plain.hipfb"));
        project.scratch.write("3.bin", fatbin_for_three_gpus());
        for (number, source, flags) in [
            (1, "carrier", ""),
            (2, "carrier", ""),
            (3, "cuda_carrier", cuda_flags),
        ] {
            let names =
                format!("-DNUMBER={number} -DBUNDLE=\"{number}.bin\" -DFATBIN=\"{number}.bin\"");
            project.compile(source, &format!("{names} {flags} -o {number}.o"));
        }
        for source in ["main", "plain_runtime", "cuda_runtime"] {
            project.compile(source, "");
        }
        project
    }

    fn compile(&self, source: &str, flags: &str) {
        let compiler = self
            .scratch
            .command(self.host.compiler)
            .words("-c")
            .words(flags);
        compiler
            .arg(client_source(&format!("prune/{source}.cpp")))
            .succeeds();
    }

    /// Links the units into `subject`, which is the library or the program, and keeps a copy as `original`.
    fn link(&self, subject: &str, flags: &str) {
        let Host {
            compiler,
            library,
            program,
            ..
        } = self.host;
        let units = "1.o 2.o 3.o plain_runtime.o cuda_runtime.o";
        let linker = || self.scratch.command(compiler).words(flags);
        if subject == library {
            linker()
                .words(&format!("-shared {units} -o {library}"))
                .succeeds();
            linker()
                .words(&format!("main.o {library} -o {program}"))
                .succeeds();
        } else {
            linker()
                .words(&format!("main.o {units} -o {program}"))
                .succeeds();
        }
        self.scratch
            .command(&format!("cp {subject} original"))
            .succeeds();
    }

    /// The lines that the program prints.
    fn run(&self) -> Vec<String> {
        let emulator = self
            .scratch
            .command(self.host.emulator)
            .arg(self.host.program);
        let emulator = emulator
            .env("WINEPREFIX", in_peers("wine"))
            .env("WINEDEBUG", "-all");
        let lines: Vec<String> = emulator.stdout().lines().map(String::from).collect();
        assert!(lines.contains(&"caught 3".into()), "{lines:?}");
        lines
    }

    fn assert_shrinks_and_loads(&self, subject: &str, link_flags: &str) {
        self.link(subject, link_flags);
        let mut expected = self.run();
        assert!(expected.iter().any(|line| line.starts_with("sm_90")));
        expected.retain(|line| !DROPPED.iter().any(|gpu| line.starts_with(gpu)));

        self.scratch
            .command(&format!("offloadkit prune original {KEEP} -o {subject}"))
            .succeeds();
        assert_eq!(self.run(), expected, "linked with `{link_flags}`");
        let saving = self.scratch.read("original").len() - self.scratch.read(subject).len();
        assert!(saving > LEAST_SAVING, "only {saving} bytes were saved");
    }

    /// The new code is too large for the section, which has to move.
    fn assert_grows_and_loads(&self) {
        const NEW_SIZE: usize = 300_000;
        let library = self.host.library;
        self.link(library, "");
        let before = self.run();
        let mut code = code_for("gfx1100");
        code.resize(NEW_SIZE, 7);
        self.scratch.write("new.co", code);
        let entries = self
            .scratch
            .command("offloadkit list --entries original")
            .stdout();
        let address = entries
            .lines()
            .find(|line| line.ends_with("original") && line.contains("gfx1100"));
        let address = address.unwrap().split_whitespace().next().unwrap();
        let replace =
            format!("offloadkit replace original --entry {address} --with new.co -o {library}");
        self.scratch.command(&replace).succeeds();

        let after = self.run();
        assert_eq!(after.len(), before.len());
        let changed: Vec<&String> = after.iter().filter(|line| !before.contains(line)).collect();
        assert!(
            matches!(changed[..], [only] if only.starts_with(&format!("gfx1100 {NEW_SIZE} bytes"))),
            "{changed:?}"
        );
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn aarch64_files_are_pruned_and_given_other_code() {
    let project = Project::new(AARCH64, "");
    for flags in ["", "-s", "-Wl,-z,separate-code"] {
        project.assert_shrinks_and_loads(AARCH64.library, flags);
    }
    for flags in ["-pie", "-no-pie"] {
        project.assert_shrinks_and_loads(AARCH64.program, flags);
    }
    project.assert_grows_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn windows_files_are_pruned_and_given_other_code() {
    let project = Project::new(WINDOWS, "");
    // A stripped file has the short names of sections that Microsoft's linker writes.
    for flags in ["", "-s"] {
        project.assert_shrinks_and_loads(WINDOWS.library, flags);
        project.assert_shrinks_and_loads(WINDOWS.program, flags);
        assert_checksum_is_right(&project.scratch.read(WINDOWS.program));
    }
    project.assert_grows_and_loads();
}

#[test]
#[ignore = "needs the reference tools"]
fn a_fatbin_that_code_uses_directly_stays_in_place_on_either_host() {
    for host in [AARCH64, WINDOWS] {
        let library = host.library;
        // MinGW's usual code model reads the address from a relocated pointer, which can be changed.
        let project = Project::new(host, "-DUSED_BY_CODE -mcmodel=small");
        project.link(library, "");
        let prune = project
            .scratch
            .command(&format!("offloadkit prune original {KEEP} -o out"));
        prune.fails(ERROR, "uses the address of a bundle or fatbin");
    }
}

fn number_at(file: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(*file[offset..].first_chunk().unwrap()) as usize
}

/// Where a PE file has the field that lies `offset` bytes into its optional header.
fn in_optional_header(file: &[u8], offset: usize) -> usize {
    const POINTER_TO_SIGNATURE: usize = 0x3c;
    const SIGNATURE_AND_FILE_HEADER: usize = 24;
    number_at(file, POINTER_TO_SIGNATURE) + SIGNATURE_AND_FILE_HEADER + offset
}

fn assert_checksum_is_right(file: &[u8]) {
    const CHECKSUM: usize = 64;
    let field = in_optional_header(file, CHECKSUM);
    let mut without_checksum = file.to_vec();
    without_checksum[field..][..4].fill(0);
    without_checksum.push(0);
    let mut sum = 0_usize;
    for word in without_checksum.as_chunks().0 {
        sum += usize::from(u16::from_le_bytes(*word));
        sum = (sum & 0xffff) + (sum >> 16);
    }
    assert_eq!(number_at(file, field), sum + file.len());
}

#[test]
#[ignore = "needs the reference tools"]
fn a_signed_dll_changes_only_if_the_signature_is_given_up() {
    const SECURITY_DIRECTORY: usize = 144;
    const SIGNATURE: &[u8] = b"a made-up signature.....";
    let project = Project::new(WINDOWS, "");
    project.link(WINDOWS.library, "-s");
    let scratch = &project.scratch;
    let mut signed = scratch.read("original");
    let directory = [signed.len() as u32, SIGNATURE.len() as u32].map(u32::to_le_bytes);
    let field = in_optional_header(&signed, SECURITY_DIRECTORY);
    signed[field..][..8].copy_from_slice(directory.as_flattened());
    signed.extend(SIGNATURE);
    scratch.write("package/signed.dll", &signed);

    let prune = |rest: &str| scratch.command(&format!("offloadkit prune {KEEP} {rest}"));
    prune("package/signed.dll -o out.dll").fails(ERROR, "--drop-signature");
    prune("package --in-place")
        .succeeds()
        .with_stderr_containing("--drop-signature");
    scratch.assert_holds("package/signed.dll", &signed);

    prune("package/signed.dll --drop-signature -o out.dll").succeeds();
    prune("original -o unsigned.dll").succeeds();
    scratch.assert_holds("out.dll", scratch.read("unsigned.dll"));
}

#[test]
#[ignore = "needs the reference tools"]
fn bitsandbytes_shrinks_on_both_hosts() {
    for (platform, extension) in [("manylinux_2_24_aarch64", "so"), ("win_amd64", "dll")] {
        let scratch = Scratch::new();
        let wheel = in_peers(&format!(
            "corpus/bitsandbytes-0.51.0-py3-none-{platform}.whl"
        ));
        let library = format!("{wheel}/bitsandbytes/libbitsandbytes_cuda128.{extension}");
        let report = scratch
            .offloadkit(&["prune", &library, "--keep", "sm_90", "-o", "out", "--json"])
            .json();
        assert!(
            report["bytes_after"].as_u64().unwrap() * 2 < report["bytes_before"].as_u64().unwrap()
        );
        let entries = read_all(&scratch.read("out")).unwrap();
        assert!(!entries.is_empty() && entries.iter().all(|entry| entry.target == "sm_90"));
    }
}
