//! A GPU's architecture and properties, from its driver.

use std::ffi::c_int;

use offloadkit_core::release::Release;
use offloadkit_core::target::{TargetId, Vendor};
use offloadkit_core::text::until_nul;

use super::constants::device_attribute::{self as attribute, Attribute};
use super::constants::{PerVendor, Status};
use super::driver::{Driver, required};
use super::functions::Uuid;
use super::image::Architecture;
use crate::Result;
use crate::raw::Properties;

const VENDOR_NAME: PerVendor<&str> = PerVendor {
    cuda: "NVIDIA",
    hip: "AMD",
};

const VENDOR_PCI_ID: PerVendor<u32> = PerVendor {
    cuda: 0x10de,
    hip: 0x1002,
};

const KHZ_PER_MHZ: u32 = 1000;

/// Room for a product's name and its NUL.
const NAME_CAPACITY: usize = 256;

/// Where `hipDeviceProp_t` has `gcnArchName`, the target ID.
const GCN_ARCH_NAME_OFFSET: usize = 1160;
/// The same in HIP 5, whose struct is another.
const HIP_5_GCN_ARCH_NAME_OFFSET: usize = 396;

/// Ample room for a `hipDeviceProp_t`, which has 1,472 bytes in HIP 6.
#[repr(align(16))]
struct HipDeviceProp([u8; 4096]);

/// All that a driver says about one of its devices.
pub struct Description {
    pub architecture: Architecture,
    pub properties: Properties,
}

/// The part of a description that each vendor gives in a way of its own.
struct Identity {
    architecture: Architecture,
    name: String,
    uid: String,
    driver_version: String,
}

/// Asks the driver about its device `number`. None of this needs the device to be selected.
pub fn read(driver: &Driver, number: c_int) -> Result<Description> {
    let query = Query { driver, number };
    let product_name = query.product_name()?;
    let memory_bytes = query.memory_bytes()?;
    let identity = match driver.vendor {
        Vendor::Nvidia => query.nvidia_identity(&product_name)?,
        Vendor::Amd => query.amd_identity()?,
    };
    let max_group_size = [
        query.attribute(attribute::MAX_BLOCK_DIM_X)?,
        query.attribute(attribute::MAX_BLOCK_DIM_Y)?,
        query.attribute(attribute::MAX_BLOCK_DIM_Z)?,
    ];
    let max_groups = [
        query.attribute(attribute::MAX_GRID_DIM_X)?,
        query.attribute(attribute::MAX_GRID_DIM_Y)?,
        query.attribute(attribute::MAX_GRID_DIM_Z)?,
    ];
    let max_items = |axis: usize| max_groups[axis].saturating_mul(max_group_size[axis]);
    let shared_memory = query.attribute(attribute::MAX_SHARED_MEMORY_PER_BLOCK)?;

    let properties = Properties {
        name: identity.name,
        target: identity.architecture.target().to_string(),
        product_name,
        uid: identity.uid,
        vendor: VENDOR_NAME.of(driver.vendor).into(),
        vendor_id: VENDOR_PCI_ID.of(driver.vendor),
        driver_version: identity.driver_version,
        compute_units: query.attribute(attribute::MULTIPROCESSOR_COUNT)?,
        clock_mhz: query.attribute(attribute::CLOCK_RATE)? / KHZ_PER_MHZ,
        memory_clock_mhz: query.attribute(attribute::MEMORY_CLOCK_RATE)? / KHZ_PER_MHZ,
        address_bits: u64::BITS,
        global_memory_bytes: memory_bytes,
        max_allocation_bytes: memory_bytes,
        local_memory_bytes: shared_memory.into(),
        max_work_group_size: query.attribute(attribute::MAX_THREADS_PER_BLOCK)?,
        max_work_group_size_per_dimension: max_group_size,
        max_work_size: u32::MAX,
        max_work_size_per_dimension: std::array::from_fn(max_items),
        vector_bytes: 0,
        fused_multiply_add: true,
        cooperative_launch: query.has_cooperative_launch(),
    };
    Ok(Description {
        architecture: identity.architecture,
        properties,
    })
}

/// The questions that can be asked about one device.
struct Query<'a> {
    driver: &'a Driver,
    number: c_int,
}

impl Query<'_> {
    fn nvidia_identity(&self, product_name: &str) -> Result<Identity> {
        let major = self.numbered_attribute(attribute::COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.numbered_attribute(attribute::COMPUTE_CAPABILITY_MINOR)?;
        let sm = major * 10 + minor;
        Ok(Identity {
            architecture: Architecture::Nvidia { sm },
            name: product_name.into(),
            uid: format!("GPU-{}", hyphenated(self.uuid()?)),
            driver_version: cuda_release(self.driver_version()?).to_string(),
        })
    }

    fn amd_identity(&self) -> Result<Identity> {
        let target = self.amd_target()?;
        Ok(Identity {
            name: target.processor().into(),
            architecture: Architecture::Amd(target),
            // HIP's UUID is text already.
            uid: format!("GPU-{}", text_before_nul(&self.uuid()?)),
            driver_version: hip_version_text(self.driver_version()?),
        })
    }

    fn amd_target(&self) -> Result<TargetId> {
        let functions = &self.driver.functions;
        let (get_properties, name_offset) = match functions.hip_properties {
            Some(function) => (function, GCN_ARCH_NAME_OFFSET),
            None => (
                required(functions.hip_5_properties)?,
                HIP_5_GCN_ARCH_NAME_OFFSET,
            ),
        };
        let mut all = HipDeviceProp([0; _]);
        // SAFETY: the output is larger than the driver's struct, and aligned at least as well.
        let status = unsafe { get_properties(all.0.as_mut_ptr().cast(), self.number) };
        self.check(status)?;
        let name = text_before_nul(&all.0[name_offset..]);
        Ok(TargetId::new(name))
    }

    /// A driver that does not know the question must not lose its device for that.
    fn has_cooperative_launch(&self) -> bool {
        let answer = self.attribute(attribute::COOPERATIVE_LAUNCH);
        self.driver.functions.launch_cooperative.is_some() && answer.is_ok_and(|value| value != 0)
    }

    fn attribute(&self, attribute: Attribute) -> Result<u32> {
        self.numbered_attribute(attribute.of(self.driver.vendor))
    }

    fn numbered_attribute(&self, attribute: c_int) -> Result<u32> {
        let get_attribute = self.driver.functions.device_attribute;
        let mut value = 0;
        // SAFETY: the output is a local.
        let status = unsafe { get_attribute(&mut value, attribute, self.number) };
        self.check(status)?;
        Ok(value as u32)
    }

    fn product_name(&self) -> Result<String> {
        let get_name = self.driver.functions.device_name;
        let mut name = [0u8; NAME_CAPACITY];
        let buffer = name.as_mut_ptr().cast();
        // SAFETY: the driver is told the buffer's size.
        let status = unsafe { get_name(buffer, NAME_CAPACITY as c_int, self.number) };
        self.check(status)?;
        Ok(text_before_nul(&name))
    }

    fn uuid(&self) -> Result<Uuid> {
        // CUDA's older call gives every instance of a partitioned GPU the UUID of the whole.
        let functions = &self.driver.functions;
        let get_uuid = functions
            .cuda_instance_uuid
            .unwrap_or(functions.device_uuid);
        let mut uuid = Uuid::default();
        // SAFETY: the output is a local.
        let status = unsafe { get_uuid(&mut uuid, self.number) };
        self.check(status)?;
        Ok(uuid)
    }

    fn memory_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: the output is a local.
        let status = unsafe { (self.driver.functions.device_memory)(&mut bytes, self.number) };
        self.check(status)?;
        Ok(bytes as u64)
    }

    fn driver_version(&self) -> Result<c_int> {
        let mut version = 0;
        // SAFETY: the output is a local.
        let status = unsafe { (self.driver.functions.driver_version)(&mut version) };
        self.check(status)?;
        Ok(version)
    }

    fn check(&self, status: Status) -> Result<()> {
        self.driver.check(status, "read a device's properties")
    }
}

fn text_before_nul(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}

/// A UUID in its usual form, with groups of 8, 4, 4, 4 and 12 digits.
fn hyphenated(uuid: Uuid) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]);
    groups.join("-")
}

/// CUDA writes version 12.4 as 12,040.
pub fn cuda_release(version: c_int) -> Release {
    let major = version / 1000;
    let minor = version % 1000 / 10;
    Release(major as u16, minor as u16)
}

/// HIP writes version 6.4 as 60,400,000 plus a patch number.
fn hip_version_text(version: c_int) -> String {
    let major = version / 10_000_000;
    let minor = version / 100_000 % 100;
    format!("{major}.{minor}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_driver_s_version_number_is_read_by_its_own_rule() {
        assert_eq!(cuda_release(12_040).to_string(), "12.4");
        assert_eq!(hip_version_text(60_443_482), "6.4");
    }

    #[test]
    fn a_uuid_keeps_its_order_and_its_leading_zeros() {
        let uuid = std::array::from_fn(|index| index as u8);
        assert_eq!(hyphenated(uuid), "00010203-0405-0607-0809-0a0b0c0d0e0f");
    }
}
