//! Every interface gives the same answer to "which entry would this GPU load?".

mod agreement;
mod pruning;
