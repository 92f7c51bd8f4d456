//! The ways in which the command fails, and their exit statuses.

use std::io;
use std::process::ExitCode;

use libbreaker_core::ConfigError;
use libbreaker_host::operator;

use crate::output::tell;

pub enum Failure {
    /// A name, an option, a file or an address was not accepted, and nothing changed.
    Refused(String),
    /// The command line is wrong. The text is complete, and may have several lines.
    Usage(String),
    /// The store could not be read, or did not confirm a change.
    Store(String),
    /// Standard output could not be written.
    Output(io::Error),
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let (status, message) = match self {
            Self::Refused(message) => (1, message),
            Self::Output(error) => (1, format!("cannot write the output: {error}")),
            Self::Store(message) => (3, message),
            Self::Usage(text) => {
                text.lines().for_each(tell);
                return ExitCode::from(2);
            }
        };
        tell(&format!("error: {message}"));
        ExitCode::from(status)
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<operator::Error> for Failure {
    fn from(error: operator::Error) -> Self {
        match error {
            operator::Error::Refused(error) => error.into(),
            operator::Error::Store(why) => Self::Store(why),
        }
    }
}
