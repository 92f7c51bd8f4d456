//! The core through its public API. The harness owns the time and every random test is seeded, so
//! nothing sleeps and a failure names the seed that repeats it.

mod harness;
mod model;
mod own_lane;
mod stalled;
mod traffic;

mod adaptive_circuit;
mod adaptive_limit;
mod blame;
mod calls;
mod circuit;
mod events;
mod extending;
mod extremes;
mod hedging;
mod lane;
mod options;
mod properties;
mod protocol;
mod queue;
mod registry;
