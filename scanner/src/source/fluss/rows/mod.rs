//! Fluss's two row formats, decoded straight into Arrow columns.

mod builder;
mod fields;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

pub(super) use self::builder::Builder;
#[cfg(any(test, feature = "fuzzing"))]
pub(super) use self::fields::Value;
use self::fields::{Fields, RowShape};
pub(super) use self::fields::{RowFormat, varint};
use super::schemas::Schemas;
use super::table::FlussTable;
use super::types::FlussType;
use crate::columns::batch;
use crate::error::{Result, bail, error};
use crate::host::Reservation;

const RESERVE_STEP: usize = 16 << 10;

/// Collects rows of any of a table's schemas as the wanted columns.
pub(super) struct RowDecoder {
    schemas: Schemas,
    format: RowFormat,
    schema: SchemaRef,
    builders: Vec<Builder>,
    /// The plan of the last row first.
    plans: Vec<Plan>,
    rows: usize,
    bytes: usize,
    full_bytes: usize,
    /// Rows of this many bytes have memory, twice over since a builder grows by doubling.
    reserved_bytes: usize,
    memory: Reservation,
}

/// How rows of one schema are read.
struct Plan {
    schema_id: i32,
    shape: RowShape,
    /// The fields up to the last wanted one, each with its builder if it is wanted.
    fields: Vec<(FlussType, Option<usize>)>,
    /// The builders of columns that were added later.
    absent: Vec<usize>,
}

impl RowDecoder {
    pub(super) fn new(schemas: Schemas, format: RowFormat) -> Self {
        let builders = schemas.wanted().map(|column| Builder::new(&column.fluss_type)).collect();
        Self {
            schema: schemas.schema.clone(),
            full_bytes: schemas.context.grants.budget.batch_bytes(),
            memory: schemas.context.memory.reservation(),
            schemas,
            format,
            builders,
            plans: Vec::new(),
            rows: 0,
            bytes: 0,
            reserved_bytes: 0,
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn is_large(&self) -> bool {
        self.bytes >= self.full_bytes
    }

    pub(super) fn push(&mut self, schema_id: i32, row: &[u8]) -> Result<()> {
        if self.plans.first().is_none_or(|plan| plan.schema_id != schema_id) {
            self.switch_to(schema_id)?;
        }
        if self.bytes + row.len() > self.reserved_bytes {
            self.reserved_bytes = (self.bytes + row.len()).next_multiple_of(RESERVE_STEP);
            self.memory.grow_to(2 * self.reserved_bytes)?;
        }
        let Plan { shape, fields, absent, .. } = &self.plans[0];
        let misfit = || error!(Corrupt, "a row does not fit schema {schema_id}");
        let mut cursor = Fields::new(row, *shape, self.format).ok_or_else(misfit)?;
        for (position, (fluss_type, builder)) in fields.iter().enumerate() {
            let value = cursor.next(position, fluss_type).ok_or_else(misfit)?;
            if let Some(builder) = *builder
                && self.builders[builder].push(value, self.format).is_none()
            {
                let field = self.schema.field(builder);
                bail!(Corrupt, "a value of column `{}` does not fit {}", field.name(), field.data_type());
            }
        }
        for &builder in absent {
            self.builders[builder].push_null();
        }
        self.rows += 1;
        self.bytes += row.len();
        Ok(())
    }

    #[cold]
    fn switch_to(&mut self, schema_id: i32) -> Result<()> {
        if !self.plans.iter().any(|plan| plan.schema_id == schema_id) {
            let (written, sources) = self.schemas.written(schema_id)?;
            let shape = RowShape::of(written.iter().map(|column| &column.fluss_type));
            let mut fields: Vec<_> = written.iter().map(|column| (column.fluss_type.clone(), None)).collect();
            let mut absent = Vec::new();
            for (builder, (source, column)) in sources.iter().zip(self.schemas.wanted()).enumerate() {
                match *source {
                    Some(field) if fields[field].0 == column.fluss_type => fields[field].1 = Some(builder),
                    Some(_) => bail!(
                        Unsupported,
                        "column `{}` had another type in schema {schema_id}",
                        column.field.name()
                    ),
                    None => absent.push(builder),
                }
            }
            fields.truncate(sources.iter().flatten().max().map_or(0, |last| last + 1));
            self.plans.push(Plan { schema_id, shape, fields, absent });
        }
        self.plans.sort_by_key(|plan| plan.schema_id != schema_id);
        Ok(())
    }

    /// The rows pushed since the last call.
    pub(super) fn finish(&mut self) -> Result<RecordBatch> {
        let columns = self.builders.iter_mut().zip(self.schema.fields()).map(|(builder, field)| {
            builder
                .finish(field.data_type())
                .map_err(|error| error.during(format_args!("column `{}`", field.name())))
        });
        let columns = columns.collect::<Result<_>>()?;
        self.bytes = 0;
        let rows = batch(self.schema.clone(), columns, std::mem::take(&mut self.rows))?;
        // The builders have made room for as much again.
        self.memory.grow_to(2 * rows.get_array_memory_size()).map(|()| rows)
    }
}

/// The format that the property `name` gives. `None` if it is unset or Arrow.
pub(super) fn row_format(table: &FlussTable, name: &str) -> Result<Option<RowFormat>> {
    Ok(match table.property(name).map(str::to_ascii_uppercase).as_deref() {
        None | Some("ARROW") => None,
        Some("COMPACTED") => Some(RowFormat::Compacted),
        Some("INDEXED") => Some(RowFormat::Indexed),
        Some(other) => bail!(Unsupported, "`{name}` is {other}, which is not known"),
    })
}
