//! Which of NVIDIA's Linux drivers supports which release of CUDA, and which version of PTX.

use crate::release::{Cause, Release, Requirement};
use crate::target::TargetId;
use crate::target::nvidia::Sm;

/// What a fatbin entry needs if it is compressed with zstd.
pub const FOR_ZSTD: Requirement = Requirement::new(Release(12, 4), Cause::Zstd);
/// nvcc has written groups only since CUDA 13, so this is a lower bound.
pub const FOR_GROUPS: Requirement = Requirement::new(Release(13, 0), Cause::Group);
/// From this release on, PyTorch counts on Tegra to run a desktop GPU's cubins.
pub const FOR_TEGRA: Requirement = Requirement::new(Release(13, 2), Cause::Tegra);

/// A release of CUDA, the least driver for it, and the newest PTX that it compiles.
#[rustfmt::skip]
const RELEASES: [(Release, &str, Release); 31] = [
    (Release(9, 0),  "384", Release(6, 0)),
    (Release(9, 1),  "390", Release(6, 1)),
    (Release(9, 2),  "396", Release(6, 2)),
    (Release(10, 0), "410", Release(6, 3)),
    (Release(10, 1), "418", Release(6, 4)),
    (Release(10, 2), "440", Release(6, 5)),
    (Release(11, 0), "450", Release(7, 0)),
    (Release(11, 1), "455", Release(7, 1)),
    (Release(11, 2), "460", Release(7, 2)),
    (Release(11, 3), "465", Release(7, 3)),
    (Release(11, 4), "470", Release(7, 4)),
    (Release(11, 5), "495", Release(7, 5)),
    (Release(11, 6), "510", Release(7, 6)),
    (Release(11, 7), "515", Release(7, 7)),
    (Release(11, 8), "520", Release(7, 8)),
    (Release(12, 0), "525", Release(8, 0)),
    (Release(12, 1), "530", Release(8, 1)),
    (Release(12, 2), "535", Release(8, 2)),
    (Release(12, 3), "545", Release(8, 3)),
    (Release(12, 4), "550.54.14", Release(8, 4)),
    (Release(12, 5), "555", Release(8, 5)),
    (Release(12, 6), "560", Release(8, 5)),
    (Release(12, 7), "565", Release(8, 6)),
    (Release(12, 8), "570", Release(8, 7)),
    (Release(12, 9), "575", Release(8, 8)),
    (Release(13, 0), "580", Release(9, 0)),
    (Release(13, 1), "590", Release(9, 1)),
    (Release(13, 2), "595", Release(9, 2)),
    (Release(13, 3), "610", Release(9, 3)),
    (Release(13, 4), "615", Release(9, 4)),
    (Release(13, 5), "620", Release(9, 5)),
];
/// A GPU's number, and the release of CUDA whose PTX first had it.
const FIRST_RELEASES: [(u32, Release); 12] = [
    (75, Release(10, 0)),
    (80, Release(11, 0)),
    (86, Release(11, 1)),
    (87, Release(11, 4)),
    (89, Release(11, 8)),
    (90, Release(11, 8)),
    (100, Release(12, 7)),
    (101, Release(12, 7)),
    (103, Release(12, 9)),
    (110, Release(13, 0)),
    (120, Release(12, 8)),
    (121, Release(12, 9)),
];
/// CUDA's major number has been ahead of PTX's by this much since CUDA 11.
const LEAD_OVER_PTX: u16 = 4;
/// A first number from here on is a driver's, and not a release's.
const LEAST_DRIVER_SERIES: u32 = 100;

/// The release of CUDA that a driver supports, given as `535`, `535.104.05` or `12.2`.
pub fn release_of(text: &str) -> Result<Release, String> {
    let expected = || {
        format!(
            "'{text}' is neither a driver such as 535 or 535.104.05, nor a CUDA release such as 12.2"
        )
    };
    let version = text.trim().trim_start_matches(['R', 'r']);
    let mut numbers = numbers_in(version).ok_or_else(expected)?;
    if numbers[0] < LEAST_DRIVER_SERIES {
        return Release::parse(version).ok_or_else(expected);
    }
    // `550` alone stands for the newest of its series.
    numbers.push(u32::MAX);
    let is_reached = |driver| numbers_in(driver).is_some_and(|least| least <= numbers);
    let newest = RELEASES.iter().rfind(|(_, driver, _)| is_reached(driver));
    let too_old = || format!("driver {version} is older than any that OffloadKit knows");
    newest.map(|(release, _, _)| *release).ok_or_else(too_old)
}

fn numbers_in(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

/// The oldest driver that supports `release`, unless that is newer than our table.
pub fn least_for(release: Release) -> Option<&'static str> {
    let row = RELEASES
        .iter()
        .find(|(supported, _, _)| *supported >= release);
    row.map(|(_, driver, _)| *driver)
}

/// The oldest driver that knows `gpu`, if a driver for `release` is too old to.
pub fn lacking_for(gpu: &TargetId, release: Release) -> Option<&'static str> {
    let number = Sm::parse(gpu.processor())?.number;
    let (_, first) = FIRST_RELEASES.iter().find(|(known, _)| *known == number)?;
    least_for(*first).filter(|_| release < *first)
}

/// What it takes to compile PTX of this version.
pub fn for_ptx(version: Release) -> Requirement {
    let row = RELEASES.iter().find(|(_, _, newest)| *newest >= version);
    let beyond_table = Release(version.0.saturating_add(LEAD_OVER_PTX), version.1);
    let release = row.map_or(beyond_table, |(release, _, _)| *release);
    Requirement::new(release, Cause::Ptx(version))
}

/// A cubin loads on every driver of its toolkit's major release.
pub fn for_cubin(toolkit: Release) -> Requirement {
    Requirement::new(Release(toolkit.0, 0), Cause::Toolkit(toolkit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_is_given_in_any_of_its_forms() {
        for text in ["535", "535.104.05", "R535", "12.2", "12.2.140", "537.13"] {
            assert_eq!(release_of(text), Ok(Release(12, 2)), "{text}");
        }
        for text in ["", "12", "535.x", "latest", "340"] {
            assert!(release_of(text).is_err(), "{text}");
        }
    }

    #[test]
    fn zstd_came_partway_through_a_series() {
        assert!(release_of("550.40.07").unwrap() < FOR_ZSTD.release);
        assert_eq!(release_of("550.54.14"), Ok(FOR_ZSTD.release));
        assert_eq!(release_of("550"), Ok(FOR_ZSTD.release));
    }

    #[test]
    fn ptx_needs_the_first_release_that_knew_it() {
        let driver_for = |major, minor| least_for(for_ptx(Release(major, minor)).release);
        assert_eq!(driver_for(7, 8), Some("520"));
        assert_eq!(driver_for(8, 5), Some("555"));
        assert_eq!(driver_for(8, 7), Some("570"));
        assert_eq!(driver_for(9, 6), None);
        assert_eq!(for_ptx(Release(9, 6)).release, Release(13, 6));
    }
}
