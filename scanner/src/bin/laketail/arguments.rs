//! What users type.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use laketail::Scanner;

/// Reads an Apache Fluss table as its Paimon lake plus its log tail, merged by key.
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// An option under its Doris catalog name, such as fluss.union_read.mode=required
    #[arg(long = "option", global = true, value_name = "KEY=VALUE", value_parser = key_value)]
    pub options: Vec<(String, String)>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a statement and write its rows
    Query {
        #[command(flatten)]
        statement: Statement,
        #[command(flatten)]
        output: Output,
    },
    /// Print a statement's ranges, one JSON object a line, without secrets
    Plan(Statement),
    /// Say what a statement will read, and why
    Explain(Statement),
    /// Read ranges and write their rows
    Scan {
        /// One JSON object of strings a line [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Check that a table's lake plus tail has the rows of its KV snapshot plus log
    Verify {
        /// fluss://host:port, or several host:port joined by commas
        uri: String,
        /// A table with a primary key and a lake
        #[arg(value_name = "DB.TABLE")]
        table: String,
    },
    /// Work with ADBC drivers
    #[command(subcommand)]
    Driver(DriverCommand),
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
pub struct Output {
    /// How to write the rows
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    pub format: Format,
    /// Write to this file, which appears only once it is complete
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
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

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// Aligned text
    Table,
    /// With a header line
    Csv,
    /// One object a line
    Json,
    /// An Arrow IPC stream
    Arrow,
    /// Compressed with zstd
    Parquet,
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
