//! What opening a range gives.

use arrow::datatypes::SchemaRef;

use crate::columns::RowStream;

pub(super) struct Reader {
    pub(super) schema: SchemaRef,
    pub(super) rows: RowStream,
}
