//! The finite-state entropy tables by which zstd codes the three numbers of a sequence.

use super::bits::{BackwardBits, ForwardBits};

/// How a block gives a table. The fourth way is to keep the last one.
const PREDEFINED: u64 = 0;
const ONE_SYMBOL: u64 = 1;
const DESCRIBED: u64 = 2;

/// A table has at least two to this power states.
const LEAST_ACCURACY: u32 = 5;
const MOST_SYMBOLS: usize = 53;
/// The weight of a symbol that is rarer than one state in the table.
const RARE: i16 = -1;

/// What the symbols for one of the numbers mean.
pub struct Alphabet {
    /// The first symbol's value. Each next one follows on from the range of the one before.
    least_value: u32,
    /// For each symbol, how many more bits are added to its value.
    extra_bits: &'static [u8],
    most_accuracy: u32,
    usual_accuracy: u32,
    usual_weights: &'static [i16],
}

#[rustfmt::skip]
pub static LITERAL_LENGTHS: Alphabet = Alphabet {
    least_value: 0,
    extra_bits: &[
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
    ],
    most_accuracy: 9,
    usual_accuracy: 6,
    usual_weights: &[
        4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1,
        2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1,
    ],
};

#[rustfmt::skip]
pub static MATCH_LENGTHS: Alphabet = Alphabet {
    least_value: 3,
    extra_bits: &[
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
    ],
    most_accuracy: 9,
    usual_accuracy: 6,
    usual_weights: &[
        1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
        1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1,
    ],
};

#[rustfmt::skip]
pub static OFFSETS: Alphabet = Alphabet {
    least_value: 1,
    extra_bits: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
        16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
    ],
    most_accuracy: 8,
    usual_accuracy: 5,
    usual_weights: &[
        1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1,
    ],
};

/// One row of a table: a symbol's meaning, and how to find the next state.
#[derive(Clone, Copy, Default)]
pub struct State {
    least_value: u32,
    value_bits: u8,
    next_bits: u8,
    least_next: u16,
}

impl State {
    #[inline]
    pub fn value(self, bits: &mut BackwardBits<'_>) -> usize {
        self.least_value as usize + bits.take(self.value_bits)
    }
}

/// It has no states until a block gives it some.
#[derive(Default)]
pub struct Table {
    states: Vec<State>,
}

impl Table {
    /// Reads what `mode` calls for from `bytes`, and gives the rest of them.
    pub fn update<'a>(
        &mut self,
        alphabet: &Alphabet,
        mode: u64,
        bytes: &'a [u8],
    ) -> Option<&'a [u8]> {
        let mut bits = ForwardBits::new(bytes);
        let mut weights = [0; MOST_SYMBOLS];
        let weights = &mut weights[..alphabet.extra_bits.len()];
        match mode {
            PREDEFINED => self.build(alphabet, alphabet.usual_accuracy, alphabet.usual_weights),
            ONE_SYMBOL => {
                *weights.get_mut(bits.take(u8::BITS) as usize)? = 1;
                self.build(alphabet, 0, weights);
            }
            DESCRIBED => {
                let accuracy = LEAST_ACCURACY + bits.take(4);
                if accuracy > alphabet.most_accuracy {
                    return None;
                }
                read_weights(&mut bits, accuracy, weights)?;
                self.build(alphabet, accuracy, weights);
            }
            _ => {}
        }
        bits.rest()
    }

    pub fn first_state(&self, bits: &mut BackwardBits<'_>) -> Option<State> {
        let accuracy = self.states.len().checked_ilog2()?;
        self.states.get(bits.take(accuracy as u8)).copied()
    }

    #[inline]
    pub fn after(&self, state: State, bits: &mut BackwardBits<'_>) -> Option<State> {
        let index = usize::from(state.least_next) + bits.take(state.next_bits);
        self.states.get(index).copied()
    }

    /// Each symbol gets as many states as its weight. The weights must fill the table exactly.
    fn build(&mut self, alphabet: &Alphabet, accuracy: u32, weights: &[i16]) {
        let size = 1 << accuracy;
        let mut least_values = [0; MOST_SYMBOLS];
        let mut value = alphabet.least_value;
        for (least_value, bits) in least_values.iter_mut().zip(alphabet.extra_bits) {
            *least_value = value;
            value += 1 << bits;
        }

        // A symbol's states are numbered on from its weight.
        let mut numbers = [0; MOST_SYMBOLS];
        for (number, weight) in numbers.iter_mut().zip(weights) {
            *number = weight.unsigned_abs();
        }
        self.states.clear();
        for symbol in spread(weights, size) {
            let symbol = usize::from(symbol);
            let number = numbers[symbol];
            numbers[symbol] += 1;
            let next_bits = accuracy - number.ilog2();
            self.states.push(State {
                least_value: least_values[symbol],
                value_bits: alphabet.extra_bits[symbol],
                next_bits: next_bits as u8,
                least_next: (number << next_bits) - size as u16,
            });
        }
    }
}

/// The symbol of each state. The rare ones come last, and the others are scattered by a fixed step.
fn spread(weights: &[i16], size: usize) -> Vec<u8> {
    let mut symbols = vec![0; size];
    let mut end = size;
    for (symbol, _) in (0..).zip(weights).filter(|(_, weight)| **weight == RARE) {
        end -= 1;
        symbols[end] = symbol;
    }
    let step = size / 2 + size / 8 + 3;
    let mut places = (0..size)
        .map(|count| (count * step) & (size - 1))
        .filter(|place| *place < end);
    for (symbol, &weight) in (0..).zip(weights) {
        for place in places.by_ref().take(weight.max(0) as usize) {
            symbols[place] = symbol;
        }
    }
    symbols
}

/// Reads weights until they fill a table of this accuracy.
fn read_weights(bits: &mut ForwardBits<'_>, accuracy: u32, weights: &mut [i16]) -> Option<()> {
    /// Skips this many symbols, and says that another count follows.
    const LONGEST_GAP: u32 = 3;

    let mut unfilled: u32 = 1 << accuracy;
    let mut symbol = 0;
    while unfilled > 0 {
        let weight = read_up_to(bits, unfilled + 1) as i16 - 1;
        *weights.get_mut(symbol)? = weight;
        unfilled = unfilled.checked_sub(weight.unsigned_abs().into())?;
        symbol += 1;
        let mut has_gap = weight == 0;
        while has_gap {
            let gap = bits.take(2);
            symbol += gap as usize;
            has_gap = gap == LONGEST_GAP;
        }
    }
    Some(())
}

/// Reads a number from 0 to `most`. The smallest take one bit less, where there are codes to spare.
fn read_up_to(bits: &mut ForwardBits<'_>, most: u32) -> u32 {
    let short_length = most.ilog2();
    let spare_codes = (2 << short_length) - 1 - most;
    if bits.peek(short_length) < spare_codes {
        return bits.take(short_length);
    }
    let code = bits.take(short_length + 1);
    if code >> short_length == 0 {
        code
    } else {
        code - spare_codes
    }
}
