//! The ways in which packages lay out their files by GPU, as both `check` and `prune` see them.

use crate::support::code_objects::code_for;
use crate::support::make::{ZLIB_DEFAULT, plain, zip, zlib};
use crate::support::tensile::with_flat_tensile_folder;
use crate::support::{Finished, Scratch, fixture};

const YES: i32 = 0;
const NO: i32 = 1;

#[track_caller]
fn check(scratch: &Scratch, arguments: &str, code: i32) -> Finished {
    let step = scratch.command("offloadkit check --all").words(arguments);
    step.run().with_code(code)
}

/// As newer releases of hipBLASLt have it.
fn with_compressed_tensile_folder() -> Scratch {
    let scratch = with_flat_tensile_folder();
    for gpu in ["gfx90a", "gfx1100"] {
        scratch.write(
            &format!("library/TensileLiteLibrary_lazy_{gpu}_Mapping.dat"),
            "data",
        );
    }
    for name in scratch
        .names("library")
        .iter()
        .filter(|name| name.ends_with(".dat"))
    {
        let path = format!("library/{name}");
        scratch.write(
            &format!("{path}.zlib"),
            zlib(&scratch.read(&path), ZLIB_DEFAULT),
        );
        scratch.remove(&path);
    }
    scratch
}

#[test]
fn a_gpu_needs_its_compressed_index_data_and_mapping() {
    for stem in [
        "TensileLibrary_lazy_gfx1100",
        "TensileLibrary_SS_gfx1100",
        "TensileLiteLibrary_lazy_gfx1100_Mapping",
    ] {
        let scratch = with_compressed_tensile_folder();
        check(&scratch, "library -t gfx1100", YES);
        scratch.remove(&format!("library/{stem}.dat.zlib"));
        check(&scratch, "library -t gfx1100", NO).with_stdout_containing(stem);
        check(&scratch, "library -t gfx90a", YES);
    }
}

#[test]
fn prune_removes_other_gpus_compressed_data() {
    let scratch = with_compressed_tensile_folder();
    scratch
        .command("offloadkit prune library --keep gfx1100 --in-place")
        .succeeds();
    let names = scratch.names("library");
    assert!(
        !names.iter().any(|name| name.contains("gfx90a")),
        "{names:?}"
    );
    check(&scratch, "library -t gfx1100", YES);
}

#[test]
fn a_gpu_needs_only_its_own_library() {
    for pattern in ["lib/libconv_GPU.so", "lib/libconv_GPU.a", "lib/GPU/ops.so"] {
        let scratch = Scratch::new();
        let path_for = |gpu| pattern.replace("GPU", gpu);
        for gpu in ["gfx90a", "gfx942"] {
            scratch.write(
                &path_for(gpu),
                plain(&[(&format!("@{gpu}"), &code_for(gpu))]),
            );
        }
        check(&scratch, "lib -t gfx90a,gfx942", YES);
        check(&scratch, "lib -t gfx1100", NO);

        scratch
            .command("offloadkit prune lib --keep gfx942 --in-place")
            .succeeds();
        assert!(scratch.exists(&path_for("gfx942")));
        assert!(!scratch.exists(&path_for("gfx90a")));
        check(&scratch, "lib -t gfx90a", NO);
    }
}

#[test]
fn aotritons_folders_are_for_a_gpu_or_a_group() {
    let scratch = Scratch::new();
    let images = [("attention.aks2".into(), fixture("gfx1100.aks2"))];
    scratch.write("lib/aotriton.images/amd-gfx110x/flash.zip", zip(&images));
    scratch.write(
        "lib/aotriton.images/amd-gfx942/flash/k.co",
        code_for("gfx942"),
    );
    check(&scratch, "lib -t gfx1100,gfx942", YES);
    check(&scratch, "lib -t gfx90a", NO);

    scratch
        .command("offloadkit prune lib --keep gfx942 --in-place")
        .succeeds();
    assert_eq!(scratch.names("lib/aotriton.images"), ["amd-gfx942"]);
}

#[test]
fn a_path_names_its_gpu_in_any_usual_spelling() {
    for path in [
        "k/GemmSm86Kernel.cubin",
        "k/gemm_sm86.cubin",
        "k/sm86/gemm.cubin",
        "k/gemm-sm_86.cubin",
    ] {
        let scratch = Scratch::new();
        scratch.write("k/libmain.so", fixture("nvidia/zstd.fatbin"));
        scratch.write(path, fixture("nvidia/sm_86.cubin"));
        check(&scratch, "k -t sm_86", YES);
        check(&scratch, "k -t sm_80", NO).with_stdout_containing("the folder has sm_86");
    }
}

#[test]
fn an_empty_file_or_a_git_lfs_pointer_is_damage_for_both_vendors() {
    let vendors = [
        ("sm_86", "cubin", "nvidia/sm_86.cubin"),
        ("gfx1100", "co", "gfx1100.co"),
    ];
    let contents = [
        ("", "empty"),
        ("version https://git-lfs", "Git LFS pointer"),
    ];
    for (gpu, extension, sound) in vendors {
        for (content, reason) in contents {
            let scratch = Scratch::new();
            scratch.write(&format!("k/a_{gpu}.{extension}"), fixture(sound));
            scratch.write(&format!("k/b_{gpu}.{extension}"), content);
            check(&scratch, &format!("k -t {gpu}"), NO).with_stdout_containing(reason);
            scratch
                .command("offloadkit verify k")
                .run()
                .with_code(NO)
                .with_stdout_containing(reason);
        }
    }
}

#[test]
fn removing_code_does_not_turn_a_no_into_a_yes() {
    let scratch = Scratch::new();
    scratch.write("lib/main", fixture("sample.hipfb"));
    let (gfx908, gfx942) = (code_for("gfx908"), code_for("gfx942"));
    scratch.write(
        "lib/more",
        plain(&[("@gfx908", &gfx908), ("@gfx942", &gfx942)]),
    );
    check(&scratch, "lib -t gfx1100", NO);
    scratch.write("lib/more", plain(&[("@gfx908", &gfx908)]));
    check(&scratch, "lib -t gfx1100", NO);
}
