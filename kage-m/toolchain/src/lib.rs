//! Kage-M's toolchain: compiles a program in C, assembly or Rust through the hardener, links it,
//! and has the scanner check the result. A board supplies its linker scripts and its memory map.

pub mod compile;
pub mod image;
pub mod link;
pub mod newlib;
pub mod rust;
pub mod sources;
