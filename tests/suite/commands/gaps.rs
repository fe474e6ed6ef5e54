//! Kernels that one GPU lacks: `partly`, and the list of gaps that are known.

use serde_json::{Value, json};

use crate::support::fatbins::{PTX, fatbin};
use crate::support::{Scratch, column, fixture};

const YES: i32 = 0;
const NO: i32 = 1;
const ERROR: i32 = 2;

const FILL_INT: &str = "_Z4fillIiEvPT_";
const FILL_FLOAT: &str = "_Z4fillIfEvPT_";
const FILL_CHAR: &str = "_Z4fillIcEvPT_";
const COPY: &str = "_Z4copyPv";

/// A fatbin with PTX of these kernels for each of these GPUs.
fn fatbin_of(kernels_by_gpu: &[(u32, &[&str])]) -> Vec<u8> {
    let ptx_of = |(number, kernels): &(u32, &[&str])| {
        let bodies: Vec<String> = kernels
            .iter()
            .map(|name| format!(".entry {name}() {{}}\n"))
            .collect();
        format!(".version 8.7\n.target sm_{number}\n{}\0", bodies.concat())
    };
    let texts: Vec<String> = kernels_by_gpu.iter().map(ptx_of).collect();
    let entries = kernels_by_gpu.iter().zip(&texts);
    let entries: Vec<_> = entries
        .map(|((number, _), text)| (PTX, *number, text.as_bytes()))
        .collect();
    fatbin(&entries)
}

/// Links a library of `fatbins`, whose host code can launch `launched`.
fn link(scratch: &Scratch, path: &str, fatbins: &[u8], launched: &[&str]) {
    scratch.write("fatbins", fatbins);
    let names: Vec<String> = launched
        .iter()
        .map(|name| format!(".asciz \"{name}\"\n"))
        .collect();
    let names = names.concat();
    scratch.write(
        "library.s",
        format!(".section .nv_fatbin,\"a\"\n.incbin \"fatbins\"\n.section .rodata\n{names}"),
    );
    scratch.command("cc -shared library.s -o linked").succeeds();
    scratch.write(path, scratch.read("linked"));
}

/// A library in which SM 90 lacks the kernels in `guarded`.
fn link_guarded(scratch: &Scratch, path: &str, guarded: &[&str]) {
    let all = [&[COPY], guarded].concat();
    link(
        scratch,
        path,
        &fatbin_of(&[(90, &[COPY]), (100, &all)]),
        &all,
    );
}

#[track_caller]
fn verdict(scratch: &Scratch, arguments: &str, code: i32) -> Value {
    let check = scratch.command("offloadkit check --json").words(arguments);
    check.run().with_code(code).json()["targets"][0].take()
}

#[test]
fn missing_kernels_are_named_and_grouped_by_template() {
    let scratch = Scratch::new();
    link_guarded(&scratch, "libk.so", &[FILL_INT, FILL_FLOAT]);
    assert_eq!(
        verdict(&scratch, "libk.so -t sm_100", YES)["verdict"],
        "yes"
    );

    let partly = verdict(&scratch, "libk.so -t sm_90", NO);
    assert_eq!(partly["verdict"], "partly");
    assert_eq!(partly["runs"], false);
    let expected = json!([{
        "template": "fill",
        "kernels": ["fill<float>(float*)", "fill<int>(int*)"],
        "has": ["sm_100 (ptx)"],
        "accepted": false,
    }]);
    assert_eq!(partly["files"][0]["gaps"], expected);
    let text = scratch.command("offloadkit check libk.so -t sm_90").run();
    text.with_stdout_containing("no code for fill (2 kernels); there is some for sm_100 (ptx)");
}

#[test]
fn a_kernel_that_the_host_cannot_launch_is_no_gap() {
    let scratch = Scratch::new();
    link(
        &scratch,
        "libk.so",
        &fatbin_of(&[(90, &[COPY]), (100, &[COPY, FILL_INT])]),
        &[COPY],
    );
    verdict(&scratch, "libk.so -t sm_90", YES);
}

#[test]
fn a_fatbin_for_other_gpus_is_a_gap_only_if_it_has_kernels() {
    for (kernels, code) in [(&["lonely"][..], NO), (&[], YES)] {
        let scratch = Scratch::new();
        let fatbins = [fatbin_of(&[(90, &[COPY])]), fatbin_of(&[(100, kernels)])].concat();
        link(&scratch, "libk.so", &fatbins, &[COPY, "lonely"]);
        let gaps = &verdict(&scratch, "libk.so -t sm_90", code)["files"][0]["gaps"];
        assert_eq!(column(gaps, "template"), kernels);
    }
}

#[test]
fn a_gap_stays_one_when_no_gpu_has_the_kernel() {
    let scratch = Scratch::new();
    link(
        &scratch,
        "libk.so",
        &fatbin_of(&[(90, &[COPY])]),
        &[COPY, FILL_INT],
    );
    let text = scratch.command("offloadkit check libk.so -t sm_90").run();
    text.with_code(NO)
        .with_stdout_containing("no code for fill<int>(int*), on any GPU");
}

#[test]
fn a_written_list_accepts_the_same_gaps_in_another_build() {
    let scratch = Scratch::new();
    link_guarded(&scratch, "old build/libk.so.1", &[FILL_INT, FILL_FLOAT]);
    let write = scratch.command("offloadkit check -t sm_90,sm_100 --write-gaps gaps.txt");
    write.arg("old build").run().with_code(NO);
    assert!(
        scratch
            .read_text("gaps.txt")
            .ends_with("\nsm_90  libk.*  2  fill\n")
    );

    let cases: [(&[&str], i32); 4] = [
        (&[FILL_INT, FILL_FLOAT], YES),
        (&[FILL_INT], YES),
        (&[FILL_INT, FILL_FLOAT, FILL_CHAR], NO),
        (&[FILL_INT, "other"], NO),
    ];
    for (guarded, code) in cases {
        link_guarded(&scratch, "new/libk.so.2", guarded);
        verdict(&scratch, "new -t sm_90 --accept gaps.txt", code);
    }
}

#[test]
fn the_list_works_as_people_edit_and_save_it() {
    let scratch = Scratch::new();
    link_guarded(&scratch, "libk.so", &[FILL_INT]);
    for list in [
        "\u{feff}sm_90\tlibk.so\t1\tfill\r\n",
        "\n # Ours.\nT4,H100 lib* * f*  # It is slow there",
        "# Ours.\rRTX 5090, sm_90 libk.so 1 fill\r",
        "* * * *",
    ] {
        scratch.write("gaps.txt", list);
        verdict(&scratch, "libk.so -t sm_90 --accept gaps.txt", YES);
    }
    let slips = [
        ("sm_90 libk.so fill", "four words"),
        ("sm_90 libk.so one fill", "no number"),
        ("sm_9 * * *", "sm_9"),
    ];
    for (line, cause) in slips {
        scratch.write("gaps.txt", format!("# Ours.\n{line}"));
        let check = scratch.command("offloadkit check libk.so -t sm_90 --accept gaps.txt");
        check
            .fails(ERROR, "gaps.txt: line 2: ")
            .with_stderr_containing(cause);
    }
}

#[test]
fn a_package_runs_partly_if_only_some_of_its_releases_do() {
    let scratch = Scratch::new();
    scratch.write("p/libops_cuda118.so", fixture("nvidia/sm_90a.fatbin"));
    scratch.write("p/libops_cuda128.so", fixture("nvidia/zstd.fatbin"));
    assert_eq!(verdict(&scratch, "p -t sm_90", YES)["verdict"], "yes");
    assert_eq!(verdict(&scratch, "p -t sm_75", NO)["verdict"], "no");
    assert_eq!(
        verdict(&scratch, "p -t sm_86 --write-gaps gaps.txt", NO)["verdict"],
        "partly"
    );
    verdict(&scratch, "p -t sm_86 --accept gaps.txt", YES);

    scratch.write("gaps.txt", "* * * *");
    assert_eq!(
        verdict(&scratch, "p -t sm_75 --accept gaps.txt", NO)["verdict"],
        "no"
    );
}

#[test]
fn the_text_leads_with_the_worst_and_stays_short() {
    let scratch = Scratch::new();
    let long_name = "k".repeat(20_000);
    for number in 0..12 {
        link_guarded(&scratch, &format!("p/lib{number}.so"), &[&long_name]);
    }
    let text = scratch
        .command("offloadkit check p -t sm_100,sm_90,sm_80")
        .run()
        .stdout;
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "sm_80: no");
    assert!(lines[1].starts_with("sm_90: partly"));
    assert!(lines[2].starts_with("sm_100: yes"));
    assert!(lines.len() <= 20, "{text}");

    let all = scratch
        .command("offloadkit check p -t sm_90 --all")
        .run()
        .stdout;
    assert!(all.contains("lib11.so"));
    assert!(all.lines().all(|line| line.chars().count() <= 300));
}

#[test]
fn prune_keeps_a_library_that_runs_partly() {
    let scratch = Scratch::new();
    link_guarded(&scratch, "p/libk.so", &[FILL_INT]);
    scratch
        .command("offloadkit prune p --keep sm_90 -o small")
        .succeeds();
    assert_eq!(verdict(&scratch, "small -t sm_90", NO)["verdict"], "partly");
}
