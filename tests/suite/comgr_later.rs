//! COMGR's calls after 3.2, and processors that are newer than our table.

use crate::support::paths::{client_source, rocm_7_library, sid_library};
use crate::support::{Scratch, assert_same_lines};

const COMGR: &str = "libamd_comgr.so.3";
const VENDOR_VARIABLE: &str = "OFFLOADKIT_VENDOR_COMGR";

const FROM_THE_DOUBLE: &str = "\
code from a to b
code with flags 2
0123abcd
action 16 amdgcn-amd-amdhsa--gfx906 64 256
action 20
action 2 amdgcn-amd-amdhsa--gfx1400
2{Features:1{xnack:any,},TotalNumVGPRs:2048,}
amdgcn-amd-amdhsa--gfx1400
found
";

const FROM_AN_OLDER_RELEASE: &str = "\
ERROR: the vendor's COMGR is too old for amd_comgr_hotswap_rewrite
ERROR: the vendor's COMGR is too old for amd_comgr_hotswap_rewrite_with_options
ERROR: the vendor's COMGR is too old for amd_comgr_get_cache_identifier
ERROR: the vendor's COMGR is too old for amd_comgr_action_info_set_block_sizes
ERROR: the vendor's COMGR is too old for COMPILE_SOURCE_TO_SPIRV
INVALID_ARGUMENT: the ISA name is not that of a known processor
INVALID_ARGUMENT: the ISA name is not that of a known processor
INVALID_ARGUMENT
not found
";

#[test]
fn a_newer_vendor_library_answers_for_what_we_cannot() {
    let scratch = Scratch::new();
    let double = scratch.client("comgr/vendor_double.cpp");
    let double = double.shared_library("double.so").build();
    let client = scratch.client("comgr/later.cpp").with_offloadkit().build();
    let printed = scratch
        .step(&client)
        .arg(client_source("fixtures"))
        .env(VENDOR_VARIABLE, double)
        .stdout();
    assert_same_lines(&printed, FROM_THE_DOUBLE);
}

#[test]
#[ignore = "needs the reference tools"]
fn an_older_vendor_library_is_named_as_the_reason() {
    let scratch = Scratch::new();
    let client = scratch.client("comgr/later.cpp").with_offloadkit().build();
    for vendor in [sid_library(COMGR), rocm_7_library(COMGR)] {
        let folders = format!("{}:{}", scratch.links(), rocm_7_library(""));
        let printed = scratch
            .on_sid(&client)
            .arg(client_source("fixtures"))
            .env("EXTRA_LIB", folders)
            .env(VENDOR_VARIABLE, vendor)
            .stdout();
        assert_same_lines(&printed, FROM_AN_OLDER_RELEASE);
    }
}
