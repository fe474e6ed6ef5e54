//! Reading a list of targets.

use offloadkit_core::target::TargetId;

use super::{products, spellings};

/// Stands for the GPUs of this machine, as it does for clang.
const NATIVE: &str = "native";

/// Some targets that a person typed. It is never empty, since no targets at all would mean all.
#[derive(Clone, Debug, Default)]
pub struct TargetList {
    /// Those that were named.
    pub named: Vec<TargetId>,
    /// Whether the GPUs of this machine are wanted too.
    pub has_native: bool,
}

impl TargetList {
    /// Reads targets that are separated by commas, semicolons (as in CMake) or spaces.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut list = Self::default();
        for phrase in text.split([',', ';']) {
            let words: Vec<&str> = phrase.split_whitespace().collect();
            let mut rest = &words[..];
            while !rest.is_empty() {
                rest = &rest[list.add_first(rest)?..];
            }
        }
        if list.named.is_empty() && !list.has_native {
            return Err("the list is empty; expected a target such as gfx90a".into());
        }
        Ok(list)
    }

    /// The targets that were named, for a list that no input can vouch for.
    pub(crate) fn checked(self) -> Result<Vec<TargetId>, String> {
        if self.has_native {
            return Err(format!("'{NATIVE}' would mean other GPUs on each machine"));
        }
        let meaningful = super::check_meaningful(&self.named, &Default::default());
        meaningful.map_err(|error| error.to_string())?;
        Ok(self.named)
    }

    /// Adds the GPU that `words` begin with, and says how many of them name it.
    fn add_first(&mut self, words: &[&str]) -> Result<usize, String> {
        if words[0].eq_ignore_ascii_case(NATIVE) {
            self.has_native = true;
            return Ok(1);
        }
        // A product's name may have spaces in it, and the longest reading is the most exact.
        let as_product = |count: usize| (count, products::processors_of(&words[..count].join(" ")));
        let mut readings = (1..=words.len()).rev().map(as_product);
        let (count, meanings) = readings
            .find(|(_, processors)| !processors.is_empty())
            .unwrap_or_else(|| (1, spellings::meanings_of(words[0])));
        let target = match &meanings[..] {
            [] => TargetId::typed(words[0])?,
            [only] => TargetId::typed(only)?,
            several => {
                let name = words[..count].join(" ");
                return Err(format!(
                    "'{name}' could mean several GPUs; type {}",
                    several.join(" or ")
                ));
            }
        };
        if !self.named.contains(&target) {
            self.named.push(target);
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_of_separators_will_do() {
        let list = TargetList::parse(" gfx90a:xnack-;GFX1100, sm_90\tNative;").unwrap();
        let expected = ["gfx90a:xnack-", "gfx1100", "sm_90"].map(TargetId::new);
        assert_eq!(list.named, expected);
        assert!(list.has_native);
    }

    #[test]
    fn separators_alone_are_no_list() {
        for text in ["", " ", ",", "; ,"] {
            let refusal = TargetList::parse(text).unwrap_err();
            assert!(refusal.starts_with("the list is empty"), "{refusal}");
        }
    }

    #[test]
    fn every_known_name_is_read_as_itself() {
        let names = offloadkit_core::family::known_names();
        let list = TargetList::parse(&names.join(" ")).unwrap();
        let read: Vec<&str> = list.named.iter().map(TargetId::as_str).collect();
        assert_eq!(read, names);
    }
}
