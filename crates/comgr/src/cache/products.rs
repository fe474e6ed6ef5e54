//! What cached steps have given this process, so that a later step can be traced back to them.
//!
//! HIP copies outputs out and back in, so they are known by their content and not by their handles.

use std::collections::VecDeque;
use std::ffi::CString;

use offloadkit_sys::fork::ForkSafe;

use super::key::Digest;
use crate::{ActionInfo, Data, DataKind, Output};

/// Enough for the start-up kernels of about a hundred GPUs at once.
const MOST_PRODUCTS: usize = 1024;

/// The latest products, each with the result that it is part of.
static PRODUCTS: ForkSafe<VecDeque<(Product, Digest)>> = ForkSafe::new(VecDeque::new());

#[derive(PartialEq)]
struct Product {
    kind: DataKind,
    digest: Digest,
    /// Set for source, which is passed on unchanged for every GPU.
    isa_name: Option<CString>,
}

impl Product {
    fn of(data: &Data, info: &ActionInfo) -> Self {
        let is_source = matches!(data.kind, DataKind::Source | DataKind::Include);
        Self {
            kind: data.kind,
            digest: data.digest(),
            isa_name: is_source.then(|| info.isa_name.clone()),
        }
    }
}

/// Lets the outputs of `result` be the inputs of a cached step.
pub fn remember(result: Digest, info: &ActionInfo, inputs: &[&Data], outputs: &[Output]) {
    for output in outputs {
        let data = match output {
            Output::New(data) => data,
            Output::Input(index) => inputs[*index],
        };
        let product = Product::of(data, info);
        let mut products = PRODUCTS.lock();
        if products.len() == MOST_PRODUCTS {
            products.pop_front();
        }
        products.push_back((product, result));
    }
}

/// The latest result that had `input` among its outputs.
pub fn origin_of(input: &Data, info: &ActionInfo) -> Option<Digest> {
    let wanted = Product::of(input, info);
    let products = PRODUCTS.lock();
    let (_, result) = products.iter().rfind(|(product, _)| *product == wanted)?;
    Some(*result)
}
