//! The host's properties, from the system where it reports them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use super::grid::{MOST_GROUP_SIZE, MOST_SHARED_MEMORY};
use crate::Properties;

/// For clocks that the system does not report; the memory's never is.
const NOMINAL_MHZ: u32 = 1000;

pub fn read() -> Properties {
    let lines = File::open("/proc/cpuinfo")
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let first_processor: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let field = |key: &str| {
        let mut pairs = first_processor
            .iter()
            .filter_map(|line| line.split_once(':'));
        pairs
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    };
    let name = field("model name").map_or_else(
        || format!("{} processor", std::env::consts::ARCH),
        String::from,
    );
    let (vendor, vendor_id) = match field("vendor_id") {
        Some("GenuineIntel") => ("Intel", 0x8086),
        Some("AuthenticAMD") => ("AMD", 0x1022),
        other => (other.unwrap_or("Unknown"), 0),
    };
    let most_khz = fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").ok();
    let clock_mhz = (most_khz
        .and_then(|text| text.trim().parse::<f64>().ok())
        .map(|khz| khz / 1000.0))
    .or_else(|| field("cpu MHz")?.parse().ok())
    .filter(|mhz| *mhz >= 1.0)
    .map_or(NOMINAL_MHZ, |mhz| mhz.round() as u32);
    let has = |flag: &str| {
        field("flags").is_some_and(|flags| flags.split(' ').any(|present| present == flag))
    };
    // SAFETY: no preconditions.
    let memory =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    Properties {
        product_name: name.clone(),
        name,
        uid: "HOST".into(),
        vendor: vendor.into(),
        vendor_id,
        driver_version: env!("CARGO_PKG_VERSION").into(),
        compute_units: super::grid::cores() as u32,
        clock_mhz,
        memory_clock_mhz: NOMINAL_MHZ,
        address_bits: usize::BITS,
        global_memory_bytes: memory,
        max_allocation_bytes: memory,
        local_memory_bytes: MOST_SHARED_MEMORY as u64,
        max_work_group_size: MOST_GROUP_SIZE,
        max_work_group_size_per_dimension: [MOST_GROUP_SIZE; 3],
        max_work_size: u32::MAX,
        max_work_size_per_dimension: [u32::MAX; 3],
        vector_bytes: [("avx512f", 64), ("avx2", 32)]
            .into_iter()
            .find(|(flag, _)| has(flag))
            .map_or(16, |(_, bytes)| bytes),
        fused_multiply_add: has("fma") || !cfg!(target_arch = "x86_64"),
    }
}
