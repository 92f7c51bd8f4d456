//! The command line. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use libbreaker_core::ConfigError;
use libbreaker_core::options::{Unit, Value, check_name, parse};
use libbreaker_core::time::Nanos;

const AFTER_HELP: &str = "\
Examples:
  breaker list --store redis://cache.internal:6379
  breaker why payments --config breakers.toml
  breaker open payments --for 20min --note \"the provider is migrating\"
  breaker set payments mode=force_closed --for 1h

Exit status: 0 done, 1 refused, 2 wrong usage, 3 the store failed.";

/// See and steer a fleet of circuit breakers
#[derive(Parser)]
#[command(name = "breaker", version, after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub source: Source,
    /// Print JSON
    #[arg(long, global = true, display_order = 102)]
    pub json: bool,
}

// clap is not told of BREAKER__STORE, since its help would show the value.
#[derive(clap::Args)]
pub struct Source {
    /// The fleet's store [default: BREAKER__STORE, or else the store of --config]
    #[arg(long, global = true, value_name = "URL", display_order = 100)]
    pub store: Option<String>,
    /// The members' config file
    #[arg(long, global = true, value_name = "FILE", display_order = 101)]
    pub config: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List every breaker, with those that need attention first
    List,
    /// Explain the state of one breaker
    Why {
        /// The breaker's name
        #[arg(value_parser = name)]
        name: String,
    },
    /// Open a breaker for the whole fleet
    Open {
        #[command(flatten)]
        target: Target,
        /// How long until the first probe, such as 20min
        #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
        period: Nanos,
    },
    /// Close a breaker for the whole fleet
    Close {
        #[command(flatten)]
        target: Target,
    },
    /// Override options in every member, for a while
    Set {
        #[command(flatten)]
        target: Target,
        /// Options as in a config file, such as timeout=2s or mode=force_closed
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = option)]
        options: Vec<(String, String)>,
        /// How long they hold, such as 1h
        #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
        life: Nanos,
    },
    /// Remove overrides
    Unset {
        #[command(flatten)]
        target: Target,
        /// The options to give back [default: all]
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Show the history of transitions and overrides, oldest first
    Log {
        /// Show only this breaker
        #[arg(value_parser = name)]
        name: Option<String>,
        /// Keep printing changes as they come
        #[arg(long, short)]
        follow: bool,
        /// Take a name that the fleet has never seen
        #[arg(long)]
        force: bool,
    },
    /// Check a config file, and show each option's value and where it comes from
    Check {
        /// A TOML, YAML or JSON file
        file: PathBuf,
        /// Show only these breakers
        #[arg(value_name = "NAME", value_parser = name)]
        names: Vec<String>,
        /// Also show the options that are left at their defaults
        #[arg(long)]
        all: bool,
    },
    /// Serve a read-only live page, and /metrics
    Serve {
        /// HOST:PORT, or a port on 127.0.0.1; port 0 takes any free one
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7117")]
        listen: String,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The breaker's name
    #[arg(value_parser = name)]
    pub name: String,
    /// Your reason, which `why` and `log` will show
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub note: String,
    /// Take a name that the fleet has never seen; for `set`, also options that contradict others
    #[arg(long)]
    pub force: bool,
}

fn name(text: &str) -> Result<String, ConfigError> {
    check_name(text).map(|()| text.into())
}

fn duration(text: &str) -> Result<Nanos, String> {
    // clap names the flag itself.
    let length = parse::duration("--for", Value::Text(text), Unit::Refused);
    length.map_err(|error| error.message().trim_start_matches("--for: ").into())
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as timeout=2s")?;
    Ok((key.trim().into(), value.trim().into()))
}
