//! NVIDIA's targets, such as `sm_90a`, and the GPUs on which code for each of them runs.
//!
//! | Code for SM X.y         | Runs on                 |
//! | ----------------------- | ----------------------- |
//! | A cubin, plain or `f`   | X.y and later X.z       |
//! | PTX, plain              | X.y and every later GPU |
//! | PTX with `f`            | X.y and later X.z       |
//! | A cubin or PTX with `a` | X.y alone               |

use std::fmt;

use super::Form;

/// CUDA 13 renamed SM 101 to SM 110. Under either number it is no relative of SM 100.
const OLD_NUMBER_OF_SM_110: u32 = 101;

/// The letter after a target's number, from the most portable to the most specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suffix {
    /// No letter: the code uses only what later GPUs keep.
    None,
    /// `f`: it uses features that only GPUs of the same major version share.
    Family,
    /// `a`: it uses features of this one architecture.
    Architecture,
}

/// What NVIDIA code was compiled for. Of two that run on a GPU, the greater suits it better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sm {
    /// Ten times the major version, plus the minor.
    pub number: u32,
    /// The letter after the number.
    pub suffix: Suffix,
}

/// One cubin or one PTX module, as far as it decides where the code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// Whether it is a cubin or PTX.
    pub form: Form,
    /// What it was compiled for.
    pub target: Sm,
}

impl Sm {
    /// Stands for a target that is not stated. As PTX it fits every GPU, and worse than any other.
    pub const UNSTATED: Self = Self {
        number: 0,
        suffix: Suffix::None,
    };

    /// Reads a name such as `sm_86`, `sm_90a` or `sm_100f`.
    pub fn parse(name: &str) -> Option<Self> {
        let version = name.strip_prefix("sm_")?;
        let letters = version.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = version.strip_suffix(letters)?;
        let suffix = match letters {
            "" => Suffix::None,
            "f" => Suffix::Family,
            "a" => Suffix::Architecture,
            _ => return None,
        };
        let number = digits.parse().ok()?;
        Some(Self { number, suffix })
    }

    /// Whether a GPU that is still to come could have this number. Higher ones are more likely slips.
    pub fn may_be_new(self) -> bool {
        (100..300).contains(&self.number)
    }

    fn current_number(self) -> u32 {
        match self.number {
            OLD_NUMBER_OF_SM_110 => 110,
            number => number,
        }
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.suffix {
            Suffix::None => "",
            Suffix::Family => "f",
            Suffix::Architecture => "a",
        };
        write!(out, "sm_{}{letter}", self.number)
    }
}

impl Image {
    /// A cubin for `target`.
    pub fn cubin(target: Sm) -> Self {
        let form = Form::MachineCode;
        Self { form, target }
    }

    /// PTX for `target`.
    pub fn ptx(target: Sm) -> Self {
        let form = Form::Ptx;
        Self { form, target }
    }

    /// Whether it runs on a GPU. A GPU has no suffix: `sm_90a` means SM 90.
    pub fn runs_on(self, device: Sm) -> bool {
        let built_for = self.target.current_number();
        let device = device.current_number();
        let is_same_major_version = built_for / 10 == device / 10;
        match (self.target.suffix, self.form) {
            (Suffix::Architecture, _) => built_for == device,
            (Suffix::None, Form::Ptx) => built_for <= device,
            _ => built_for <= device && is_same_major_version,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPUS: [u32; 11] = [75, 80, 86, 89, 90, 100, 101, 103, 110, 120, 121];

    fn sm(name: &str) -> Sm {
        Sm::parse(name).unwrap()
    }

    /// Those of [`GPUS`] on which the image runs.
    fn gpus_for(image: Image) -> Vec<u32> {
        let runs = |number: &u32| image.runs_on(sm(&format!("sm_{number}")));
        GPUS.into_iter().filter(runs).collect()
    }

    #[test]
    fn a_name_keeps_its_suffix() {
        for name in ["sm_86", "sm_90a", "sm_100f"] {
            assert_eq!(sm(name).to_string(), name);
        }
    }

    #[test]
    fn other_names_are_not_read() {
        for name in ["", "sm_", "sm_a", "sm_+90", "sm_90x", "sm_90af", "gfx90a"] {
            assert_eq!(Sm::parse(name), None, "{name}");
        }
    }

    #[test]
    fn a_cubin_runs_on_later_gpus_of_its_major_version() {
        assert_eq!(gpus_for(Image::cubin(sm("sm_86"))), [86, 89]);
        assert_eq!(gpus_for(Image::cubin(sm("sm_120f"))), [120, 121]);
    }

    #[test]
    fn plain_ptx_runs_on_every_later_gpu() {
        assert_eq!(gpus_for(Image::ptx(sm("sm_86"))), GPUS[2..]);
    }

    #[test]
    fn ptx_for_a_family_stays_in_it() {
        assert_eq!(gpus_for(Image::ptx(sm("sm_100f"))), [100, 103]);
    }

    #[test]
    fn code_for_one_architecture_runs_nowhere_else() {
        assert_eq!(gpus_for(Image::ptx(sm("sm_90a"))), [90]);
        assert_eq!(gpus_for(Image::cubin(sm("sm_120a"))), [120]);
    }

    #[test]
    fn sm_101_is_sm_110() {
        assert_eq!(gpus_for(Image::cubin(sm("sm_101"))), [101, 110]);
        assert_eq!(gpus_for(Image::cubin(sm("sm_110a"))), [101, 110]);
    }
}
