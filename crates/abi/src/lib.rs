#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

pub mod boot;
pub mod call;
pub mod ctxtrace;
pub mod display;
pub mod doorbell;
pub mod machine;
pub mod status;
pub mod tee;
mod text;
pub mod tree;
pub mod trusted_os;
pub mod update;
pub mod wdog;

pub use text::Text;
