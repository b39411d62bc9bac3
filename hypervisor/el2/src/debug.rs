//! Lines for developers, which `DEFMT_LOG=debug` compiles in.

/// `defmt::debug!` in firmware. A host has no logger, so there it only uses its arguments.
macro_rules! debug {
    ($format:literal $(, $argument:expr)* $(,)?) => {{
        #[cfg(target_os = "none")]
        defmt::debug!($format $(, $argument)*);
        #[cfg(not(target_os = "none"))]
        { $(_ = &$argument;)* }
    }};
}

pub(crate) use debug;
