//! The napi engine: the host crate's breakers, which add config files and the fleet to the core's.
#![warn(clippy::undocumented_unsafe_blocks)]

mod inbox;
mod shell;

use std::{ffi::c_void, path::Path, ptr, sync::Arc};

use libbreaker_bridge::{Bridge, Buffer};
use libbreaker_host::{Hub, Time, Variables};
use napi::bindgen_prelude::{AsyncTask, Float64ArraySlice, Function};
use napi::{Env, Error, Result, Task, check_status, sys};
use napi_derive::napi;
use shell::{Address, Native};

/// Must come before the rest, once. Each loading of the addon gets a bridge of its own, which is
/// dropped with its environment. `numbers` must not be on V8's own heap, where it could move.
#[napi(catch_unwind)]
pub fn attach(env: Env, mut numbers: Float64ArraySlice) -> Result<()> {
    unsafe extern "C" fn finalize(_: sys::napi_env, bridge: *mut c_void, _: *mut c_void) {
        // SAFETY: this is the box below, and no call can follow.
        drop(unsafe { Box::from_raw(bridge.cast::<Bridge<Native>>()) });
    }
    // SAFETY: JavaScript holds the array for as long as it can call us, and does not run while we
    // use it. A cell has the layout of its value.
    let buffer = unsafe {
        let numbers = numbers.as_mut().first_chunk_mut::<{ Buffer::LENGTH }>();
        Buffer(&*ptr::from_mut(numbers.ok_or(Error::from_reason("the array is too short"))?).cast())
    };
    let bridge = Box::into_raw(Box::new(Bridge::new(Native::default(), buffer)));
    // SAFETY: the environment is live, and takes over the box. napi's own wrapper for this would
    // take a global lock at each use.
    let status = unsafe {
        sys::napi_set_instance_data(env.raw(), bridge.cast(), Some(finalize), ptr::null_mut())
    };
    check_status!(status)
}

#[inline]
fn with<R>(env: Env, action: impl FnOnce(&mut Bridge<Native>) -> R) -> Result<R> {
    let mut data = ptr::null_mut();
    // SAFETY: only `attach` sets the data. An environment has one thread, and `action` runs no
    // JavaScript, so this is the only reference.
    let bridge = unsafe {
        sys::napi_get_instance_data(env.raw(), &mut data);
        data.cast::<Bridge<Native>>().as_mut()
    };
    bridge.map(action).ok_or_else(|| Error::from_reason("not attached"))
}

macro_rules! export {
    ($($name:ident($($arg:ident: $type:ident),*) $(-> $result:ident)?;)*) => {$(
        #[napi(catch_unwind)]
        #[allow(unused_parens, clippy::too_many_arguments)]
        pub fn $name(env: Env, $($arg: $type),*) -> Result<($($result)?)> {
            with(env, |bridge| bridge.$name($($arg.into()),*))
        }
    )*};
}

libbreaker_bridge::exports!(export);

#[napi(catch_unwind)]
pub fn load(env: Env, path: String, variables: Variables) -> Result<String> {
    let hub = Hub::load_with(Path::new(&path), Time::System, variables);
    with(env, |bridge| bridge.add_registry(hub.map(Arc::new)))
}

#[napi(catch_unwind)]
pub fn set_variables(env: Env, registry: u32, variables: Variables) -> Result<()> {
    hub(env, registry).map(|hub| hub.set_variables(variables))
}

#[napi(catch_unwind)]
pub fn reload(env: Env, registry: u32) -> Result<String> {
    Ok(libbreaker_bridge::refusal(hub(env, registry)?.reload().map(drop)))
}

#[napi(catch_unwind)]
pub fn note_error_type(env: Env, id: u32, name: String) -> Result<()> {
    with(env, |bridge| bridge.breaker(id).into_iter().for_each(|it| it.0.note_error_type(|| &name)))
}

/// Lists the breakers that have had an exchange with their store since the last time.
#[napi(catch_unwind)]
pub fn list_changed(env: Env) -> Result<u32> {
    with(env, |bridge| bridge.list(bridge.shell.0.take_changed()))
}

/// If this registry has a store, has `ping` called when the fleet's thread has changed a breaker or
/// woken a task. It keeps no process alive.
#[napi(catch_unwind)]
pub fn watch(env: Env, registry: u32, ping: Function<(), ()>) -> Result<bool> {
    let watched = hub(env, registry)?.has_store();
    if watched {
        let ping = ping.build_threadsafe_function().weak().max_queue_size().build()?;
        with(env, |bridge| bridge.shell.0.watch(ping))?;
    }
    Ok(watched)
}

/// `ready` or `close`, which block, on a thread of libuv's.
pub struct Exchange(Arc<Hub<Address>>, bool);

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

fn hub(env: Env, registry: u32) -> Result<Arc<Hub<Address>>> {
    with(env, |bridge| bridge.registry(registry).cloned())?
        .ok_or_else(|| Error::from_reason("no such registry"))
}
