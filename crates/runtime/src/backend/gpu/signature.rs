//! A GPU kernel's parameters. The drivers trust their caller, and read as much as these need.

use super::amd_kernels::{KernelMetadata, Parameter};
use super::constants::status;
use super::device::Gpu;
use super::functions::Handle;
use crate::backend::Arguments;
use crate::{Error, ErrorKind, Result};

/// Where a kernel expects each of its arguments.
pub struct Signature {
    parameters: Vec<Parameter>,
    /// Where the last parameter ends.
    size: usize,
}

impl Signature {
    /// That of an AMD kernel.
    pub fn from_metadata(metadata: &KernelMetadata) -> Self {
        Self::new(metadata.parameters.clone())
    }

    /// That of an NVIDIA kernel, if the driver can tell. Only CUDA 12.4 and later can.
    ///
    /// # Safety
    /// `function` is a live function of `gpu`.
    pub unsafe fn from_driver(gpu: &Gpu, function: Handle) -> Option<Self> {
        let get_parameter = gpu.driver.functions.cuda_parameter?;
        let mut parameters = Vec::new();
        loop {
            let index = parameters.len();
            let mut offset = 0;
            let mut size = 0;
            // SAFETY: the outputs are locals, and the caller vouches for the function.
            match unsafe { get_parameter(function, index, &mut offset, &mut size) } {
                status::SUCCESS => parameters.push(Parameter { offset, size }),
                // There is no call for the number of parameters. This is the answer to one too many.
                status::INVALID_VALUE => return Some(Self::new(parameters)),
                _ => return None,
            }
        }
    }

    fn new(parameters: Vec<Parameter>) -> Self {
        let ends = parameters.iter().map(|each| each.offset + each.size);
        let size = ends.max().unwrap_or(0);
        Self { parameters, size }
    }

    /// Refuses arguments that the driver would read past.
    #[inline]
    pub fn check(&self, arguments: Arguments<'_>) -> Result<()> {
        match arguments {
            Arguments::Struct(bytes) => self.check_struct(bytes),
            Arguments::List(list) => self.check_sizes(list.sizes()),
        }
    }

    #[inline]
    fn check_sizes(&self, sizes: &[usize]) -> Result<()> {
        if sizes.len() != self.parameters.len() {
            let message = format!("the kernel takes {} arguments", self.parameters.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        for (index, parameter) in self.parameters.iter().enumerate() {
            if sizes[index] < parameter.size {
                let message = format!("the kernel's argument {index} has {} bytes", parameter.size);
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
        }
        Ok(())
    }

    #[inline]
    fn check_struct(&self, arguments: &[u8]) -> Result<()> {
        if arguments.len() < self.size {
            let message = format!("the kernel takes {} bytes of arguments", self.size);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(())
    }

    /// A [checked](Self::check) struct, without what follows the last parameter.
    ///
    /// CUDA refuses tail padding, and the newest HIP any bytes for a kernel without parameters.
    #[inline]
    pub fn trim<'a>(&self, arguments: &'a [u8]) -> &'a [u8] {
        &arguments[..self.size]
    }
}
