//! The processors of well-known products. These only ever appear in advice.

/// Each processor, and the models that have it. A model is written without its maker, its brand and
/// the letters after its number, unless those decide the processor.
#[rustfmt::skip]
const MODELS: &[(&str, &[&str])] = &[
    ("gfx900",  &["mi25", "vega56", "vega64"]),
    ("gfx906",  &["mi50", "mi60", "radeonvii"]),
    ("gfx908",  &["mi100"]),
    ("gfx90a",  &["mi200", "mi210", "mi250"]),
    ("gfx942",  &["mi300", "mi308", "mi325"]),
    ("gfx950",  &["mi350", "mi355"]),
    ("gfx1010", &["rx5600", "rx5700"]),
    ("gfx1030", &["rx6800", "rx6900", "rx6950", "w6800", "v620"]),
    ("gfx1031", &["rx6700", "rx6750", "rx6800m"]),
    ("gfx1032", &["rx6600", "rx6650", "rx6700s", "rx6800s", "w6600"]),
    ("gfx1100", &["rx7900", "7900xt", "7900xtx", "w7800", "w7900"]),
    ("gfx1101", &["rx7700", "rx7800", "7700xt", "7800xt", "w7700", "v710"]),
    ("gfx1102", &["rx7600", "rx7700s", "7600xt"]),
    ("gfx1103", &["760m", "780m"]),
    ("gfx1150", &["880m", "890m"]),
    ("gfx1151", &["8050s", "8060s", "strixhalo"]),
    ("gfx1200", &["rx9060", "9060xt"]),
    ("gfx1201", &["rx9070", "9070xt", "r9700"]),
    ("sm_60",   &["p100"]),
    ("sm_70",   &["v100"]),
    ("sm_75",   &["t4", "rtx2060", "rtx2070", "rtx2080"]),
    ("sm_80",   &["a30", "a100", "a800"]),
    ("sm_86",   &["a10", "a40", "a6000", "rtx3060", "rtx3070", "rtx3080", "rtx3090"]),
    ("sm_89",   &["l4", "l40", "rtx4060", "rtx4070", "rtx4080", "rtx4090"]),
    ("sm_90",   &["h20", "h100", "h200", "h800", "gh200"]),
    ("sm_100",  &["b100", "b200", "gb200"]),
    ("sm_103",  &["b300", "gb300"]),
    ("sm_120",  &["rtx5060", "rtx5070", "rtx5080", "rtx5090"]),
    ("sm_121",  &["gb10"]),
];

/// The processor of the product that `phrase` names, such as `AMD Radeon RX 7900 XTX`.
pub fn processor_of(phrase: &str) -> Option<&'static str> {
    let phrase = phrase.to_ascii_lowercase();
    let words = phrase.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    // A model may be written as one word or as two, and the longer reading is the more exact.
    let pairs = words.windows(2).map(<[&str]>::concat);
    let singles = words.iter().map(|word| word.to_string());
    pairs.chain(singles).find_map(|name| {
        let without_letters = name.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        with_model(&name).or_else(|| with_model(without_letters))
    })
}

fn with_model(model: &str) -> Option<&'static str> {
    let (processor, _) = MODELS.iter().find(|(_, models)| models.contains(&model))?;
    Some(processor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_found_however_its_name_is_spaced() {
        for name in ["AMD Radeon RX 7900 XTX", "rx7900xtx", "7900 XTX"] {
            assert_eq!(processor_of(name), Some("gfx1100"), "{name}");
        }
        assert_eq!(processor_of("Instinct MI300X"), Some("gfx942"));
        assert_eq!(processor_of("NVIDIA H100-SXM5-80GB"), Some("sm_90"));
    }

    #[test]
    fn a_model_is_not_taken_for_one_with_a_shorter_name() {
        assert_eq!(processor_of("A100"), Some("sm_80"));
        assert_eq!(processor_of("RX 7700S"), Some("gfx1102"));
        assert_eq!(processor_of("A1000"), None);
    }
}
