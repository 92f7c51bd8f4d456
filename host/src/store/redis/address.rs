//! A Redis URL, and connections to what it names.

use std::collections::BTreeMap;
use std::time::Duration;

use libbreaker_core::Quoted;
use redis::cluster::{ClusterClient, ClusterConnection};
use redis::{
    Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, RedisResult,
    TlsCertificates,
};

use super::sentinels::{Sentinels, Watch};
use crate::store::transport::decode;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const SENTINEL_PORT: u16 = 26379;
const MALFORMED: &str =
    "the URL is malformed; write redis://user:password@host:6379/0, percent-encoded";

/// A server, a cluster or a set of sentinels, and where our keys lie there.
#[derive(Clone)]
pub(crate) struct Address {
    servers: Servers,
    /// The file of certificates to trust in place of the system's. It is read for each connection,
    /// so that it can be replaced.
    ca: Option<String>,
    /// Starts every key. Its braces put them all in one slot of a cluster, whatever their names
    /// hold, so that one script can serve many breakers.
    pub(super) prefix: String,
}

#[derive(Clone)]
enum Servers {
    One(Box<ConnectionInfo>),
    Cluster(Vec<ConnectionInfo>),
    Sentinels(Box<Sentinels>),
}

pub(super) enum Connection {
    One(Box<redis::Connection>),
    Cluster(Box<ClusterConnection>),
}

/// The parameters of a URL that have not been used yet.
struct Parameters(BTreeMap<String, String>);

impl Parameters {
    fn parse(query: Option<&str>) -> Result<Self, String> {
        let mut parameters = BTreeMap::new();
        for pair in query.into_iter().flat_map(|query| query.split('&')) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if parameters.insert(key.to_owned(), decode(value)?).is_some() {
                return Err("the URL gives a parameter twice".into());
            }
        }
        Ok(Self(parameters))
    }

    fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }
}

impl Address {
    /// Reads what follows `scheme://`.
    pub fn parse(scheme: &str, url: &str) -> Result<Self, String> {
        let (base, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (tls, kind) = match (base, kind) {
            ("unix", "") | ("redis" | "valkey", "unix") => (false, "unix"),
            ("redis" | "valkey", "" | "cluster" | "sentinel") => (false, kind),
            ("rediss" | "valkeys", "" | "cluster" | "sentinel") => (true, kind),
            _ => {
                return Err("the URL must start with file://, redis://, rediss://, \
                    redis+cluster://, redis+sentinel:// or redis+unix://"
                    .into());
            }
        };
        let (url, query) = url.split_once('?').map_or((url, None), |(url, it)| (url, Some(it)));
        let mut parameters = Parameters::parse(query)?;
        let prefix = parameters.take("prefix").unwrap_or("libbreaker".into());
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.:".contains(letter);
        if prefix.is_empty() || !prefix.chars().all(plain) {
            return Err("the URL's prefix must be of letters, digits and - _ . :".into());
        }
        let (ca, verifies) = if tls { trust(&mut parameters)? } else { (None, true) };
        let node = |rest: &str| {
            let scheme = if tls { "rediss" } else { "redis" };
            let url = format!("{scheme}://{rest}{}", if verifies { "" } else { "#insecure" });
            url.into_connection_info().map_err(|_| String::from(MALFORMED))
        };

        let servers = match kind {
            "cluster" => {
                let (user, hosts) = split_user(url);
                let nodes = hosts.split(',').map(|host| node(&format!("{user}{}", host.trim())));
                Servers::Cluster(nodes.collect::<Result<_, _>>()?)
            }
            "sentinel" => sentinels(url, &mut parameters, &node)?,
            "unix" => Servers::One(socket(url, &mut parameters, &node)?.into()),
            _ => Servers::One(node(url)?.into()),
        };
        if !parameters.0.is_empty() {
            // Not which: a stray ? in a password would show the rest of it.
            return Err("the URL has a parameter that its kind does not take; all take prefix, \
                rediss takes ca and verify, unix db, and sentinel sentinel_user and sentinel_password"
                .into());
        }
        Ok(Self { servers, ca, prefix: format!("{prefix}:{{v1}}:") })
    }

    pub(super) fn is_cluster(&self) -> bool {
        matches!(self.servers, Servers::Cluster(_))
    }

    /// A connection whose commands give up after `timeout`.
    pub(super) fn connect(&self, timeout: Duration, watch: &mut Watch) -> RedisResult<Connection> {
        let node = match &self.servers {
            Servers::One(node) => (**node).clone(),
            Servers::Sentinels(sentinels) => {
                watch.find(sentinels, &|it| self.connect_to(it.clone(), CONNECT_TIMEOUT))?
            }
            Servers::Cluster(nodes) => {
                let mut builder = ClusterClient::builder(nodes.clone()).retries(2);
                if let Some(certificates) = self.certificates()? {
                    builder = builder.certs(certificates);
                }
                let builder = builder.connection_timeout(CONNECT_TIMEOUT).response_timeout(timeout);
                let connection =
                    builder.max_retry_wait(100).min_retry_wait(10).build()?.get_connection()?;
                connection.set_write_timeout(Some(timeout))?;
                return Ok(Connection::Cluster(connection.into()));
            }
        };
        self.connect_to(node, timeout).map(|connection| Connection::One(connection.into()))
    }

    fn connect_to(
        &self,
        node: ConnectionInfo,
        timeout: Duration,
    ) -> RedisResult<redis::Connection> {
        let client = match self.certificates()? {
            Some(certificates) => Client::build_with_tls(node, certificates),
            None => Client::open(node),
        };
        let connection = client?.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(timeout))?;
        connection.set_write_timeout(Some(timeout))?;
        Ok(connection)
    }

    fn certificates(&self) -> RedisResult<Option<TlsCertificates>> {
        let root_cert = self.ca.as_ref().map(std::fs::read).transpose()?;
        Ok(root_cert.map(|pem| TlsCertificates { client_tls: None, root_cert: Some(pem) }))
    }

    pub(super) fn has_sentinels(&self) -> bool {
        matches!(self.servers, Servers::Sentinels(_))
    }

    /// Whether sentinels have named another master since the last connection. Unless it `may_ask`
    /// them, this goes by what the store's other thread has heard.
    pub(super) fn has_moved(&self, watch: &mut Watch, may_ask: bool) -> bool {
        let Servers::Sentinels(sentinels) = &self.servers else { return false };
        if may_ask {
            watch.check(sentinels, &|it| self.connect_to(it.clone(), CONNECT_TIMEOUT));
        }
        watch.has_moved(sentinels)
    }
}

/// Reads `user:password@host:port/db` as a URL of the address's own scheme.
type Node<'a> = &'a dyn Fn(&str) -> Result<ConnectionInfo, String>;

/// The login with its `@`, and the rest.
fn split_user(url: &str) -> (&str, &str) {
    url.split_at(url.rfind('@').map_or(0, |at| at + 1))
}

/// The file of certificates, and whether the server's is verified at all.
fn trust(parameters: &mut Parameters) -> Result<(Option<String>, bool), String> {
    // An error means that the application has chosen a provider, which then serves us too.
    #[allow(deprecated, reason = "the other provider is a long C build on every platform")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match (parameters.take("ca"), parameters.take("verify").as_deref()) {
        (None, None) => Ok((None, true)),
        (None, Some("none")) => Ok((None, false)),
        (None, Some(_)) => Err("the URL's verify can only be none; leave it out to verify".into()),
        (Some(_), Some(_)) => Err("the URL's ca and verify exclude each other; keep one".into()),
        (Some(path), None) => {
            let refuse =
                |why: &dyn std::fmt::Display| format!("the ca file {} {why}", Quoted(&path));
            let unreadable = |error| refuse(&format_args!("cannot be read: {error}"));
            if !std::fs::read_to_string(&path).map_err(unreadable)?.contains("BEGIN CERTIFICATE") {
                return Err(refuse(&"holds no certificate in PEM form"));
            }
            // A daemon may change directory before it connects again.
            let whole = std::path::absolute(&path).map_err(unreadable)?;
            Ok((Some(whole.to_string_lossy().into()), true))
        }
    }
}

/// Reads `user:password@a:26379,b:26379/master/db`. The login is the master's.
fn sentinels(url: &str, parameters: &mut Parameters, node: Node<'_>) -> Result<Servers, String> {
    let (user, rest) = split_user(url);
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (master, db) = path.split_once('/').unwrap_or((path, ""));
    if master.is_empty() {
        return Err("name the master, as in redis+sentinel://a:26379,b:26379/mymaster".into());
    }
    let mut login = RedisConnectionInfo::default();
    if let Some(user) = parameters.take("sentinel_user") {
        login = login.set_username(user);
    }
    if let Some(password) = parameters.take("sentinel_password") {
        login = login.set_password(password);
    }
    let sentinel = |host: &str| {
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let host = if has_port { host.into() } else { format!("{host}:{SENTINEL_PORT}") };
        Ok(node(&host)?.set_redis_settings(login.clone()))
    };
    let all = hosts.split(',').map(str::trim).map(sentinel).collect::<Result<_, String>>()?;
    let login = node(&format!("{user}master/{db}"))?.redis_settings().clone();
    let (master, moves) = (decode(master)?, Default::default());
    Ok(Servers::Sentinels(Sentinels { all, master, login, moves }.into()))
}

/// Reads `user:password@/path/to/socket`.
fn socket(
    url: &str,
    parameters: &mut Parameters,
    node: Node<'_>,
) -> Result<ConnectionInfo, String> {
    let (user, path) = url.split_at(url.find('/').unwrap_or(url.len()));
    let address = ConnectionAddr::Unix(decode(path)?.into());
    if !(user.is_empty() || user.ends_with('@')) || path.len() < 2 {
        return Err("give a socket's full path, as in redis+unix:///run/redis.sock".into());
    }
    if !address.is_supported() {
        return Err("this system has no unix sockets".into());
    }
    let db = parameters.take("db").unwrap_or_default();
    Ok(node(&format!("{user}socket/{db}"))?.set_addr(address))
}
