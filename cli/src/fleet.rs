//! Finds the store that the command line means, and the breaker that it names.

use libbreaker_core::Quoted;
use libbreaker_core::options::nearest;
use libbreaker_core::registry::Config;
use libbreaker_host::load_config;
use libbreaker_host::operator::{Operator, Survey};

use crate::args::Source;
use crate::failure::Failure;
use crate::secret;

pub const GARBAGE: &str = "the store holds data that libbreaker did not write, which is left out";

pub struct Fleet {
    pub operator: Operator,
    /// That of `--config`, or an empty one.
    pub config: Config,
    /// The store's URL, fit to be shown.
    pub store: String,
}

impl Fleet {
    /// Connects to nothing yet. With `create`, a store's folder need not exist.
    pub fn new(source: &Source, create: bool) -> Result<Self, Failure> {
        let config = source.config.as_deref().map(load_config).transpose()?.unwrap_or_default();
        let variable = std::env::var("BREAKER__STORE").ok().filter(|url| !url.is_empty());
        let Some(url) = source.store.as_deref().or(config.store()).or(variable.as_deref()) else {
            let mend = "give --store URL, set BREAKER__STORE, or give --config a file with a store";
            return Err(Failure::Usage(format!("error: no store is named; {mend}")));
        };
        let (operator, store) = (Operator::new(url, create)?, secret::without_password(url));
        Ok(Self { operator, config, store })
    }

    /// Reads one breaker. A name that neither the fleet nor the config has is refused, with `mend`
    /// at the end of the message.
    pub fn find(&mut self, name: &str, mend: &str) -> Result<Survey, Failure> {
        let survey = self.operator.look(name)?;
        let configured = self.config.names();
        if !survey.breakers.is_empty() || configured.contains(&name) {
            return Ok(survey);
        }
        let seen = self.operator.names()?;
        let hint = match nearest(name, seen.iter().map(String::as_str).chain(configured)) {
            Some((other, _)) => format!("The nearest is {}.", Quoted(other)),
            None => format!("It has seen none at all; is {} the right store?", self.store),
        };
        let name = Quoted(name);
        Err(Failure::Refused(format!("the fleet has never seen a breaker {name}. {hint}{mend}")))
    }

    /// Refuses a name that is likely a slip, unless forced.
    pub fn check_name(&mut self, name: &str, force: bool) -> Result<(), Failure> {
        if !force {
            self.find(name, " To use the name anyway, add --force.")?;
        }
        Ok(())
    }
}
