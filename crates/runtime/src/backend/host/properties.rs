//! The host's properties, from the system where it reports them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use super::grid::{self, MAX_GROUP_SIZE, MAX_SHARED_MEMORY};
use crate::raw::Properties;

/// Stands in for a clock that the system does not report. It never reports the memory's.
const NOMINAL_MHZ: u32 = 1000;

const MAX_CLOCK_KHZ_PATH: &str = "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq";

const INTEL_PCI_ID: u32 = 0x8086;
/// That of AMD's processors. Its GPUs have another.
const AMD_PCI_ID: u32 = 0x1022;
const UNKNOWN_PCI_ID: u32 = 0;

const AVX512_BYTES: u32 = 64;
const AVX2_BYTES: u32 = 32;
/// SSE2, NEON and their like, which every 64-bit processor has.
const BASELINE_VECTOR_BYTES: u32 = 16;

pub fn read() -> Properties {
    let processor = Processor::first();
    let name = processor.name();
    let (vendor, vendor_id) = match processor.field("vendor_id") {
        Some("GenuineIntel") => ("Intel", INTEL_PCI_ID),
        Some("AuthenticAMD") => ("AMD", AMD_PCI_ID),
        Some(other) => (other, UNKNOWN_PCI_ID),
        None => ("Unknown", UNKNOWN_PCI_ID),
    };
    let memory_bytes = physical_memory_bytes();
    Properties {
        product_name: name.clone(),
        name,
        target: "host".into(),
        uid: "HOST".into(),
        vendor: vendor.into(),
        vendor_id,
        driver_version: env!("CARGO_PKG_VERSION").into(),
        compute_units: grid::cores() as u32,
        clock_mhz: clock_mhz(&processor),
        memory_clock_mhz: NOMINAL_MHZ,
        address_bits: usize::BITS,
        global_memory_bytes: memory_bytes,
        max_allocation_bytes: memory_bytes,
        local_memory_bytes: MAX_SHARED_MEMORY as u64,
        max_work_group_size: MAX_GROUP_SIZE,
        max_work_group_size_per_dimension: [MAX_GROUP_SIZE; 3],
        max_work_size: u32::MAX,
        max_work_size_per_dimension: [u32::MAX; 3],
        vector_bytes: processor.vector_bytes(),
        // Among 64-bit processors, only x86 ones may lack it.
        fused_multiply_add: processor.has_flag("fma") || !cfg!(target_arch = "x86_64"),
        cooperative_launch: true,
    }
}

/// One processor's `key : value` lines from `/proc/cpuinfo`.
struct Processor {
    lines: Vec<String>,
}

impl Processor {
    /// Reads no further than the first processor, since the whole file is slow to produce.
    fn first() -> Self {
        let Ok(file) = File::open("/proc/cpuinfo") else {
            return Self { lines: Vec::new() };
        };
        let readable = BufReader::new(file).lines().map_while(Result::ok);
        let lines = readable.take_while(|line| !line.is_empty()).collect();
        Self { lines }
    }

    /// The value of a key, unless it is missing or blank.
    fn field(&self, key: &str) -> Option<&str> {
        let mut pairs = self.lines.iter().filter_map(|line| line.split_once(':'));
        let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
        let value = value.trim();
        if value.is_empty() { None } else { Some(value) }
    }

    fn has_flag(&self, flag: &str) -> bool {
        let flags = self.field("flags").unwrap_or_default();
        flags.split(' ').any(|present| present == flag)
    }

    fn name(&self) -> String {
        match self.field("model name") {
            Some(name) => name.into(),
            None => format!("{} processor", std::env::consts::ARCH),
        }
    }

    fn vector_bytes(&self) -> u32 {
        if self.has_flag("avx512f") {
            AVX512_BYTES
        } else if self.has_flag("avx2") {
            AVX2_BYTES
        } else {
            BASELINE_VECTOR_BYTES
        }
    }

    fn current_clock_mhz(&self) -> Option<f64> {
        self.field("cpu MHz")?.parse().ok()
    }
}

/// The highest clock or, where the system does not report that, the current one.
fn clock_mhz(processor: &Processor) -> u32 {
    let reported = max_clock_mhz().or_else(|| processor.current_clock_mhz());
    match reported {
        Some(mhz) if mhz >= 1.0 => mhz.round() as u32,
        _ => NOMINAL_MHZ,
    }
}

fn max_clock_mhz() -> Option<f64> {
    let text = fs::read_to_string(MAX_CLOCK_KHZ_PATH).ok()?;
    let khz: f64 = text.trim().parse().ok()?;
    Some(khz / 1000.0)
}

fn physical_memory_bytes() -> u64 {
    let system = rustix::system::sysinfo();
    system.totalram * u64::from(system.mem_unit)
}
