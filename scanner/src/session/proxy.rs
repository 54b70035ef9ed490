//! Another ADBC driver, verified and called as for an ADBC range.

use adbc_core::constants::ADBC_CONNECTION_OPTION_AUTOCOMMIT as AUTOCOMMIT;
use arrow::datatypes::SchemaRef;

use super::{Backend, Metadata, TablePath, without_prefix};
use crate::columns::TimeStyle;
use crate::drivers::{AdbcReader, Call, DriverAccess, verify_driver};
use crate::error::{Result, bail};
use crate::host::Context;
use crate::output::safe_schema;
use crate::range::{AdbcRange, AdbcRequest, AdbcTarget, DatabaseOptions, DriverRef};
use crate::range::{Lookup, Properties, Range, RangeKind, Wanted, keys};
use crate::scan::{Host, Rows, Scanner};

const OWN_OPTIONS: [&str; 4] =
    [keys::DRIVER_PATH, keys::DRIVER_CHECKSUM, keys::DRIVER_ENTRY_POINT, keys::TIMES_AS_TEXT];

pub(super) struct Proxy {
    target: AdbcTarget,
    times: TimeStyle,
    host: Host,
}

impl Proxy {
    /// `bare` is `options` without `adbc.` in front.
    pub(super) fn new(host: &Host, options: &Properties, bare: &Properties) -> Result<Self> {
        keys::refuse_unknown(bare)?;
        let driver = DriverRef::parse(Lookup::new(bare))?;
        verify_driver(&host.context()?, &driver)?;
        let passed_on = options.iter().filter(|(name, _)| !OWN_OPTIONS.contains(&without_prefix(name)));
        let mut passed_on: Vec<_> =
            passed_on.map(|(name, value)| (name.replacen("adbc.adbc.", "adbc.", 1), value.clone())).collect();
        // As Doris sets them: the standard ones first.
        passed_on.sort_by_key(|(name, _)| (name != keys::URI, name.starts_with(keys::ADBC_OPTION_PREFIX)));
        Ok(Self {
            target: AdbcTarget { driver, options: DatabaseOptions(passed_on) },
            times: Lookup::new(bare).time_style()?.unwrap_or(TimeStyle::Text),
            host: host.clone(),
        })
    }

    /// Each call gets a connection of its own.
    fn access(&self) -> Result<DriverAccess> {
        Ok(DriverAccess::new(&self.host.shared()?.sources.databases))
    }

    fn schema(&self, context: &Context, call: Call) -> Result<(SchemaRef, AdbcReader)> {
        let (schema, rest) = AdbcReader::stream(context, &self.access()?, &self.target, call)?;
        Ok((safe_schema(&schema, self.times), rest))
    }

    fn read(&self, context: &Context, request: AdbcRequest) -> Result<Rows> {
        let kind = RangeKind::Adbc(AdbcRange { target: self.target.clone(), request });
        let wanted = Wanted { times: self.times, ..Wanted::default() };
        let mut scanner = Scanner::in_context(&self.host, context.clone(), Properties::new());
        let schema = scanner.open_parsed(Ok(Range { kind, wanted, limit: None }), None)?;
        Ok(Rows::new(context, schema, Box::new(std::iter::from_fn(move || scanner.next_batch().transpose()))))
    }
}

impl Backend for Proxy {
    fn metadata(&self, context: &Context, request: Metadata) -> Result<Rows> {
        let (schema, batches) =
            AdbcReader::stream(context, &self.access()?, &self.target, Call::Metadata(request))?;
        Ok(Rows::new(context, schema, Box::new(batches)))
    }

    fn table_schema(&self, context: &Context, path: TablePath) -> Result<SchemaRef> {
        Ok(self.schema(context, Call::TableSchema(path))?.0)
    }

    fn option(&self, context: &Context, name: &str) -> Result<String> {
        let values = AdbcReader::start(
            context,
            &self.access()?,
            &self.target,
            Call::ConnectionOption(name.to_owned()),
        )?
        .values()?;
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
