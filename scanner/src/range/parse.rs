//! String map to [`Range`].

use super::lookup::missing;
use super::{
    AdbcRange, Bucket, Cluster, EARLIEST, LakeRef, Lookup, Properties, Range, RangeKind, Span, StorageOptions,
};
use super::{TableName, TableRef, TailRef, Wanted, keys, planned_limit};
use crate::error::{Result, bail, error};

impl Range {
    pub(crate) fn parse(properties: &Properties) -> Result<Self> {
        keys::refuse_unknown(properties)?;
        let map = Lookup::new(properties);
        let range_type = map.text(keys::RANGE_TYPE).unwrap_or_default();
        let has_driver = map.text(keys::DRIVER_PATH).or(map.text(keys::DRIVER_URL)).is_some();
        let kind = match range_type.to_ascii_uppercase().as_str() {
            "" if has_driver => RangeKind::Adbc(AdbcRange::parse(properties)?),
            "" => bail!(InvalidInput, "a range needs `{}` or `{}`", keys::RANGE_TYPE, keys::DRIVER_PATH),
            "LOG" => RangeKind::Log { table: table(map)?, span: span(map)? },
            "PK_TAIL" => RangeKind::PkTail(tail(map, span(map)?)?),
            "LAKE" => RangeKind::Lake(LakeRef::parse(properties)?),
            "LAKE_SUPPRESS" => RangeKind::LakeSuppress {
                tail: tail(map, packed_span(map)?)?,
                key: key_names(map)?,
                split: LakeRef::parse(properties)?,
            },
            "PK_FULL" => RangeKind::PkFull {
                snapshot_id: Some(map.required_number(keys::KV_SNAPSHOT_ID, -1)?).filter(|&id| id >= 0),
                log: TailRef { table: table(map)?, span: span(map)?, max_records: None },
            },
            _ => bail!(
                InvalidInput,
                "`{}` is `{range_type}`, which is not LOG, PK_FULL, PK_TAIL, LAKE or LAKE_SUPPRESS",
                keys::RANGE_TYPE
            ),
        };
        Ok(Self {
            kind,
            wanted: Wanted {
                columns: map.names(keys::COLUMNS, keys::COLUMNS_BASE64)?,
                condition: map.text(keys::CONDITION).map(Into::into),
                times: map.time_style()?.unwrap_or_default(),
                selects_one: map.flag(keys::SELECTS_ONE)?.unwrap_or(false),
            },
            limit: planned_limit(properties)?,
        })
    }
}

pub(super) fn table(map: Lookup<'_>) -> Result<TableRef> {
    let servers = map.required(keys::BOOTSTRAP_SERVERS)?;
    Ok(TableRef {
        cluster: Cluster::parse(servers, map)
            .map_err(|error| error.during(format_args!("the cluster of `{}`", keys::BOOTSTRAP_SERVERS)))?,
        name: TableName {
            database: map.required(keys::DATABASE)?.into(),
            table: map.required(keys::TABLE)?.into(),
        },
        id: map.number(keys::TABLE_ID, 0)?,
        created_ms: map.number(keys::TABLE_CREATED, 0)?,
        live_schema_id: map.number(keys::LIVE_SCHEMA_ID, 0)?,
        pinned_schema_id: map.number(keys::PINNED_SCHEMA_ID, 0)?,
        storage: StorageOptions::parse(map.all()),
    })
}

fn span(map: Lookup<'_>) -> Result<Span> {
    let start = match map.required(keys::START_OFFSET)?.parse() {
        Ok(EARLIEST) => EARLIEST,
        _ => map.required_number(keys::START_OFFSET, 0)?,
    };
    let bucket = Bucket {
        partition: map.number(keys::PARTITION_ID, 0)?,
        id: map.required_number(keys::BUCKET_ID, 0)?,
    };
    Ok(Span { bucket, start, stop: map.required_number(keys::STOP_OFFSET, 0)? })
}

fn packed_span(map: Lookup<'_>) -> Result<Span> {
    let text = map.required(keys::TAIL)?;
    let parse = || {
        let number = |part: &str| part.parse::<i64>().ok().filter(|&n| n >= 0);
        let [partition, bucket, start, stop] = text.split(':').map(str::trim).collect::<Vec<_>>()[..] else {
            return None;
        };
        let partition = if partition.is_empty() { None } else { Some(number(partition)?) };
        let bucket = Bucket { partition, id: number(bucket)?.try_into().ok()? };
        Some(Span { bucket, start: number(start)?, stop: number(stop)? })
            .filter(|span| span.start < span.stop)
    };
    parse().ok_or_else(|| {
        error!(
            InvalidInput,
            "`{}` must be `partition:bucket:start:stop` with start < stop, not `{text}`",
            keys::TAIL
        )
    })
}

fn tail(map: Lookup<'_>, span: Span) -> Result<TailRef> {
    if !(0..span.stop).contains(&span.start) {
        bail!(
            InvalidInput,
            "a tail's `{}` ({}) must be a real offset below its `{}` ({})",
            keys::START_OFFSET,
            span.start,
            keys::STOP_OFFSET,
            span.stop
        );
    }
    Ok(TailRef { table: table(map)?, span, max_records: map.number(keys::MAX_TAIL_ROWS, 1)? })
}

fn key_names(map: Lookup<'_>) -> Result<Vec<String>> {
    let names = map.names(keys::KEY_NAMES, keys::KEY_NAMES_BASE64)?;
    names.filter(|names| !names.is_empty()).ok_or_else(|| missing(keys::KEY_NAMES_BASE64))
}
