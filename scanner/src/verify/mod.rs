//! Compares a table's lake plus tail with its KV snapshot plus log.
//!
//! Each row's digest is added to one of a fixed number of cells, picked by its key, and the other
//! read's are subtracted. Only if a cell is left over is the bucket read again, to name its keys.

mod digest;

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;

use self::digest::Digester;
use crate::columns::{names, positions};
use crate::error::Result;
use crate::plan::{Options, both_ways};
use crate::range::{Properties, Range, RangeKind, TableName, Wanted};
use crate::scan::{Host, Scanner};

const CELLS: usize = 1 << 18;
/// No more keys than this are named, so that memory stays bounded however much differs.
const MAX_NAMED: usize = 100;

/// What [`verify`] found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// The buckets that were compared.
    pub buckets: usize,
    /// Their rows, as Fluss holds them.
    pub rows: u64,
    /// Up to 100 of the keys that differ. Empty exactly if the two reads agree.
    pub differences: Vec<Difference>,
    /// Whether keys differ that are not among those.
    pub has_more: bool,
}

/// A key for which the two reads do not give the same one row.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Difference {
    /// Such as `day=2024-01-31, id=7`.
    pub key: String,
    /// Its rows in the lake plus the tail.
    pub lake_rows: u64,
    /// Its rows in the KV snapshot plus the log.
    pub fluss_rows: u64,
}

/// Reads the primary-key table `name`, which is `db.table`, in both ways at the same offsets.
/// `uri` and `options` are as for [`plan()`](crate::plan()).
pub fn verify(host: &Host, uri: &str, name: &str, options: &Properties) -> Result<Verification> {
    let context = host.context()?;
    let name: TableName = name.parse()?;
    let planned = both_ways(&context, &*host.catalog(uri, options)?, Options::parse(options)?, name.clone());
    let planned = planned.map_err(|error| error.during(format_args!("planning {name}")))?;
    let key = positions(&planned.table.schema, &planned.table.primary_key)?;
    let _cells = context.reserve(CELLS * size_of::<u64>())?;
    let mut comparison = Comparison {
        scanner: Scanner::in_context(host, context, Properties::new()),
        columns: names(&planned.table.schema),
        key,
        digester: Digester::default(),
    };

    let mut found = Verification { buckets: planned.buckets.len(), ..Verification::default() };
    for sides in &planned.buckets {
        let mut cells = vec![0u64; CELLS];
        comparison.for_each_row(sides, |row| {
            cells[row.cell] = cells[row.cell].wrapping_add(row.signed_digest);
            found.rows += row.side as u64;
            Ok(())
        })?;
        let mut differing = (0..CELLS).filter(|&cell| cells[cell] != 0);
        let searched: Vec<usize> =
            differing.by_ref().take(MAX_NAMED.saturating_sub(found.differences.len())).collect();
        found.has_more |= differing.next().is_some();
        if !searched.is_empty() {
            found.differences.extend(comparison.differences(sides, &searched)?);
        }
    }
    found.differences.sort();
    found.has_more |= found.differences.len() > MAX_NAMED;
    found.differences.truncate(MAX_NAMED);
    Ok(found)
}

struct Comparison {
    scanner: Scanner,
    columns: Vec<String>,
    key: Vec<usize>,
    digester: Digester,
}

struct Row<'a> {
    /// 0 for the lake, and 1 for Fluss.
    side: usize,
    cell: usize,
    /// Negated for Fluss.
    signed_digest: u64,
    keys: &'a RecordBatch,
    position: usize,
}

impl Comparison {
    fn for_each_row(
        &mut self,
        sides: &[Vec<RangeKind>; 2],
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        for (side, kind) in (0..2).flat_map(|side| sides[side].iter().map(move |kind| (side, kind))) {
            // The lake may have columns that the planned schema does not.
            let wanted = Wanted { columns: Some(self.columns.clone()), ..Wanted::default() };
            self.scanner.open_parsed(Ok(Range { kind: kind.clone(), wanted, limit: None }), None)?;
            while let Some(rows) = self.scanner.next_batch()? {
                let keys = &rows.project(&self.key)?;
                let digests = self.digester.rows(keys).into_iter().zip(self.digester.rows(&rows));
                for (position, (key, digest)) in digests.enumerate() {
                    let signed_digest = if side == 0 { digest } else { digest.wrapping_neg() };
                    visit(Row { side, cell: key as usize % CELLS, signed_digest, keys, position })?;
                }
            }
        }
        Ok(())
    }

    /// Among the keys of `cells`, which ascend.
    fn differences(&mut self, sides: &[Vec<RangeKind>; 2], cells: &[usize]) -> Result<Vec<Difference>> {
        let mut keys = HashMap::<String, (u64, [u64; 2])>::new();
        self.for_each_row(sides, |row| {
            if cells.binary_search(&row.cell).is_ok() {
                let columns = row.keys.schema_ref().fields().iter().zip(row.keys.columns());
                let parts = columns.map(|(field, column)| {
                    Ok(format!("{}={}", field.name(), array_value_to_string(column, row.position)?))
                });
                let (sum, counts) = keys.entry(parts.collect::<Result<Vec<_>>>()?.join(", ")).or_default();
                *sum = sum.wrapping_add(row.signed_digest);
                counts[row.side] += 1;
            }
            Ok(())
        })?;
        let differing = keys.into_iter().filter(|(_, (sum, _))| *sum != 0);
        Ok(differing
            .map(|(key, (_, [lake_rows, fluss_rows]))| Difference { key, lake_rows, fluss_rows })
            .collect())
    }
}
