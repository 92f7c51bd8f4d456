//! The shape of the enums that schema/ lists.

/// Declares an enum whose members have fixed names, and numbers that follow their order.
/// Bindings expose both, so new members go at the end.
macro_rules! word_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $member:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$about])* $member,)* }

        impl $name {
            /// Every member, in order.
            pub const ALL: &[Self] = &[$(Self::$member,)*];
            /// The name of every member, in order.
            pub const NAMES: &[&str] = &[$($word,)*];

            /// The member's name, in snake_case.
            pub const fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

pub(crate) use word_enum;
