//! A GPU's properties, from its driver.

use std::ffi::c_int;

use super::driver::{Driver, Vendor, needed};
use super::image::Architecture;
use crate::{Properties, Result};
use offloadkit_core::target::TargetId;
use offloadkit_core::text::until_nul;

/// Where `hipDeviceProp_t` has `gcnArchName`, and room for the whole struct, which has 1,472 bytes in HIP 6.
const HIP_ARCHITECTURE_OFFSET: usize = 1160;

#[repr(align(16))]
struct HipProperties([u8; 4096]);

pub fn read(driver: &Driver, device: c_int) -> Result<(Architecture, Properties)> {
    let (call, vendor) = (&driver.call, driver.vendor);
    let check = |status| driver.check(status, "read a device's properties");
    // The two drivers number the attributes differently.
    let attribute = |cuda: c_int, hip: c_int| {
        let mut value = 0;
        check(unsafe { (call.device_attribute)(&mut value, vendor.pick(cuda, hip), device) })
            .map(|()| value as u32)
    };
    let triple = |cuda, hip| -> Result<_> {
        Ok([
            attribute(cuda, hip)?,
            attribute(cuda + 1, hip + 1)?,
            attribute(cuda + 2, hip + 2)?,
        ])
    };
    let text = |bytes: &[u8]| String::from_utf8_lossy(until_nul(bytes)).into_owned();

    let (mut product, mut uuid, mut memory, mut version) = ([0u8; 256], [0; 16], 0, 0);
    check(unsafe {
        (call.device_name)(product.as_mut_ptr().cast(), product.len() as c_int, device)
    })?;
    check(unsafe { (call.device_uuid)(&mut uuid, device) })?;
    check(unsafe { (call.device_memory)(&mut memory, device) })?;
    check(unsafe { (call.driver_version)(&mut version) })?;
    let (architecture, name, uid, driver_version) = match vendor {
        Vendor::Nvidia => {
            let hex = format!("{:032x}", u128::from_be_bytes(uuid));
            let uid = format!(
                "GPU-{}-{}-{}-{}-{}",
                &hex[..8],
                &hex[8..12],
                &hex[12..16],
                &hex[16..20],
                &hex[20..]
            );
            let architecture = Architecture::Nvidia {
                sm: attribute(75, 0)? * 10 + attribute(76, 0)?,
            };
            (
                architecture,
                text(&product),
                uid,
                format!("{}.{}", version / 1000, version % 1000 / 10),
            )
        }
        Vendor::Amd => {
            let mut properties = HipProperties([0; _]);
            check(unsafe {
                needed(call.hip_properties)?(properties.0.as_mut_ptr().cast(), device)
            })?;
            let target = TargetId::new(text(&properties.0[HIP_ARCHITECTURE_OFFSET..]));
            let version = format!("{}.{}", version / 10_000_000, version / 100_000 % 100);
            (
                Architecture::Amd(target.clone()),
                target.processor().into(),
                format!("GPU-{}", text(&uuid)),
                version,
            )
        }
    };
    let (group, groups) = (triple(2, 26)?, triple(5, 29)?);
    let properties = Properties {
        name,
        product_name: text(&product),
        uid,
        vendor: vendor.pick("NVIDIA", "AMD").into(),
        vendor_id: vendor.pick(0x10de, 0x1002),
        driver_version,
        compute_units: attribute(16, 63)?,
        clock_mhz: attribute(13, 5)? / 1000,
        memory_clock_mhz: attribute(36, 60)? / 1000,
        address_bits: 64,
        global_memory_bytes: memory as u64,
        max_allocation_bytes: memory as u64,
        local_memory_bytes: attribute(8, 74)?.into(),
        max_work_group_size: attribute(1, 56)?,
        max_work_group_size_per_dimension: group,
        max_work_size: u32::MAX,
        max_work_size_per_dimension: std::array::from_fn(|axis| {
            groups[axis].saturating_mul(group[axis])
        }),
        vector_bytes: 0,
        fused_multiply_add: true,
    };
    Ok((architecture, properties))
}
