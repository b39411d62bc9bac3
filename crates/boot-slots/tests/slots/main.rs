//! Boots and updates on a model of a card.

mod formats;
mod otp;
mod power_cuts;
mod secrets;
mod updates;
