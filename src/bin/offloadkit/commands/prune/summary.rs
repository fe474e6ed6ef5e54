//! The lines that start and end every report of `offloadkit prune`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use offloadkit_core::format::select::describe;
use offloadkit_tools::prune::Effects;

use crate::terminal::size;

/// Says which targets stay and which go.
pub fn print_kept(
    kept: &BTreeSet<String>,
    left_alone: &BTreeSet<String>,
    removed: &BTreeSet<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let chosen = kept - left_alone;
    if !chosen.is_empty() || left_alone.is_empty() {
        writeln!(out, "Kept:    {}", describe(&chosen))?;
    }
    if !removed.is_empty() {
        writeln!(out, "Removed: {}", describe(removed))?;
    }
    if !left_alone.is_empty() {
        let reason = "--keep names none of that vendor's GPUs";
        writeln!(out, "Left alone, since {reason}: {}", describe(left_alone))?;
    }
    Ok(())
}

pub fn print_sizes(before: u64, after: u64, gain: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Before:  {} ({before} bytes)", size(before))?;
    writeln!(out, "After:   {} ({after} bytes); {gain}", size(after))
}

/// Says which driver the input and the result need, and what a newer one would allow.
pub fn print_effects(effects: &Effects, out: &mut dyn Write) -> io::Result<()> {
    if let Some(least) = &effects.least_driver {
        writeln!(
            out,
            "Needs:   {} before; {} after, for {}",
            least.before.what(),
            least.after.what(),
            least.after.cause
        )?;
    }
    if effects.zstd_would_save > 0 {
        writeln!(
            out,
            "--driver 550 would save about {} more",
            size(effects.zstd_would_save)
        )?;
    }
    Ok(())
}

/// Such as `saves 1.50 MiB, 75.0%`.
pub fn gain(bytes_before: u64, bytes_after: u64) -> String {
    let saved = bytes_before.saturating_sub(bytes_after);
    if saved == 0 {
        return "no gain".into();
    }
    let percent = 100.0 * saved as f64 / bytes_before as f64;
    format!("saves {}, {percent:.1}%", size(saved))
}
