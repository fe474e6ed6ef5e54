//! Small folders like rocBLAS's, with an index, data and code for each GPU.

use super::Scratch;
use super::code_objects::code_for;

/// MessagePack for `{"rows": [{"type": "Placeholder", "value": STEM}, ...]}`.
pub fn index_of(stems: &[&str]) -> Vec<u8> {
    const SMALL_MAP: u8 = 0x80;
    const SMALL_LIST: u8 = 0x90;
    const STRING: u8 = 0xd9;
    let string = |text: &str| [&[STRING, text.len() as u8], text.as_bytes()].concat();

    let mut index = vec![SMALL_MAP | 1];
    index.extend(string("rows"));
    index.push(SMALL_LIST | stems.len() as u8);
    for stem in stems {
        index.push(SMALL_MAP | 2);
        for text in ["type", "Placeholder", "value", stem] {
            index.extend(string(text));
        }
    }
    index
}

/// Writes all that gfx90a and gfx1100 need, into the folder that `folder_for` gives each.
pub fn with_tensile_files(folder_for: fn(&str) -> String) -> Scratch {
    let scratch = Scratch::new();
    for gpu in ["gfx90a", "gfx1100"] {
        let folder = folder_for(gpu);
        let write = |name: String, content| scratch.write(&format!("{folder}/{name}"), content);
        let own_stem = format!("TensileLibrary_SS_{gpu}");
        let shared_stem = "TensileLibrary_HH_fallback";
        write(
            format!("TensileLibrary_lazy_{gpu}.dat"),
            index_of(&[&own_stem, shared_stem]),
        );
        write(format!("{own_stem}.dat"), index_of(&[]));
        write(format!("{own_stem}.co"), code_for(gpu));
        write(format!("{shared_stem}.dat"), index_of(&[]));
        if gpu == "gfx90a" {
            for xnack in ["xnack-", "xnack+"] {
                let code = code_for(&format!("{gpu}:{xnack}"));
                write(format!("{shared_stem}_{gpu}-{xnack}.hsaco"), code);
            }
        } else {
            write(format!("{shared_stem}_{gpu}.hsaco"), code_for(gpu));
        }
    }
    scratch
}

/// The same, with both GPUs' files in `library`.
pub fn with_flat_tensile_folder() -> Scratch {
    with_tensile_files(|_| "library".into())
}
