//! The command line. It only translates: planning and scanning are the library's.

mod arguments;
mod catalog;
mod destination;
mod drivers;
mod failure;
mod formats;
mod input;
mod interrupt;
mod option_file;
mod options;
mod progress;
mod run;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use laketail::{Host, Settings};

use self::arguments::{Arguments, Command, DriverCommand, Statement, TableArgument};
use self::destination::Stream;
use self::failure::{Failure, bad_input, exit_status};
use self::option_file::Names;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    limit_arenas();
    match execute(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has all that it wants.
        Err(_) if destination::was_closed_by_reader() => ExitCode::SUCCESS,
        Err(failure) => {
            let _nobody_to_tell = writeln!(io::stderr(), "laketail: {failure}");
            exit_status(&failure).into()
        }
    }
}

fn execute(arguments: Arguments) -> Result<(), Failure> {
    let program = std::env::current_exe()?;
    let home = program.parent().unwrap_or(&program);
    let host = &Host::new(Settings::load(home)?)?;
    let options = arguments.options.gather(match arguments.command {
        Command::Scan { .. } | Command::Driver(_) => Names::RangeKeys,
        _ => Names::PlannerOptions,
    })?;
    let plan = |statement: &Statement| laketail::plan(host, &statement.uri, &statement.sql, &options);
    match arguments.command {
        Command::Query { statement, output, reading } => {
            let plan = plan(&statement)?;
            run::write_rows(&output, &reading, |execution| plan.execute(host, execution))
        }
        Command::Tables { uri, database, output } => {
            catalog::write_tables(&laketail::tables(host, &uri, database.as_deref(), &options)?, &output)
        }
        Command::Describe { table: TableArgument { uri, name }, output } => {
            catalog::write_columns(&laketail::describe(host, &uri, &name, &options)?, &output)
        }
        Command::Explain(Statement { uri, sql }) => {
            Ok(write!(Stream::stdout()?, "{}", laketail::explain(host, &uri, &sql, &options)?)?)
        }
        Command::Plan(statement) => {
            let mut out = io::BufWriter::new(Stream::stdout()?);
            for range in plan(&statement)?.ranges {
                writeln!(out, "{}", serde_json::to_string(&range)?)?;
            }
            Ok(out.flush()?)
        }
        Command::Scan { ranges, output, reading } => {
            let ranges = input::read_ranges(ranges.as_deref())?;
            // In `plan | scan` that is also what a failed plan looks like, and it must not replace a file.
            if ranges.is_empty() && output.file().is_some() {
                return Err(bad_input("there are no ranges, so the output file would have no columns"));
            }
            run::write_rows(&output, &reading, |execution| {
                laketail::execute_ranges(host, ranges, &options, execution)
            })
        }
        Command::Verify(TableArgument { uri, name }) => {
            verify::report(&laketail::verify(host, &uri, &name, &options)?)
        }
        Command::Driver(DriverCommand::Check { path }) => drivers::check(host, path, options),
        Command::Driver(DriverCommand::Manifest { library }) => drivers::print_manifest(home, library),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "laketail", &mut script);
            Ok(Stream::stdout()?.write_all(&script)?)
        }
    }
}

/// glibc keeps freed memory in up to eight arenas for each core, which would take many threads far past
/// `memory_limit`. The library leaves this to its host, but this process is our own.
#[cfg(target_env = "gnu")]
fn limit_arenas() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: it takes only numbers, and no other thread has been started.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, cores as libc::c_int) };
}
