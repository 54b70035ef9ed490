//! The command line. It only translates: planning and scanning are the library's.

mod arguments;
mod destination;
mod drivers;
mod formats;
mod range_file;
mod run;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use laketail::{Host, Properties, Settings};

use self::arguments::{Arguments, Command, DriverCommand, Statement};
use self::run::Job;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[global_allocator]
static ALLOCATOR: laketail::Allocator = laketail::Allocator;

fn main() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has all that it wants.
        Err(_) if destination::was_closed_by_reader() => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("laketail: {failure}");
            if failure.is::<verify::Disagreement>() { ExitCode::from(3) } else { ExitCode::FAILURE }
        }
    }
}

fn execute(arguments: Arguments) -> Result<(), Failure> {
    let program = std::env::current_exe()?;
    let home = program.parent().unwrap_or(&program);
    let host = Host::new(Settings::load(home)?)?;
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
        Command::Verify { uri, table } => verify::report(&laketail::verify(&host, &uri, &table, &options)?),
        Command::Query { statement, output } => Job::of_plan(plan(&statement)?).run(&host, &options, &output),
        Command::Driver(DriverCommand::Check { path }) => drivers::check(&host, path, options),
        Command::Driver(DriverCommand::Manifest { library }) => drivers::print_manifest(home, library),
        Command::Scan { file, output } => {
            Job::of_ranges(range_file::read(file.as_deref())?)?.run(&host, &options, &output)
        }
    }
}
