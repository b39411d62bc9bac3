//! The default hypervisor: the board with no uberapps but its own.
#![no_std]
#![no_main]

ravelin_rpi3::board!();
