//! Launches kernels, after checking at once whatever would otherwise fail later, in a queue.

use std::borrow::Cow;

use crate::backend::{Arguments, HeldArguments, Operation};
use crate::raw::{Device, Kernel, LaunchSize, Queue, Symbol};
use crate::{Error, ErrorKind, Result, queue};

/// Runs the kernel `symbol` on `device`. Without a queue, it waits for the kernel to finish.
///
/// # Safety
/// The arguments suit the kernel, and the memory that it uses is valid until it has finished.
pub unsafe fn launch_kernel(
    queue: Option<&Queue>,
    device: &'static Device,
    symbol: &Symbol,
    arguments: Arguments<'_>,
    size: LaunchSize,
) -> Result<()> {
    if queue.is_some_and(|queue| queue.device() != device) {
        let message = "the queue belongs to another device";
        return Err(Error::new(ErrorKind::InvalidDevice, message));
    }
    let kernel = kernel_on(device, symbol)?;
    kernel.function.check_launch(arguments, &size)?;
    if size.is_cooperative {
        check_groups_fit(kernel, &size)?;
    }
    let operation = Operation::Launch {
        function: Cow::Borrowed(&kernel.function),
        arguments: HeldArguments::Borrowed(arguments),
        size,
    };
    // SAFETY: the launch has been checked, and the caller vouches for the rest.
    unsafe { queue::perform(queue, device, operation) }
}

/// The group size that best fills `device`, if each group has `shared_memory` bytes.
pub fn best_group_size(device: &Device, symbol: &Symbol, shared_memory: usize) -> Result<usize> {
    let kernel = kernel_on(device, symbol)?;
    kernel.function.best_group_size(shared_memory)
}

/// The most groups that a cooperative launch may have. The number of groups in `size` is ignored.
pub fn max_cooperative_groups(device: &Device, symbol: &Symbol, size: &LaunchSize) -> Result<u32> {
    let kernel = kernel_on(device, symbol)?;
    kernel.function.max_cooperative_groups(size)
}

fn check_groups_fit(kernel: &Kernel, size: &LaunchSize) -> Result<()> {
    let most = kernel.function.max_cooperative_groups(size)?;
    if size.group_count() > most.into() {
        let message = format!("the device can run only {most} such groups at once");
        return Err(Error::new(ErrorKind::OutOfResources, message));
    }
    Ok(())
}

/// The symbol as a kernel that `device` can run.
fn kernel_on<'a>(device: &Device, symbol: &'a Symbol) -> Result<&'a Kernel> {
    let Symbol::Kernel(kernel) = symbol else {
        let message = "the symbol is a global variable, not a kernel";
        return Err(Error::new(ErrorKind::WrongSymbolKind, message));
    };
    if kernel.device != device {
        let message = "the kernel was loaded for another device";
        return Err(Error::new(ErrorKind::InvalidDevice, message));
    }
    Ok(kernel)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::backend::fake::{Fake, FakeFunction};
    use crate::raw::Global;

    fn kernel_for(device: &'static Device) -> Symbol {
        let function = Arc::new(FakeFunction);
        Symbol::Kernel(Kernel { device, function })
    }

    fn launch(
        queue: Option<&Queue>,
        device: &'static Device,
        symbol: &Symbol,
        arguments: &[u8],
    ) -> Result<(), ErrorKind> {
        let arguments = Arguments::Struct(arguments);
        // SAFETY: a fake kernel uses no memory.
        let outcome = unsafe { launch_kernel(queue, device, symbol, arguments, LaunchSize::ONE) };
        outcome.map_err(|error| error.kind())
    }

    #[test]
    fn a_launch_without_a_queue_has_finished_on_return() {
        let (fake, device) = Fake::asynchronous();
        assert_eq!(launch(None, device, &kernel_for(device), b"kernel"), Ok(()));
        assert_eq!(fake.finished(), ["kernel"]);
    }

    #[test]
    fn a_variable_cannot_be_launched() {
        let (_, device) = Fake::asynchronous();
        let variable = Symbol::Global(Global {
            address: 64,
            size: 4,
            is_read_only: false,
        });
        let outcome = launch(None, device, &variable, b"kernel");
        assert_eq!(outcome, Err(ErrorKind::WrongSymbolKind));
    }

    #[test]
    fn a_kernel_runs_only_on_the_device_that_loaded_it() {
        let (_, device) = Fake::asynchronous();
        let (_, other) = Fake::asynchronous();
        let outcome = launch(None, other, &kernel_for(device), b"kernel");
        assert_eq!(outcome, Err(ErrorKind::InvalidDevice));
    }

    #[test]
    fn another_device_s_queue_is_refused() {
        let (_, device) = Fake::asynchronous();
        let (_, other) = Fake::asynchronous();
        let queue = Queue::new(other).unwrap();
        let outcome = launch(Some(&queue), device, &kernel_for(device), b"kernel");
        assert_eq!(outcome, Err(ErrorKind::InvalidDevice));
    }

    #[test]
    fn bad_arguments_are_refused_before_they_reach_the_queue() {
        let (fake, device) = Fake::synchronous();
        let queue = Queue::new(device).unwrap();
        let outcome = launch(Some(&queue), device, &kernel_for(device), b"");
        assert_eq!(outcome, Err(ErrorKind::InvalidArgument));
        queue.synchronize().unwrap();
        assert!(fake.finished().is_empty());
    }
}
