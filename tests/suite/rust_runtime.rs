//! The public API of `offloadkit-runtime`, on the host. The manual's test runs it on a GPU.

use std::fmt::Debug;
use std::path::Path;
use std::thread;

use offloadkit_runtime::{Backend, Device, Error, ErrorKind, Event, Grid, Kernel, Memory};
use offloadkit_runtime::{Program, Queue, Result, devices};

use crate::support::{Scratch, paths};

/// Enough bytes that work on them is still under way when the next call is made.
const LARGE: usize = 32 << 20;

fn host() -> Device {
    devices().unwrap().pop().unwrap()
}

pub fn load(device: Device, path: impl AsRef<Path>) -> Result<Program> {
    // SAFETY: the tests' constructors only set their own variables.
    unsafe { device.load(path) }
}

/// The device suite's kernels.
pub fn host_kernels() -> Program {
    let scratch = Scratch::new();
    let kernels = scratch.client("ol/host_kernels.c").with_our_headers();
    kernels.shared_library("kernels.so").build();
    load(host(), scratch.path("kernels.so")).unwrap()
}

fn bytes_in(memory: &Memory, queue: &Queue) -> Vec<u8> {
    let mut bytes = vec![u8::MAX; memory.size()];
    queue.read(memory, &mut bytes).unwrap();
    bytes
}

#[track_caller]
fn kind_of<T: Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

#[test]
fn every_type_can_be_shared_and_printed() {
    fn require<T: Send + Sync + Debug>() {}
    require::<(Device, Error, Event, Grid, Kernel, Memory, Program, Queue)>();
}

#[test]
fn the_last_device_is_the_host() {
    assert_eq!(host().backend(), Backend::Host);
    assert_eq!(host().target(), "host");
    assert_eq!(host().queue().unwrap().device(), host());
}

#[test]
fn a_kernel_gets_memory_and_scalars_and_outlives_its_program() -> Result<()> {
    let axpy = host_kernels().kernel("axpy")?;
    let queue = host().queue()?;
    let mut values = [1.0_f32, 2.0, 3.0, 4.0];
    let x = host().allocate(size_of_val(&values))?;
    let y = host().allocate(size_of_val(&values))?;
    queue.write(&x, &values)?;
    queue.fill(&y, 0.5_f32)?;
    // SAFETY: these are its parameters, and each array has more than three numbers.
    unsafe { queue.launch(&axpy, Grid::new(2, 2), &[&y, &x, &3_i32, &10.0_f32]) }?;
    drop((axpy, x));

    queue.read(&y, &mut values)?;
    assert_eq!(values, [10.5, 20.5, 30.5, 0.5]);
    Ok(())
}

#[test]
fn a_kernel_gets_shared_memory() -> Result<()> {
    let mirror = host_kernels().kernel("mirror")?;
    let queue = host().queue()?;
    let mut numbers = [0_i32; 4];
    let out = host().allocate(size_of_val(&numbers))?;
    let grid = Grid::new(1, 4).with_shared_memory(size_of_val(&numbers));
    // SAFETY: the output and the shared memory each have a number for each work item.
    unsafe { queue.launch(&mirror, grid, &[&out]) }?;
    queue.read(&out, &mut numbers)?;
    assert_eq!(numbers, [3, 2, 1, 0]);
    Ok(())
}

#[test]
fn a_variable_keeps_its_program_loaded() -> Result<()> {
    let program = host_kernels();
    let counter = program.variable("counter")?;
    let queue = host().queue()?;
    // SAFETY: it takes no arguments, and nothing else uses the counter.
    unsafe { queue.launch(&program.kernel("bump")?, Grid::new(1, 1), &[]) }?;
    drop(program);
    assert_eq!(bytes_in(&counter, &queue), 42_i32.to_le_bytes());
    Ok(())
}

#[test]
fn new_memory_is_zero_even_where_old_memory_lay() -> Result<()> {
    let queue = host().queue()?;
    queue.fill(&host().allocate(256)?, u8::MAX)?;
    assert_eq!(bytes_in(&host().allocate(256)?, &queue), [0; 256]);
    assert_eq!(bytes_in(&host().allocate(0)?, &queue), [0; 0]);
    Ok(())
}

#[test]
fn slices_are_filled_and_copied() -> Result<()> {
    let queue = host().queue()?;
    let memory = host().allocate(6)?;
    queue.fill(&memory.slice(..2)?, 7_u8)?;
    queue.copy(&memory.slice(4..)?, &memory.slice(1..=2)?)?;
    assert_eq!(bytes_in(&memory, &queue), [7, 7, 0, 0, 7, 0]);
    Ok(())
}

#[test]
fn memory_that_is_dropped_waits_for_the_work_that_uses_it() -> Result<()> {
    let queue = host().queue()?;
    let destination = host().allocate(LARGE)?;
    let source = host().allocate(LARGE)?;
    queue.fill(&source, 5_u8)?;
    queue.copy(&destination, &source)?;
    drop(source);
    assert!(bytes_in(&destination, &queue) == vec![5; LARGE]);
    Ok(())
}

#[test]
fn queues_take_turns_on_one_memory() -> Result<()> {
    let memory = host().allocate(LARGE)?;
    let fill_and_read = |value: u8| {
        let queue = host().queue().unwrap();
        queue.fill(&memory, value).unwrap();
        let bytes = bytes_in(&memory, &queue);
        assert!(bytes == vec![bytes[0]; LARGE], "two fills are mixed");
    };
    thread::scope(|scope| {
        for value in 1..=4 {
            scope.spawn(move || fill_and_read(value));
        }
    });
    Ok(())
}

#[test]
fn events_order_two_queues_and_tell_the_time() -> Result<()> {
    let first = host().queue()?;
    let second = host().queue()?;
    let memory = host().allocate(LARGE)?;
    let start = first.record()?;
    first.fill(&memory, 1_u8)?;
    let end = first.record()?;
    second.wait(&end)?;
    second.synchronize()?;

    assert!(end.is_complete()?);
    assert!(!end.duration_since(&start)?.is_zero());
    assert!(start.duration_since(&end)?.is_zero());
    Ok(())
}

#[test]
fn ranges_that_do_not_fit_are_refused() -> Result<()> {
    let queue = host().queue()?;
    let memory = host().allocate(6)?;
    let wrong_sizes = [
        memory.slice(..7).map(drop),
        memory.slice(7..).map(drop),
        queue.write(&memory, &[0_u32]),
        queue.read(&memory, &mut [0_u64]),
        queue.fill(&memory, 0_u32),
        queue.copy(&memory.slice(..1)?, &memory.slice(4..)?),
    ];
    assert_eq!(wrong_sizes.map(kind_of), [ErrorKind::InvalidSize; 6]);
    let overlapping = queue.copy(&memory.slice(..4)?, &memory.slice(2..)?);
    assert_eq!(kind_of(overlapping), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn what_is_missing_is_named() {
    let error = load(host(), "absent.so").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.to_string().starts_with("absent.so: "), "{error}");

    let for_gpus = load(host(), paths::fixture("sample.hipfb"));
    assert_eq!(kind_of(for_gpus), ErrorKind::InvalidBinary);
    // SAFETY: there is no code.
    let empty = unsafe { host().load_bytes(b"") };
    assert_eq!(kind_of(empty), ErrorKind::InvalidBinary);
    let program = host_kernels();
    assert_eq!(kind_of(program.kernel("absent")), ErrorKind::NotFound);
    assert_eq!(kind_of(program.variable("absent")), ErrorKind::NotFound);
}

fn host_variables(scratch: &Scratch) -> Program {
    let variables = scratch.client("ol/host_variables.cpp");
    let path = variables.shared_library("variables.so").build();
    load(host(), path).unwrap()
}

#[test]
fn each_program_has_its_own_inline_variables() -> Result<()> {
    let scratch = Scratch::new();
    let first = host_variables(&scratch).variable("shared_by_name")?;
    let second = host_variables(&scratch).variable("shared_by_name")?;
    let queue = host().queue()?;
    queue.fill(&first, 7_i32)?;
    assert_eq!(bytes_in(&second, &queue), 1_i32.to_le_bytes());
    Ok(())
}

#[test]
fn a_constant_can_be_read_but_not_written() -> Result<()> {
    let program = host_variables(&Scratch::new());
    let queue = host().queue()?;
    for name in ["constant", "relocated_constant"] {
        let variable = program.variable(name)?;
        let content = bytes_in(&variable, &queue);
        let refusals = [
            queue.write(&variable, &content),
            queue.fill(&variable, 0_u8),
        ];
        assert_eq!(refusals.map(kind_of), [ErrorKind::InvalidArgument; 2]);
    }
    Ok(())
}
