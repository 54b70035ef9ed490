//! Another ADBC driver, verified and called as for an ADBC range.

use adbc_core::constants::ADBC_CONNECTION_OPTION_AUTOCOMMIT as AUTOCOMMIT;
use arrow::datatypes::SchemaRef;

use super::{Backend, Metadata, Rows, TablePath, without_prefix};
use crate::Scanner;
use crate::error::{Result, bail};
use crate::host::Context;
use crate::output::safe_schema;
use crate::range::{AdbcRange, AdbcRequest, AdbcTarget, DatabaseOptions, DriverRef};
use crate::range::{Lookup, Properties, Range, RangeKind, Wanted, keys};
use crate::source::adbc::{AdbcReader, Call, verify_driver};

const OWN_OPTIONS: [&str; 4] =
    [keys::DRIVER_PATH, keys::DRIVER_CHECKSUM, keys::DRIVER_ENTRY_POINT, keys::TIMES_AS_TEXT];

pub(super) struct Proxy {
    target: AdbcTarget,
    times_as_text: bool,
}

impl Proxy {
    /// `bare` is `options` without `adbc.` in front.
    pub(super) fn new(context: &Context, options: &Properties, bare: &Properties) -> Result<Self> {
        keys::refuse_unknown(bare)?;
        let driver = DriverRef::parse(Lookup::new(bare))?;
        verify_driver(context, &driver)?;
        let passed_on = options.iter().filter(|(name, _)| !OWN_OPTIONS.contains(&without_prefix(name)));
        let mut passed_on: Vec<_> =
            passed_on.map(|(name, value)| (name.replacen("adbc.adbc.", "adbc.", 1), value.clone())).collect();
        // As Doris sets them: the standard ones first.
        passed_on.sort_by_key(|(name, _)| (name != keys::URI, name.starts_with(keys::ADBC_OPTION_PREFIX)));
        Ok(Self {
            target: AdbcTarget { driver, options: DatabaseOptions(passed_on) },
            times_as_text: Lookup::new(bare).flag(keys::TIMES_AS_TEXT)?.unwrap_or(true),
        })
    }

    fn schema(&self, context: &Context, call: Call) -> Result<(SchemaRef, AdbcReader)> {
        let (schema, rest) = AdbcReader::stream(context, &self.target, call)?;
        Ok((safe_schema(&schema, self.times_as_text), rest))
    }

    fn read(&self, context: &Context, request: AdbcRequest) -> Result<Rows> {
        let kind = RangeKind::Adbc(AdbcRange { target: self.target.clone(), request });
        let wanted = Wanted { times_as_text: self.times_as_text, ..Wanted::default() };
        let mut scanner = Scanner::in_context(context.clone(), Properties::new());
        let schema = scanner.open_parsed(Ok(Range { kind, wanted, limit: None }), None)?;
        Ok(Rows { schema, batches: Box::new(std::iter::from_fn(move || scanner.next_batch().transpose())) })
    }
}

impl Backend for Proxy {
    fn metadata(&self, context: &Context, request: Metadata) -> Result<Rows> {
        let (schema, batches) = AdbcReader::stream(context, &self.target, Call::Metadata(request))?;
        Ok(Rows { schema, batches: Box::new(batches) })
    }

    fn table_schema(&self, context: &Context, path: TablePath) -> Result<SchemaRef> {
        Ok(self.schema(context, Call::TableSchema(path))?.0)
    }

    fn option(&self, context: &Context, name: &str) -> Result<String> {
        let values =
            AdbcReader::start(context, &self.target, Call::ConnectionOption(name.to_owned()))?.values()?;
        Ok(String::from_utf8_lossy(&values.concat()).into_owned())
    }

    fn set_option(&self, name: &str, value: &str) -> Result<()> {
        if (name, value) != (AUTOCOMMIT, "true") {
            bail!(Unsupported, "`{name}` cannot be set, as each call gets a new connection of the driver");
        }
        Ok(())
    }

    fn query_schema(&self, context: &Context, sql: &str) -> Result<SchemaRef> {
        Ok(self.schema(context, Call::QuerySchema(sql.to_owned()))?.0)
    }

    fn query(&self, context: &Context, sql: &str) -> Result<Rows> {
        self.read(context, AdbcRequest::Sql(sql.to_owned()))
    }

    fn partitions(&self, context: &Context, sql: &str) -> Result<(SchemaRef, Vec<Vec<u8>>)> {
        let (schema, rest) = self.schema(context, Call::Partitions(sql.to_owned()))?;
        Ok((schema, rest.values()?))
    }

    fn read_partition(&self, context: &Context, descriptor: &[u8]) -> Result<Rows> {
        self.read(context, AdbcRequest::Partition(descriptor.to_vec()))
    }
}
