//! A helper process that the program around us never notices.
//!
//! | The program may | Because |
//! | --- | --- |
//! | Call `wait`, or handle or ignore `SIGCHLD` | The helper is not its child: see `start` |
//! | `fork`, or close descriptors that it does not know | See `socket` |
//! | Close or redirect its streams, or change its folder | The helper has none of them between calls: see `call` |
//! | End in any way | The helper ends when its socket is closed: see `inside` |

mod call;
mod inside;
mod socket;
mod spawn;
mod start;

pub use call::{Printed, begin_call};
pub use inside::Caller;
pub use socket::Socket;
pub(crate) use socket::close_sockets_in_child;
pub use start::start;
