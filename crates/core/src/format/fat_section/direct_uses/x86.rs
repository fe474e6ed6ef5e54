//! The addresses that x86-64 code uses.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind};

use super::{HostSection, Search};

const ADDRESS_BITS: u32 = 64;

/// Where an instruction of any kind has an operand that leads to a moved bundle.
pub(super) fn first_use(search: &mut Search<'_>, code: &HostSection<'_>) -> Option<usize> {
    let mut decoder = Decoder::with_ip(
        ADDRESS_BITS,
        code.content,
        code.address,
        DecoderOptions::NONE,
    );
    let mut instruction = Instruction::default();
    while decoder.can_decode() {
        let position = decoder.position();
        decoder.decode_out(&mut instruction);
        let is_relative_use = instruction.is_ip_rel_memory_operand()
            && search.take(instruction.ip_rel_memory_address());
        let mut operands = 0..instruction.op_count();
        if is_relative_use
            || operands.any(|operand| is_moved_constant(search, &instruction, operand))
        {
            return Some(position);
        }
    }
    None
}

/// Only a 64-bit constant counts from an offset table. A shorter one is an address or a number.
fn is_moved_constant(search: &Search<'_>, instruction: &Instruction, operand: u32) -> bool {
    let image = search.image;
    match instruction.op_kind(operand) {
        OpKind::Immediate64 => {
            let leads_there = |origin: &u64| {
                search.is_in_moved_header(origin.wrapping_add(instruction.immediate64()))
            };
            image.origins.iter().any(leads_there)
        }
        OpKind::Immediate32 | OpKind::Immediate32to64 => {
            image.has_fixed_addresses && search.is_in_moved_header(instruction.immediate(operand))
        }
        OpKind::Memory => {
            (image.has_fixed_addresses || image.counts_from_start)
                && search.is_in_moved_header(instruction.memory_displacement64())
        }
        _ => false,
    }
}
