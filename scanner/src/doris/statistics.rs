//! Counters under the keys that Doris adds to a query's profile.

use super::Reader;
use crate::host::Counter;

impl Reader {
    /// What the range has cost so far, by `kind:Name`.
    pub fn statistics(&self) -> Vec<(String, u64)> {
        let counters: Vec<_> = self.scanner.counters().values().collect();
        let total = |counter: Counter| counters[counter as usize].1;
        let rows = total(Counter::RowsReturned);
        let mut statistics = vec![
            ("counter:FlussJniRowsRead".into(), rows),
            ("gauge:FlussJniRequiredFieldCount".into(), self.columns.len() as u64),
        ];
        if self.is_tail {
            statistics.push(("counter:FlussJniTailRecordsRead".into(), total(Counter::TailRecords)));
        }
        if self.is_tail && self.has_ended {
            let deleted_keys = total(Counter::TailKeys).saturating_sub(rows);
            statistics.push(("counter:FlussJniTailTombstoneKeys".into(), deleted_keys));
        }
        let used = counters.iter().filter(|(_, value)| *value > 0);
        statistics.extend(used.map(|(name, value)| (key(&name.to_string_lossy()), *value)));
        statistics
    }
}

/// The prefix keeps a counter from being added to the one of that name which a BE keeps itself.
fn key(name: &str) -> String {
    match name.strip_suffix("Nanos") {
        Some(name) => format!("timer:Laketail{name}"),
        None if name.contains("Bytes") => format!("bytes:Laketail{name}"),
        None => format!("counter:Laketail{name}"),
    }
}
