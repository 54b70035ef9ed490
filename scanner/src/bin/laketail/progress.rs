//! A progress bar for a long export.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    is_wanted: bool,
}

/// One range's part of the bar. Its size is an estimate, so the last step waits for the range's end.
pub struct Part<'a> {
    progress: &'a Progress,
    left: u64,
}

impl Progress {
    /// Rows that go to a terminal or through a pipe, perhaps into a pager, must not meet a bar.
    pub fn new(size: u64, writes_a_file: bool) -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {wide_bar} {percent:>3}% {msg}");
        let bar = ProgressBar::with_draw_target(Some(size), ProgressDrawTarget::hidden());
        let bar = bar.with_style(style.expect("the template is valid"));
        let (is_wanted, waiting) = (writes_a_file && io::stderr().is_terminal(), bar.clone());
        if is_wanted {
            thread::spawn(move || {
                thread::sleep(QUIET_TIME);
                waiting.set_draw_target(ProgressDrawTarget::stderr());
                waiting.enable_steady_tick(TICK);
            });
        }
        Self { bar, is_wanted }
    }

    pub fn part(&self, size: u64) -> Part<'_> {
        Part { progress: self, left: size }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Part<'_> {
    pub fn advance(&mut self, rows: usize, rows_in_all: u64) {
        let Progress { bar, is_wanted: true } = self.progress else { return };
        let step = self.left.saturating_sub(1).min(rows as u64);
        self.left -= step;
        bar.inc(step);
        bar.set_message(format!("{} rows", HumanCount(rows_in_all)));
    }

    pub fn finish(self) {
        self.progress.bar.inc(self.left);
    }
}
