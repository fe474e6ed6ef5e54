//! The headers, and what the library exports.

use crate::support::Scratch;

#[test]
fn the_committed_headers_are_the_generated_ones() {
    let generated = concat!(env!("OUT_DIR"), "/include");
    Scratch::new()
        .ok(format!("diff -ru $ROOT/include {generated} || {{ echo 'To update them: cp -r {generated} .'; false; }}"));
}

#[test]
fn each_header_compiles_alone_as_c_and_as_cpp() {
    Scratch::new().ok("for header in $ROOT/include/{*,*/*}.h; do for compiler in 'cc -std=c11 -xc' 'c++ -std=c++17 -xc++'; do
        $compiler -Wall -Wextra -pedantic -Werror -fsyntax-only -include $header - <<<'int main(void) { return 0; }'; done; done");
}

#[test]
fn the_abi_is_the_recorded_one_and_nothing_else_is_exported() {
    let scratch = Scratch::new();
    let all = "for header in offload/OffloadAPI.h amd_comgr/amd_comgr.h offloadkit.h offloadkit_kernel.h; do $T/describe-abi $header $ROOT/include; done";
    scratch.ok(format!(
        "{all} >abi.txt; [[ -z ${{RECORD_ABI:-}} ]] || cp abi.txt $T; diff $T/abi.txt abi.txt"
    ));
    scratch.ok(
        "nm -D --defined-only $LIB/liboffloadkit.so | awk '$2 != \"A\" { print $3 }' | cut -d@ -f1 | sort >exported
        awk '$2 ~ /^F/ { print $1 }' abi.txt | sort | diff - exported",
    );
    assert_eq!(
        scratch.ok("grep -c '^ol[A-Z]' exported; grep -c ^amd_comgr exported"),
        "70\n65\n"
    );
}

#[test]
fn our_comgr_exports_have_a_version_that_amds_library_never_asks_for() {
    let symbols = Scratch::new().ok("nm -D --defined-only -j $LIB/liboffloadkit.so");
    let comgr: Vec<&str> = symbols
        .lines()
        .filter(|name| name.starts_with("amd_comgr"))
        .collect();
    assert_eq!(comgr.len(), 65);
    assert!(
        comgr.iter().all(|name| name.ends_with("@@OFFLOADKIT_0.1")),
        "{comgr:?}"
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn the_comgr_stand_in_has_each_of_amds_symbols_with_its_version() {
    let scratch = Scratch::new();
    let ours = scratch.ok("nm -D --defined-only -j $LIB/libamd_comgr.so.3");
    let theirs = scratch
        .ok("nm -D --defined-only -j $SID/../../rocm7/usr/lib/x86_64-linux-gnu/libamd_comgr.so.3");
    let theirs: Vec<&str> = theirs
        .lines()
        .filter(|name| name.starts_with("amd_comgr"))
        .collect();
    assert!(theirs.contains(&"amd_comgr_create_data@@amd_comgr_1.8"));
    for symbol in theirs {
        assert!(ours.lines().any(|name| name == symbol), "{symbol}");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn types_values_and_layouts_are_those_of_the_original_headers() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    for (header, original) in [
        ("offload/OffloadAPI.h", "$LLVM/include"),
        ("amd_comgr/amd_comgr.h", "amd"),
    ] {
        scratch.ok(format!("export SKIP=hotswap; $T/describe-abi {header} $ROOT/include >ours; test -s ours; $T/describe-abi {header} {original} | diff ours -"));
    }
}
