//! The processors of well-known products.
//!
//! A name counts only if all of it is understood, since a wrong guess would have `prune` delete the
//! wrong code.

/// Each processor, and the models that have it. A model that is listed twice could mean either.
#[rustfmt::skip]
const MODELS: &[(&str, &str)] = &[
    ("gfx900",  "mi25 vega56 vega64 rxvega56 rxvega64"),
    ("gfx906",  "mi50 mi60 vii provii"),
    ("gfx908",  "mi100"),
    ("gfx90a",  "mi200 mi210 mi250 mi250x"),
    ("gfx942",  "mi300 mi300a mi300x mi308 mi308x mi325 mi325x"),
    ("gfx950",  "mi350 mi350x mi355 mi355x"),
    ("gfx1010", "rx5600 rx5700"),
    ("gfx1030", "rx6800 rx6900 rx6950 w6800 v620"),
    ("gfx1031", "rx6700 rx6750 rx6800m"),
    ("gfx1032", "rx6600 rx6650 rx6700s rx6800s w6600"),
    ("gfx1033", "steamdeck"),
    ("gfx1035", "660m 680m"),
    ("gfx1100", "rx7900 w7800 w7900"),
    ("gfx1101", "rx7700 rx7800 w7700 v710"),
    ("gfx1102", "rx7600 rx7700s w7500 w7600"),
    ("gfx1103", "740m 760m 780m"),
    ("gfx1150", "880m 890m"),
    ("gfx1151", "8050s 8060s strixhalo"),
    ("gfx1200", "rx9060"),
    ("gfx1201", "rx9070 r9700"),
    ("sm_37",   "k80"),
    ("sm_52",   "m40 m60 gtx950 gtx960 gtx970 gtx980 titanx"),
    ("sm_53",   "jetsonnano jetsontx1"),
    ("sm_60",   "p100"),
    ("sm_61",   "p4 p40 gt1030 gtx1050 gtx1060 gtx1070 gtx1080 titanx titanxp"),
    ("sm_62",   "jetsontx2"),
    ("sm_70",   "v100 v100s titanv volta"),
    ("sm_72",   "xavier jetsonxavier jetsonxaviernx jetsonagxxavier"),
    ("sm_75",   "t4 t4g gtx1650 gtx1660 rtx2060 rtx2070 rtx2080 titanrtx turing rtx4000 rtx5000 rtx6000 rtx8000 \
                 quadrortx4000 quadrortx5000 quadrortx6000 quadrortx8000"),
    ("sm_80",   "a30 a100 a800 ampere"),
    ("sm_86",   "a2 a10 a10g a16 a40 a2000 a4000 a4500 a5000 a6000 rtxa2000 rtxa4000 rtxa4500 rtxa5000 rtxa6000 \
                 rtx3050 rtx3060 rtx3070 rtx3080 rtx3090 ampere"),
    ("sm_87",   "orin jetsonorin jetsonorinnano jetsonorinnx jetsonagxorin"),
    ("sm_89",   "l4 l20 l40 l40s rtx4050 rtx4060 rtx4070 rtx4080 rtx4090 ada rtx4000 rtx5000 rtx6000 \
                 rtx2000ada rtx4000ada rtx4500ada rtx5000ada rtx6000ada"),
    ("sm_90",   "h20 h100 h200 h800 gh200 hopper"),
    ("sm_100",  "b100 b200 gb200 blackwell"),
    ("sm_103",  "b300 gb300"),
    ("sm_110",  "thor jetsonthor jetsonagxthor"),
    ("sm_120",  "rtx5050 rtx5060 rtx5070 rtx5080 rtx5090 rtxpro4000 rtxpro5000 rtxpro6000 \
                 rtxpro4000blackwell rtxpro5000blackwell rtxpro6000blackwell blackwell"),
    ("sm_121",  "gb10 dgxspark"),
];

/// What may come before a model, and says nothing of it.
const BRANDS: [&str; 8] = [
    "nvidia", "geforce", "tesla", "amd", "radeon", "instinct", "ai", "pro",
];
/// What may come after one: editions that share its processor, and ways of mounting it.
const EDITIONS: [&str; 22] = [
    "ti",
    "super",
    "xtx",
    "xt",
    "gre",
    "laptop",
    "gpu",
    "graphics",
    "generation",
    "edition",
    "workstation",
    "server",
    "pcie",
    "nvl",
    "oam",
    "sxm",
    "sxm2",
    "sxm4",
    "sxm5",
    "hbm2e",
    "hbm3",
    "hbm3e",
];
/// What people leave out before a model's number, as in `4090` and `7900 XTX`.
const SERIES: [&str; 2] = ["rx", "rtx"];
/// Shorter numbers are more likely those of processors, as `950` is.
const SHORTEST_BARE_NUMBER: usize = 4;

/// The processors of the products called `name`, such as `AMD Radeon RX 7900 XTX`.
pub fn processors_of(name: &str) -> Vec<String> {
    let name = name.to_ascii_lowercase();
    let words = name
        .split([' ', '-'])
        .skip_while(|word| BRANDS.contains(word));
    let mut model: String = words.filter(|word| !is_memory_size(word)).collect();
    loop {
        let processors = with_model(&model);
        let without_edition = EDITIONS
            .iter()
            .find_map(|edition| model.strip_suffix(edition));
        match without_edition {
            Some(shorter) if processors.is_empty() => model.truncate(shorter.len()),
            _ => return processors,
        }
    }
}

fn is_memory_size(word: &str) -> bool {
    word.strip_suffix("gb")
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

/// AMD has a `gfx1030` and NVIDIA a GTX 1080, so only the numbers of later series may stand alone.
fn with_model(model: &str) -> Vec<String> {
    let may_lack_series =
        model.len() >= SHORTEST_BARE_NUMBER && model.starts_with(|c| ('2'..='9').contains(&c));
    let is_meant = |listed: &str| {
        let mut numbers = SERIES
            .iter()
            .filter_map(|series| listed.strip_prefix(series));
        listed == model || (may_lack_series && numbers.any(|number| number == model))
    };
    let rows = MODELS
        .iter()
        .filter(|(_, models)| models.split(' ').any(is_meant));
    rows.map(|(processor, _)| processor.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_found_however_its_name_is_written() {
        for (name, processor) in [
            ("AMD Radeon RX 7900 XTX", "gfx1100"),
            ("rx7900xtx", "gfx1100"),
            ("7900 XTX", "gfx1100"),
            ("RX 7700S", "gfx1102"),
            ("Instinct MI300X", "gfx942"),
            ("AMD Radeon 780M Graphics", "gfx1103"),
            ("Radeon AI PRO R9700", "gfx1201"),
            ("NVIDIA H100-SXM5-80GB", "sm_90"),
            ("NVIDIA H100 80GB HBM3", "sm_90"),
            ("Tesla T4", "sm_75"),
            ("GTX1080", "sm_61"),
            ("NVIDIA GeForce RTX 4070 Ti SUPER", "sm_89"),
            ("NVIDIA RTX 6000 Ada Generation", "sm_89"),
            ("DGX Spark", "sm_121"),
        ] {
            assert_eq!(processors_of(name), [processor], "{name}");
        }
    }

    #[test]
    fn a_name_that_is_understood_only_in_part_is_no_product() {
        for name in [
            "A1000", "GTX 780M", "RX 7600S", "T4 A100", "NVIDIA", "1030", "950", "",
        ] {
            assert!(processors_of(name).is_empty(), "{name}");
        }
    }

    #[test]
    fn a_name_that_two_products_have_means_both() {
        assert_eq!(processors_of("RTX 6000"), ["sm_75", "sm_89"]);
    }
}
