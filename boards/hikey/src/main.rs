//! The passive hypervisor.
#![no_std]
#![no_main]

ravelin_el2::entry!(ravelin_hikey::main);
