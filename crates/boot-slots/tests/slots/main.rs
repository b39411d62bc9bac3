//! Boots and updates on a model of a card.

mod formats;
mod power_cuts;
mod secrets;
mod updates;
