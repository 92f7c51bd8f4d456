//! Finding the master through its sentinels, and noticing when they name another.
//!
//! After a planned failover the old master goes on taking writes for about ten seconds, so waiting
//! for it to fail would leave members and operators on different servers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis::{
    Connection, ConnectionAddr, ConnectionInfo, ErrorKind, RedisConnectionInfo, RedisError,
    RedisResult, cmd,
};

/// How often the sentinels are asked.
pub(super) const ASK_EVERY: Duration = Duration::from_secs(1);
/// The pause after none has answered, since waiting for them holds up the news of changes.
const PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Sentinels {
    pub all: Vec<ConnectionInfo>,
    /// The name that they know the master by, and how to log in to it.
    pub master: String,
    pub login: RedisConnectionInfo,
    /// How often any of the store's threads has found that the master has moved.
    pub moves: Arc<AtomicU32>,
}

/// What one thread knows of the sentinels.
#[derive(Default)]
pub(super) struct Watch {
    /// The sentinel that answered last.
    kept: Option<(Connection, ConnectionInfo)>,
    master: Option<(String, u16)>,
    /// The count of moves when this thread last connected to the master.
    moves: u32,
    next_ask: Option<Instant>,
}

type Connect<'a> = &'a dyn Fn(&ConnectionInfo) -> RedisResult<Connection>;

impl Watch {
    /// Where to connect to.
    pub fn find(&mut self, of: &Sentinels, connect: Connect<'_>) -> RedisResult<ConnectionInfo> {
        let found = self.ask(of, connect)?;
        self.moves = of.moves.load(Relaxed);
        Ok(found)
    }

    /// Asks the sentinels, if it is time to.
    pub fn check(&mut self, of: &Sentinels, connect: Connect<'_>) {
        if self.next_ask.is_some_and(|time| Instant::now() >= time)
            && self.ask(of, connect).is_err()
        {
            self.next_ask = Some(Instant::now() + PAUSE);
        }
    }

    /// Whether the master has moved since [`Self::find`].
    pub fn has_moved(&self, of: &Sentinels) -> bool {
        of.moves.load(Relaxed) != self.moves
    }

    /// Takes the word of the first sentinel that knows the master.
    fn ask(&mut self, of: &Sentinels, connect: Connect<'_>) -> RedisResult<ConnectionInfo> {
        // A little early, so that a listener's wait of the same length has always reached it.
        self.next_ask = Some(Instant::now() + ASK_EVERY * 9 / 10);
        let unknown = (ErrorKind::Client, "no sentinel knows the master", of.master.clone());
        let mut error = RedisError::from(unknown);
        let fresh = of.all.iter().map(|sentinel| Ok((connect(sentinel)?, sentinel.clone())));
        for sentinel in self.kept.take().map(Ok).into_iter().chain(fresh) {
            let answer = sentinel.and_then(|(mut connection, info)| {
                let mut ask = cmd("SENTINEL");
                ask.arg("get-master-addr-by-name").arg(&of.master);
                let found: Option<(String, u16)> = ask.query(&mut connection)?;
                Ok(found.map(|found| (found, connection, info)))
            });
            match answer {
                Ok(Some((found, connection, info))) => {
                    if self.master.replace(found.clone()).is_some_and(|before| before != found) {
                        of.moves.fetch_add(1, Relaxed);
                    }
                    self.kept = Some((connection, info.clone()));
                    return Ok(at(info, found).set_redis_settings(of.login.clone()));
                }
                Ok(None) => {}
                Err(failure) => error = failure,
            }
        }
        Err(error)
    }
}

/// The same kind of connection, to another server.
fn at(info: ConnectionInfo, server: (String, u16)) -> ConnectionInfo {
    let mut address = info.addr().clone();
    if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
        &mut address
    {
        (*host, *port) = server;
    }
    info.set_addr(address)
}
