use std::io::Write;

use offloadkit_core::text::printable;
use offloadkit_runtime::{Discovery, HiddenPlatform, PlatformKind, Properties};
use serde::Serialize;

use super::Answer;
use crate::terminal::{json, size};

/// Show the devices that the ol* API offers, and why a vendor's are missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  offloadkit devices --json")]
pub struct Arguments {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    devices: Vec<Device<'a>>,
    unavailable: Vec<Unavailable<'a>>,
}

#[derive(Serialize)]
struct Device<'a> {
    backend: PlatformKind,
    platform: &'a str,
    #[serde(flatten)]
    properties: &'a Properties,
}

#[derive(Serialize)]
struct Unavailable<'a> {
    backend: PlatformKind,
    platform: &'a str,
    reason: &'a str,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let Discovery { devices, hidden } = Discovery::get();
    let report = Report {
        devices: devices
            .iter()
            .map(|it| Device {
                backend: it.platform.kind,
                platform: it.platform.name,
                properties: it.properties(),
            })
            .collect(),
        unavailable: hidden
            .iter()
            .map(|HiddenPlatform { platform, reason }| Unavailable {
                backend: platform.kind,
                platform: platform.name,
                reason,
            })
            .collect(),
    };
    if arguments.json {
        json(out, &report)?;
        return Ok(true);
    }
    for (
        index,
        Device {
            platform,
            properties: it,
            ..
        },
    ) in report.devices.iter().enumerate()
    {
        writeln!(out, "{index}: {} ({platform})", printable(&it.name))?;
        let limit = |all: u32, [x, y, z]: [u32; 3]| format!("{all} items, at most {x} x {y} x {z}");
        for (label, value) in [
            ("Product", it.product_name.clone()),
            ("Vendor", format!("{} ({:#06x})", it.vendor, it.vendor_id)),
            ("UID", it.uid.clone()),
            ("Driver", it.driver_version.clone()),
            (
                "Compute units",
                format!("{} at {} MHz", it.compute_units, it.clock_mhz),
            ),
            (
                "Memory",
                format!(
                    "{} at {} MHz, {}-bit addresses",
                    size(it.global_memory_bytes),
                    it.memory_clock_mhz,
                    it.address_bits
                ),
            ),
            ("Largest allocation", size(it.max_allocation_bytes)),
            ("Local memory", size(it.local_memory_bytes)),
            (
                "Work-group",
                limit(it.max_work_group_size, it.max_work_group_size_per_dimension),
            ),
            (
                "Grid",
                limit(it.max_work_size, it.max_work_size_per_dimension),
            ),
        ] {
            writeln!(out, "   {label:<20}{}", printable(value))?;
        }
    }
    for Unavailable {
        platform, reason, ..
    } in &report.unavailable
    {
        writeln!(out, "No {platform} devices: {}", printable(reason))?;
    }
    Ok(true)
}
