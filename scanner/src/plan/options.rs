//! The planner's options, which have the names of Doris's catalog properties.

use std::time::Duration;

use crate::columns::TimeStyle;
use crate::error::{Result, bail, error};
use crate::range::keys::{FILTER_MODE, LOG_RANGE_ROWS, MAX_PARTITIONS, PARTITION_ROWS, SNAPSHOT_LEASE};
use crate::range::{Login, Lookup, Properties, StorageOptions, keys};
use crate::suggest::nearest;

const SESSION_MODE: &str = "fluss_union_read_mode";
pub(super) const MODE: &str = "fluss.union_read.mode";
pub(super) const MAX_TAIL_ROWS: &str = "fluss.union_read.max_tail_rows";
pub(super) const MAX_TOTAL_TAIL_ROWS: &str = "fluss.union_read.max_total_tail_rows";
const DORIS_NAMES: [&str; 4] = [MODE, SESSION_MODE, MAX_TAIL_ROWS, MAX_TOTAL_TAIL_ROWS];
const DEFAULT_PARTITION_ROWS: u64 = 1_000_000;
/// Doris's own default for `max_partitions`.
const DEFAULT_MAX_PARTITIONS: usize = 1024;
const DEFAULT_LOG_RANGE_ROWS: u64 = 4_000_000;
const DEFAULT_SNAPSHOT_LEASE: Duration = Duration::from_secs(3600);
const MAX_SNAPSHOT_LEASE: Duration = Duration::from_secs(24 * 3600);

/// Whether the lake is read together with the log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Auto,
    Required,
    Disabled,
}

/// Which conditions of a statement are applied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FilterMode {
    Exact,
    /// As `Exact`, but refuses a statement that looks like Doris's and may have lost a cast.
    ExactUnlessDoubtful,
    /// Those that are sure to mean what they say and can skip data. The caller filters again.
    Superset,
    /// None. The caller filters.
    None,
}

impl FilterMode {
    /// `None` if the option is not set.
    pub(crate) fn parse(map: Lookup<'_>) -> Result<Option<Self>> {
        let Some(text) = map.text(FILTER_MODE) else { return Ok(None) };
        Ok(Some(match text.to_ascii_lowercase().as_str() {
            "exact" => Self::Exact,
            "superset" => Self::Superset,
            "none" => Self::None,
            _ => bail!(InvalidInput, "`{FILTER_MODE}` must be exact, superset or none, not `{text}`"),
        }))
    }

    /// Whether the caller applies the condition and the `LIMIT` again, as Doris does.
    pub(crate) fn caller_filters(self) -> bool {
        matches!(self, Self::Superset | Self::None)
    }
}

#[derive(Debug)]
pub(crate) struct Options {
    pub(super) mode: Mode,
    pub(super) is_session_mode: bool,
    pub(super) log_range_rows: u64,
    /// `None` takes no lease.
    pub(super) snapshot_lease: Option<Duration>,
    pub(super) max_tail_rows: Option<u64>,
    pub(super) max_total_tail_rows: Option<u64>,
    pub(crate) lake: StorageOptions,
    /// For a comparison of the lake with Fluss, in which Fluss must not fill the lake's gaps.
    pub(super) takes_lake_as_is: bool,
    pub(crate) filter_mode: FilterMode,
    pub(crate) times: TimeStyle,
    pub(crate) partition_rows: u64,
    pub(crate) max_partitions: usize,
    /// The value of `laketail.force_panic`.
    pub(crate) panic_in: Option<String>,
}

impl Options {
    pub(crate) fn parse(properties: &Properties) -> Result<Self> {
        check_names(properties)?;
        let map = Lookup::new(properties);
        Ok(Self {
            mode: mode(map, SESSION_MODE)?.or(mode(map, MODE)?).unwrap_or(Mode::Auto),
            max_tail_rows: map.number(MAX_TAIL_ROWS, 1)?,
            max_total_tail_rows: map.number(MAX_TOTAL_TAIL_ROWS, 1)?,
            is_session_mode: map.text(SESSION_MODE).is_some(),
            log_range_rows: map.number(LOG_RANGE_ROWS, 1)?.unwrap_or(DEFAULT_LOG_RANGE_ROWS),
            snapshot_lease: Some(lease(map)?).filter(|lease| !lease.is_zero()),
            lake: StorageOptions::parse(properties),
            takes_lake_as_is: false,
            filter_mode: FilterMode::parse(map)?.unwrap_or(FilterMode::Exact),
            times: map.time_style()?.unwrap_or_default(),
            partition_rows: map.number(PARTITION_ROWS, 1)?.unwrap_or(DEFAULT_PARTITION_ROWS),
            max_partitions: map.number(MAX_PARTITIONS, 1)?.unwrap_or(DEFAULT_MAX_PARTITIONS),
            panic_in: map.text(keys::FORCE_PANIC).map(str::to_owned),
        })
    }
}

fn names() -> Vec<String> {
    let plain = DORIS_NAMES.into_iter().chain(keys::OPTIONS).chain(StorageOptions::names());
    plain.map(String::from).chain(Login::option_names()).collect()
}

/// Whether the planner takes an option of this name. If not, the name that it may have meant.
pub fn is_option(name: &str) -> Result<(), Option<String>> {
    if let Some(lake_name) = name.strip_prefix(keys::LAKE_OPTION_PREFIX) {
        let meant = || {
            StorageOptions::nearest_name(lake_name).map(|meant| [keys::LAKE_OPTION_PREFIX, meant].concat())
        };
        return if StorageOptions::is_known(lake_name) { Ok(()) } else { Err(meant()) };
    }
    match nearest(name, names()) {
        Some(known) if known == name => Ok(()),
        // Fluss's client has options without number, so only a near miss of ours is refused there.
        None if name.starts_with("fluss.client.") => Ok(()),
        meant => Err(meant),
    }
}

/// Doris cannot remove a property from a catalog, only make it blank.
fn check_names(properties: &Properties) -> Result<()> {
    for key in properties.keys().filter(|key| Lookup::new(properties).text(key).is_some()) {
        let Err(meant) = is_option(key) else { continue };
        let hint = meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
        if key.starts_with(keys::LAKE_OPTION_PREFIX) {
            bail!(
                InvalidInput,
                "the option `{key}` is not supported{hint}; of Paimon's options, only those of its catalog and storage are"
            );
        }
        bail!(
            InvalidInput,
            "unknown option `{key}`{hint}; the options are {} and {}*",
            names().join(", "),
            keys::LAKE_OPTION_PREFIX
        );
    }
    Ok(())
}

fn lease(map: Lookup<'_>) -> Result<Duration> {
    let Some(text) = map.text(SNAPSHOT_LEASE) else { return Ok(DEFAULT_SNAPSHOT_LEASE) };
    let lease = humantime::parse_duration(text).ok().filter(|lease| *lease <= MAX_SNAPSHOT_LEASE);
    lease.ok_or_else(|| {
        error!(InvalidInput, "`{SNAPSHOT_LEASE}` must be a time such as 30m, up to 24h, not `{text}`")
    })
}

fn mode(map: Lookup<'_>, key: &str) -> Result<Option<Mode>> {
    let Some(text) = map.text(key) else { return Ok(None) };
    Ok(Some(match text.to_ascii_lowercase().as_str() {
        "auto" => Mode::Auto,
        "required" => Mode::Required,
        "disabled" => Mode::Disabled,
        _ => bail!(InvalidInput, "`{key}` must be auto, required or disabled, not `{text}`"),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(options: &[(&str, &str)]) -> Result<Options> {
        Options::parse(&options.iter().map(|&(key, value)| (key.into(), value.into())).collect())
    }

    #[test]
    fn the_scan_outranks_the_catalog_which_outranks_the_default() {
        let mode = |options| parse(options).unwrap().mode;
        assert_eq!(mode(&[]), Mode::Auto);
        assert_eq!(mode(&[(MODE, " Required "), (SESSION_MODE, "")]), Mode::Required);
        assert_eq!(mode(&[(MODE, "required"), (SESSION_MODE, "DISABLED")]), Mode::Disabled);
    }

    #[test]
    fn the_reference_has_every_option_and_its_default() {
        let mut rows = crate::reference::rows("Options");
        rows.retain(|row| !row.name.ends_with(".NAME"));
        let mut names = names();
        names.sort();
        rows.sort_by_key(|row| row.name);
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.name)), names);
        let parsed = |options: &[_]| format!("{:?}", parse(options).unwrap());
        for (name, default) in rows.iter().filter_map(|row| Some((row.name, row.default?))) {
            assert_eq!(parsed(&[(name, default)]), parsed(&[]), "{name}");
        }
    }

    #[test]
    fn a_near_miss_of_a_login_option_is_refused_and_other_client_options_are_not() {
        let error = parse(&[("fluss.client.security.sasl.usernme", "ann")]).unwrap_err();
        assert!(error.to_string().contains("(did you mean `fluss.client.security.sasl.username`?)"));
        for name in ["fluss.client.request-timeout", keys::SASL_PASSWORD] {
            parse(&[(name, "1")]).unwrap();
        }
    }

    #[test]
    fn bad_input_is_named() {
        let error = |options| parse(options).unwrap_err().to_string();
        assert!(error(&[(MODE, "maybe"), (SESSION_MODE, "auto")]).contains("`maybe`"));
        assert!(error(&[("fluss.union_read.mod", "auto")]).contains("`fluss.union_read.mod`"));
    }
}
