//! [`Range`] to string map, complete but for secrets.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{LakePart, LakeRef, Properties, Range, RangeKind, Span, StorageOptions, TableRef, TailRef, keys};
use crate::columns::TimeStyle;

#[derive(Default)]
struct Printer(Properties);

/// A range as a string map, with its condition apart, since many ranges may share a long one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PrintedRange {
    pub(crate) own: Properties,
    pub(crate) condition: Option<Arc<str>>,
}

impl PrintedRange {
    /// Its keys and values. A value that ranges share has the same address in each.
    pub fn entries(&self) -> Vec<(&str, &str)> {
        let own = self.own.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        own.chain(self.condition.as_deref().map(|text| (keys::CONDITION, text))).collect()
    }
}

impl Range {
    pub(crate) fn print(&self) -> Properties {
        let PrintedRange { mut own, condition } = self.print_apart();
        own.extend(condition.map(|text| (keys::CONDITION.to_owned(), text.to_string())));
        own
    }

    pub(crate) fn print_apart(&self) -> PrintedRange {
        let mut out = Printer::default();
        out.put_some(keys::RANGE_TYPE, (!matches!(self.kind, RangeKind::Adbc(_))).then(|| self.kind.name()));
        out.put_some(keys::LIMIT, self.limit);
        out.put_some(keys::TIMES_AS_TEXT, (self.wanted.times == TimeStyle::Text).then_some(true));
        out.put_some(keys::SELECTS_ONE, self.wanted.selects_one.then_some(true));
        match &self.wanted.columns {
            Some(names) if names.iter().any(|name| name.contains(',') || name.trim().is_empty()) => {
                out.put(keys::COLUMNS_BASE64, encode_names(names));
            }
            names => out.put_some(keys::COLUMNS, names.as_ref().map(|names| names.join(","))),
        }
        match &self.kind {
            RangeKind::Log { table, span } => {
                out.table(table);
                out.span(span);
            }
            RangeKind::PkFull { snapshot_id, log } => {
                out.put(keys::KV_SNAPSHOT_ID, snapshot_id.unwrap_or(-1));
                out.tail(log);
                out.span(&log.span);
            }
            RangeKind::PkTail(tail) => {
                out.tail(tail);
                out.span(&tail.span);
            }
            RangeKind::Adbc(range) => {
                for (key, value) in range.entries() {
                    out.put(key, value);
                }
            }
            RangeKind::Lake(split) => out.split(split),
            RangeKind::LakeSuppress { split, tail, key } => {
                let Span { bucket, start, stop } = tail.span;
                let partition = bucket.partition.map(|id| id.to_string()).unwrap_or_default();
                out.put(keys::TAIL, format!("{partition}:{}:{start}:{stop}", bucket.id));
                out.put(keys::KEY_NAMES_BASE64, encode_names(key));
                out.tail(tail);
                out.split(split);
            }
        }
        PrintedRange { own: out.0, condition: self.wanted.condition.clone() }
    }
}

fn encode_names(names: &[String]) -> String {
    names.iter().map(|name| format!("${}", BASE64_STANDARD.encode(name))).collect::<Vec<_>>().join(",")
}

impl Printer {
    fn put(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.to_owned(), value.to_string());
    }

    fn put_some(&mut self, key: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }

    fn table(&mut self, table: &TableRef) {
        self.put(keys::BOOTSTRAP_SERVERS, table.cluster.servers.join(","));
        if let Some(login) = &table.cluster.login {
            self.put_some(keys::SECURITY_PROTOCOL, login.is_required.then_some("SASL"));
            self.put(keys::SASL_USERNAME, &login.username);
        }
        self.options(keys::CLIENT_STORAGE_PREFIX, &table.cluster.storage.public_for_storage());
        self.put(keys::DATABASE, &table.name.database);
        self.put(keys::TABLE, &table.name.table);
        self.put_some(keys::TABLE_ID, table.id);
        self.put_some(keys::TABLE_CREATED, table.created_ms);
        self.put_some(keys::LIVE_SCHEMA_ID, table.live_schema_id);
        self.put_some(keys::PINNED_SCHEMA_ID, table.pinned_schema_id);
        self.options(keys::LAKE_OPTION_PREFIX, &table.storage.public_for_storage());
    }

    fn span(&mut self, span: &Span) {
        self.put_some(keys::PARTITION_ID, span.bucket.partition);
        self.put(keys::BUCKET_ID, span.bucket.id);
        self.put(keys::START_OFFSET, span.start);
        self.put(keys::STOP_OFFSET, span.stop);
    }

    fn tail(&mut self, tail: &TailRef) {
        self.table(&tail.table);
        self.put_some(keys::MAX_TAIL_ROWS, tail.max_records);
    }

    fn split(&mut self, lake: &LakeRef) {
        self.put_some(keys::LAKE_PATH, lake.table_path.as_ref());
        self.put_some(keys::LAKE_SCHEMA_ID, lake.schema_id);
        self.put_some(keys::STRICT_TIMES, lake.has_strict_times.then_some(true));
        self.options(keys::LAKE_OPTION_PREFIX, &lake.options.public_for_storage());
        if let Some(table) = &lake.token_for {
            self.put(keys::CATALOG_TOKEN, true);
            self.table(table);
            self.options(keys::LAKE_OPTION_PREFIX, &lake.options.public_for_catalog());
        }
        let slice = match &lake.part {
            LakePart::Split(split) => return self.put(keys::LAKE_SPLIT, BASE64_STANDARD.encode(split)),
            LakePart::Slice(slice) => slice,
        };
        self.put(keys::FILE_PATH, &slice.path);
        self.put(keys::FILE_START, slice.start);
        self.put_some(keys::FILE_LENGTH, slice.length);
        self.put(keys::FILE_SCHEMA_ID, slice.schema_id);
        if let Some(deletions) = &slice.deletions {
            self.put(keys::DELETIONS_PATH, &deletions.path);
            self.put(keys::DELETIONS_OFFSET, deletions.offset);
            self.put(keys::DELETIONS_LENGTH, deletions.length);
        }
    }

    fn options(&mut self, prefix: &str, options: &StorageOptions) {
        for (name, value) in &options.0 {
            self.put(&format!("{prefix}{name}"), value);
        }
    }
}
