//! The store, through its public interface.

mod attacks;
mod back_ends;
mod capacity;
mod format;
mod power_cuts;
