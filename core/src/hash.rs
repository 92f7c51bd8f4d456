//! The hasher of the tables that are keyed by name.

#[cfg(not(target_family = "wasm"))]
pub type NameHasher = hashbrown::DefaultHashBuilder;

/// The default hasher is over a kilobyte of a page's download, and has no random seed there.
#[cfg(target_family = "wasm")]
pub type NameHasher = core::hash::BuildHasherDefault<Fnv>;

/// FNV-1a.
#[cfg(target_family = "wasm")]
#[derive(Default)]
pub struct Fnv(u64);

#[cfg(target_family = "wasm")]
impl core::hash::Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }

    /// A table on a 32-bit target reads only the low half.
    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}
