//! The `breaker` command, which shows and steers a fleet.
#![forbid(unsafe_code)]

mod args;
mod change;
mod check;
mod failure;
mod fleet;
mod json;
mod list;
mod log;
mod output;
mod secret;
mod serve;
mod status;
mod why;
mod wording;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

use args::{Args, Command};
use failure::Failure;
use fleet::Fleet;
use output::Output;

fn main() -> ExitCode {
    let done = match Args::try_parse() {
        Ok(args) => run(args),
        Err(error) if error.use_stderr() => Err(Failure::Usage(error.to_string())),
        Err(help) => help.print().map_err(Failure::Output),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

fn run(Args { command, source, json }: Args) -> Result<(), Failure> {
    let out = &mut Output::new(json);
    let fleet = |create| Fleet::new(&source, create);
    match command {
        Command::List => list::run(fleet(false)?, out),
        Command::Why { name } => why::run(fleet(false)?, &name, out),
        Command::Open { target, period } => {
            change::open(fleet(target.force)?, &target, period, out)
        }
        Command::Close { target } => change::close(fleet(target.force)?, &target, out),
        Command::Set { target, options, life } => {
            change::set(fleet(target.force)?, &target, &options, life, out)
        }
        Command::Unset { target, keys } => change::unset(fleet(target.force)?, &target, &keys, out),
        Command::Log { name, follow, force } => {
            log::run(fleet(false)?, name.as_deref(), follow, force, out)
        }
        Command::Check { file, names, all } => check::run(&file, &names, all, out),
        Command::Serve { listen } => serve::run(fleet(false)?, &listen, out),
    }?;
    out.flush()
}
