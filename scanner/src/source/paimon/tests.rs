//! Lakes that real Paimon wrote, through the seam. `tests/tiny_lakes.py` makes them.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use arrow::datatypes::Int32Type;

use super::PaimonAccess;
use crate::error::{ErrorKind, Result};
use crate::host::{Caches, Context, Settings};
use crate::range::{Cluster, LakeRef, StorageOptions, TableName, TableRef};
use crate::source::lake::{Lake, Listing, ReadRequest};
use crate::storage::StorageClients;

type Rows = Vec<(i32, Option<String>)>;

struct Warehouse {
    context: Context,
    access: PaimonAccess,
}

impl Warehouse {
    fn new() -> Self {
        let caches = Caches::default();
        let access = PaimonAccess::new(&StorageClients::new(&caches), &caches);
        Self { context: Context::alone(Settings::default()), access }
    }

    fn find(&self, table: &str) -> Result<Box<dyn Lake>> {
        let mut options = StorageOptions::default();
        options.extend([("warehouse", concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/lakes"))]);
        let name = TableName { database: "tiny".into(), table: table.into() };
        let cluster = Cluster { servers: Vec::new(), login: None, storage: StorageOptions::default() };
        let tiered_from = TableRef::named(cluster, name.clone(), StorageOptions::default());
        self.access.find(&self.context, options, &name, &tiered_from)
    }

    fn list(&self, table: &str, snapshot: Option<i64>) -> Result<Listing> {
        self.find(table)?.list(&self.context, snapshot, None, &|_| true)
    }

    fn read(&self, table: &str, snapshot: Option<i64>) -> Rows {
        let splits = self.list(table, snapshot).unwrap().splits;
        let mut rows: Rows =
            splits.iter().flat_map(|split| self.read_range(split.range.as_ref().unwrap())).collect();
        rows.sort();
        rows
    }

    fn read_range(&self, range: &LakeRef) -> Rows {
        let split = self.access.open(&self.context, range, &range.options, None).unwrap();
        let columns = split.shape().schema.clone();
        let request = ReadRequest { context: self.context.clone(), columns, views: Vec::new(), filter: None };
        let mut rows = Rows::new();
        for changes in split.rows(&request).unwrap() {
            let changes = changes.unwrap();
            let ids = changes.rows.column(0).as_primitive::<Int32Type>();
            for (row, text) in changes.rows.column(1).as_string::<i32>().iter().enumerate() {
                if !changes.retractions.as_ref().is_some_and(|retractions| retractions.value(row)) {
                    rows.push((ids.value(row), text.map(str::to_owned)));
                }
            }
        }
        rows
    }
}

fn first_writes() -> BTreeMap<i32, Option<String>> {
    (0..1000).map(|key| (key, Some(format!("first {key}")))).collect()
}

#[test]
fn each_lake_has_the_last_write_of_each_key() {
    let mut model = first_writes();
    model.extend([(3, Some("second".into())), (4, None), (1000, Some("new".into()))]);
    model.remove(&5);
    for table in ["parquet", "orc", "deletion_vectors"] {
        assert_eq!(Warehouse::new().read(table, None), Rows::from_iter(model.clone()), "{table}");
    }
}

#[test]
fn an_older_snapshot_has_the_rows_of_its_time() {
    for table in ["parquet", "orc"] {
        assert_eq!(Warehouse::new().read(table, Some(1)), Rows::from_iter(first_writes()), "{table}");
    }
}

#[test]
fn the_shape_leaves_out_the_system_columns() {
    let lake = Warehouse::new().find("parquet").unwrap();
    let names = Vec::from_iter(lake.shape().schema.fields().iter().map(|field| field.name().as_str()));
    assert_eq!(names, ["id", "text"]);
    assert_eq!(lake.shape().key, ["id"]);
}

#[test]
fn a_listing_says_where_its_rows_came_from() {
    let listing = Warehouse::new().list("orc", None).unwrap();
    assert_eq!(listing.origin.unwrap().table_id, Some(1));
    let [split] = &listing.splits[..] else { panic!("one bucket with overlapping files is one split") };
    assert_eq!((split.bucket, split.bucket_count, split.has_orc_files), (0, 1, true));
}

#[test]
fn a_missing_table_is_not_an_expired_snapshot() {
    let warehouse = Warehouse::new();
    assert_eq!(warehouse.find("absent").err().unwrap().kind(), ErrorKind::NotFound);
    assert_eq!(warehouse.list("parquet", Some(9)).err().unwrap().kind(), ErrorKind::Stale);
}
