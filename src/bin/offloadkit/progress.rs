//! A progress bar on stderr, drawn only on a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use offloadkit_tools::Progress;

const TEMPLATE: &str = "{msg} [{wide_bar}] {bytes}/{total_bytes}";

/// The bar of one command. It is cleared when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        Self(ProgressBar::no_length().with_style(style.progress_chars("=> ")))
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &'static str, total: u64) {
        self.0.update(|state| {
            state.set_pos(0);
            state.set_len(total);
        });
        self.0.set_message(stage);
    }

    fn extend(&self, amount: u64) {
        self.0.inc_length(amount);
    }

    fn advance(&self, amount: u64) {
        self.0.inc(amount);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
