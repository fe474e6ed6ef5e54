//! Where the library begins when the loader runs it as a program, which makes it a worker.
//!
//! No constructor of its own has run then, and nothing lies on the stack to return to.

use std::process;

use offloadkit_sys::standard_error;

/// `scripts/build/link.rs` names this as the entry point.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn offloadkit_private_worker() -> ! {
    // A function expects its stack to be aligned as after a call.
    std::arch::naked_asm!("xor ebp, ebp", "and rsp, -16", "call {}", sym main)
}

/// `scripts/build/link.rs` names this as the entry point.
#[cfg(not(target_arch = "x86_64"))]
#[unsafe(no_mangle)]
extern "C" fn offloadkit_private_worker() -> ! {
    main()
}

extern "C" fn main() -> ! {
    if let Err(error) = offloadkit_comgr::worker::serve() {
        standard_error::write(&format!("OffloadKit's worker has failed: {error}\n"));
        process::exit(1);
    }
    process::exit(0)
}
