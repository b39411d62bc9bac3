#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod acknowledge;
mod controller;
mod guard;
mod hardware;
mod registers;
mod timer;

pub use acknowledge::{STORM, Served};
pub use controller::{Error, Gic, Version};
pub use guard::{GUARDED, Guard, Trigger};
pub use hardware::{Hardware, SystemRegister};
pub use registers::{ACKNOWLEDGE, SPURIOUS, TIMER};
pub use timer::enable_timer;
