//! A statement checked against its table.

use arrow::datatypes::{Schema, SchemaRef};

use super::key_list::KeyList;
use super::options::{FilterMode, Options};
use crate::catalog::{Catalog, FlussTarget, Target, resolve_typed};
use crate::columns::{names, positions, spelled_as_in, types};
use crate::error::{Result, bail};
use crate::filter::{Filter, FilterSchema, Trust};
use crate::host::Context;
use crate::output::safe_schema;
use crate::range::{Wanted, keys};
use crate::sql::{Projection, Select, View};

pub(crate) struct Query {
    pub(super) target: FlussTarget,
    pub(super) view: View,
    /// The columns that are returned or filtered on.
    pub(super) read: Schema,
    pub(super) filter: Option<Filter>,
    pub(super) key_list: Option<KeyList>,
    pub(super) wanted: Wanted,
    /// Of every range's batches.
    pub(crate) schema: SchemaRef,
    pub(crate) limit: Option<u64>,
    pub(crate) is_count: bool,
}

impl Query {
    pub(crate) fn new(
        context: &Context,
        catalog: &dyn Catalog,
        options: &Options,
        select: Select,
    ) -> Result<Self> {
        let Select { projection, table: name, view, condition, mut limit, is_spelled_as_by_doris } = select;
        let Target::Fluss(target) = resolve_typed(catalog, context, &name)?;
        let table = &target.table;
        let all = &table.schema;
        let mut picked = match &projection {
            Projection::All => (0..all.fields().len()).collect(),
            Projection::Count | Projection::One => Vec::new(),
            Projection::Columns(names) => {
                positions(all, &Vec::from_iter(names.iter().map(|name| spelled_as_in(all.fields(), name))))?
            }
        };
        let (is_count, selects_one) = (projection == Projection::Count, projection == Projection::One);

        let mode = match options.filter_mode {
            // No caller can filter a count again.
            _ if is_count => FilterMode::Exact,
            FilterMode::ExactUnlessDoubtful if !is_spelled_as_by_doris => FilterMode::Exact,
            mode => mode,
        };
        let filter_schema = FilterSchema { stored: all.clone(), seen: safe_schema(all, options.times) };
        let mut applied = Vec::new();
        for conjunct in condition {
            let trust = match mode {
                FilterMode::Exact => Trust::Prunes,
                _ => Filter::trust(&conjunct, &filter_schema)?,
            };
            match (mode, trust) {
                (FilterMode::ExactUnlessDoubtful, Trust::Doubtful) => bail!(
                    InvalidInput,
                    "Doris may have removed a cast from `{:.200}`, and rows would then be lost; add the catalog \
                     property \"adbc.{}\" = \"superset\", or \"exact\" if the caller is not Doris",
                    conjunct.text,
                    keys::FILTER_MODE
                ),
                (FilterMode::Exact | FilterMode::ExactUnlessDoubtful, _)
                | (FilterMode::Superset, Trust::Prunes) => applied.push(conjunct),
                _ => limit = limit.filter(|&rows| rows == 0),
            }
        }
        let filter = Filter::new(&applied, &filter_schema)?;
        let texts: Vec<_> = applied.iter().map(|conjunct| conjunct.text.as_str()).collect();

        let returned = all.project(&picked)?;
        let filtered = filter.iter().flat_map(Filter::columns).map(|field| field.name());
        picked.extend(positions(all, &Vec::from_iter(filtered))?);
        Ok(Self {
            view,
            read: all.project(&picked)?,
            wanted: Wanted {
                columns: Some(names(&returned)),
                condition: filter.is_some().then(|| texts.join(" AND ").into()),
                times: options.times,
                selects_one,
            },
            // As text, a time is not compared by the value that was hashed.
            key_list: KeyList::find(&applied, table)
                .filter(|_| filter.as_ref().is_some_and(Filter::sees_stored_types)),
            filter,
            schema: if selects_one { types::one() } else { safe_schema(&returned, options.times) },
            limit,
            is_count,
            target,
        })
    }
}
