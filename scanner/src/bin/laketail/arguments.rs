//! What users type.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use laketail::Scanner;

use crate::formats::Format;
use crate::options::Options;

const EXAMPLES: &str = r#"Examples:
  laketail tables fluss://localhost:9123
  laketail describe fluss://localhost:9123 shop.orders
  laketail query fluss://localhost:9123 "SELECT * FROM shop.orders LIMIT 10"
  laketail query fluss://localhost:9123 "SELECT * FROM shop.orders" --output orders.parquet"#;
const QUERY_EXAMPLES: &str = r#"Examples:
  laketail query fluss://localhost:9123 "SELECT id, status FROM shop.orders WHERE id > 100 LIMIT 10"
  laketail query fluss://localhost:9123 "SELECT count(*) FROM shop.orders" --option fluss.union_read.mode=required
  laketail query fluss://localhost:9123 "SELECT * FROM shop.orders" --output orders.csv"#;
const RANGE_EXAMPLES: &str = r#"Examples:
  laketail plan fluss://localhost:9123 "SELECT * FROM shop.orders" > ranges.jsonl
  laketail scan ranges.jsonl --format json"#;
const COMPLETION_EXAMPLES: &str = "Examples:
  source <(laketail completions bash)";

/// Reads an Apache Fluss table as its Paimon lake plus its log tail, merged by key.
#[derive(Parser)]
#[command(name = "laketail", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a statement and write its rows
    #[command(after_help = QUERY_EXAMPLES)]
    Query {
        #[command(flatten)]
        statement: Statement,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        reading: Reading,
    },
    /// List the tables
    Tables {
        /// fluss://host:port, or several host:port joined by commas
        uri: String,
        /// Only those of this database
        database: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// List a table's columns, with their types and keys
    Describe {
        #[command(flatten)]
        table: TableArgument,
        #[command(flatten)]
        output: Output,
    },
    /// Say what a statement will read, and why
    Explain(Statement),
    /// Print a statement's ranges, one JSON object a line, without secrets
    #[command(after_help = RANGE_EXAMPLES)]
    Plan(Statement),
    /// Read ranges and write their rows
    #[command(after_help = RANGE_EXAMPLES)]
    Scan {
        /// One JSON object of strings a line [default: standard input]
        #[arg(value_name = "FILE")]
        ranges: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        reading: Reading,
    },
    /// Check that a table's lake plus tail has the rows of its KV snapshot plus log
    Verify(TableArgument),
    /// Work with ADBC drivers
    #[command(subcommand)]
    Driver(DriverCommand),
    /// Print a shell's completion script
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

#[derive(Subcommand)]
pub enum DriverCommand {
    /// Load a driver as a range would, and print its path, digests, entry point, name and version
    ///
    /// --option takes a range's keys, such as driver_checksum, driver_entrypoint and uri.
    Check {
        /// An absolute path, a file:// URL, or a bare name in driver_dirs
        path: String,
    },
    /// Print an ADBC driver manifest, with which clients load laketail by its name
    ///
    /// Save it as ~/.config/adbc/drivers/laketail.toml, or as laketail.toml in a folder on ADBC_DRIVER_PATH.
    Manifest {
        /// liblaketail.so [default: the one that came with this program]
        library: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Statement {
    /// fluss://host:port, or several host:port joined by commas
    pub uri: String,
    /// SELECT *, columns or count(*) FROM db.table, with an optional WHERE and LIMIT
    pub sql: String,
}

#[derive(Args)]
pub struct TableArgument {
    /// fluss://host:port, or several host:port joined by commas
    pub uri: String,
    /// The database and the table
    #[arg(value_name = "DB.TABLE")]
    pub name: String,
}

#[derive(Args)]
pub struct Output {
    /// How to write the rows [default: by the extension of --output, or else table]
    #[arg(short, long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
    /// Write to this file, which appears only once it is complete; - is standard output
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Output {
    /// `None` for standard output.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref().filter(|file| *file != Path::new("-"))
    }
}

#[derive(Args)]
pub struct Reading {
    /// The most rows in a batch
    #[arg(long, value_name = "N", default_value_t = Scanner::DEFAULT_BATCH_ROWS)]
    pub batch_rows: NonZeroUsize,
    /// How many ranges to read at once; 1 keeps their order [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Print counters to standard error at the end
    #[arg(long)]
    pub stats: bool,
}
