//! Living in someone else's process.

use crate::support::Scratch;

const LOADING: &str = "c++ -std=c++17 -Wall -Werror -pthread -I$ROOT/include $T/loading.cpp -ldl";

#[test]
fn threads_and_forked_children_get_right_answers() {
    assert!(
        Scratch::new()
            .ok("c++ -std=c++17 $T/process.cpp $OURS; ./a.out $F 2")
            .contains("right answers")
    );
}

#[test]
#[ignore = "takes a minute"]
fn they_do_so_for_a_minute() {
    assert!(
        Scratch::new()
            .ok("c++ -std=c++17 $T/process.cpp $OURS; ./a.out $F 60")
            .contains("right answers")
    );
}

#[test]
fn it_can_be_closed_while_in_use_and_opened_again() {
    let printed = Scratch::new().ok(format!(
        "{LOADING}; ./a.out $F/sample.hipfb $LIB/liboffloadkit.so"
    ));
    assert_eq!(printed, "OffloadKit works\n");
}

#[test]
#[ignore = "needs the reference tools"]
fn it_loads_before_or_after_llvm() {
    let scratch = Scratch::new();
    scratch.ok(LOADING);
    // LLVM's liboffload also exports our own names.
    for theirs in ["libLLVM.so.22.1", "$LLVM/lib/libLLVMOffload.so.22.1"] {
        for order in [
            format!("{theirs} $LIB/liboffloadkit.so"),
            format!("$LIB/liboffloadkit.so {theirs}"),
        ] {
            let printed = scratch.ok(format!(
                "unset LD_LIBRARY_PATH; ./a.out $F/sample.hipfb {order}"
            ));
            assert_eq!(printed, "LLVM works\nOffloadKit works\n");
        }
    }
}

#[test]
fn an_allocation_that_fails_is_an_error_code() {
    let printed = Scratch::new().ok("c++ -std=c++17 $T/exhaustion.cpp $OURS; ./a.out $F");
    assert_eq!(printed, "every refusal was an error code\n");
}
