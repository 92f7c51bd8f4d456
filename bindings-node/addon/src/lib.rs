//! The napi engine: the runtime's breakers, which add config files and the fleet to the core's.

mod shell;

use std::{ffi::c_void, path::Path, ptr, sync::Arc};

use libbreaker_bridge::{Bridge, Out};
use libbreaker_host::{Hub, Time};
use napi::bindgen_prelude::{AsyncTask, Float64ArraySlice, Function};
use napi::{Env, Error, Result, Task, check_status, sys};
use napi_derive::napi;
use shell::{Member, Native};

/// What the addon keeps for each loading of it: workers share nothing, and all is dropped with its environment.
struct Realm {
    bridge: Bridge<Native>,
    /// JavaScript's array, which it holds for as long as it can call us.
    out: *mut [f64; Out::LENGTH],
}

/// Must come first, once. Results will be left in `out`, which must not be on V8's own heap, where it could move.
#[napi(catch_unwind)]
pub fn attach(env: Env, mut out: Float64ArraySlice) -> Result<()> {
    unsafe extern "C" fn finalize(_: sys::napi_env, realm: *mut c_void, _: *mut c_void) {
        // SAFETY: this is the box below, and no call can follow.
        drop(unsafe { Box::from_raw(realm.cast::<Realm>()) });
    }
    // SAFETY: JavaScript does not run while we write to the array.
    let out =
        unsafe { out.as_mut() }.first_chunk_mut().ok_or(Error::from_reason("out is too short"))?;
    let realm = Box::into_raw(Box::new(Realm { bridge: Bridge::new(Native::default()), out }));
    // SAFETY: the environment is live, and takes over the box. napi's own wrapper takes a global lock at each use.
    check_status!(unsafe {
        sys::napi_set_instance_data(env.raw(), realm.cast(), Some(finalize), ptr::null_mut())
    })
}

#[inline]
fn with<R>(env: Env, action: impl FnOnce(&mut Bridge<Native>) -> R) -> Result<R> {
    let mut realm = ptr::null_mut();
    // SAFETY: only `attach` sets the data. An environment has one thread, and `action` runs no JavaScript.
    unsafe {
        sys::napi_get_instance_data(env.raw(), &mut realm);
        let realm =
            realm.cast::<Realm>().as_mut().ok_or_else(|| Error::from_reason("not attached"))?;
        let result = action(&mut realm.bridge);
        *realm.out = realm.bridge.out.0;
        Ok(result)
    }
}

macro_rules! export {
    ($($name:ident($($arg:ident: $type:ident),*) $(-> $result:ident)?;)*) => {$(
        #[napi(catch_unwind)]
        #[allow(unused_parens, clippy::too_many_arguments)]
        pub fn $name(env: Env, $($arg: $type),*) -> Result<($($result)?)> {
            with(env, |bridge| bridge.$name($($arg),*))
        }
    )*};
}

libbreaker_bridge::exports!(export);

#[napi(catch_unwind)]
pub fn load(env: Env, path: String) -> Result<String> {
    with(env, |bridge| bridge.add_registry(Hub::load(Path::new(&path), Time::System).map(Arc::new)))
}

#[napi(catch_unwind)]
pub fn reload(env: Env, registry: u32) -> Result<String> {
    let hub = hub(env, registry)?;
    with(env, |bridge| libbreaker_bridge::refusal(hub.reload().map(|all| bridge.shell.post(all))))
}

/// Has `ping` called when the fleet has posted mail, if this registry has a store. It keeps no process alive.
#[napi(catch_unwind)]
pub fn watch(env: Env, registry: u32, ping: Function<(), ()>) -> Result<bool> {
    let watched = hub(env, registry)?.has_store();
    if watched {
        let ping = ping.build_threadsafe_function().weak().max_queue_size().build()?;
        with(env, |bridge| bridge.shell.watch(ping))?;
    }
    Ok(watched)
}

/// `ready` or `close`, which block, on a thread of libuv's.
pub struct Exchange(Arc<Hub<Member>>, bool);

impl Task for Exchange {
    type Output = bool;
    type JsValue = bool;

    fn compute(&mut self) -> Result<bool> {
        let Self(hub, last) = self;
        if *last {
            hub.close();
        }
        Ok(*last || hub.ready())
    }

    fn resolve(&mut self, _: Env, known: bool) -> Result<bool> {
        Ok(known)
    }
}

#[napi(catch_unwind)]
pub fn exchange(env: Env, registry: u32, last: bool) -> Result<AsyncTask<Exchange>> {
    Ok(AsyncTask::new(Exchange(hub(env, registry)?, last)))
}

/// For a process or worker that is exiting, and cannot await.
#[napi(catch_unwind)]
pub fn close_now(env: Env, registry: u32) -> Result<()> {
    hub(env, registry).map(|hub| hub.close())
}

fn hub(env: Env, registry: u32) -> Result<Arc<Hub<Member>>> {
    with(env, |bridge| bridge.registry(registry).cloned())?
        .ok_or_else(|| Error::from_reason("no such registry"))
}
