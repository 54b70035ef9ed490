//! A progress bar for a long export.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use laketail::Progress;

const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Bar {
    bar: ProgressBar,
    rows: Arc<AtomicU64>,
}

impl Bar {
    pub fn hidden() -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {wide_bar} {percent:>3}% {msg}");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
        Self { bar: bar.with_style(style.expect("the template is valid")), rows: Arc::default() }
    }

    /// Shows it after a moment, if there is a terminal to show it on.
    pub fn follow(&self, progress: Arc<Progress>) {
        if !io::stderr().is_terminal() {
            return;
        }
        let Self { bar, rows } = self.clone();
        thread::spawn(move || {
            thread::sleep(QUIET_TIME);
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while !bar.is_finished() {
                let (done, total) = progress.get();
                bar.set_length(total);
                bar.set_position(done);
                bar.set_message(format!("{} rows", HumanCount(rows.load(Relaxed))));
                thread::sleep(TICK);
            }
        });
    }

    pub fn add_rows(&self, rows: usize) {
        self.rows.fetch_add(rows as u64, Relaxed);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
