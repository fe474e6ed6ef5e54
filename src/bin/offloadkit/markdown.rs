//! Text as GitHub's Markdown.

use std::io::{self, Write};

use offloadkit_core::text::printable;

/// What could begin a link, a tag, an emphasis, a formula or another cell.
const SPECIAL: &str = r"\`*_~[]<>&|$";

/// Text from an input, in a form that is shown as it is.
pub fn escaped(text: &str) -> String {
    let mut result = String::new();
    for character in printable(text).chars() {
        if SPECIAL.contains(character) {
            result.push('\\');
        }
        result.push(character);
    }
    result
}

/// Prints a paragraph. It must begin with our own words: a name could look like a heading there.
pub fn paragraph(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out, "{}\n", escaped(text))
}
