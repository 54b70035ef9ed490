//! Reads an ORC file a stripe at a time. The `paimon` crate would fail on timestamps after 2262.

mod footer;
mod pieces;
mod stripe;
mod times;
mod values;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::schema::RootDataType;
use orc_rust::stripe::StripeMetadata;

use self::pieces::Pieces;
use self::stripe::StripeReader;
pub(crate) use self::times::TimeCheck;
use super::{Slice, WantedColumns};
use crate::columns::deferred;
use crate::error::{Error, Result, error};
use crate::host::Context;
use crate::storage::{StoredFile, own_error_in};

/// Some columns of a file.
struct OrcFile {
    pieces: Pieces,
    metadata: FileMetadata,
    /// The columns to read, in the file's order.
    stored: RootDataType,
    /// The canonical form of each.
    wanted: Vec<Field>,
    times: TimeCheck,
}

/// The rows of the stripes that start within `bytes`.
pub(crate) fn read(
    context: &Context,
    file: &StoredFile,
    size: u64,
    bytes: &Range<u64>,
    columns: &WantedColumns<'_>,
    times: TimeCheck,
) -> Result<Slice> {
    let mut pieces = Pieces { context: context.clone(), file: file.clone(), local: file.open_local()?, size };
    footer::check(&pieces)?;
    let metadata = read_metadata(&mut pieces).map_err(failure)?;
    let all_stripes = metadata.stripe_metadatas().iter();
    let earlier = all_stripes.clone().filter(|stripe| stripe.offset() < bytes.start);
    let first_row = earlier.map(StripeMetadata::number_of_rows).sum();
    let stripes: Vec<_> = all_stripes.filter(|stripe| bytes.contains(&stripe.offset())).cloned().collect();

    let mask = ProjectionMask::named_roots(metadata.root_data_type(), &Vec::from_iter(columns.keys()));
    let stored = metadata.root_data_type().project(&mask);
    if let Some(name) =
        columns.keys().find(|name| !stored.children().iter().any(|column| column.name() == **name))
    {
        return Err(error!(Corrupt, "it has no column `{name}`"));
    }
    let field = |name: &str| Field::new(name, DataType::clone(columns[name]), true);
    let wanted = stored.children().iter().map(|column| field(column.name())).collect();
    let file_rows = metadata.number_of_rows();
    let file = Arc::new(OrcFile { pieces, metadata, stored, wanted, times });
    let read = move |stripe: StripeMetadata| {
        let file = file.clone();
        deferred(move || StripeReader::open(file, &stripe))
    };
    Ok(Slice {
        batches: Box::new(stripes.into_iter().flat_map(read)),
        positions: VecDeque::from_iter(Some(first_row..u64::MAX)),
        file_rows,
    })
}

/// For a file that another reader is about to give to `orc-rust`.
pub(crate) fn check_footer(context: &Context, file: &StoredFile, size: u64) -> Result<()> {
    footer::check(&Pieces { context: context.clone(), file: file.clone(), local: file.open_local()?, size })
}

fn failure(cause: impl std::error::Error + 'static) -> Error {
    own_error_in(&cause).unwrap_or_else(|| error!(Corrupt, "{cause}"))
}
