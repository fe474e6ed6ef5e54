//! `offloadkit devices`: shows the devices that the runtime offers.

use std::io::{self, Write};

use offloadkit_core::text::printable;
use offloadkit_runtime::raw::{Discovery, HiddenPlatform, PlatformKind, Properties};
use schemars::JsonSchema;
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

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    devices: Vec<Device<'a>>,
    unavailable: Vec<Unavailable<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Device<'a> {
    backend: PlatformKind,
    platform: &'a str,
    #[serde(flatten)]
    properties: &'a Properties,
}

#[derive(Serialize, JsonSchema)]
struct Unavailable<'a> {
    backend: PlatformKind,
    platform: &'a str,
    reason: &'a str,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Answer {
    let report = describe(Discovery::get());
    if arguments.json {
        json(out, &report)?;
        return Ok(true);
    }
    for (index, device) in report.devices.iter().enumerate() {
        let name = printable(&device.properties.name);
        writeln!(out, "{index}: {name} ({})", device.platform)?;
        print_properties(device.properties, out)?;
    }
    for hidden in &Discovery::get().hidden {
        let how_many = if hidden.is_partial() { "Not all" } else { "No" };
        let reason = printable(&hidden.reason);
        writeln!(out, "{how_many} {} devices: {reason}", hidden.platform.name)?;
    }
    Ok(true)
}

fn describe(discovery: &Discovery) -> Report<'_> {
    let mut devices = Vec::new();
    for device in &discovery.devices {
        devices.push(Device {
            backend: device.platform.kind,
            platform: device.platform.name,
            properties: device.properties(),
        });
    }
    let mut unavailable = Vec::new();
    for HiddenPlatform { platform, reason } in &discovery.hidden {
        unavailable.push(Unavailable {
            backend: platform.kind,
            platform: platform.name,
            reason,
        });
    }
    Report {
        devices,
        unavailable,
    }
}

fn print_properties(device: &Properties, out: &mut dyn Write) -> io::Result<()> {
    let vendor = format!("{} ({:#06x})", device.vendor, device.vendor_id);
    let compute_units = format!("{} at {} MHz", device.compute_units, device.clock_mhz);
    let memory = format!(
        "{} at {} MHz, {}-bit addresses",
        size(device.global_memory_bytes),
        device.memory_clock_mhz,
        device.address_bits
    );
    let work_group = item_limits(
        device.max_work_group_size,
        device.max_work_group_size_per_dimension,
    );
    let grid = item_limits(device.max_work_size, device.max_work_size_per_dimension);

    let mut line = |label: &str, value: &str| writeln!(out, "   {label:<20}{}", printable(value));
    line("Target", &device.target)?;
    line("Product", &device.product_name)?;
    line("Vendor", &vendor)?;
    line("UID", &device.uid)?;
    line("Driver", &device.driver_version)?;
    line("Compute units", &compute_units)?;
    line("Memory", &memory)?;
    line("Largest allocation", &size(device.max_allocation_bytes))?;
    line("Local memory", &size(device.local_memory_bytes))?;
    line("Work-group", &work_group)?;
    line("Grid", &grid)
}

fn item_limits(total: u32, [x, y, z]: [u32; 3]) -> String {
    format!("{total} items, at most {x} x {y} x {z}")
}
