//! The `store` URL, and connections to what it names.

use std::time::Duration;

use libbreaker_core::ConfigError;
use redis::cluster::ClusterClient;
use redis::{Client, ConnectionLike, RedisResult};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// A server or a cluster, and where our keys lie in it.
#[derive(Clone)]
pub(super) struct Address {
    servers: Servers,
    /// Starts every key. Its braces put them all in one slot of a cluster, whatever their names
    /// hold, so that one script can serve many breakers.
    prefix: String,
}

#[derive(Clone)]
enum Servers {
    One(Box<Client>),
    Cluster(Vec<String>),
}

impl Address {
    /// No error quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, ConfigError> {
        let refuse = |why: &str| ConfigError::new(format!("store: {why}"));
        let (url, query) = url.split_once('?').unwrap_or((url, "prefix=libbreaker"));
        let prefix = query.strip_prefix("prefix=").unwrap_or_default();
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.:".contains(letter);
        if prefix.is_empty() || !prefix.chars().all(plain) {
            return Err(refuse(
                "the URL's only parameter is ?prefix=NAME, of letters, digits and - _ . :",
            ));
        }
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let open = |url: &str| {
            Client::open(url).map_err(|_| {
                refuse("the URL is malformed; write redis://user:password@host:6379/0, percent-encoded")
            })
        };
        let servers = match scheme.as_str() {
            "redis" | "rediss" | "valkey" | "valkeys" => Servers::One(open(url)?.into()),
            "redis+cluster" | "rediss+cluster" => {
                let scheme = scheme.trim_end_matches("+cluster");
                let (user, hosts) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
                let nodes =
                    hosts.split(',').map(|host| format!("{scheme}://{user}{}", host.trim()));
                Servers::Cluster(
                    nodes.map(|node| open(&node).map(|_| node)).collect::<Result<_, _>>()?,
                )
            }
            _ => {
                return Err(refuse(
                    "the URL must start with redis://, rediss:// or redis+cluster://",
                ));
            }
        };
        if scheme.starts_with("rediss") || scheme == "valkeys" {
            // An error means that the application has chosen a provider, which then serves us too.
            #[allow(deprecated, reason = "the other provider is a long C build on every platform")]
            let _ = rustls::crypto::ring::default_provider().install_default();
        }
        Ok(Self { servers, prefix: format!("{prefix}:{{v1}}:") })
    }

    /// The key of this `kind`, for the breaker called `name`.
    pub fn key(&self, kind: &str, name: &str) -> String {
        format!("{}{kind}:{name}", self.prefix)
    }

    /// The key of the stream of changes.
    pub fn changes(&self) -> String {
        format!("{}changes", self.prefix)
    }

    /// A connection whose commands give up after `timeout`.
    pub fn connect(&self, timeout: Duration) -> RedisResult<Box<dyn ConnectionLike>> {
        match &self.servers {
            Servers::One(client) => {
                let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
                connection.set_read_timeout(Some(timeout))?;
                connection.set_write_timeout(Some(timeout))?;
                Ok(Box::new(connection))
            }
            Servers::Cluster(nodes) => {
                let builder = ClusterClient::builder(nodes.iter().map(String::as_str)).retries(2);
                let builder = builder.connection_timeout(CONNECT_TIMEOUT).response_timeout(timeout);
                let connection =
                    builder.max_retry_wait(100).min_retry_wait(10).build()?.get_connection()?;
                connection.set_write_timeout(Some(timeout))?;
                Ok(Box::new(connection))
            }
        }
    }
}
