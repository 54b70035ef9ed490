//! The command line. It only translates: planning and scanning are the library's.

mod arguments;
mod destination;
mod formats;
mod range_file;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use laketail::{Host, Properties, Settings};

use self::arguments::{Arguments, Command, DriverCommand, Statement};
use self::run::Job;

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn main() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has all that it wants.
        Err(_) if destination::was_closed_by_reader() => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("laketail: {failure}");
            ExitCode::FAILURE
        }
    }
}

fn execute(arguments: Arguments) -> Result<(), Failure> {
    let program = std::env::current_exe()?;
    let host = Host::new(Settings::load(program.parent().unwrap_or(&program))?)?;
    let options: Properties = arguments.options.into_iter().collect();
    let plan = |statement: &Statement| laketail::plan(&host, &statement.uri, &statement.sql, &options);
    match arguments.command {
        Command::Plan(statement) => {
            let mut out = io::BufWriter::new(destination::Stream::stdout()?);
            for range in plan(&statement)?.ranges {
                writeln!(out, "{}", serde_json::to_string(&range)?)?;
            }
            Ok(out.flush()?)
        }
        Command::Explain(Statement { uri, sql }) => {
            Ok(write!(destination::Stream::stdout()?, "{}", laketail::explain(&host, &uri, &sql, &options)?)?)
        }
        Command::Query { statement, output } => Job::of_plan(plan(&statement)?).run(&host, &options, &output),
        Command::Driver(DriverCommand::Check { path }) => check_driver(&host, path, options),
        Command::Scan { file, output } => {
            Job::of_ranges(range_file::read(file.as_deref())?)?.run(&host, &options, &output)
        }
    }
}

fn check_driver(host: &Host, path: String, mut range: Properties) -> Result<(), Failure> {
    range.insert("driver_path".into(), path);
    let report = laketail::check_driver(host, &range)?;
    let (name, version) = report.identity.unwrap_or_else(|error| {
        (format!("unknown without a connection; try --option uri=... ({error})"), "unknown".into())
    });
    let mut out = destination::Stream::stdout()?;
    for (label, value) in [
        ("path", report.path.display().to_string()),
        ("md5", report.md5),
        ("sha256", report.sha256),
        ("entry point", report.entry_point),
        ("ADBC", report.adbc_version.into()),
        ("name", name),
        ("version", version),
    ] {
        writeln!(out, "{label:<12} {value}")?;
    }
    Ok(())
}
